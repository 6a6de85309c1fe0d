"""Read text and binary word2vec files."""

import io
import re
import tarfile
from codecs import BOM_UTF8
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import numpy as np

from wenlei.files.compression import HEAD_BYTES, open_binary
from wenlei.files.decoding import detect_encoding
from wenlei.utils.errors import InputError, describe_library_error
from wenlei.utils.i18n import _
from wenlei.vectors.word_vectors import WordVectors

MAX_DIMENSION = 4096
MAX_LINE_BYTES = 2**18
BATCH_ROWS = 10_000
_FASTTEXT_MAGIC = b"\xba\x16\x4f\x2f"
_PICKLE_START = re.compile(rb"\x80[\x02-\x05]")
_METADATA_FILE = re.compile(r"(?i)(^|/)(readme|licen[cs]e|\.)[^/]*$")

Record = tuple[bytes, bytes]  # (word, unparsed values)


def read_vectors(
    path: Path,
    vocabulary: Collection[str] | None = None,
    normalise: Callable[[list[str]], list[str]] = list,
    limit: int | None = None,
) -> WordVectors:
    """Read up to `limit` rows, keeping words in `vocabulary`. The first of normalised duplicates wins."""
    vectors: dict[str, np.ndarray] = {}
    damaged: list[int] = []
    rows, encoding = 0, ""
    with _open_vector_file(path) as file:
        declared, size, binary = _read_header(file, str(path))
        records = _iter_binary_records(file, size) if binary else _iter_text_records(file)
        records = islice(records, limit)
        while batch := list(islice(records, BATCH_ROWS)):
            encoding = encoding or detect_encoding(b" ".join(word for word, _numbers in batch)) or "utf-8"
            words = [word.decode(encoding, "replace") for word, _numbers in batch]
            for word, key, (_word, numbers) in zip(words, normalise(words), batch, strict=True):
                rows += 1
                if "\ufffd" in word:
                    damaged.append(rows)
                elif key not in vectors and (vocabulary is None or key in vocabulary):
                    if (vector := _parse_vector(numbers, size, binary)) is None:
                        damaged.append(rows)
                    else:
                        vectors[key] = vector
    warnings: list[str] = []
    if damaged:
        details = {"path": path, "count": len(damaged), "rows": damaged[:5]}
        warnings.append(
            _("{path}: skipped {count:,} damaged vectors; the first are in rows {rows}", **details)
        )
    if declared not in (None, rows) and rows != limit:
        details = {"path": path, "declared": declared, "count": rows}
        warnings.append(
            _("{path}: the header declares {declared:,} vectors, but the file has {count:,}", **details)
        )
    return WordVectors([*vectors], np.array([*vectors.values()], np.float32).reshape(-1, size), warnings)


def check_vectors(path: Path) -> None:
    with _open_vector_file(path) as file:
        _read_header(file, str(path))


@contextmanager
def _open_vector_file(path: Path) -> Iterator[io.BufferedReader]:
    with open_binary(path) as file:
        if file.peek()[257:262] != b"ustar":
            yield file
            return
        try:  # Tencent ships a tar archive with a README.
            with tarfile.open(fileobj=file, mode="r|") as archive:
                for member in archive:
                    if member.isfile() and not _METADATA_FILE.search(member.name):
                        yield io.BufferedReader(archive.extractfile(member), HEAD_BYTES)  # type: ignore[arg-type]
                        return
        except tarfile.TarError as error:
            cause = describe_library_error(error)
            message = _(
                "{path} is damaged or truncated ({cause}). Download it again.", path=path, cause=cause
            )
            raise InputError(message) from None
        raise InputError(_("The archive {path} holds no vectors. Pass the vector file itself.", path=path))


def _reject_model_file(head: bytes, name: str) -> None:
    if head.startswith(_FASTTEXT_MAGIC):
        raise InputError(
            _(
                "{name} is a fastText model (.bin). Pass the .vec file that fastText writes beside it.",
                name=name,
            )
        )
    if _PICKLE_START.match(head):
        raise InputError(
            _(
                "{name} is a pickle, such as a gensim .model, and is not loaded because it could run code. "
                "Export it in gensim with model.wv.save_word2vec_format('vectors.vec').",
                name=name,
            )
        )


def _read_header(file: io.BufferedReader, name: str) -> tuple[int | None, int, bool]:
    """Return (declared count, dimension, is binary), and leave `file` at the first row."""
    _reject_model_file(file.peek(), name)
    if file.peek().startswith(BOM_UTF8):
        file.read(len(BOM_UTF8))
    header = re.match(rb"\s*(\d{1,12})[ \t]+(\d{1,4})[ \t\r]*\n", file.peek())
    if header:
        file.read(header.end())
    head = file.peek()
    lines = [line.split() for line in head.split(b"\n", 20)[:20] if line.strip()]
    size = int(header[2]) if header else max(map(len, lines), default=1) - 1
    # In `词|0.1 0.2`, the first number would be parsed as part of the word.
    misparsed = sum(bool(re.search(rb"[|,;:\[]-?\d+\.\d+,?$", line[0])) for line in lines) > len(lines) / 2
    if 1 <= size <= MAX_DIMENSION and not misparsed:
        if any(_parse_vector(b" ".join(line[1:]), size, binary=False) is not None for line in lines):
            return int(header[1]) if header else None, size, False
        # Binary floats contain control bytes; text does not.
        if header and re.search(rb"[\x00-\x08\x0e-\x1f]", head):
            return int(header[1]), size, True
    line = head.lstrip().split(b"\n")[0][:200]
    excerpt = line.decode(detect_encoding(line) or "ascii", "replace")[:60]
    raise InputError(
        _(
            "{name} is not a word2vec file. Line {line} starts {start!r}; expected a word and then its "
            "numbers (at most {limit:,}), separated by spaces: '新闻 0.12 -0.53 0.08 ...'.",
            name=name,
            line=2 if header else 1,
            start=excerpt,
            limit=MAX_DIMENSION,
        )
    )


def _iter_text_records(file: io.BufferedReader) -> Iterator[Record]:
    while line := file.readline(MAX_LINE_BYTES):
        if parts := line.split(None, 1):
            yield parts[0], parts[1] if len(parts) > 1 else b""


def _iter_binary_records(file: io.BufferedReader, size: int) -> Iterator[Record]:
    record = re.compile(rb"\n?([^ ]{0,1000}) (.{%d})" % (4 * size), re.DOTALL)
    data = b""
    while chunk := file.read(HEAD_BYTES):
        data, position = data + chunk, 0
        while match := record.match(data, position):
            yield match[1], match[2]
            position = match.end()
        data = data[position:]
        if len(data) > MAX_LINE_BYTES:  # The remainder is not vector data.
            return


def _parse_vector(numbers: bytes, size: int, binary: bool) -> np.ndarray | None:
    with suppress(ValueError), np.errstate(over="ignore"):
        values = np.frombuffer(numbers, "<f4") if binary else list(map(float, numbers.split()))
        vector = np.asarray(values, np.float32)
        if len(vector) == size and np.isfinite(vector).all():
            return vector
    return None
