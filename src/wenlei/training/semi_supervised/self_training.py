"""Self-training, which validation may reject, and distillation from a teacher."""

from dataclasses import dataclass, field, replace

import numpy as np

from wenlei.config.settings import AUTO
from wenlei.results.training import PseudoLabelOutcome
from wenlei.training.auto_config import ResolvedConfig
from wenlei.training.components.pretrained.component import create_encoder_component
from wenlei.training.components.registry import cross_validate_components, select_linear_components
from wenlei.training.cross_validation import OutOfFoldResult, TrainingSet, fit_out_of_fold
from wenlei.training.dataset import Resources
from wenlei.training.semi_supervised.pseudo_labels import PseudoLabeller, add_pseudo_labels
from wenlei.training.validation import CrossValidation
from wenlei.utils.i18n import _

PSEUDO_LABEL_SVM_C = 0.5


@dataclass
class SelfTrainingResult:
    training: TrainingSet
    config: ResolvedConfig
    outcome: PseudoLabelOutcome | None = None
    reusable: list[OutOfFoldResult] = field(default_factory=list)  # already cross-validated on `training`
    scores: dict[str, dict[str, float]] = field(default_factory=dict)  # of the alternative that was not kept


def run_self_training(
    training: TrainingSet, pool: np.ndarray, config: ResolvedConfig, resources: Resources
) -> SelfTrainingResult:
    has_labels = training.validation != "no-labels"
    if not resources.teacher and not len(pool):
        return SelfTrainingResult(training, config)
    if not resources.teacher and has_labels and not training.splits:
        return SelfTrainingResult(training, config, "unchecked")

    def evaluate(training_set: TrainingSet, results: list[OutOfFoldResult]) -> dict[str, float]:
        return CrossValidation(training_set, results, config.settings).evaluate().get_main_metrics()

    validation_set = training.validation_set
    if resources.teacher:  # only the student needs perturbed texts, and the teacher is slow
        training = replace(training, validation_set=validation_set.without_perturbations())
    components = select_linear_components(config)
    if encoder := resources.teacher or resources.encoder:
        components.append(create_encoder_component(encoder, training, config, resources))
    supervised, config = cross_validate_components(components, training, config, resources)
    pool_config = config.with_unlabelled(training.dataset.documents.characters.lengths[pool])
    extended = add_pseudo_labels(
        PseudoLabeller(training, pool, components, config, pool_config, resources), supervised
    )
    if resources.teacher:
        scores = {"teacher": evaluate(training, supervised[-1:])} if training.splits else {}
        return SelfTrainingResult(
            replace(extended, validation_set=validation_set), pool_config, "taught", scores=scores
        )
    if not has_labels:
        return SelfTrainingResult(extended, pool_config, "kept")
    if len(pool) > len(training.labelled_rows) and not training.dataset.classes.multi_label:
        # A search would choose a large C for soft targets, which is no more accurate, and overconfident on the pool.
        if config.settings.svm_c == AUTO:
            pool_config = replace(pool_config, svm_c=PSEUDO_LABEL_SVM_C)
        self_trained = [fit_out_of_fold(each, extended, pool_config, resources) for each in components]
    else:
        self_trained, pool_config = cross_validate_components(components, extended, pool_config, resources)
    if extended.unknown_share:
        message = _(
            "About {share:.0%} of the unlabelled texts resemble none of the classes. They get no pseudo-label, "
            "and the self-trained model's confidence is lowered to match. A class may be missing.",
            share=extended.unknown_share,
        )
        resources.progress.log(_("Warning: {message}", message=message))
    before, after = evaluate(training, supervised), evaluate(extended, self_trained)
    metric, sign = ("rmse", -1) if training.dataset.classes.scale else ("micro_f1", 1)
    if sign * after[metric] >= sign * before[metric]:
        return SelfTrainingResult(extended, pool_config, "kept", self_trained, {"labels alone": before})
    return SelfTrainingResult(training, config, "dropped", supervised, {"self-trained": after})
