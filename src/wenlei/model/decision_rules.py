"""From probabilities to labels: thresholds, keyword rules, the minimum confidence and fallback to a parent."""

from dataclasses import dataclass, field

import numpy as np

from wenlei.model.classes import LabelSchema
from wenlei.model.keyword_rules import RuleMatches, apply_keyword_rules
from wenlei.results.hierarchy import LabelHierarchy
from wenlei.results.predictions import HierarchyPredictions, Predictions, Status


@dataclass
class DecisionRule:
    priors: np.ndarray  # the class frequencies, which are the probabilities of an unreadable text
    # The next three fields apply to multi-label models.
    thresholds: np.ndarray | None = None  # the probability from which each label is selected
    at_least_one: bool = True  # whether the top label is selected when none reaches its threshold
    min_forced_probability: float = 0.0  # below this, `at_least_one` does not apply
    # Single-label: the label maximises probability / prior**exponent, which favours small classes.
    prior_exponent: float = 0.0
    # By class name. Such a class is selected only if its probability reaches this, whatever the fields above say.
    class_thresholds: dict[str, float] = field(default_factory=dict)

    def build_threshold_array(self, classes: LabelSchema) -> np.ndarray:
        """Return `class_thresholds` by column, with NaN for the other classes."""
        thresholds = np.full(len(classes), np.nan)
        thresholds[list(map(classes.names.index, self.class_thresholds))] = [*self.class_thresholds.values()]
        return thresholds

    def select_class(self, probabilities: np.ndarray) -> np.ndarray:
        if self.prior_exponent:
            probabilities = probabilities / np.where(self.priors > 0, self.priors, 1) ** self.prior_exponent
        return probabilities.argmax(axis=1)


def apply_decision_rules(
    classes: LabelSchema,
    rule: DecisionRule,
    probabilities: np.ndarray,
    statuses: np.ndarray,
    matches: RuleMatches,
    top_k: int | None = None,
    min_confidence: float = 0.0,
) -> Predictions:
    """Select each row's labels. `probabilities` and `statuses` are modified in place."""
    rule_words = None
    if np.count_nonzero(statuses):
        probabilities[(statuses >= Status.EMPTY) & (statuses <= Status.TOO_LONG)] = rule.priors
    if classes.rules:
        matches, rule_words = (
            apply_keyword_rules(classes, probabilities, matches),
            np.full(len(statuses), None, object),
        )
        for row, words in matches.items():
            statuses[row] = Status.OK
            rule_words[row] = [*words.values()] if classes.multi_label else next(iter(words.values()))
    if classes.multi_label:
        selected = _select_labels(classes, rule, probabilities, statuses, matches)
    else:
        selected = rule.select_class(probabilities)
        if rule.class_thresholds:
            _apply_class_thresholds(classes, rule, probabilities, statuses, selected, matches)
    hierarchical = None
    if classes.hierarchy or (classes.rules and classes.multi_label):
        hierarchy = classes.hierarchy or LabelHierarchy(classes.names, {})
        hierarchical = _select_nodes(hierarchy, probabilities, statuses, selected, min_confidence, matches)
    elif min_confidence:
        confidences = (
            probabilities.min(axis=1, where=selected, initial=1.0)
            if classes.multi_label
            else probabilities[np.arange(len(selected)), selected]
        )
        statuses[(statuses == Status.OK) & (confidences < min_confidence)] = Status.LOW_CONFIDENCE
    return Predictions(
        list(classes.names),
        probabilities,
        statuses,
        selected,
        top_k,
        hierarchical,
        rule_words,
        classes.synonyms,
        scale=classes.scale,
    )


def _apply_class_thresholds(
    classes: LabelSchema,
    rule: DecisionRule,
    probabilities: np.ndarray,
    statuses: np.ndarray,
    selected: np.ndarray,
    matches: RuleMatches,
) -> None:
    """Select among the classes that reach their thresholds or, if none does, among those that have none."""
    thresholds = rule.build_threshold_array(classes)
    reached = probabilities >= thresholds
    candidates = np.where(reached.any(axis=1, keepdims=True), reached, np.isnan(thresholds))
    applies, has_candidate = statuses == Status.OK, candidates.any(axis=1)
    applies[list(matches)] = False
    rows = applies & has_candidate
    selected[rows] = rule.select_class(np.where(candidates, probabilities, -1))[rows]
    statuses[applies & ~has_candidate] = Status.NO_LABEL


def _select_labels(
    classes: LabelSchema,
    rule: DecisionRule,
    probabilities: np.ndarray,
    statuses: np.ndarray,
    matches: RuleMatches,
) -> np.ndarray:
    class_thresholds = rule.build_threshold_array(classes)
    has_default_threshold = np.isnan(class_thresholds)
    selected = probabilities >= np.where(has_default_threshold, np.asarray(rule.thresholds), class_thresholds)
    for row, words in matches.items():
        for columns in map(classes.rule_columns.__getitem__, words):
            if not selected[row, columns].any():
                selected[row, columns[probabilities[row, columns].argmax()]] = True
    if len(empty_rows := np.flatnonzero(~selected.any(axis=1) & (statuses == Status.OK))):
        forced = rule.at_least_one & (probabilities[empty_rows].max(axis=1) >= rule.min_forced_probability)
        top_columns = probabilities[empty_rows].argmax(axis=1)
        forced &= has_default_threshold[top_columns]
        selected[empty_rows[forced], top_columns[forced]] = True
        statuses[empty_rows[~forced]] = Status.NO_LABEL
    return (
        classes.hierarchy.mask_deepest_nodes(selected)[:, : len(classes)] if classes.hierarchy else selected
    )


def _select_nodes(
    hierarchy: LabelHierarchy,
    class_probabilities: np.ndarray,
    statuses: np.ndarray,
    selected: np.ndarray,
    min_confidence: float,
    matches: RuleMatches,
) -> HierarchyPredictions:
    """Replace a label below `min_confidence` with the deepest node that reaches it. A rule's class always does."""
    multi_label = selected.ndim == 2
    probabilities = hierarchy.compute_node_probabilities(class_probabilities, multi_label)
    for row, words in matches.items():
        probabilities[row, [hierarchy.columns[node] for name in words for node in hierarchy.paths[name]]] = 1
    confident = probabilities >= min_confidence
    if multi_label:
        with_ancestors = hierarchy.aggregate_subtrees(selected, np.logical_or)
        abstained = (with_ancestors & ~confident)[:, hierarchy.depths == 1].any(axis=1)
        abstained[list(matches)] = False
        nodes = hierarchy.mask_deepest_nodes(with_ancestors & (confident | abstained[:, None]))
    else:
        uncertain = ~confident[np.arange(len(selected)), selected]
        abstained = uncertain & ~confident.any(axis=1)
        deepest = np.where(confident, 2 * hierarchy.depths + probabilities, 0).argmax(axis=1)
        nodes = np.where(uncertain & ~abstained, deepest, selected)
    statuses[(statuses == Status.OK) & abstained] = Status.LOW_CONFIDENCE
    return HierarchyPredictions(hierarchy, probabilities, nodes)
