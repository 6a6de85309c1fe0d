"""Removal of HTML markup, and decoding of numeric entities. A separate kernel, compiled only if markup occurs."""

import numpy as np

from wenlei.text.characters import DELETED, SPACE
from wenlei.utils.kernels import kernel, subroutine

MAX_TAG_LENGTH = 4000
MAX_ENTITY_LENGTH = 10
MAX_ENTITY_DIGITS = 8
CONTINUATION = 0x110000  # Follows a decoded character, in the rest of its entity. Not a code point.
# Without an attribute or a slash, only these are tags, so `<iPhone 15>` is text.
HTML_TAGS = """
A ABBR ADDRESS AREA ARTICLE ASIDE AUDIO B BASE BDI BDO BIG BLOCKQUOTE BODY BR BUTTON CANVAS CAPTION CENTER CITE CODE COL
COLGROUP DD DEL DETAILS DFN DIV DL DT EM EMBED FIELDSET FIGCAPTION FIGURE FONT FOOTER FORM H1 H2 H3 H4 H5 H6 HEAD HEADER
HR HTML I IFRAME IMG INPUT INS KBD LABEL LEGEND LI LINK MAIN MARK MARQUEE META NAV NOBR NOSCRIPT O:P OBJECT OL OPTION P
PARAM PICTURE PRE Q RP RT RUBY S SAMP SCRIPT SECTION SELECT SMALL SOURCE SPAN STRIKE STRONG STYLE SUB SUMMARY SUP SVG
TABLE TBODY TD TEXTAREA TFOOT TH THEAD TIME TITLE TR TT U UL VAR VIDEO WBR
""".split()  # noqa: SIM905

_LESS, _GREATER, _SLASH, _BANG, _QUESTION, _AMPERSAND, _HASH, _SEMICOLON, _EQUALS = map(ord, "<>/!?&#;=")
_NBSP, _AMP, _HEX = tuple(map(ord, "NBSP")), tuple(map(ord, "AMP;")), ord("X")


@subroutine
def may_open_markup(code: int) -> bool:
    return (code == _LESS) | (code == _AMPERSAND)


@subroutine
def is_alphanumeric(code: int) -> bool:
    return 48 <= code <= 57 or 65 <= code <= 90


@kernel
def replace_markup(
    codes: np.ndarray,
    offsets: np.ndarray,
    tags: np.ndarray,
    tag_offsets: np.ndarray,
    table: np.ndarray,
    decodes_entities: bool,
) -> None:
    """Overwrite markup in `codes`, to which the character mapping `table` has been applied."""
    for document in range(len(offsets) - 1):
        text = codes[offsets[document] : offsets[document + 1]]
        for position in range(len(text)):
            if may_open_markup(text[position]):
                is_tag = text[position] == _LESS
                if decodes_entities and not is_tag and _decode_entity(text, position, table):
                    continue
                end = (
                    _find_tag_end(text, position, tags, tag_offsets)
                    if is_tag
                    else _find_entity_end(text, position)
                )
                for index in range(position, end):
                    text[index] = SPACE


@subroutine
def _find_tag_end(text: np.ndarray, start: int, tags: np.ndarray, tag_offsets: np.ndarray) -> int:
    """Return the end of the tag at `start`, or `start` if there is none, as in `a<b且c>d` or `<NBA周刊>`."""
    position, stop = start + 1, min(len(text), start + MAX_TAG_LENGTH)
    if position < stop and text[position] == _SLASH:
        position += 1
    if position >= stop:
        return start
    # Comments and attribute values may contain non-ASCII text.
    is_free_text = text[position] == _BANG or text[position] == _QUESTION
    if not is_free_text and not 65 <= text[position] <= 90:
        return start
    while position < stop and text[position] != _LESS:
        if text[position] == _GREATER:
            is_tag = is_free_text or text[start + 1] == _SLASH or text[position - 1] == _SLASH
            is_tag = is_tag or _is_tag_name(text, start + 1, position, tags, tag_offsets)
            return position + 1 if is_tag else start
        is_free_text |= text[position] == _EQUALS
        if text[position] >= 128 and not is_free_text:
            break
        position += 1
    return start


@subroutine
def _is_tag_name(text: np.ndarray, start: int, stop: int, tags: np.ndarray, tag_offsets: np.ndarray) -> bool:
    """Return whether the word at `start` is in `tags`, or `tags` is empty."""
    size = 0
    while start + size < stop and text[start + size] != SPACE:
        size += 1
    for tag in range(len(tag_offsets) - 1):
        matches = tag_offsets[tag + 1] - tag_offsets[tag] == size
        for offset in range(size if matches else 0):
            matches &= tags[tag_offsets[tag] + offset] == text[start + offset]
        if matches:
            return True
    return len(tags) == 0


@subroutine
def _decode_entity(text: np.ndarray, start: int, table: np.ndarray) -> bool:
    """Decode `&#20307;`, `&#x4F53;` or the doubly escaped `&amp;#20307;` in place. Return whether it is one."""
    position, is_escaped = start + 1, start + len(_AMP) < len(text)
    for offset in range(len(_AMP) if is_escaped else 0):
        is_escaped &= text[position + offset] == _AMP[offset]
    position += len(_AMP) if is_escaped else 0
    if position + 1 >= len(text) or text[position] != _HASH:
        return False
    base = 16 if text[position + 1] == _HEX else 10
    position += 2 if base == 16 else 1
    value, first_digit, stop = np.int64(0), position, min(len(text), position + MAX_ENTITY_DIGITS)
    while position < stop and is_alphanumeric(text[position]):
        digit = np.int64(text[position]) - (48 if text[position] <= 57 else 55)
        if digit >= base:
            return False
        value, position = value * base + digit, position + 1
    if position == len(text) or text[position] != _SEMICOLON or position == first_digit:
        return False
    code = value if value < CONTINUATION else np.int64(SPACE)
    code = np.int64(table[code]) if code < len(table) else code
    text[start] = code
    for index in range(start + 1, position + 1):
        text[index] = DELETED if (code == SPACE) | (code == DELETED) else CONTINUATION
    return True


@subroutine
def _find_entity_end(text: np.ndarray, start: int) -> int:
    position, stop = start + 1, min(len(text), start + MAX_ENTITY_LENGTH)
    if position < stop and text[position] == _HASH:
        position += 1
    name_start = position
    while position < stop and is_alphanumeric(text[position]):
        position += 1
    if name_start < position < len(text) and text[position] == _SEMICOLON:
        return position + 1
    # Scraped text often has `&nbsp` without the semicolon.
    for offset in range(len(_NBSP)):
        if start + 1 + offset >= len(text) or text[start + 1 + offset] != _NBSP[offset]:
            return start
    return start + 1 + len(_NBSP)
