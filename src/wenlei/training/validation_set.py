"""The validation documents with perturbed copies of them, so that each choice is judged on clean and changed text."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wenlei.text.augmentation import MIN_AUGMENTED_LENGTH, add_recurring_edges, crop_documents
from wenlei.text.documents import Documents
from wenlei.text.ragged import Ragged
from wenlei.training.dataset import NO_ROWS, Dataset

CLEAN, AUGMENTED, CROP = range(3)
AUGMENTED_WEIGHT, CROP_WEIGHT = 0.25, 0.5  # for each validation document
MIN_CROPS, MAX_ENCODER_CROPS = 1_000, 500


@dataclass(frozen=True)
class ValidationSet:
    """Each array has a value for each of `documents`."""

    documents: Documents
    rows: np.ndarray  # the dataset row that the document is, or was made from
    folds: np.ndarray  # the index of the split that holds that row out; these never decrease
    kinds: np.ndarray
    weights: np.ndarray

    @property
    def clean_indices(self) -> np.ndarray:
        return np.flatnonzero(self.kinds == CLEAN)

    @property
    def is_augmented(self) -> np.ndarray:
        return self.kinds == AUGMENTED

    @property
    def is_crop(self) -> np.ndarray:
        return self.kinds == CROP

    def without_perturbations(self) -> "ValidationSet":
        clean = self.clean_indices
        return ValidationSet(
            self.documents.take(clean),
            self.rows[clean],
            self.folds[clean],
            self.kinds[clean],
            self.weights[clean],
        )


def build_validation_set(
    dataset: Dataset, fold_rows: Sequence[np.ndarray], augment: bool, has_encoder: bool, seed: int
) -> ValidationSet:
    """An encoder is slow, so `has_encoder` limits the perturbed copies."""
    documents, random, row_count = (
        dataset.documents,
        np.random.default_rng(seed),
        max(sum(map(len, fold_rows)), 1),
    )
    crops_per_row = (MAX_ENCODER_CROPS if has_encoder else max(row_count, MIN_CROPS)) / row_count
    parts, columns = [documents.take(NO_ROWS)], [(NO_ROWS, NO_ROWS, NO_ROWS, np.zeros(0))]
    for fold, rows in enumerate(fold_rows):
        long_rows = rows[
            (documents.characters.lengths[rows] > MIN_AUGMENTED_LENGTH) & (augment and not has_encoder)
        ]
        crop_rows = np.resize(random.permutation(rows), round(crops_per_row * len(rows)))
        parts += [
            documents.take(rows),
            add_recurring_edges(documents, long_rows, dataset.visible_rows, random)
            if len(long_rows)
            else parts[0],
            crop_documents(documents, crop_rows, random),
        ]
        views = (
            (rows, CLEAN, 1.0),
            (long_rows, AUGMENTED, AUGMENTED_WEIGHT),
            (crop_rows, CROP, CROP_WEIGHT / max(crops_per_row, 1)),
        )
        columns += [
            (view, np.full(len(view), fold), np.full(len(view), kind), np.full(len(view), weight))
            for view, kind, weight in views
        ]
    characters = Ragged.concatenate(
        (part.characters for part in parts), sum(len(part.characters.values) for part in parts)
    )
    return ValidationSet(
        Documents(documents.preprocessor, characters), *map(np.concatenate, zip(*columns, strict=True))
    )
