"""Language negotiation."""

import re
from functools import lru_cache

from wenlei.utils.i18n import Language

_LANGUAGE_RANGE = re.compile(rb"(?:^|,)\s*(zh|en)(?:-[\w-]*)?\s*(?:;\s*q=(\d(?:\.\d*)?))?\s*(?=,|$)")


@lru_cache(64)
def parse_accept_language(header: bytes) -> Language | None:
    """Return the supported language with the highest quality in `header`, or None."""
    ranges = [(float(quality or 1), name) for name, quality in _LANGUAGE_RANGE.findall(header.lower())]
    quality, name = max(ranges, key=lambda item: item[0], default=(0, b""))
    return None if not quality else "zh" if name == b"zh" else "en"
