"""Downloads from the Hugging Face hub or a mirror. Nothing is requested for files that are cached."""

import os
import re
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _

TIMEOUT_SECONDS = 10
OFFICIAL_ENDPOINT = "https://huggingface.co"
_REPO_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
_FILE_SUFFIX = re.compile(r"\.(txt|vec|bin|w2v|word|gz|bz2|xz|zst|zip|tar|tgz|npy)$", re.IGNORECASE)
_xet_lock = threading.Lock()


def is_repo_id(source: str) -> bool:
    """Return whether `source` looks like a hub repository id rather than a mistyped path."""
    first_component = Path(source.split("/")[0])
    return (
        bool(_REPO_ID.fullmatch(source)) and not first_component.exists() and not _FILE_SUFFIX.search(source)
    )


def _find_cached_directory(name: str, files: Sequence[str]) -> Path | None:
    """Return the repository's directory in the hub cache, if it contains all `files`."""
    from huggingface_hub import try_to_load_from_cache

    paths = [try_to_load_from_cache(name, file) for file in files]
    if not all(isinstance(path, str) for path in paths):
        return None
    return Path(str(paths[0])).parents[files[0].count("/")]


def download_files(name: str, files: Sequence[str]) -> Path:
    """Download `files` unless cached, and return their directory in the hub cache."""
    if directory := _find_cached_directory(name, files):
        return directory
    if not _has_file(name, files[0]):
        raise create_missing_file_error(name, files[0])
    paths = [_download_file(name, file) for file in files]
    return paths[0].parents[files[0].count("/")]


def download_existing_files(name: str, files: Sequence[str]) -> list[str]:
    """Download the current version of each of `files` that the repository has, and return their names."""
    # Some mirrors answer 403 for a file that they lack.
    existing = [file for file in files if _has_file(name, file, absent_statuses=(403, 404))]
    for file in existing:
        _download_file(name, file)
    return existing


def _has_file(name: str, file: str, absent_statuses: Sequence[int] = (404,)) -> bool:
    """Return or raise InputError within TIMEOUT_SECONDS. The hub client retries for a minute, or hangs if blocked."""
    import huggingface_hub as hub

    result: Future[object] = Future()

    def request_metadata() -> None:
        try:
            url = hub.hf_hub_url(name, file, endpoint=_get_endpoint())
            result.set_result(
                hub.get_hf_file_metadata(url, token=_get_token_option(), timeout=TIMEOUT_SECONDS)
            )
        except Exception as error:  # Exception types depend on the client's version.
            result.set_exception(error)

    threading.Thread(target=request_metadata, daemon=True).start()
    try:
        result.result(TIMEOUT_SECONDS)
    except Exception as error:
        if _get_status(error) in absent_statuses:
            return False
        message = _(
            "Cannot reach the Hugging Face hub to download {name}. Set HF_ENDPOINT to a mirror that you can "
            "reach, or download the model elsewhere and give its directory.",
            name=name,
        )
        raise InputError(_describe_refusal(name, error) or message) from None
    return True


def create_missing_file_error(name: str, file: str) -> InputError:
    message = _(
        "{name} is not a local path, and the Hugging Face hub has no {file} under that name. Check "
        "the spelling, set HF_ENDPOINT to another mirror, or give the model's directory.",
        name=name,
        file=file,
    )
    return InputError(message)


def _download_file(name: str, file: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        with _disable_xet_for_mirror():
            return Path(hf_hub_download(name, file, endpoint=_get_endpoint(), token=_get_token_option()))
    except Exception as error:
        message = _(
            "The download of {name} failed ({cause}). Try again, set HF_ENDPOINT to another mirror, or give "
            "the model's directory.",
            name=name,
            cause=type(error).__name__,
        )
        raise InputError(_describe_refusal(name, error) or message) from None


@contextmanager
def _disable_xet_for_mirror() -> Iterator[None]:
    """The client fetches a large file from Xet storage, which ignores HF_ENDPOINT, unless this global is set."""
    from huggingface_hub import constants

    with _xet_lock:
        was_disabled = constants.HF_HUB_DISABLE_XET
        constants.HF_HUB_DISABLE_XET = was_disabled or _uses_mirror()
        try:
            yield
        finally:
            constants.HF_HUB_DISABLE_XET = was_disabled


def _describe_refusal(name: str, error: Exception) -> str | None:
    if (status := _get_status(error)) not in (401, 403):
        return None
    if _uses_mirror():
        return _(
            "The mirror in HF_ENDPOINT refused access to {name} (HTTP {status}). HF_TOKEN is sent only to "
            "huggingface.co, so for a private or gated model, unset HF_ENDPOINT or give the model's directory.",
            name=name,
            status=status,
        )
    return _(
        "The Hugging Face hub refused access to {name} (HTTP {status}). The model is private or gated, or does "
        "not exist. Set HF_TOKEN to a valid token that may read it, or give the model's directory.",
        name=name,
        status=status,
    )


def _get_status(error: BaseException) -> int | None:
    status = getattr(getattr(error, "response", None), "status_code", None)
    return status or (_get_status(error.__cause__) if error.__cause__ else None)


def _get_endpoint() -> str:
    return os.environ.get("HF_ENDPOINT", "").rstrip("/") or OFFICIAL_ENDPOINT


def _uses_mirror() -> bool:
    return urlsplit(_get_endpoint().lower())[:2] != urlsplit(OFFICIAL_ENDPOINT)[:2]


def _get_token_option() -> bool | None:
    """False sends no token. None sends HF_TOKEN or the stored login, if there is one."""
    return False if _uses_mirror() else None
