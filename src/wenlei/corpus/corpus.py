"""Documents and their labels, in memory."""

from collections.abc import Collection, Iterable, Mapping, Set
from dataclasses import dataclass, field, replace
from typing import Any, Self

from wenlei.corpus.class_lists import map_ids_to_names, matches_known_classes
from wenlei.corpus.label_table import LabelTable
from wenlei.corpus.labels import InvalidLabelError, LabelParser, Labels, detect_matrix_width, is_multi_label
from wenlei.corpus.options import ReadOptions
from wenlei.corpus.origin import Origin
from wenlei.corpus.spellings import count_labels, describe_merges, merge_spellings, rename_labels
from wenlei.corpus.table import format_cell, format_location
from wenlei.corpus.times import Time
from wenlei.files.decoding import replace_invalid_bytes
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import _

_DOCUMENT_FIELDS = ("texts", "label_lists", "sources", "row_numbers", "problems")


@dataclass(repr=False)
class Corpus:
    """Documents, their labels and the schema that they were read with. See `wenlei.read` and `from_lists`.

    Attributes:
        texts: One string per document, possibly empty. The next four lists are parallel to it.
        problems: The read error of each malformed row that was kept, else None.
        notes: How each file was read.
        warnings: Rows that were skipped or repaired.
        unlabelled_texts: Rows skipped for having no label. Never includes test documents.
        parents: The parent of each class, if the label columns are hierarchy levels.
        class_table: The class.txt that names these classes.
        ambiguities: Errors to raise if the corpus is used for training.
        unused_id_names: Names by id, from a class.txt that did not match the labels.
        read_options: The options that the corpus was read with. They also apply to held-out files.
        llm_labels: An LLM's labels by document index, including those that a person's label outranks.
        llm_rows: The indices of the documents whose label is the LLM's.
        times: Each document's time, or None where it is missing. Empty unless a time column was read.
        time_column: That column's name, if it has one.
    """

    texts: list[str]
    label_lists: list[Labels]
    sources: list[str]
    row_numbers: list[int]
    problems: list[str | None]
    multi_label: bool = False
    text_columns: tuple[str, ...] = ()
    label_column: str | None = None
    label_separator: str | None = None
    origins: list[Origin] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unlabelled_texts: list[str] = field(default_factory=list)
    parents: dict[str, str] = field(default_factory=dict)
    class_table: LabelTable | None = None
    ambiguities: list[str] = field(default_factory=list)
    unused_id_names: dict[str, str] = field(default_factory=dict)
    read_options: ReadOptions = field(default_factory=ReadOptions)
    llm_labels: dict[int, Labels] = field(default_factory=dict)
    llm_rows: frozenset[int] = frozenset()
    times: list[Time | None] = field(default_factory=list)
    time_column: str | None = None

    def __len__(self) -> int:
        return len(self.texts)

    def __repr__(self) -> str:
        return f"<Corpus of {len(self):,} documents in {len(self.classes):,} classes>"

    @property
    def classes(self) -> list[str]:
        return sorted(set().union(*set(self.label_lists)))

    @property
    def labels(self) -> list[Any]:
        """A string per document (None if unlabelled), or a list per document if `multi_label`."""
        if self.multi_label:
            return [list(labels) for labels in self.label_lists]
        return [labels[0] if labels else None for labels in self.label_lists]

    def format_location(self, index: int) -> str:
        source, number = self.sources[index], self.row_numbers[index]
        if not self.origins:
            return f"{source}[{number}]"
        unit = next((origin.row_unit for origin in self.origins if origin.source == source), None)
        return format_location(source, unit, number) if unit else source

    def align_labels(self, classes: Collection[str]) -> Self:
        """Return a copy whose labels are named and spelled as in `classes`."""
        label_lists = self.label_lists
        if self.unused_id_names and matches_known_classes(self.unused_id_names.values(), classes):
            label_lists = rename_labels(label_lists, map_ids_to_names(self.classes, self.unused_id_names))
        merges = merge_spellings([count_labels(label_lists)], classes)
        notes = self.notes + describe_merges(merges)
        return replace(self, label_lists=rename_labels(label_lists, merges), notes=notes)

    def take(self, indices: Iterable[int]) -> Self:
        selected = list(indices)
        columns: dict[str, Any] = {
            name: list(map(getattr(self, name).__getitem__, selected)) for name in _DOCUMENT_FIELDS
        }
        if self.times:
            columns["times"] = list(map(self.times.__getitem__, selected))
        if labels := self.llm_labels:
            columns["llm_labels"] = {new: labels[old] for new, old in enumerate(selected) if old in labels}
            columns["llm_rows"] = frozenset(new for new, old in enumerate(selected) if old in self.llm_rows)
        return replace(self, **columns, notes=list(self.notes), warnings=list(self.warnings))

    def concatenate(self, other: "Corpus") -> Self:
        return replace(
            self,
            **{name: getattr(self, name) + getattr(other, name) for name in _DOCUMENT_FIELDS},
            llm_labels=self.llm_labels
            | {len(self) + row: labels for row, labels in other.llm_labels.items()},
            llm_rows=self.llm_rows | {len(self) + row for row in other.llm_rows},
            times=[*(self.times or [None] * len(self)), *(other.times or [None] * len(other))]
            if self.times or other.times
            else [],
        )

    @classmethod
    def from_lists(
        cls, texts: Iterable[Any], labels: Iterable[Any] | None = None, label_separator: str | None = None
    ) -> Self:
        """Build a corpus from lists, arrays or pandas Series.

        Args:
            texts: The documents. A missing value becomes an empty text.
            labels: A label or a list of labels per text, a 0/1 matrix, or None for unlabelled texts.
            label_separator: The string that joins several labels in one value.

        Returns:
            The corpus, with labels converted to strings.

        Raises:
            InputError: An argument has the wrong type, the lengths differ, or a label is missing.
        """
        documents = coerce_texts(texts)
        count = len(documents)
        label_lists: list[Labels] = (
            [()] * count if labels is None else _parse_labels(labels, count, label_separator)
        )
        return cls(
            documents,
            label_lists,
            ["texts"] * count,
            list(range(count)),
            [None] * count,
            multi_label=is_multi_label(label_lists),
            label_separator=label_separator,
        ).align_labels(())


def _parse_labels(values: Any, count: int, separator: str | None) -> list[Labels]:
    names: list[str] = []
    if hasattr(values, "toarray"):  # A sparse matrix.
        values = values.toarray()
    elif hasattr(values, "columns") and detect_matrix_width(rows := values.to_numpy().tolist()):
        names, values = list(map(str, values.columns)), rows
    cells = list(map(to_builtin, _coerce_list(values, "labels")))
    if len(cells) != count:
        raise InputError(
            _(
                "There are {count:,} texts but {labels:,} labels. Give one for each.",
                count=count,
                labels=len(cells),
            )
        )
    parse = LabelParser(separator, names, detect_matrix_width(cells))
    label_lists: list[Labels] = []
    try:
        label_lists.extend(map(parse, cells))  # On error, its length is the failing index.
    except InvalidLabelError as error:
        raise error.with_location(f"labels[{len(label_lists)}]") from None
    multi_label = is_multi_label(label_lists)
    for index, labels in enumerate(label_lists):
        # In multi-label data, an empty list means that no label applies.
        if not labels and not (multi_label and isinstance(cells[index], list | dict)):
            raise InputError(
                _("The label at position {index} is missing. Label that text or leave it out.", index=index)
            )
    return label_lists


def coerce_texts(texts: Iterable[Any]) -> list[str]:
    """Convert a list, array or pandas Series to strings. A missing value becomes ""."""
    documents = []
    for index, text in enumerate(_coerce_list(texts, "texts")):
        value = to_builtin(text)
        if isinstance(value, list | Mapping | bytes):
            raise InputError(
                _(
                    "The text at position {index} is a {name}. Give each as a string.",
                    index=index,
                    name=type(text).__name__,
                )
            )
        documents.append(replace_invalid_bytes(format_cell(value)))
    return documents


def _coerce_list(values: Any, parameter: str) -> list[Any]:
    if isinstance(values, str | bytes):
        raise InputError(
            _("The {what} must be a list, not one string. For a single one, write [value].", what=parameter)
        )
    # Iterating over a DataFrame or a dict yields its keys, and a set is unordered.
    if hasattr(values, "columns") or isinstance(values, Mapping | Set) or not isinstance(values, Iterable):
        raise InputError(
            _(
                "The {what} must be a list, an array or one column, not a {name}.",
                what=parameter,
                name=type(values).__name__,
            )
        )
    return list(values)


def to_builtin(value: Any) -> Any:
    """Convert NumPy and pandas values without importing either."""
    if type(value) is str:
        return value
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Set):
        return sorted(map(str, value))
    if isinstance(value, Mapping):
        return {key: item.tolist() if hasattr(item, "tolist") else item for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(to_builtin, value))
    return str(value) if isinstance(value, bool) else value
