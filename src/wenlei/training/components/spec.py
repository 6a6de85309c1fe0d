"""The interface between the trainer and each kind of component."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, cast

import numpy as np

from wenlei.model.scorers.base import Scorer
from wenlei.results.training import CurvePoint
from wenlei.text.documents import Documents
from wenlei.training.auto_config import ResolvedConfig
from wenlei.training.dataset import NO_ROWS, Examples, Resources

SVM_SCALE = 3.0  # converts an SVM's margins to approximate log-odds


class LogitScorer(Protocol):
    """The part of `Scorer` that validation needs."""

    @property
    def bias(self) -> np.ndarray: ...
    def score(self, documents: Documents) -> tuple[np.ndarray, np.ndarray]: ...


class FitResult(NamedTuple):
    scorer: LogitScorer
    # For a component that trains in epochs: its curve, the best epoch, and that epoch's fraction of the schedule.
    curve: Sequence[CurvePoint] = ()
    epochs: int | None = None
    schedule_fraction: float = 1.0
    build_scorer: Callable[[], Scorer] | None = None  # if the scorer to store is slow to build

    def get_stored_scorer(self) -> Scorer:
        return self.build_scorer() if self.build_scorer else cast(Scorer, self.scorer)


@dataclass(frozen=True)
class FitContext:
    examples: Examples
    config: ResolvedConfig
    resources: Resources
    name: str  # for progress and, in English, for checkpoints
    validation_rows: np.ndarray = field(default_factory=NO_ROWS.copy)  # for early stopping
    schedule_fraction: float = 1.0  # how much of the schedule to run if there are no `validation_rows`


class ComponentSpec(NamedTuple):
    name: str
    fit: Callable[[FitContext], FitResult]
    default_scale: float = 1.0  # the weight of its logits in the absence of validation data
    is_second_stage: bool = False  # unless it is the only component
    uses_pseudo_labels: bool = True
    head_count: int = 1
    is_linear: bool = False  # then its scorer is a LinearScorer, into which matrix scaling can be folded

    @property
    def is_pretrained_encoder(self) -> bool:
        return self.name == "encoder"
