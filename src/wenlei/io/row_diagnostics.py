"""Counts of skipped and altered rows, so that none goes unreported."""

from collections import Counter

from wenlei.corpus import row_errors
from wenlei.corpus.choices import TEXT_COLUMN
from wenlei.corpus.row_errors import BINARY, UNDECODABLE, get_error_message
from wenlei.corpus.table import format_cell, quote_truncated
from wenlei.files.decoding import ENCODING_ADVICE
from wenlei.io.batches import Batch
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _, join_sentences, plural
from wenlei.utils.limits import MAX_MALFORMED_FRACTION

_MAX_LOCATIONS = 3
_BYTES_REPLACED = _("had a few undecodable bytes, now shown as \ufffd")
_ADVICE = {
    UNDECODABLE: ENCODING_ADVICE,
    row_errors.TOO_LONG: _("Split or remove such documents."),
    row_errors.NOT_JSON: _("Fix or remove them: JSON Lines has one whole object a line, and no comments."),
    row_errors.UNCLOSED: _("Fix or remove them."),
    row_errors.TOO_DEEP: _("Fix or remove them."),
    row_errors.NESTED: _(
        'Name the key that holds the text with {text_column} and a dot, as in "meta.content".',
        text_column=TEXT_COLUMN,
    ),
    BINARY: _("Save the documents as plain text."),
}
_DEFAULT_ADVICE = _(
    "Fix or remove them, put texts with line breaks in double quotes, or check {delimiter}.",
    delimiter=Option("delimiter"),
)


class RowDiagnostics:
    """The number of rows of each kind, and the locations of the first few."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.locations: dict[str, list[str]] = {}

    def add(self, kind: str, batch: Batch, indices: list[int]) -> None:
        if indices:
            self.counts[kind] += len(indices)
            locations = self.locations.setdefault(kind, [])
            locations += map(batch.format_location, indices[: _MAX_LOCATIONS - len(locations)])

    def add_errors(self, batch: Batch) -> None:
        for problem in filter(None, dict.fromkeys(batch.problems)):
            indices = [index for index, other in enumerate(batch.problems) if other == problem]
            self.add(_describe_unreadable(problem), batch, indices)
        self.add(_BYTES_REPLACED, batch, batch.repaired_indices)

    def format_messages(self) -> list[str]:
        return [self._format_message(kind, count) for kind, count in self.counts.items()]

    def _format_message(self, kind: str, count: int) -> str:
        locations = self.locations[kind] + (["…"] if count > _MAX_LOCATIONS else [])
        message = plural(
            "{count:,} row {kind}: {locations}",
            "{count:,} rows {kind}: {locations}",
            count,
            kind=kind,
            locations=locations,
        )
        if kind in (_BYTES_REPLACED, _describe_unreadable(UNDECODABLE)):
            return join_sentences(_("{note}.", note=message), ENCODING_ADVICE)
        return message


def _describe_unreadable(problem: str) -> str:
    return _("could not be read ({problem})", problem=get_error_message(problem))


class ErrorRateCheck:
    """Rejects a source in which over MAX_MALFORMED_FRACTION of the rows are unreadable."""

    def __init__(self) -> None:
        self.row_counts: Counter[str] = Counter()
        self.error_counts: Counter[str] = Counter()
        self.first_errors: dict[str, str] = {}

    def add(self, batch: Batch) -> None:
        source = batch.origin.source
        self.row_counts[source] += len(batch)
        # A minority of binary files in a directory is reported, but is not an error.
        ignore_binary = batch.origin.row_unit == "file" and batch.problems.count(BINARY) < len(batch) / 2
        for index, problem in enumerate(batch.problems):
            if problem and not (problem == BINARY and ignore_binary):
                self.error_counts[source] += 1
                if source not in self.first_errors:
                    preview = quote_truncated(" ".join(map(format_cell, batch.cells[index])).strip())
                    values = {"location": batch.format_location(index), "problem": get_error_message(problem)}
                    if problem in (UNDECODABLE, BINARY) or preview == "''":
                        message = _("The first is {location} ({problem}).", **values)
                    else:
                        message = _(
                            "The first is {location} ({problem}), starting {start}.", start=preview, **values
                        )
                    self.first_errors[source] = join_sentences(message, _ADVICE.get(problem, _DEFAULT_ADVICE))

    def check(self) -> None:
        for source, count in self.error_counts.items():
            if count > MAX_MALFORMED_FRACTION * self.row_counts[source]:
                raise InputError(
                    _(
                        "{source}: {count:,} of {rows:,} rows cannot be read, which is over {limit:.0%}. {first}",
                        source=source,
                        count=count,
                        rows=self.row_counts[source],
                        limit=MAX_MALFORMED_FRACTION,
                        first=self.first_errors[source],
                    )
                )
