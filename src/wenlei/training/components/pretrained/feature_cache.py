"""An encoder whose outputs are cached in memory and in the run directory. It is loaded only on a cache miss."""

import hashlib
import json
import threading
from collections.abc import Callable
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from wenlei.config.settings import Settings
from wenlei.text.documents import Documents
from wenlei.text.subwords import SubwordTokenizer
from wenlei.training.dataset import Examples, Resources
from wenlei.utils.i18n import _

if TYPE_CHECKING:
    from wenlei.training.components.pretrained.runner import EncoderRunner

CACHE_VERSION = 2  # increment when the same encoder gives other features

Arrays = dict[str, np.ndarray]


class CachedEncoder:
    """Fine-tuned on `examples`, or frozen if that is None."""

    def __init__(
        self, name: str, layer_count: int, settings: Settings, resources: Resources, examples: Examples | None
    ) -> None:
        self.name, self.layer_count, self.examples = name, layer_count, examples
        self.settings, self.resources = settings, resources
        files = [*Path(name).glob("*"), *Path(name).glob("*/config.json")]  # none for a hub repository
        stats = [file.stat() for file in sorted(files)]
        identity: list[object] = [CACHE_VERSION, name, layer_count, settings.teacher_tokens]
        identity.append([(stat.st_size, stat.st_mtime_ns) for stat in stats])
        if examples is not None:
            texts = examples.dataset.documents.characters.take(examples.rows)
            identity += [settings.teacher_epochs, settings.teacher_learning_rate, settings.seed]
            arrays = (texts.values, texts.offsets, examples.targets)
            identity += [hashlib.sha256(array.tobytes()).hexdigest() for array in arrays]
        self._identity = _to_array(hashlib.sha256(repr(identity).encode("utf-8", "replace")).digest())
        self._prefix = "frozen" if examples is None else "fine-tuned"
        self._lock = threading.Lock()
        self._outputs: dict[int, np.ndarray] = {}  # by the text's hash
        if stored := self._load("outputs"):
            self._outputs = dict(zip(stored["texts"].tolist(), stored["outputs"], strict=True))
            resources.progress.log(
                _(
                    "The run directory has the encoder's outputs for {count:,} texts.",
                    count=len(self._outputs),
                )
            )

    def encode(self, documents: Documents) -> tuple[np.ndarray, np.ndarray]:
        """Return each document's features and count of known tokens."""
        texts = self.subwords.prepare_texts(documents)
        digests = (hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts)
        keys = [int.from_bytes(digest, signed=True) for digest in digests]
        with self._lock:
            missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in self._outputs}
            if missing:
                self._add_outputs(missing)
        outputs = np.array([self._outputs[key] for key in keys], np.float32)
        return outputs[:, :-1], outputs[:, -1]

    def _add_outputs(self, texts: dict[int, str]) -> None:
        encodings, runner = list(map(self.subwords.encode, texts.values())), self._runner
        with self.resources.progress.track_stage(_("Reading with the encoder"), len(texts)) as advance:
            features = runner.compute_features([encoding.ids or [0] for encoding in encodings], advance)
        outputs = np.column_stack([features, [encoding.known_count for encoding in encodings]])
        cached = self._outputs
        cached.update(zip(texts, outputs.astype(np.float16), strict=True))
        self._save("outputs", lambda: {"texts": np.array([*cached]), "outputs": np.array([*cached.values()])})

    @cached_property
    def subwords(self) -> SubwordTokenizer:
        def serialise() -> Arrays:
            tokenizer, *fields = asdict(self._runner.encoder.subwords).items()
            return {
                "tokenizer": _to_array(tokenizer[1]),
                "fields": _to_array(json.dumps(dict(fields)).encode()),
            }

        stored = self._load_or_compute("tokenizer", serialise)
        return SubwordTokenizer(
            stored["tokenizer"].tobytes(), *json.loads(stored["fields"].tobytes()).values()
        )

    @cached_property
    def graph(self) -> bytes:
        def export() -> Arrays:
            from wenlei.training.components.pretrained.onnx_export import export_encoder

            graph = export_encoder(self._runner.encoder, self.name, quantised=self.examples is not None)
            return {"graph": _to_array(graph)}

        return self._load_or_compute("graph", export)["graph"].tobytes()

    @cached_property
    def head(self) -> tuple[np.ndarray, np.ndarray]:
        """The weights and bias of the fine-tuned classification head."""
        head = self._load("head") or self._runner.head
        return head["weights"], head["bias"]

    def get_mask_directions(self, words: Documents) -> np.ndarray:
        """Return each word's output embeddings for the two masks, which its tokens fill alternately.

        Without a prompt, the result has no columns.
        """
        subwords = self.subwords
        text_slice = slice(len(subwords.prefix), -len(subwords.suffix) or None)
        token_ids = [
            [token for token in subwords.encode(text).ids[text_slice] if token != subwords.unknown]
            for text in subwords.prepare_texts(words)
        ]

        def compute_directions() -> Arrays:
            table = self._runner.encoder.output_embeddings
            if table is None:
                return {"directions": np.zeros((len(token_ids), 0), np.float32)}
            directions = [
                table[mask_ids].mean(0).numpy() if mask_ids else np.zeros(table.shape[1])
                for ids in token_ids
                for mask_ids in (ids[::2], ids[1::2] or ids)
            ]
            return {"directions": np.array(directions, np.float32).reshape(len(token_ids), -1)}

        digest = hashlib.sha256(repr(token_ids).encode()).hexdigest()[:12]
        return self._load_or_compute(f"names-{digest}", compute_directions)["directions"]

    @cached_property
    def _runner(self) -> "EncoderRunner":
        from wenlei.training.components.neural.devices import choose_device
        from wenlei.training.components.pretrained.loading import load_encoder
        from wenlei.training.components.pretrained.runner import EncoderRunner

        prompted, exported = self.examples is None, self.name == self.resources.encoder
        encoder = load_encoder(self.name, self.layer_count, self.settings.teacher_tokens, prompted, exported)
        runner = EncoderRunner(encoder, choose_device(self.resources.device), self.resources.threads)
        if self.examples is not None:
            self._fine_tune(runner, self.examples)
        return runner

    def _fine_tune(self, runner: "EncoderRunner", examples: Examples) -> None:
        import torch

        encoder = runner.encoder
        if (weights := self._load("weights")) and (head := self._load("head")):
            self.resources.progress.log(_("Using the fine-tuned encoder from the run directory."))
            encoder.load_state_dict({name: torch.from_numpy(weights[name]) for name in weights}, strict=False)
            runner.head = head
            return
        texts = encoder.subwords.prepare_texts(examples.dataset.documents.take(examples.rows))
        token_ids = [encoder.subwords.encode(text).ids or [0] for text in texts]
        runner.fine_tune(token_ids, examples, self.settings, self.resources.progress)
        trained = {name: value.detach() for name, value in encoder.named_parameters() if value.requires_grad}
        self._save("weights", lambda: {name: value.cpu().numpy() for name, value in trained.items()})
        self._save("head", lambda: runner.head)

    def _load_or_compute(self, entry: str, compute: Callable[[], Arrays]) -> Arrays:
        if not (arrays := self._load(entry)):
            arrays = compute()
            self._save(entry, lambda: arrays)
        return arrays

    def _load(self, entry: str) -> Arrays:
        directory = self.resources.run_directory
        arrays = directory.load_arrays(f"{self._prefix}-{entry}") if directory else {}
        return arrays if np.array_equal(arrays.pop("identity", ()), self._identity) else {}

    def _save(self, entry: str, get_arrays: Callable[[], Arrays]) -> None:
        if directory := self.resources.run_directory:
            directory.save_arrays(f"{self._prefix}-{entry}", get_arrays() | {"identity": self._identity})


def _to_array(data: bytes) -> np.ndarray:
    return np.frombuffer(data, np.uint8)
