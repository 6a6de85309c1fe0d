"""The fitted components of a model, in a first and a second stage, and the stacker that combines them."""

from dataclasses import dataclass

import numpy as np

from wenlei.model.calibration import StackedLogits
from wenlei.model.scorers.base import Scorer, ScorerOutput
from wenlei.model.stacker import Stacker
from wenlei.text.documents import Documents
from wenlei.utils.arrays import validate_array
from wenlei.utils.i18n import _


@dataclass
class Component:
    name: str
    scorer: Scorer


@dataclass
class Ensemble:
    first_stage: list[Component]
    second_stage: list[Component]  # empty if the stacker has no cascade
    stacker: Stacker  # its biases include the scorers' own

    def __post_init__(self) -> None:
        if not self.first_stage or bool(self.second_stage) != bool(self.stacker.cascade):
            raise ValueError(_("the stacker must have one weight for each component"))
        for components, combination in zip(
            (self.first_stage, self.components), self.stacker.combinations, strict=False
        ):
            bias = np.concatenate([component.scorer.bias for component in components])
            validate_array(
                "bias", bias, np.floating, combination.weights.shape[1] * len(self.stacker.classes)
            )

    @property
    def components(self) -> list[Component]:
        return self.first_stage + self.second_stage

    @property
    def primary_scorer(self) -> Scorer:
        """The scorer whose vocabulary defines unknown terms."""
        return self.first_stage[0].scorer

    @property
    def is_explainable(self) -> bool:
        return all(component.scorer.is_explainable for component in self.components)

    @property
    def has_attention(self) -> bool:
        return any(component.scorer.has_attention for component in self.components)

    def score(self, documents: Documents) -> StackedLogits:
        def score_second_stage(rows: np.ndarray) -> ScorerOutput:
            escalated = documents.take(rows)
            return ScorerOutput.join_heads(
                [component.scorer.score(escalated) for component in self.second_stage]
            )

        return self.stacker.stack(
            [component.scorer.score(documents) for component in self.first_stage], score_second_stage
        )
