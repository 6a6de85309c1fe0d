"""The candidates of a comparison, validated before any training."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from wenlei.config.loading import SettingsRequest, warn_of_ignored
from wenlei.config.settings import MODELS
from wenlei.model.classifier import Classifier
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _, join_messages
from wenlei.utils.progress import Progress
from wenlei.utils.validation import validate_number

DEFAULT_MODELS = ("hybrid", "bilstm-attention", "tfidf-svm", "tfidf-nb")
COLUMN_PREFIX = "column:"
MAX_RUNS = 10_000  # seeds or folds


class PredictionColumn(NamedTuple):
    """A column of the test data that holds another system's predictions."""

    name: str


Candidate = SettingsRequest | Classifier | PredictionColumn


@dataclass(frozen=True)
class ComparisonPlan:
    names: list[str]
    request: SettingsRequest
    seeds: int
    folds: int | None
    fail_if_worse: bool

    def load_candidates(self, has_data: bool, has_test: bool, threads: int | None) -> dict[str, Candidate]:
        self._validate(has_data, has_test)
        candidates = {
            name: self._load_candidate(name, has_test, threads) for name in self.names or DEFAULT_MODELS
        }
        if not has_data and (untrained := select_untrained(candidates)):
            raise InputError(
                _(
                    "There is no data to train {names} on. Give some, or name only saved models in {option}.",
                    names=list(untrained),
                    option=Option("models"),
                )
            )
        return candidates

    def warn_of_ignored_settings(
        self, candidates: dict[str, Candidate], has_vectors: bool, has_encoder: bool, progress: Progress
    ) -> None:
        """A shared setting needs only one candidate that reads it."""
        ignored = {
            name: request.find_ignored(has_vectors, has_encoder)
            for name, request in select_untrained(candidates).items()
        }
        for name, settings in ignored.items():
            warn_of_ignored(settings - self.request.explicit, name, progress)
        if ignored:
            warn_of_ignored(
                set(self.request.explicit).intersection(*ignored.values()), join_messages(ignored), progress
            )

    def _validate(self, has_data: bool, has_test: bool) -> None:
        flags = {name: Option(name) for name in ("test", "folds", "seeds", "models", "fail_if_worse")}
        if not has_data and not has_test:
            raise InputError(_("Give data to train on, or {test} and saved models in {models}.", **flags))
        if self.folds is not None and has_test:
            raise InputError(_("Give {test} or {folds}, not both.", **flags))
        validate_number(flags["seeds"], self.seeds, int, 1, MAX_RUNS)
        if self.folds is not None:
            validate_number(flags["folds"], self.folds, int, 2, MAX_RUNS)
        if self.fail_if_worse and len(set(self.names)) < 2:
            raise InputError(
                _("{fail_if_worse} needs two models or more in {models}, with the new one first.", **flags)
            )
        if self.fail_if_worse and (self.folds or self.seeds > 1):
            raise InputError(_("{fail_if_worse} judges one run. Leave out {folds} and {seeds}.", **flags))

    def _load_candidate(self, name: str, has_test: bool, threads: int | None) -> Candidate:
        fields = {"name": name, "option": Option("test")}
        if name.startswith(COLUMN_PREFIX):
            if not has_test:
                raise InputError(_("{name} is a column of the test data. Give {option} too.", **fields))
            return PredictionColumn(name.removeprefix(COLUMN_PREFIX))
        if name.split(":")[0] in MODELS or not (Path(name).exists() or Path(name).suffix):
            request = self.request.with_source({"model": name})
            if request.values.ordinal != self.request.values.ordinal:
                raise InputError(
                    _(
                        "{option} applies to all the models, not to {name} alone.",
                        name=name,
                        option=Option("ordinal"),
                    )
                )
            return request
        if not has_test:
            raise InputError(
                _("The saved model {name} may have been trained on this data. Give {option} too.", **fields)
            )
        return Classifier.load(name, threads)


def select_untrained(candidates: dict[str, Candidate]) -> dict[str, SettingsRequest]:
    return {
        name: candidate for name, candidate in candidates.items() if isinstance(candidate, SettingsRequest)
    }
