"""The error for an ambiguous column or sheet, with structured candidates."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from wenlei.corpus.table import format_single_line, quote_truncated
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option

ChoiceOption = Literal["text_column", "label_column", "time_column", "sheet"]

TEXT_COLUMN = Option("text_columns", flag="--text-column")
LABEL_COLUMN = Option("label_column")
SHEET = Option("sheets", flag="--sheet")
OPTIONS: dict[ChoiceOption, Option] = {
    "text_column": TEXT_COLUMN,
    "label_column": LABEL_COLUMN,
    "time_column": Option("time_column"),
    "sheet": SHEET,
}


@dataclass(frozen=True)
class Candidate:
    name: str  # The value to pass to the option.
    example: str = ""

    def __str__(self) -> str:
        return format_single_line(self.name, 80) + (
            f" ({quote_truncated(self.example, 15)})" if self.example else ""
        )


class ChoiceNeeded(InputError):
    """A column or sheet is ambiguous or missing.

    Attributes:
        option: The keyword to set: "text_column", "label_column", "time_column" or "sheet".
        candidates: Its possible values, each with a `name` and an `example`.
    """

    def __init__(
        self, message: str, option: ChoiceOption | None = None, candidates: Iterable[Candidate] = ()
    ) -> None:
        super().__init__(message)
        self.option, self.candidates = option, tuple(candidates)
