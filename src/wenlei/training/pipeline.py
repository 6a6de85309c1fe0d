"""The steps from a training set to a model: cross-validate, stack, calibrate, and refit on all rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from wenlei.corpus.choices import TEXT_COLUMN
from wenlei.corpus.table import quote_truncated
from wenlei.model.artifact import ModelArtifact
from wenlei.model.ensemble import Component, Ensemble
from wenlei.model.scorers.linear import LinearScorer
from wenlei.model.scorers.network import NetworkScorer
from wenlei.model.stacker import Combination
from wenlei.results.training import TrainingSummary, translate_component_name
from wenlei.training.auto_config import ResolvedConfig
from wenlei.training.calibration.stacking import StackerFit
from wenlei.training.components.registry import (
    NETWORK,
    SENTENCES,
    cross_validate_components,
    select_components,
)
from wenlei.training.components.spec import ComponentSpec, FitContext, FitResult
from wenlei.training.cross_validation import OutOfFoldResult, TrainingSet
from wenlei.training.dataset import Resources
from wenlei.training.label_schema import count_rules
from wenlei.training.llm_scores import summarise_llm_labels
from wenlei.training.threshold_targets import fit_class_thresholds
from wenlei.training.top_words import find_top_words
from wenlei.training.validation import CrossValidation, is_significant_improvement
from wenlei.utils.i18n import _, join_sentences


def fit_model(
    training: TrainingSet,
    config: ResolvedConfig,
    resources: Resources,
    reusable: Sequence[OutOfFoldResult] = (),
) -> ModelArtifact:
    """`reusable` has the components that are already cross-validated on this training set, with `config`."""
    components, by_name = (
        select_components(training, config, resources),
        {result.component.name: result for result in reusable},
    )
    results, config = cross_validate_components(
        [each for each in components if each.name not in by_name], training, config, resources
    )
    by_name |= {result.component.name: result for result in results}
    return finalize_model(training, [by_name[component.name] for component in components], config, resources)


def finalize_model(
    training: TrainingSet, results: list[OutOfFoldResult], config: ResolvedConfig, resources: Resources
) -> ModelArtifact:
    dataset, settings = training.dataset, config.settings
    summary = TrainingSummary(
        len(training.labelled_rows), training.validation, len(training.validation_rows), len(training.splits)
    )
    summary.validation_start = training.validation_start
    summary.rules = count_rules(dataset, training.labelled_rows)
    if fits := results[-1].fits:
        summary.curve, summary.epochs = list(fits[0].curve), fits[0].epochs
    validation = _select_ensemble(training, results, config)
    if training.splits:
        for result in results if len(results) > 1 or settings.has_cascade else ():
            is_first_stage = len(validation.first_stage.matrices) == 1 and result is results[0]
            alone = CrossValidation(
                training, [result], settings, validation.first_stage if is_first_stage else None
            )
            summary.scores[result.component.name] = alone.evaluate().get_main_metrics()
        if not needs_refit(results[0].component, training, config):
            validation.fold_matrices()
        validation.add_ood_threshold()
    summary.operating_points = fit_class_thresholds(validation)
    if training.splits:
        summary.scores[settings.model] = validation.evaluate().get_main_metrics()
        if settings.has_cascade:
            summary.network_share = float(validation.stack().escalated.mean())
        _warn_if_uninformative(validation, resources)

    summary.llm_labels = summarise_llm_labels(validation)
    fits = [_refit_component(result, training, config, resources) for result in validation.results]
    components = [
        Component(result.component.name, fit.get_stored_scorer())
        for result, fit in zip(validation.results, fits, strict=True)
    ]
    ensemble = _assemble_ensemble(components, validation.fit)
    summary.strongest_words = find_top_words(dataset, training.examples.rows, ensemble)
    if isinstance(network := components[-1].scorer, NetworkScorer):
        size = network.embeddings.values.shape[1]
        settings = replace(
            settings, embedding_size=size, window=network.window, max_tokens=network.max_tokens
        )
    return ModelArtifact(
        settings=settings.to_dict(),
        auto_config=config.to_dict(),
        preprocessor=dataset.documents.preprocessor,
        ensemble=ensemble,
        summary=summary,
        drift_reference=validation.build_drift_reference(),
        text_columns=list(dataset.corpus.text_columns),
        label_column=dataset.corpus.label_column,
        label_separator=dataset.corpus.label_separator,
        time_column=dataset.corpus.time_column,
    )


def needs_refit(component: ComponentSpec, training: TrainingSet, config: ResolvedConfig) -> bool:
    if not training.splits:
        return True
    return (
        config.settings.refit
        and training.validation != "given"
        and (config.refit_network or component is not NETWORK)
    )


def _select_ensemble(
    training: TrainingSet, results: list[OutOfFoldResult], config: ResolvedConfig
) -> CrossValidation:
    """Add each second-stage component that the user requested, or that lowers the Brier score by a standard error."""
    settings, first_stage = (
        config.settings,
        [result for result in results if not result.component.is_second_stage] or results,
    )
    best = CrossValidation(training, first_stage, settings)
    is_optional = {
        SENTENCES.name: settings.sentence_attention is not True,
        NETWORK.name: not config.keeps_network,
    }
    for result in results[len(first_stage) :]:
        candidate = CrossValidation(training, [*best.results, result], settings, best.first_stage)
        if not is_optional.get(result.component.name) or is_significant_improvement(
            best.compute_brier_scores(), candidate.compute_brier_scores(), 1
        ):
            best = candidate
    return best


def _warn_if_uninformative(validation: CrossValidation, resources: Resources) -> None:
    if (baseline := validation.find_majority_baseline()) is None:
        return
    columns = dict.fromkeys(
        name for origin in validation.training.dataset.corpus.origins for name in origin.unread_columns
    )
    message = join_sentences(
        _(
            "The model has learned little or nothing: always predicting the most frequent label scores {baseline:.1%} "
            "in validation, and the model {accuracy:.1%}.",
            baseline=baseline,
            accuracy=validation.evaluate().accuracy,
        ),
        _(
            "These columns were not read: {columns}. If the text is in one of them, name it with {option}.",
            columns=list(map(quote_truncated, columns)),
            option=TEXT_COLUMN,
        )
        if columns
        else _("Check that the labels belong to these texts."),
    )
    resources.progress.log(_("Warning: {message}", message=message))


def _refit_component(
    result: OutOfFoldResult, training: TrainingSet, config: ResolvedConfig, resources: Resources
) -> FitResult:
    if not needs_refit(result.component, training, config):
        return result.fits[0]
    fraction = float(np.median([fit.schedule_fraction for fit in result.fits] or 1))
    name = _("final-{part}", part=translate_component_name(result.component.name))
    return result.component.fit(
        FitContext(training.examples, config, resources, name, schedule_fraction=fraction)
    )


def _assemble_ensemble(components: list[Component], fit: StackerFit) -> Ensemble:
    """Fold matrix scaling into the linear scorers, and move all scorers' biases into the stacker."""
    for component, matrices in zip(components, fit.matrices, strict=False):
        if matrices is not None:
            component.scorer = cast(LinearScorer, component.scorer).scale_logits(matrices)
    stacker, first_count = fit.stacker, len(fit.matrices)
    head_biases = np.concatenate([component.scorer.bias for component in components]).reshape(
        -1, len(stacker.classes)
    )

    def add_biases(combination: Combination) -> Combination:
        return replace(
            combination,
            biases=combination.biases + combination.weights @ head_biases[: combination.weights.shape[1]],
        )

    cascade = stacker.cascade and replace(
        stacker.cascade, combination=add_biases(stacker.cascade.combination)
    )
    return Ensemble(
        components[:first_count],
        components[first_count:],
        replace(stacker, combination=add_biases(stacker.combination), cascade=cascade),
    )
