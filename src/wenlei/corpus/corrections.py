"""Interpreting `corrected_label` values: a class, a confirmation, a typo or a new class."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher

from wenlei.corpus.column_names import CORRECTED_LABEL, normalize_name
from wenlei.corpus.labels import Labels
from wenlei.corpus.spellings import describe_merges, merge_spellings, normalize_spelling, normalize_value
from wenlei.corpus.table import format_list, format_single_line, quote_truncated
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _

_CONFIRMATION = re.compile(
    r"([√✓✔☑✅🗸]\ufe0f?|对的?|正确|是的?|没错|确认|ok|y|yes|v|true|correct|right)+[.。!]?"
)
_REJECTION = re.compile(r"[\W_]+|x+|错误?|错了|不对|不正确|不是|否|不确定|待定|删除|n|no|false|wrong")
_NEW_CLASS = re.compile(r"(?:new|新)\s*[:：]\s*(.+)", re.IGNORECASE)
_SEPARATOR = re.compile("[|｜,，;；、/+#&\n\t\u3000]")
_LONG_NAME_LENGTH = 8


@dataclass(frozen=True)
class Correction:
    location: str
    values: Labels
    predicted: Labels
    column: str = CORRECTED_LABEL


def is_confirmation(value: str) -> bool:
    """Return whether `value` confirms the prediction, unless a class has that name."""
    return bool(_CONFIRMATION.fullmatch(normalize_spelling(value).casefold()))


def get_confirmed_labels(value: str, correction: Correction) -> Labels:
    if not correction.predicted:
        raise InputError(
            _(
                "{location}: {typed} confirms the prediction, but this row has none. Type its class into "
                "{corrected_label}.",
                location=correction.location,
                typed=quote_truncated(value),
                corrected_label=correction.column,
            )
        )
    return correction.predicted


class CorrectionResolver:
    """`known` holds the classes of the data and the predictions; `id_names` comes from a class.txt."""

    def __init__(
        self, known: Collection[str], id_names: Mapping[str, str], corrections: Iterable[Correction]
    ) -> None:
        self._known, self._id_names = set(known), id_names
        values = {value for correction in corrections for value in correction.values}
        self._declared = {
            match[1] for value in values - self._known if (match := _NEW_CLASS.fullmatch(value))
        }
        self._merges: dict[str, str] = {}
        self._new_counts: Counter[str] = Counter()
        self._first_locations: dict[str, str] = {}

    def resolve(self, correction: Correction) -> Labels:
        labels = (label for value in correction.values for label in self._resolve_value(value, correction))
        return tuple(dict.fromkeys(labels))

    def _resolve_value(self, value: str, correction: Correction) -> Labels:
        if value not in self._known and (match := _NEW_CLASS.fullmatch(value)):
            value = match[1]
        if name := self._find_class(value):
            return (name,)
        if self._known and value not in self._declared:
            if is_confirmation(value):
                labels = get_confirmed_labels(value, correction)
                return tuple(self._find_class(label) or label for label in labels)
            self._reject_typos(value, correction.location)
        self._new_counts[value] += 1
        self._first_locations.setdefault(value, correction.location)
        return (value,)

    def _find_class(self, value: str) -> str | None:
        name = value if value in self._known else self._id_names.get(normalize_value(value), value)
        if name in self._known:
            return name
        if name not in self._merges:
            self._merges |= merge_spellings([Counter([name])], self._known | set(self._new_counts))
        return self._merges.get(name) or (name if name != value else None)

    def _reject_typos(self, value: str, location: str) -> None:
        context = {"location": location, "value": quote_truncated(value)}
        advice = _(
            "To add it as a new class, type new:{name} in that cell.", name=format_single_line(value, 60)
        )
        separator = _SEPARATOR.search(value)
        if separator and self._known.issuperset(map(str.strip, value.split(separator[0]))):
            raise InputError(
                _(
                    "{location}: the correction {value} names several classes. Keep one, or pass "
                    "{option} to give a document several labels.",
                    option=Option("label_separator", separator[0]),
                    **context,
                )
            )
        if similar := [name for name in sorted(self._known) if _is_similar(value, name)]:
            raise InputError(
                _(
                    "{location}: the correction {value} is not a class, and may be a typo for {likely}. "
                    "Correct it. {as_new}",
                    likely=format_list(similar),
                    as_new=advice,
                    **context,
                )
            )
        has_ids = any(normalize_value(name).isdecimal() for name in self._known)
        is_unknown_id = normalize_value(value).isdecimal() and not has_ids
        if is_unknown_id or _REJECTION.fullmatch(normalize_spelling(value).casefold()):
            raise InputError(
                _(
                    "{location}: the correction {value} does not say which class is right. Type one of {known}, "
                    "or empty the cell. {as_new}",
                    known=format_list(sorted(self._known)),
                    as_new=advice,
                    **context,
                )
            )

    @property
    def notes(self) -> list[str]:
        return describe_merges(self._merges) + [
            _(
                "The corrections add a new class, {name}, first in {location} ({count:,} in all).",
                name=quote_truncated(name),
                location=self._first_locations[name],
                count=count,
            )
            for name, count in (self._new_counts.items() if self._known else ())
        ]


def _is_similar(first: str, second: str) -> bool:
    """Return whether the names differ only in case, spacing or a character, or one contains the other."""
    shorter, longer = sorted((normalize_name(normalize_spelling(name)) for name in (first, second)), key=len)
    if shorter == longer:
        return True
    if not shorter or (shorter.isdecimal() and longer.isdecimal()):
        return False
    if len(shorter) > 1 and shorter in longer:
        return True
    shared = sum(block.size for block in SequenceMatcher(None, shorter, longer).get_matching_blocks())
    return shared > 0 and len(longer) - shared <= (2 if len(longer) >= _LONG_NAME_LENGTH else 1)
