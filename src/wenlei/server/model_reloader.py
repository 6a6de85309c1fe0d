"""Hot reloading of the served model."""

import ctypes
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wenlei.model.classifier import Classifier
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _, join_sentences
from wenlei.utils.terminal import sanitise_text
from wenlei.web.metrics import Metrics

POLL_SECONDS = 0.5

log = logging.getLogger("wenlei")


class ModelReloader:
    """Read `current` once per request, so that the results and the model id match."""

    def __init__(self, path: Path, threads: int | None, metrics: Metrics) -> None:
        self._path, self._threads, self._metrics = path, threads, metrics
        self._last_signature = self._read_signature()
        self._set_current(self._load())

    @contextmanager
    def watch_file(self) -> Iterator[None]:
        stopped = threading.Event()

        def poll_file() -> None:
            while not stopped.wait(POLL_SECONDS):
                self._reload_if_changed()

        threading.Thread(target=poll_file, name="wenlei-watch", daemon=True).start()
        try:
            yield
        finally:
            stopped.set()

    def _reload_if_changed(self) -> None:
        # Read before loading, so that a partly copied file is loaded again once complete.
        signature = self._read_signature()
        if signature == self._last_signature:
            return
        self._last_signature = signature
        try:
            model = self._load()
            self._check_compatible(model)
        except InputError as error:
            self._metrics.reloads.labels("failed").inc()
            log.warning(
                "%s",
                join_sentences(_("Still serving model {model}.", model=self.current.id[:12]), error.message),
            )
        else:
            _log_changed_classes(self.current, model)
            self._set_current(model)
            self._metrics.reloads.labels("done").inc()
            log.info("%s", _("Now serving model {model}.", model=self.current.id[:12]))
        _release_memory()

    def _load(self) -> Classifier:
        try:
            model = Classifier.load(self._path, self._threads)
            _warm_up(model)
        except InputError:
            raise
        except Exception as error:  # An ONNX graph is parsed on its first run.
            raise InputError(
                _("{path} does not run: {error}. Train it again.", path=self._path, error=str(error))
            ) from error
        return model

    def _check_compatible(self, model: Classifier) -> None:
        """Reject a change of `multi_label`, which would switch responses between `label` and `labels`."""
        if model.multi_label != self.current.multi_label:
            raise InputError(
                _(
                    "{path} was not loaded: switching between single-label and multi-label changes the response "
                    "format. Restart the server once its clients support it.",
                    path=self._path,
                )
            )

    def _set_current(self, model: Classifier) -> None:
        self.current = model
        self._metrics.model.info({"id": model.id})

    def _read_signature(self) -> tuple[int, ...] | None:
        try:
            stat = self._path.stat()
        except OSError:
            return None
        return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def _log_changed_classes(old: Classifier, new: Classifier) -> None:
    if added := sorted(set(new.labels).difference(old.labels)):
        log.warning(
            "%s", _("The new model adds these classes: {classes}.", classes=[*map(sanitise_text, added)])
        )
    if removed := sorted(set(old.labels).difference(new.labels)):
        log.warning(
            "%s", _("The new model lacks these classes: {classes}.", classes=[*map(sanitise_text, removed)])
        )


def _release_memory() -> None:
    """Return freed heap pages to the OS. glibc would keep them, growing with each reload."""
    with suppress(AttributeError, OSError, TypeError):  # malloc_trim exists only in glibc.
        ctypes.CDLL(None).malloc_trim(0)


def _warm_up(model: Classifier) -> None:
    """Load the dictionary, the ONNX graph and the compiled kernels before the first request."""
    known_words = "，".join(next(iter(model.summary.strongest_words.values()), []))
    texts = [f"{known_words}我们今天的新闻", "<p>中国 13800000000"]  # Markup and digits use separate kernels.
    for component in model.artifact.ensemble.components:  # The cascade might skip the second stage.
        component.scorer.score(model.artifact.preprocessor.preprocess(texts))
    model.predict(texts).to_dicts()
    if model.explainable:
        model.explain(texts)
