"""Subword tokenisation for a pretrained encoder."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from wenlei.text.documents import Documents
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _

CHARACTERS_PER_TOKEN = 8  # an upper bound, for truncating long texts before tokenising
# Preprocessing upper-cases, but encoders expect lower case. This mapping preserves offsets.
_LOWER = str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz")


class SubwordEncoding(NamedTuple):
    ids: list[int]  # including the prefix and suffix
    offsets: list[tuple[int, int]]  # excluding them
    known_count: int  # tokens of the text that are neither unknown nor punctuation


@dataclass
class SubwordTokenizer:
    tokenizer: bytes  # serialised by the `tokenizers` library
    # Special tokens and any prompt, added to each text.
    prefix: list[int]
    suffix: list[int]
    unknown: int | None
    max_tokens: int  # excluding `prefix` and `suffix`

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        try:
            tokenizer = Tokenizer.from_buffer(self.tokenizer)
        except Exception:  # the library raises plain Exception
            raise InputError(_("The model's tokenizer does not load. Train the model again.")) from None
        tokenizer.no_padding()
        tokenizer.enable_truncation(self.max_tokens)
        tokenizer.encode_special_tokens = True  # treat `<mask>` in a text as plain text
        return tokenizer

    def prepare_texts(self, documents: Documents) -> list[str]:
        max_length = self.max_tokens * CHARACTERS_PER_TOKEN
        return [text[:max_length].translate(_LOWER) for text in documents.characters.to_strings()]

    def encode(self, text: str) -> SubwordEncoding:
        encoding = self._tokenizer.encode(text, add_special_tokens=False)
        ids, offsets = encoding.ids, encoding.offsets
        known = (
            text[start:end] for token, (start, end) in zip(ids, offsets, strict=True) if token != self.unknown
        )
        return SubwordEncoding(
            [*self.prefix, *ids, *self.suffix], offsets, sum(any(map(str.isalnum, piece)) for piece in known)
        )
