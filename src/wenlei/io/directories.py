"""Read a directory with a subdirectory per class, a file per class, or unlabelled documents."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from wenlei.corpus.options import Purpose, ReadOptions
from wenlei.corpus.row_errors import BINARY, TOO_LONG
from wenlei.corpus.spellings import normalize_value
from wenlei.corpus.table import Row, Table, format_list
from wenlei.files.compression import COMPRESSED_SUFFIXES, HEAD_BYTES, read_prefix
from wenlei.files.decoding import are_all_utf8, decode, decode_os_string, resolve_encoding
from wenlei.io.formats import read_file_tables, strip_compression_suffix
from wenlei.io.readers.arrow import ARROW_SUFFIXES, parse_class_names
from wenlei.io.readers.json_records import JSON_SUFFIXES
from wenlei.io.readers.listing import DATASET_DICT, DATASET_INFO, list_files
from wenlei.io.readers.workbook import WORKBOOK_SUFFIXES
from wenlei.io.schema import column_statistics
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _, join_sentences
from wenlei.utils.limits import MAX_DOCUMENT_CHARACTERS

TABLE_SUFFIXES = (".csv", ".tsv", *ARROW_SUFFIXES, *JSON_SUFFIXES, *WORKBOOK_SUFFIXES)
_TABLE_FILE_SUFFIXES = tuple(
    suffix + extension for suffix in TABLE_SUFFIXES for extension in ("", *COMPRESSED_SUFFIXES)
)
_SPLIT_NAME = re.compile(
    r"(?:.*[._-])?(train(?:ing)?|test(?:ing)?|dev|val|valid(?:ation)?|训练集?|测试集?|验证集?)"
    r"([._-]?(set|data|corpus))?(?P<shard>-\d+-of-\d+.*)?",
    re.IGNORECASE,
)
# Shard names are not class names.
_SHARD_NAME = re.compile(
    r"(part|data|shard|chunk|batch|export)[\W_]*\d.*|.*\d-of-\d.*|.*20\d\d[-_.年]?[01]\d.*", re.I
)
_TABLE_LINE = re.compile(r"\S\t|_!_|__label__|^\{\"|^<doc>")
_MAX_FILE_BYTES = 4 * MAX_DOCUMENT_CHARACTERS
_GROUP_BYTES = 2**18
_SIDECAR_SUFFIXES = {".json", ".ann", ".xml", ".lab", ".label", ".labels", ".cls", ".meta", ".yaml", ".yml"}
_SAMPLED_FILES = 25
_MANY_LINES = 100
_MAX_CLASS_NAME_LENGTH = 8


def read_directory_tables(directory: Path, options: ReadOptions, purpose: Purpose) -> Iterator[Table]:
    listing = list_files(directory)
    files, remarks = listing.files, listing.remarks
    if not files:
        message = _(
            "{directory} has no files. Give a data file, or a directory with a subdirectory or file per class.",
            directory=directory,
        )
        raise InputError(join_sentences(message, *remarks))
    _reject_sidecars(directory, files)
    top_level = [file for file in files if os.sep not in file]
    nested = len(top_level) < len(files)
    if purpose is not Purpose.PREDICT:
        _reject_split_directory(
            directory, sorted({file.partition(os.sep)[0] for file in files if os.sep in file}) or top_level
        )
        if (
            nested
            and top_level
            and (remark := _check_top_level_files(directory, top_level, len(files), purpose))
        ):
            files, remarks = [file for file in files if os.sep in file], [*remarks, remark]

    by_class = not nested and _is_file_per_class(directory, files, options, purpose)
    documents = []
    for file in files:
        label = decode_os_string(file.partition(os.sep)[0]).strip() if os.sep in file else ""
        if not by_class and not file.lower().endswith(_TABLE_FILE_SUFFIXES):
            documents.append((file, label))
            continue
        if not nested and not _SHARD_NAME.fullmatch(_get_class_name(file)):
            label = _get_class_name(file)
        # If the name gives the label, the file needs no label column.
        file_purpose = purpose.with_optional_labels() if label else purpose
        for table in read_file_tables(directory / file, options, file_purpose):
            table.label, table.remarks, remarks = label or None, table.remarks + remarks, []
            if (
                table.format_name == "Arrow"
                and (info := (directory / file).with_name(DATASET_INFO)).is_file()
            ):
                table.class_names = table.class_names or parse_class_names(read_prefix(info, HEAD_BYTES))
            yield table
    if documents:
        format_name = _("a folder per class") if nested else _("one document a file")
        rows, header = _read_documents(directory, documents, options), ["file", "label", "text"]
        source = decode_os_string(str(directory))
        yield Table(source, format_name, rows, header, unit="file", remarks=remarks, has_fixed_columns=True)


def _get_class_name(name: str) -> str:
    return decode_os_string(strip_compression_suffix(name).stem).strip()


def _reject_sidecars(directory: Path, files: list[str]) -> None:
    """Reject documents that each have a label file beside them, such as `1.txt` and `1.json`."""
    stems = {file[:-4] for file in files if file.endswith(".txt")}
    parts = (file.rpartition(".") for file in files)
    pairs = [
        (stem, suffix) for stem, _dot, suffix in parts if stem in stems and f".{suffix}" in _SIDECAR_SUFFIXES
    ]
    if len(pairs) > max(1, len(stems) / 2):
        stem, suffix = map(decode_os_string, pairs[0])
        raise InputError(
            _(
                "{directory} has a separate annotation file for each document, such as {sidecar} for {document}. "
                "Combine them into one table with a text column and a label column, or move them elsewhere.",
                directory=directory,
                sidecar=f"{stem}.{suffix}",
                document=f"{stem}.txt",
            )
        )


def _reject_split_directory(directory: Path, parts: list[str]) -> None:
    names = {
        part: part if (directory / part).is_dir() else _get_class_name(part) for part in parts[:_MANY_LINES]
    }
    matches = {part: split for part, name in names.items() if (split := _SPLIT_NAME.fullmatch(name))}
    if (
        all(split["shard"] for split in matches.values())
        and len({split[1] for split in matches.values()}) == 1
    ):
        return
    splits = parts if (directory / DATASET_DICT).is_file() else list(matches)
    if splits and (len(splits) > 1 or len(parts) <= 2):
        paths = [str(directory / part) for part in splits]
        raise InputError(
            _(
                "{directory} contains dataset splits, not classes. Pass one of: {paths}.",
                directory=directory,
                paths=paths,
            )
        )


def _check_top_level_files(directory: Path, top_level: list[str], total: int, purpose: Purpose) -> str | None:
    """Return a remark that `top_level` files are skipped, if they are under half of `total`."""
    count, names = len(top_level), format_list(map(decode_os_string, top_level))
    if count < total / 2:
        return _("Skipped as outside the class directories ({count:,}): {names}.", count=count, names=names)
    if purpose.needs_labels:
        raise InputError(
            _(
                "{directory} has subdirectories, but {count:,} of its {total:,} files are in none: {names}. "
                "Move each file into its class's subdirectory or, for a file per class, move the "
                "subdirectories elsewhere.",
                directory=directory,
                count=count,
                total=total,
                names=names,
            )
        )
    return None


def _is_file_per_class(directory: Path, files: list[str], options: ReadOptions, purpose: Purpose) -> bool:
    """Return whether most of the text files contain one document per line."""
    files = [file for file in files if not file.lower().endswith(_TABLE_FILE_SUFFIXES)]
    sample = files[:: max(1, len(files) // _SAMPLED_FILES)]
    names, known = list(map(_get_class_name, sample)), set(map(normalize_value, options.known_classes))
    if sum(normalize_value(name) in known for name in names) > len(names) / 2:
        return True
    if not files or options.keeps_blank_lines(purpose):
        return False
    texts = (
        _decode_document(read_prefix(directory / file, HEAD_BYTES), options.encoding)[0] for file in sample
    )
    lines = [[line for line in text.splitlines() if line.strip()] for text in texts]
    table_count = sum(
        sum(bool(_TABLE_LINE.search(line)) for line in part) > max(1, len(part) / 2) for part in lines
    )
    median_lines = median(map(len, lines))
    if (
        options.delimiter
        or options.label_columns
        or options.time_column
        or table_count > len(sample) / 2
        or median_lines >= _MANY_LINES
    ):
        return True
    # Articles have several lines too, but their file names are numbers or titles.
    numbered = len({re.sub(r"\d+", "", name) for name in names}) <= len(names) / 2
    return (
        median_lines > 1
        and not numbered
        and column_statistics.compute_mean_word_count(names) <= _MAX_CLASS_NAME_LENGTH
    )


def _decode_document(data: bytes, encoding: str | None) -> tuple[str, str | None]:
    if not (encoding := resolve_encoding(data, encoding)):
        return "", BINARY
    text = decode(data, encoding).rstrip("\0").replace("\r\n", "\n")
    return text, TOO_LONG if len(data) > _MAX_FILE_BYTES else None


def _read_documents(directory: Path, members: list[tuple[str, str]], options: ReadOptions) -> Iterator[Row]:
    prefix = str(directory / "_")[:-1]
    contents = _detect_in_groups(
        (read_prefix(prefix + file, _MAX_FILE_BYTES + 1) for file, _label in members), options
    )
    for number, ((file, label), (data, encoding)) in enumerate(zip(members, contents, strict=True), 1):
        text, error = _decode_document(data, encoding)
        yield number, [decode_os_string(prefix + file), label, text], error


def _detect_in_groups(contents: Iterator[bytes], options: ReadOptions) -> Iterator[tuple[bytes, str | None]]:
    """Yield each file's bytes and encoding, which is None if the file needs its own detection."""
    for first in contents:
        group, size = [first], len(first)
        while size < _GROUP_BYTES and (data := next(contents, None)) is not None:
            group.append(data)
            size += len(data) + 1
        is_utf8 = not options.encoding and are_all_utf8(group)
        for data in group:
            # Binary formats can be valid UTF-8, as ASCII or with NULs.
            yield data, "utf-8" if is_utf8 and not data.isascii() and b"\0" not in data else options.encoding
