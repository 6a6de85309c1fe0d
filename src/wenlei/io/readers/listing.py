"""Recursive directory listing that records the skipped entries."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from wenlei.corpus.class_lists import CLASS_FILE_NAME
from wenlei.corpus.table import format_list
from wenlei.files.compression import DOCUMENTATION_NAME, HIDDEN_NAME
from wenlei.files.decoding import decode_os_string
from wenlei.utils.errors import InputError, describe_os_error
from wenlei.utils.i18n import _

DATASET_INFO, DATASET_DICT, _DATASET_STATE = "dataset_info.json", "dataset_dict.json", "state.json"


@dataclass
class Listing:
    """Paths are strings relative to `directory`: creating a `Path` is slower than reading a short file."""

    directory: Path
    files: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    @property
    def remarks(self) -> list[str]:
        if not self.skipped:
            return []
        count, names = len(self.skipped), format_list(map(decode_os_string, self.skipped))
        return [_("Left out as hidden or not data ({count:,}): {names}.", count=count, names=names)]


def list_files(directory: Path) -> Listing:
    listing = Listing(directory)
    _scan_directory(listing, "")
    return listing


def _scan_directory(listing: Listing, prefix: str) -> None:
    directory = listing.directory / prefix
    try:
        with os.scandir(directory) as iterator:
            entries = sorted(iterator, key=lambda entry: entry.name)
    except OSError as error:
        raise InputError(
            _("Cannot read {path}: {cause}.", path=directory, cause=describe_os_error(error))
        ) from error
    shards = _list_dataset_shards(directory)
    for entry in entries:
        name, path = entry.name, prefix + entry.name
        if HIDDEN_NAME.match(name):
            listing.skipped.append(path)
        elif entry.is_dir():
            if directory.resolve().is_relative_to(Path(entry.path).resolve()):  # Symlink cycle.
                listing.skipped.append(path)
            else:
                _scan_directory(listing, path + os.sep)
        elif name in (CLASS_FILE_NAME, DATASET_DICT) or (shards and name not in shards):
            listing.skipped.append(path)
        else:
            (listing.skipped if DOCUMENTATION_NAME.match(name) else listing.files).append(path)


def _list_dataset_shards(directory: Path) -> set[str]:
    """List a Hugging Face dataset's data files."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return {
            item["filename"] for item in json.loads((directory / _DATASET_STATE).read_bytes())["_data_files"]
        }
    return set()
