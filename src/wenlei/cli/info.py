"""`wenlei info`"""

import sys

from wenlei.cli.console import print_json, print_result
from wenlei.cli.options import AsJson, ModelFile
from wenlei.model.classifier import Classifier
from wenlei.model.decision_rules import DecisionRule
from wenlei.results.operating_points import format_threshold
from wenlei.results.table import Table
from wenlei.results.training import format_auto_config
from wenlei.utils.i18n import Option, _, join_sentences
from wenlei.utils.terminal import sanitise_text

END_WEIGHTING_WARNING = _(
    "This model gives extra weight to the ends of a text, so a source tag or a footer can outvote "
    "the article. Train it again."
)
BOILERPLATE_WARNING = _(
    "This model cuts lines that look like boilerplate from every text, which can remove content. Train it again."
)


def info(model: ModelFile, as_json: AsJson = False) -> None:
    """Describe a model. Redirected to a file, the output is valid for `train --config`."""
    classifier = Classifier.load(model)
    settings, summary, artifact = classifier.settings, classifier.summary, classifier.artifact
    if as_json:
        print_json(classifier.info())
        return
    values = {"model": settings.model, "count": len(classifier.labels)}
    if scale := classifier.scale:
        low, high = scale.points[0], scale.points[-1]
        description = _(
            "{model}, ordinal, from {low:g} to {high:g}.", model=settings.model, low=low, high=high
        )
    elif classifier.multi_label:
        description = _("{model}, {count:,} classes, multi-label.", **values)
    else:
        description = _("{model}, {count:,} classes, single-label.", **values)
    columns = list(map(sanitise_text, classifier.text_columns))
    rows = [[label, " ".join(summary.strongest_words.get(label, []))] for label in classifier.labels]
    print_result(
        join_sentences(description, _("Reads the columns {columns}.", columns=columns) if columns else None),
        _("{size:.1f} MB, id {id}", size=model.stat().st_size / 1e6, id=classifier.id),
        summary.summary_message,
        *summary.build_details(),
        *([format_auto_config(artifact.auto_config)] if artifact.auto_config else []),
        *([END_WEIGHTING_WARNING] if artifact.weights_ends else []),
        *([BOILERPLATE_WARNING] if artifact.preprocessor.boilerplate else []),
        *_describe_decision_rule(artifact.ensemble.stacker.decision_rule),
        *_describe_thresholds(classifier),
        Table([_("class"), _("strongest words")], rows, text_column_count=2),
        prefix="" if sys.stdout.isatty() else "# ",
    )
    print(settings.to_toml(), end="")


def _describe_thresholds(classifier: Classifier) -> list[str]:
    """Describe the thresholds that were set directly. The training summary has those chosen for a target."""
    chosen = {point.label for point in classifier.summary.operating_points}
    return [
        _("Threshold for {label}: {threshold}.", label=label, threshold=format_threshold(threshold))
        for label, threshold in classifier.thresholds.items()
        if label not in chosen
    ]


def _describe_decision_rule(rule: DecisionRule) -> list[str]:
    if not rule.prior_exponent:
        return []
    return [
        _(
            "The classes are very unequal, so a decision rule favours the small ones: the label may differ from the "
            "most probable class. To turn that off, train with {option}.",
            option=Option("balance_classes", False, flag="--set balance_classes=false"),
        )
    ]
