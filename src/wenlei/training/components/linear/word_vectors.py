"""The word-vector component: a regression on the mean of a text's pretrained word vectors.

Every dictionary word that occurs in a text counts, so no segmentation is needed. The regression is folded into each
word's vector, which leaves a linear model over n-grams that also covers words absent from the training data.
"""

import numpy as np

from wenlei.model.scorers.linear import LinearScorer
from wenlei.model.scorers.quantisation import QuantisedMatrix
from wenlei.training.cache import MeanVectorFeatures
from wenlei.training.components.linear.ridge import fit_ridge, standardise_name_directions
from wenlei.training.components.spec import FitContext, FitResult
from wenlei.training.dataset import Dataset, Resources
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _
from wenlei.vectors.dictionary import load_vector_dictionary


def fit_word_vectors(context: FitContext) -> FitResult:
    examples, resources, limit = context.examples, context.resources, context.config.vector_words
    assert resources.vectors
    cache, key = examples.dataset.cache.mean_vectors, (resources.vectors, limit)
    if key not in cache:
        cache[key] = _compute_features(examples.dataset, resources, limit)
    tfidf, table_rows, table, features, centre, name_directions = cache[key]
    means = features[examples.rows]
    ridge = fit_ridge(means, means @ name_directions, examples)
    weights = ridge.weights + ridge.name_weight * name_directions
    by_row = QuantisedMatrix.from_floats(table @ weights)
    by_word = QuantisedMatrix(by_row.values.take(table_rows, axis=0), by_row.scales[table_rows])
    return FitResult(LinearScorer(tfidf, by_word, ridge.bias - centre @ weights))


def create_no_coverage_error(resources: Resources) -> InputError:
    message = _(
        "{source} has a vector for none of the training words. Use other {option}.",
        source=resources.vectors,
        option=Option("vectors"),
    )
    return InputError(message)


def _compute_features(dataset: Dataset, resources: Resources, limit: int) -> MeanVectorFeatures:
    assert resources.vectors
    dictionary = load_vector_dictionary(
        resources.vectors,
        limit,
        dataset.documents.preprocessor,
        lambda warning: resources.progress.log(_("Warning: {message}", message=warning)),
    )
    if dictionary is None:
        raise create_no_coverage_error(resources)
    features, rows, table = dictionary
    means = dictionary.compute_means(dataset.documents, dataset.threads)
    if not means[dataset.visible_rows].any():
        raise create_no_coverage_error(resources)
    names = means[dataset.description_rows].T @ dataset.targets[dataset.description_rows]
    names /= np.maximum(np.linalg.norm(names, axis=0), 1e-9)
    centre = means[dataset.visible_rows].mean(axis=0)
    # Scale the features to about unit norm, independently of text length.
    scale = 1 / max(float(np.sqrt(((means[dataset.visible_rows] - centre) ** 2).sum(axis=1).mean())), 1e-3)
    means, centre, table = (means - centre) * scale, centre * scale, table * scale
    return MeanVectorFeatures(
        features, rows, table, means, centre, standardise_name_directions(means[dataset.visible_rows], names)
    )
