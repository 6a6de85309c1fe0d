"""Per-word attributions of an ordinal model's value."""

from dataclasses import replace
from typing import Any

from wenlei.results.explanations import Explanation
from wenlei.results.table import Table
from wenlei.utils.i18n import _

VALUE_KEY = "value"


class ValueExplanation(Explanation):
    """An `Explanation` whose `score` is the predicted value, under the one key "value" of `by_label`.

    A word's contribution is in the scale's units. `keywords` raise the value, and `lowering_keywords` lower it.
    """

    @property
    def label(self) -> str | None:
        return None if self.prediction.value is None else VALUE_KEY

    @property
    def runner_up(self) -> None:
        return None

    @property
    def lowering_keywords(self) -> list[str]:
        if VALUE_KEY not in self.by_label:
            return []
        spans = self.by_label[VALUE_KEY].spans
        return list(map(spans.get_word, spans.select_keywords(-self.margins)))

    @property
    def summary_message(self) -> str:
        if self.prediction.value is None:
            return super().summary_message
        return _(
            "value {value:.3f}, raised by: {raising}; lowered by: {lowering}",
            value=self.prediction.value,
            raising=self.keywords or "-",
            lowering=self.lowering_keywords or "-",
        )

    def to_table(self) -> Table:
        table = super().to_table()
        return replace(table, header=[*table.header[:-1], _("value")])

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"lowering_keywords": self.lowering_keywords}
