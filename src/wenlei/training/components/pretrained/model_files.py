"""An encoder's files. `transformers` is given only a directory: with a name, it goes online even for a cached model."""

import json
from pathlib import Path

from wenlei.files import hub

CONFIG_FILE, MODULES_FILE, DEFAULT_POOLING_FILE = "config.json", "modules.json", "1_Pooling/config.json"
VOCABULARY_FILES = (
    "tokenizer.json",
    "vocab.txt",
    "vocab.json",
    "spiece.model",
    "sentencepiece.bpe.model",
    "spm.model",
    "tokenizer.model",
)
OTHER_FILES = (
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "merges.txt",
    MODULES_FILE,
)
# In the order in which `transformers` prefers them. An index lists the shards of a large model.
WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)


def locate_config(name: str) -> Path:
    """Return a directory with the model's `config.json`. `name` is a directory or a hub repository."""
    return Path(name) if Path(name).is_dir() else hub.download_files(name, [CONFIG_FILE])


def locate_model(name: str) -> Path:
    """Return a directory with the model's configuration, tokenizer and weights."""
    directory = locate_config(name)
    if Path(name).is_dir() or _is_complete(directory):
        return directory
    hub.download_existing_files(name, [CONFIG_FILE, *OTHER_FILES])
    directory = locate_config(name)  # it changes if the repository has a new revision
    if (directory / MODULES_FILE).exists():
        hub.download_existing_files(name, [find_pooling_file(directory)])
    # These come last, so that an interrupted download is not complete.
    hub.download_existing_files(name, VOCABULARY_FILES)
    weight_file = next((file for file in WEIGHT_FILES if hub.download_existing_files(name, [file])), None)
    if not weight_file:
        raise hub.create_missing_file_error(name, WEIGHT_FILES[0])
    return hub.download_files(name, _list_shards(directory, weight_file))


def find_pooling_file(directory: Path) -> str:
    """Return the relative path of a sentence-transformers model's pooling configuration."""
    path = directory / MODULES_FILE
    modules = json.loads(path.read_bytes()) if path.exists() else []
    files = (f"{module['path']}/{CONFIG_FILE}" for module in modules if module["type"].endswith(".Pooling"))
    return next(files, DEFAULT_POOLING_FILE)


def _list_shards(directory: Path, weight_file: str) -> list[str]:
    if not weight_file.endswith(".index.json"):
        return [weight_file]
    return sorted(set(json.loads((directory / weight_file).read_bytes())["weight_map"].values()))


def _is_complete(directory: Path) -> bool:
    def has_file(file: str) -> bool:
        return (directory / file).exists()

    weight_file = next(filter(has_file, WEIGHT_FILES), None)
    if not weight_file or not any(map(has_file, VOCABULARY_FILES)):
        return False
    return all(map(has_file, _list_shards(directory, weight_file)))
