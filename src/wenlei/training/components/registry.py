"""Selects a model's components. PyTorch and scikit-learn take seconds to import, so they are imported lazily."""

from collections.abc import Callable, Sequence

from wenlei.training.auto_config import ResolvedConfig
from wenlei.training.components.linear.ngram_search import search_ngrams
from wenlei.training.components.linear.ngrams import fit_ngrams
from wenlei.training.components.linear.ridge import RIDGE_SCALE
from wenlei.training.components.linear.word_vectors import fit_word_vectors
from wenlei.training.components.pretrained.component import create_encoder_component
from wenlei.training.components.sentence_attention import fit_sentence_attention
from wenlei.training.components.spec import SVM_SCALE, ComponentSpec, FitContext, FitResult
from wenlei.training.cross_validation import OutOfFoldResult, TrainingSet, fit_out_of_fold, score_out_of_fold
from wenlei.training.dataset import Resources
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _


def _with_progress(fit: Callable[[FitContext], FitResult]) -> Callable[[FitContext], FitResult]:
    def fit_with_progress(context: FitContext) -> FitResult:
        stage = _("Fitting {name}", name=context.name)
        with context.resources.progress.track_stage(stage, len(context.examples)) as advance:
            result = fit(context)
            advance(len(context.examples))
        return result

    return fit_with_progress


def _fit_network(context: FitContext) -> FitResult:
    from wenlei.training.components.neural.component import fit_network

    return fit_network(context)


def _fit_baseline(context: FitContext) -> FitResult:
    from wenlei.training.components.linear.baselines import fit_baseline

    return fit_baseline(context)


NGRAMS = ComponentSpec("n-grams", _with_progress(fit_ngrams), SVM_SCALE, head_count=2, is_linear=True)
VECTORS = ComponentSpec("vectors", _with_progress(fit_word_vectors), RIDGE_SCALE, is_linear=True)
SENTENCES = ComponentSpec("sentences", _with_progress(fit_sentence_attention), is_second_stage=True)
NETWORK = ComponentSpec("network", _fit_network, is_second_stage=True)


def select_linear_components(config: ResolvedConfig) -> list[ComponentSpec]:
    return [NGRAMS, VECTORS] if config.vector_words else [NGRAMS]


def select_components(
    training: TrainingSet, config: ResolvedConfig, resources: Resources
) -> list[ComponentSpec]:
    model = config.settings.model
    components = select_linear_components(config) if config.settings.is_ensemble else []
    if config.sentence_attention:
        components.append(SENTENCES)
    if config.network:
        return [*components, NETWORK]
    if resources.encoder:
        return [*components, create_encoder_component(resources.encoder, training, config, resources)]
    return components or [
        ComponentSpec(model, _with_progress(_fit_baseline), SVM_SCALE if model.endswith("svm") else 1.0)
    ]


def cross_validate_components(
    components: Sequence[ComponentSpec], training: TrainingSet, config: ResolvedConfig, resources: Resources
) -> tuple[list[OutOfFoldResult], ResolvedConfig]:
    """Also return `config` with the hyperparameters that validation chose."""
    results = []
    for component in components:
        if component is NGRAMS and (search := search_ngrams(training, config, resources)):
            config, fits = search
            results.append(score_out_of_fold(component, fits, training))
        else:
            results.append(fit_out_of_fold(component, training, config, resources))
    return results, config


def require_libraries(config: ResolvedConfig) -> None:
    try:
        if config.network:
            import torch  # noqa: F401
    except ModuleNotFoundError:
        raise InputError(
            _(
                "On this data {model} trains a network, which needs PyTorch, and the small install leaves that "
                "out. Give {option} to do without it, or in wenlei's folder run: pip install .",
                model=config.settings.model,
                option=Option("model", "ngrams"),
            )
        ) from None
