"""The summary of a training run."""

import json
import re
from dataclasses import dataclass, field
from html import escape
from typing import Any, Literal

from wenlei.results.annotations import describe_llm_accuracy
from wenlei.results.operating_points import OperatingPoint
from wenlei.results.table import Table
from wenlei.utils.i18n import Option, _, join_sentences
from wenlei.utils.terminal import sanitise_text

MAX_DISPLAYED_LINES = 8
MAX_DISPLAYED_RULES = 20
AGREEMENT = "agreement"  # Replaces the key "accuracy" in scores on an LLM's labels.


@dataclass
class CurvePoint:
    step: int
    epoch: float
    training_loss: float
    training_accuracy: float
    validation_loss: float | None
    validation_accuracy: float | None


@dataclass
class RuleCount:
    """How many training documents a rule `fired` on, and how many of their labels it `contradicted`."""

    word: str
    label: str
    fired: int
    contradicted: int


@dataclass
class LlmLabelSummary:
    """What validation measured, if an LLM gave some of the labels.

    Attributes:
        label_count: The number of training labels that are the LLM's.
        agreement: The model's agreement with those of them that were held out, or None.
        human_validation_count: The number of validation documents that people labelled.
        human_scores: The model's accuracy and F1 on those.
        correct_count: The number of the LLM's answers that equal a person's label.
        checked_count: The number of documents that have both.
    """

    label_count: int
    agreement: float | None
    human_validation_count: int
    human_scores: dict[str, float]
    correct_count: int
    checked_count: int

    @property
    def summary_message(self) -> str:
        messages = (
            [_("{count:,} of the labels are an LLM's.", count=self.label_count)] if self.label_count else []
        )
        if self.agreement is not None and self.human_scores:
            message = _(
                "The model's agreement with them is {agreement:.1%}. The scores below are on the {count:,} "
                "documents that people labelled.",
                agreement=self.agreement,
                count=self.human_validation_count,
            )
            messages.append(message)
        elif self.agreement is not None:
            message = _(
                "The scores below are only agreement with them, and are lower if the texts were chosen for being "
                "hard. To measure the model, label 200 texts drawn at random and run `wenlei evaluate` on them."
            )
            messages.append(message)
        llm_accuracy = (
            describe_llm_accuracy(self.correct_count, self.checked_count) if self.checked_count else None
        )
        return join_sentences(*messages, llm_accuracy)


ValidationKind = Literal["held-out", "latest", "given", "too-few", "copies", "no-labels"]

PseudoLabelOutcome = Literal["kept", "dropped", "unchecked", "taught"]


@dataclass
class TrainingSummary:
    """The measurements from training, as `Classifier.summary`.

    Attributes:
        documents: The number of labelled documents.
        validation: The source of the validation data, or the reason that there was none.
        validation_documents: The number of validation documents.
        validation_start: The time from which rows were held out, if `validation` is "latest".
        folds: The number of cross-validation folds.
        scores: Validation accuracy and F1, or errors on a scale, for each component and last for the whole model.
        network_share: The fraction of documents that reach the second stage, if one was trained.
        epochs: The number of epochs, if a network was trained.
        curve: Its loss curve.
        strongest_words: The highest-weighted words, by class.
        boilerplate: In a model of format 2, the lines that it cuts most often, with their shares of the texts.
        unlabelled_count: The number of unlabelled texts.
        pseudo_label_outcome: Whether their pseudo-labels were used.
        operating_points: An `OperatingPoint` for each `target_precision` and `target_recall`.
        rules: A `RuleCount` for each rule in the label table.
        llm_labels: An `LlmLabelSummary`, if an LLM gave some of the labels.
    """

    documents: int
    validation: ValidationKind
    validation_documents: int = 0
    folds: int = 1
    scores: dict[str, dict[str, float]] = field(default_factory=dict)
    network_share: float | None = None
    epochs: int | None = None
    curve: list[CurvePoint] = field(default_factory=list)
    strongest_words: dict[str, list[str]] = field(default_factory=dict)
    boilerplate: dict[str, float] = field(default_factory=dict)
    unlabelled_count: int = 0
    pseudo_label_outcome: PseudoLabelOutcome | None = None
    rules: list[RuleCount] = field(default_factory=list)
    operating_points: list[OperatingPoint] = field(default_factory=list)
    llm_labels: LlmLabelSummary | None = None
    validation_start: str | None = None

    @property
    def summary_message(self) -> str:
        size = _("Trained on {count:,} documents.", count=self.documents) if self.documents else None
        return join_sentences(
            size,
            self._validation_message,
            self._pseudo_label_message,
            self._second_stage_message,
            self.llm_labels.summary_message if self.llm_labels else None,
        )

    @property
    def _validation_message(self) -> str:
        count = self.validation_documents
        if self.validation == "too-few":
            return _("There is no validation, as the data is too small to hold any out.")
        if self.validation == "copies":
            return _(
                "There is no validation, as each class's texts are copies or near-copies of one another."
            )
        if self.validation == "no-labels":
            return _(
                "It learned from the classes' names alone, so its accuracy has not been measured, nor its "
                "confidence calibrated. To measure it, label 200 texts drawn at random and run "
                "`wenlei evaluate` on them."
            )
        if self.validation == "given":
            return _("Validation: {count:,} documents, given separately.", count=count)
        if self.validation == "latest":
            start = sanitise_text(str(self.validation_start))
            return _("Validation: the latest {count:,} documents, from {start}.", count=count, start=start)
        if self.folds > 1:
            return _(
                "Validation: {count:,} documents, held out in {folds} folds.", count=count, folds=self.folds
            )
        return _("Validation: {count:,} documents, held out.", count=count)

    @property
    def _pseudo_label_message(self) -> str:
        count = self.unlabelled_count
        if self.pseudo_label_outcome == "taught":
            return (
                _("The teacher labelled {count:,} more texts.", count=count)
                if count
                else _("A teacher helps little without {option} text.", option=Option("unlabelled"))
            )
        if self.pseudo_label_outcome == "kept":
            return _("Self-training on {count:,} unlabelled texts was kept.", count=count)
        if self.pseudo_label_outcome == "dropped":
            return _(
                "Self-training on {count:,} unlabelled texts scored worse in validation, and was not kept.",
                count=count,
            )
        if self.pseudo_label_outcome == "unchecked":
            return _(
                "The {count:,} unlabelled texts were not used, as no validation could check that they help.",
                count=count,
            )
        return ""

    @property
    def _second_stage_message(self) -> str:
        share, is_encoder = self.network_share, "encoder" in self.scores
        if share and not is_encoder and "network" not in self.scores:
            return _("Sentence attention reads the hardest {share:.0%}.", share=share)
        if share == 1:
            return _("The encoder reads every text.") if is_encoder else _("The network reads every text.")
        if share and is_encoder:
            return _("The encoder reads the hardest {share:.0%}.", share=share)
        if share:
            return _("The network reads the hardest {share:.0%}.", share=share)
        if share == 0 and "network" in self.scores:
            return _("The network added too little, and gives no answers.")
        return ""

    @property
    def boilerplate_message(self) -> str:
        if not self.boilerplate:
            return ""
        lines = [
            _("{line} ({share:.1%})", line=sanitise_text(line), share=share)
            for line, share in list(self.boilerplate.items())[:MAX_DISPLAYED_LINES]
        ]
        return _("Taken for boilerplate, and not read: {lines}.", lines=lines)

    def build_details(self) -> list[str | Table]:
        tables = [table for table in (self.build_score_table(), self.build_rule_table()) if table.rows]
        messages = [point.summary_message for point in self.operating_points]
        return [*tables, *filter(None, [*messages, self.boilerplate_message])]

    def build_rule_table(self) -> Table:
        rules = sorted(self.rules, key=lambda rule: (-rule.contradicted, -rule.fired))[:MAX_DISPLAYED_RULES]
        rows = [[rule.word, rule.label, f"{rule.fired:,}", f"{rule.contradicted:,}"] for rule in rules]
        title = _(
            "{shown} of {total:,} rules, the most contradicted first", shown=len(rules), total=len(self.rules)
        )
        return Table(
            [_("rule"), _("class"), _("documents"), _("contradicts the label")],
            rows,
            title if len(rules) < len(self.rules) else "",
            text_column_count=2,
        )

    def build_score_table(self) -> Table:
        if any("rmse" in scores for scores in self.scores.values()):
            rows = [
                [translate_component_name(component), *(f"{score:.3f}" for score in scores.values())]
                for component, scores in self.scores.items()
            ]
            return Table([_("validation"), "MAE", "RMSE", _("rank correlation")], rows)
        rows = [
            [translate_component_name(component), *(f"{score:.2%}" for score in scores.values())]
            for component, scores in self.scores.items()
        ]
        is_agreement = any(AGREEMENT in scores for scores in self.scores.values())
        return Table(
            [
                _("validation"),
                _("agreement") if is_agreement else _("accuracy"),
                _("macro-F1"),
                _("micro-F1"),
            ],
            rows,
        )

    def _repr_html_(self) -> str:
        messages = [point.warning_message or point.summary_message for point in self.operating_points]
        thresholds = "".join(f"<p>{escape(str(message))}</p>" for message in messages)
        summary = escape(str(self.summary_message), quote=False)
        return f"<p>{summary}</p>{self.build_score_table()._repr_html_()}{thresholds}"


def format_auto_config(settings: dict[str, Any]) -> str:
    """Format the chosen settings in `--set` syntax."""
    return _(
        "Recipe: {choices}.", choices=[f"{name}={json.dumps(value)}" for name, value in settings.items()]
    )


def translate_component_name(key: str) -> str:
    """Translate a key of `TrainingSummary.scores`. Model names are returned unchanged."""
    if size := re.fullmatch(r"unpruned \((.+) MB\)", key):
        return _("unpruned ({size} MB)", size=size[1])
    names = {
        "n-grams": _("n-grams"),
        "vectors": _("vectors"),
        "sentences": _("sentence attention"),
        "network": _("network"),
        "encoder": _("encoder"),
        "teacher": _("teacher"),
        "labels alone": _("labels alone"),
        "self-trained": _("self-trained"),
    }
    return names.get(key, key)
