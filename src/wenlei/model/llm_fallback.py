"""An LLM as the fallback for predictions under the minimum confidence."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from wenlei.llm.annotator import Annotator
from wenlei.llm.endpoint import resolve_endpoint
from wenlei.llm.task import LabellingTask
from wenlei.model.classes import LabelSchema
from wenlei.results.annotations import describe_annotations
from wenlei.results.predictions import Predictions
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _
from wenlei.utils.progress import Progress


class LlmFallback:
    """One cap covers all the batches that it is applied to."""

    def __init__(
        self,
        classes: LabelSchema,
        min_confidence: float,
        model: str | None,
        url: str | None,
        max_documents: int | None,
        progress: Progress,
    ) -> None:
        endpoint = resolve_endpoint(model, url, max_documents)
        if not endpoint or not min_confidence:
            raise InputError(
                _("{option} needs {other}.", option=Option("llm"), other=Option("min_confidence"))
            )
        task = LabellingTask(
            classes.names,
            classes.multi_label,
            descriptions=classes.descriptions,
            aliases=classes.aliases,
            parents=classes.parents,
        )
        self._annotator = Annotator(endpoint, task, max_documents, progress)
        self._reason_counts: Counter[str | None] = Counter()

    def relabel_uncertain_rows(self, texts: Sequence[str], predictions: Predictions) -> Predictions:
        """Ask about the least confident rows first. A row without a usable answer keeps its prediction."""
        rows = np.flatnonzero(predictions.uncertain_mask)
        rows = rows[predictions.confidences[rows].argsort(kind="stable")].tolist()
        annotations = self._annotator.label_texts([texts[row] for row in rows])
        if self._annotator.client.is_stopped:
            self._annotator.client.raise_if_failed()
        self._reason_counts.update(item.reason for item in annotations)
        return predictions.with_llm_labels(
            {row: item.labels for row, item in zip(rows, annotations, strict=True) if item.labels}
        )

    def raise_if_failed(self) -> None:
        self._annotator.client.raise_if_failed()

    @property
    def summary_message(self) -> str:
        return describe_annotations(self._reason_counts, self._annotator.client.usage)
