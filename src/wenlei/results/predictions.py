"""Predictions for a batch, stored as arrays."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat
from typing import Any, NamedTuple, overload

import numpy as np

from wenlei.corpus.scale import Scale
from wenlei.results.hierarchy import LabelHierarchy
from wenlei.results.reasons import translate_reason
from wenlei.results.table import Table
from wenlei.utils.i18n import _
from wenlei.utils.limits import MAX_DOCUMENT_CHARACTERS

DECIMALS = 7
MAX_DISPLAYED_ROWS = 30
LLM_SOURCE = "llm"


class Status:
    """The values of `Predictions.statuses`. Plain integers, since NumPy compares enums slowly."""

    OK = 0
    EMPTY = 1
    UNKNOWN = 2
    TOO_LONG = 3
    LOW_CONFIDENCE = 4
    NO_LABEL = 5


REASONS = {
    Status.EMPTY: "empty text",
    Status.UNKNOWN: "no word that the model knows",
    Status.TOO_LONG: f"longer than {MAX_DOCUMENT_CHARACTERS:,} characters",
    Status.LOW_CONFIDENCE: "confidence below the minimum",
    Status.NO_LABEL: "no label applies",
}


class HierarchyPredictions(NamedTuple):
    """Predictions over all nodes of a label hierarchy."""

    hierarchy: LabelHierarchy
    probabilities: np.ndarray  # (documents, nodes). A parent's includes its children's.
    selected: np.ndarray  # Like `Predictions.selected`, after low-confidence classes fall back to a parent.


class Prediction(Mapping[str, Any]):
    """One document's prediction: a view of row `row` of the `Predictions` in `batch`.

    It is also a mapping, so `pandas.DataFrame(predictions)` has one row per document.

    Attributes:
        label: The most probable predicted label, or None for an abstention.
        labels: All predicted labels, by descending probability.
        confidence: The probability of the label; with several labels, the lowest.
        scores: Probabilities by class, in descending order and limited to `top_k`.
        reason: Why the model abstained, or None.
        suggested_label: The label that `min_confidence` rejected, or None.
        path: The classes from the top of the hierarchy down to the label.
        rule: The label table's `always` word that decided the label, or None.
            For a multi-label model, these last three hold lists with one item per label.
        source: "llm" if an LLM gave the label, or None.
        index: The document's index in the input.
        value: An ordinal model's expected score, or None. On a continuous scale there is no label or `scores`.
    """

    def __init__(self, batch: "Predictions", row: int) -> None:
        self.batch = batch
        self.row = row

    @cached_property
    def _columns(self) -> dict[str, Any]:
        return self.to_dict() | {"reason": self.reason}

    def __getitem__(self, key: str) -> Any:
        return self._columns[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __hash__(self) -> int:
        return hash(tuple(self.labels))

    @property
    def labels(self) -> list[str]:
        labels = self.batch.labels[self.row]
        return labels if self.batch.multi_label else [] if labels is None else [labels]

    @property
    def label(self) -> str | None:
        labels = self.batch.labels[self.row]
        return (labels[0] if labels else None) if type(labels) is list else labels

    @property
    def suggested_label(self) -> Any:
        return self.batch.suggested_labels[self.row] or None

    @property
    def path(self) -> list[Any]:
        return self.batch.paths[self.row]

    @property
    def rule(self) -> Any:
        return None if self.batch.rules is None else self.batch.rules[self.row]

    @property
    def source(self) -> str | None:
        return self.batch.sources[self.row]

    @property
    def index(self) -> int:
        indices = self.batch.input_indices
        return self.row if indices is None else int(indices[self.row])

    @property
    def value(self) -> float | None:
        return None if np.isnan(value := self.batch.values[self.row]) else float(value)

    @property
    def confidence(self) -> float:
        return float(self.batch.confidences[self.row])

    @property
    def reason(self) -> str | None:
        return self.batch.reasons[self.row]

    @property
    def scores(self) -> dict[str, float]:
        return self.to_dict().get("scores", {})

    def get_probability(self, label: str) -> float:
        """Return the unrounded probability of `label`. Raises ValueError if it is not a class."""
        names, probabilities, _selected = self.batch.node_outputs
        return float(probabilities[self.row, names.index(label)])

    def to_dict(self) -> dict[str, Any]:
        """Return one line of `predict --json`."""
        return self.batch[self.row : self.row + 1].to_dicts()[0]

    def __repr__(self) -> str:
        return f"Prediction({', '.join(f'{key}={value!r}' for key, value in self.to_dict().items())})"


@dataclass(frozen=True, repr=False, eq=False)
class Predictions(Sequence[Prediction]):
    """A sequence of `Prediction`, one per document. A slice is another `Predictions`.

    Attributes:
        classes: The class names, in column order.
        probabilities: An array of shape (documents, classes).
        statuses: Each document's `Status`.
        selected: Each document's class index; for a multi-label model, a mask like `probabilities`.
        top_k: The number of classes in `Prediction.scores`, or None for all.
        hierarchical: The predictions including parent classes, or None.
        rules: Each document's `rule`, or None if the model has no rules.
        synonyms: The class for each id and alias in the label table, used for evaluation.
        llm_mask: Whether an LLM gave each document's label, or None if none was asked.
        input_indices: Each document's index in the input, or None if no filter was applied.
        scale: An ordinal model's scale, or None.
        values: An array of each document's `value`, with NaN for None.
        labels: Each document's label or None; for a multi-label model, its list of labels.
        suggested_labels: Like `labels`, for those rejected by `min_confidence` or replaced by a parent.
        confidences: An array of each document's `confidence`.
        reasons: Each document's `reason`.
        paths: Each document's `path`, which is empty for an abstention.
    """

    classes: list[str]
    probabilities: np.ndarray
    statuses: np.ndarray
    selected: np.ndarray
    top_k: int | None = None
    hierarchical: HierarchyPredictions | None = None
    rules: np.ndarray | None = None
    synonyms: Mapping[str, str] = field(default_factory=dict)
    llm_mask: np.ndarray | None = None
    input_indices: np.ndarray | None = None
    scale: Scale | None = None

    @property
    def indices(self) -> list[int]:
        """Each document's index in the input, which differs from its row after a filter such as `keep`."""
        return list(range(len(self))) if self.input_indices is None else self.input_indices.tolist()

    def filter_rows(self, mask: np.ndarray) -> "Predictions":
        """Return the predictions where `mask` is true, which retain their `indices`."""
        indexed = replace(self, input_indices=np.array(self.indices, np.int64))
        return indexed.take(np.flatnonzero(mask).tolist())

    @property
    def hierarchy(self) -> LabelHierarchy | None:
        return (
            self.hierarchical.hierarchy if self.hierarchical and self.hierarchical.hierarchy.edges else None
        )

    @property
    def node_outputs(self) -> tuple[list[str], np.ndarray, np.ndarray]:
        """`classes`, `probabilities` and `selected`, extended with any parent classes."""
        if self.hierarchical is None:
            return self.classes, self.probabilities, self.selected
        return self.hierarchical.hierarchy.nodes, self.hierarchical.probabilities, self.hierarchical.selected

    @property
    def multi_label(self) -> bool:
        return self.selected.ndim == 2

    @property
    def labelled_mask(self) -> np.ndarray:
        return self.statuses == Status.OK

    @property
    def low_confidence_mask(self) -> np.ndarray:
        return self.statuses == Status.LOW_CONFIDENCE

    @property
    def uncertain_mask(self) -> np.ndarray:
        """The readable documents whose class is under the minimum confidence, and that no rule decided."""
        mask = self.low_confidence_mask | self._parent_fallback_mask | (self.statuses == Status.UNKNOWN)
        return mask if self.rules is None else mask & ~self.rules.astype(bool)

    @property
    def is_continuous(self) -> bool:
        """Whether the classes are only anchors of a scale, and so are never given as labels."""
        return bool(self.scale and self.scale.is_continuous)

    @cached_property
    def values(self) -> np.ndarray:
        if self.scale is None:
            return np.full(len(self), np.nan)
        values = self.scale.compute_expectations(self.probabilities)
        return np.where(self.labelled_mask | self.low_confidence_mask, values, np.nan)

    def list_values(self, decimals: int = DECIMALS) -> list[float | None]:
        """Return `values` rounded, with None for NaN."""
        return np.where(np.isnan(self.values), None, self.values.round(decimals)).tolist()  # type: ignore[call-overload]

    @cached_property
    def sources(self) -> list[str | None]:
        mask = [False] * len(self) if self.llm_mask is None else self.llm_mask.tolist()
        return [LLM_SOURCE if is_llm else None for is_llm in mask]

    def with_llm_labels(self, labels_by_row: Mapping[int, Sequence[str]]) -> "Predictions":
        """Return a copy with an LLM's labels in some rows. The probabilities stay the model's."""
        statuses, selected, nodes = self.statuses.copy(), self.selected.copy(), self.node_outputs[2].copy()
        llm_mask = np.zeros(len(self), bool)
        for row, labels in labels_by_row.items():
            statuses[row], llm_mask[row], columns = Status.OK, True, list(map(self.classes.index, labels))
            for array in (selected, nodes):
                array[row] = np.isin(np.arange(array.shape[1]), columns) if self.multi_label else columns[0]
        hierarchical = self.hierarchical and self.hierarchical._replace(selected=nodes)
        return replace(
            self, statuses=statuses, selected=selected, hierarchical=hierarchical, llm_mask=llm_mask
        )

    @cached_property
    def labels(self) -> list[Any]:
        return self._decode_labels(self.labelled_mask & (not self.is_continuous), self.node_outputs[2])

    @cached_property
    def suggested_labels(self) -> list[Any]:
        return self._decode_labels(self.low_confidence_mask | self._parent_fallback_mask, self.selected)

    @property
    def _parent_fallback_mask(self) -> np.ndarray:
        selected = self.node_outputs[2]
        changed = (
            (selected[:, : len(self.classes)] != self.selected).any(axis=1)
            if self.multi_label
            else selected != self.selected
        )
        return changed & self.labelled_mask

    @cached_property
    def paths(self) -> list[list[Any]]:

        def get_path(label: str) -> list[str]:
            return list(self.hierarchy.paths[label]) if self.hierarchy else [label]

        if self.multi_label:
            return [list(map(get_path, labels)) for labels in self.labels]
        return [[] if label is None else get_path(label) for label in self.labels]

    def _decode_labels(self, row_mask: np.ndarray, selected: np.ndarray) -> list[Any]:
        nodes, probabilities, _selected = self.node_outputs
        names = np.array([*nodes, None], object)
        if not self.multi_label:
            return names[np.where(row_mask, selected, -1)].tolist()
        rows, columns = np.nonzero(selected & row_mask[:, None])
        order = np.lexsort((-probabilities[rows, columns], rows))
        label_lists: list[list[str]] = [[] for _row in range(len(self))]
        for row, name in zip(rows[order].tolist(), names[columns[order]].tolist(), strict=True):
            label_lists[row].append(name)
        return label_lists

    @cached_property
    def confidences(self) -> np.ndarray:
        _names, probabilities, selected = self.node_outputs
        if self.multi_label:
            confidences = probabilities.min(axis=1, where=selected, initial=1.0)
        else:
            confidences = probabilities[np.arange(len(self)), selected]
        return np.where(self.labelled_mask | self.low_confidence_mask, confidences, 0.0)

    @cached_property
    def reasons(self) -> list[str | None]:
        return list(map(REASONS.get, self.statuses.tolist()))

    def to_dicts(self) -> list[dict[str, Any]]:
        """Return the lines of `predict --json`."""
        records = [{} for _row in range(len(self))] if self.is_continuous else self._build_label_records()
        for record, value in zip(records, self.list_values() if self.scale else (), strict=False):
            record["value"] = value
        for row in self.statuses.nonzero()[0].tolist() if self.is_continuous else ():
            records[row]["reason"] = REASONS[self.statuses[row]]
        for record, index in zip(records, () if self.input_indices is None else self.indices, strict=False):
            record["index"] = index
        return records

    def _build_label_records(self) -> list[dict[str, Any]]:
        top_columns = (-self.probabilities).argsort(axis=1, kind="stable")[:, : self.top_k]
        nodes, probabilities, _selected = self.node_outputs
        if len(nodes) > len(self.classes) and self.top_k is None:
            parents = (-probabilities[:, len(self.classes) :]).argsort(axis=1, kind="stable")
            top_columns = np.hstack([top_columns, len(self.classes) + parents])
        names = np.array(nodes, object)[top_columns].tolist()
        scores = probabilities[np.arange(len(top_columns))[:, None], top_columns].round(DECIMALS).tolist()
        key = "labels" if self.multi_label else "label"
        columns = zip(self.labels, self.confidences.round(DECIMALS).tolist(), names, scores, strict=True)
        records = [
            {key: label, "confidence": confidence, "scores": dict(zip(top_names, values, strict=True))}
            for label, confidence, top_names, values in columns
        ]
        for row in self.statuses.nonzero()[0].tolist():
            records[row]["reason"] = REASONS[self.statuses[row]]
            if self.statuses[row] == Status.LOW_CONFIDENCE:
                records[row]["suggested_label"] = self.suggested_labels[row]
        if self.hierarchical or self.rules is not None:
            self._add_label_table_fields(records)
        for row in () if self.llm_mask is None else np.flatnonzero(self.llm_mask).tolist():
            records[row]["source"] = LLM_SOURCE
        return records

    def _add_label_table_fields(self, records: list[dict[str, Any]]) -> None:
        for row in np.flatnonzero(self._parent_fallback_mask).tolist():
            records[row]["suggested_label"] = self.suggested_labels[row]
        for record, path in zip(records, self.paths if self.hierarchy else (), strict=False):
            record["path"] = path
        for record, rule in zip(records, () if self.rules is None else self.rules, strict=False):
            if rule:
                record["rule"] = rule

    def __len__(self) -> int:
        return len(self.statuses)

    def __iter__(self) -> Iterator[Prediction]:
        return map(Prediction, repeat(self), range(len(self)))

    @overload
    def __getitem__(self, index: int) -> Prediction: ...
    @overload
    def __getitem__(self, index: slice) -> "Predictions": ...
    def __getitem__(self, index: int | slice) -> "Prediction | Predictions":
        if isinstance(index, slice):
            return self.take(index)
        return Prediction(self, range(len(self))[index])

    def take(self, rows: slice | list[int]) -> "Predictions":
        """Return the predictions at the indices `rows`."""
        arrays = (self.probabilities[rows], self.statuses[rows], self.selected[rows])
        hierarchical = self.hierarchical and HierarchyPredictions(
            self.hierarchical.hierarchy, *(array[rows] for array in self.hierarchical[1:])
        )
        rules = None if self.rules is None else self.rules[rows]
        llm_mask = None if self.llm_mask is None else self.llm_mask[rows]
        indices = None if self.input_indices is None else self.input_indices[rows]
        return Predictions(
            self.classes,
            *arrays,
            self.top_k,
            hierarchical,
            rules,
            self.synonyms,
            llm_mask,
            indices,
            self.scale,
        )

    def __repr__(self) -> str:
        answers = self[:5].list_values(3) if self.scale else self[:5].labels
        return f"Predictions({len(self)} documents: {answers}{' ...' * (len(self) > 5)})"

    def _repr_html_(self) -> str:
        rows = [
            [
                " | ".join(prediction.labels) or f"({translate_reason(prediction.reason)})",
                f"{prediction.confidence:.3f}",
            ]
            for prediction in self[:MAX_DISPLAYED_ROWS]
        ]
        title = _("{shown} of {total:,} documents", shown=len(rows), total=len(self))
        if self.scale:
            rows = [
                [f"({translate_reason(item.reason)})" if item.value is None else f"{item.value:.3f}"]
                for item in self[:MAX_DISPLAYED_ROWS]
            ]
            return Table([_("value")], rows, title)._repr_html_()
        return Table([_("label"), _("confidence")], rows, title)._repr_html_()
