"""Encoding detection and decoding. Undecodable bytes are marked, so that their rows can be reported."""

import codecs
import io
import os
import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _
from wenlei.utils.limits import MAX_ROW_CHARACTERS

ENCODING_ADVICE = _(
    "Name its encoding with {encoding} (such as gb18030, big5 or utf-16), or save it as UTF-8.",
    encoding=Option("encoding"),
)
_ENCODINGS = ["utf-8", "utf-8-sig", "gb18030", "utf-16", "utf-16-le", "big5"]
# chardet scores only this much. In a larger sample, one invalid byte would rule out the right encoding.
_DETECTION_BYTES = 2**14
# Big5 with an invalid byte is still valid GB18030, but scores below this. Six characters of GBK score above it.
_MIN_CONFIDENCE = 0.025
_LONG_ASCII_RUN = re.compile(rb"([\t\n\r -~]{16})(?:[\t\n\r -~]{2}){24,}")  # Pairs keep UTF-16 aligned.
# Windows adds the euro sign to these encodings, and Python's codecs lack it.
_GBK_EURO, _BIG5_EURO = b"\x80", b"\xa3\xe1"
_EUROS = {
    "gb18030": _GBK_EURO,
    "gbk": _GBK_EURO,
    "gb2312": _GBK_EURO,
    "big5": _BIG5_EURO,
    "big5hkscs": _BIG5_EURO,
}
_STANDALONE_GBK_EURO = re.compile(rb"\x80(?<![\x40-\xff]\x80)")
_SURROGATE = re.compile("[\ud800-\udfff]")
_ERROR_HANDLER = "wenlei-mark"


def _handle_decode_error(error: Any) -> tuple[str, int]:
    """The marker is a lone surrogate: valid text never decodes to one, but often contains U+FFFD."""
    if (euro := _EUROS.get(error.encoding)) and error.object.startswith(euro, error.start):
        return "€", error.start + len(euro)
    return "\udfff", error.end


codecs.register_error(_ERROR_HANDLER, _handle_decode_error)


def _run_chardet(sample: bytes, max_bytes: int) -> tuple[str | None, float]:
    import chardet

    result = chardet.detect(
        sample,
        max_bytes=max_bytes,
        include_encodings=_ENCODINGS,
        no_match_encoding="utf-8",
        compat_names=False,
    )
    return result["encoding"], result["confidence"]


def _select_sample(head: bytes) -> bytes:
    """Drop what hides the encoding: NUL padding, long runs of ASCII and Windows euro signs."""
    sample = head.rstrip(b"\0") or head
    if len(sample) > _DETECTION_BYTES:
        sample = sample[:1024] + _LONG_ASCII_RUN.sub(rb"\1", sample[1024:])  # The start may be a signature.
    return _STANDALONE_GBK_EURO.sub(b" ", sample[: 2 * _DETECTION_BYTES]).replace(_BIG5_EURO, b"")


def detect_encoding(head: bytes) -> str | None:
    """Return the encoding of `head`, or None if it is binary data.

    An uncertain result is "utf-8", under which other encodings produce errors that name --encoding.
    """
    encoding, confidence = _run_chardet(_select_sample(head), _DETECTION_BYTES)
    return "utf-8" if encoding and confidence < _MIN_CONFIDENCE else encoding


def are_all_utf8(contents: Iterable[bytes]) -> bool:
    """Detect many small files together, since a call costs far more than their bytes do."""
    sample = b"\n".join([b"", *contents, b""])
    encoding, confidence = _run_chardet(sample, len(sample))
    return encoding == "utf-8" and confidence > 0.5


def has_invalid_bytes(text: str) -> bool:
    try:
        text.encode("utf-16-le")  # Much faster than a regex search.
    except UnicodeEncodeError:
        return True
    return False


def replace_invalid_bytes(text: str) -> str:
    """Replace each invalid-byte marker with U+FFFD, so that `text` can be encoded."""
    return _SURROGATE.sub("\ufffd", text) if has_invalid_bytes(text) else text


def decode_os_string(text: str) -> str:
    """Decode a file name or argument as UTF-8. Under an ASCII locale it contains escaped bytes."""
    if not has_invalid_bytes(text):
        return text
    return replace_invalid_bytes(os.fsencode(text).decode("utf-8", "surrogateescape"))


def is_undecodable(text: str) -> bool:
    """Return whether `text` has more invalid bytes than a stray byte or truncated character explains."""
    return has_invalid_bytes(text) and len(_SURROGATE.findall(text)) > max(3, len(text) // 20)


def resolve_encoding(head: bytes, encoding: str | None) -> str | None:
    """Return the codec name for `encoding`, or `detect_encoding(head)` if it is unset."""
    if not encoding:
        return detect_encoding(head)
    try:
        decode(b"text", encoding)
    except (LookupError, ValueError):
        raise InputError(
            _("The encoding {encoding} is not known. Try utf-8, gb18030, big5 or utf-16.", encoding=encoding)
        ) from None
    name = codecs.lookup(encoding).name
    # Python's incremental decoders for these two names require a byte-order mark.
    has_bom = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
    return f"{name}-le" if name in ("utf-16", "utf-32") and not has_bom else name


def decode(data: bytes, encoding: str) -> str:
    return data.decode(encoding, _ERROR_HANDLER).removeprefix("\ufeff")


def open_text(stream: io.BufferedReader, source: str, encoding: str | None) -> tuple[io.TextIOWrapper, str]:
    """Return `stream` as text, and its decoded head."""
    if not (encoding := resolve_encoding(stream.peek(), encoding)):
        raise InputError(
            _(
                "{source} is not text, nor a workbook, Parquet or Arrow. Export its documents "
                "as CSV or xlsx. If it is text after all: {advice}",
                source=source,
                advice=ENCODING_ADVICE,
            )
        )
    head = decode(stream.peek(), encoding)
    # A lone CR terminates lines in classic Mac OS files. In other files it is part of the text.
    uses_cr = head.count("\r") > 20 * head.rstrip().count("\n")
    text = io.TextIOWrapper(stream, encoding, _ERROR_HANDLER, newline=None if uses_cr else "\n")
    return text, head.replace("\r\n", "\n").replace("\r", "\n") if uses_cr else head


def iter_lines(text: io.TextIOWrapper) -> Iterator[str]:
    """Yield lines with their terminators, truncated to MAX_ROW_CHARACTERS to bound memory."""
    read = partial(text.readline, MAX_ROW_CHARACTERS)
    for line in iter(read, ""):
        chunk = line
        while len(chunk) == MAX_ROW_CHARACTERS and chunk[-1] != "\n":
            chunk = read()
        # Concatenated files have a byte-order mark at each boundary.
        yield line[1:] if line[0] == "\ufeff" and chunk is line else line
