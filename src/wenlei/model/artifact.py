"""Everything that a model file holds. persistence/schema.py maps it to the stored keys."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from wenlei.model.classes import LabelSchema
from wenlei.model.drift_reference import DriftReference
from wenlei.model.ensemble import Ensemble
from wenlei.model.keyword_rules import RuleMatcher
from wenlei.model.scorers.linear import LinearScorer
from wenlei.results.training import TrainingSummary
from wenlei.text.documents import TextPreprocessor
from wenlei.utils.i18n import _


@dataclass
class ModelArtifact:
    settings: dict[str, Any]
    auto_config: dict[
        str, Any
    ]  # what training chose from the data, under the names of the overriding settings
    preprocessor: TextPreprocessor
    ensemble: Ensemble
    summary: TrainingSummary
    drift_reference: DriftReference | None
    text_columns: list[str]
    label_column: str | None
    label_separator: str | None
    time_column: str | None = None

    def __post_init__(self) -> None:
        if self.drift_reference and len(self.drift_reference.statistics.class_shares) != len(self.labels):
            raise ValueError(_("the drift reference must have one share for each class"))

    @property
    def classes(self) -> LabelSchema:
        return self.ensemble.stacker.classes

    @property
    def labels(self) -> list[str]:
        return self.classes.names

    @cached_property
    def rule_matcher(self) -> RuleMatcher | None:
        return RuleMatcher(self.classes.rules, self.preprocessor) if self.classes.rules else None

    @property
    def weights_ends(self) -> bool:
        """Whether a text's first and last words get extra weight, as in format 1 models of articles."""
        scorer = self.ensemble.primary_scorer
        return isinstance(scorer, LinearScorer) and scorer.features.end_count > 1
