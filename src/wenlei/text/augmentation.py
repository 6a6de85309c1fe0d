"""Perturbations of normalised text, for training and for validation. None needs a word list."""

import numpy as np

from wenlei.text.documents import Documents
from wenlei.text.ragged import Ragged
from wenlei.utils.arrays import compute_offsets

MIN_AUGMENTED_LENGTH = 150  # in a shorter text, foreign edges would outweigh the content
PREFIX_CLAUSES, SUFFIX_CLAUSES, CLAUSE_PROBABILITY, MAX_CLAUSE_LENGTH = 3, 4, 0.5, 30
EDGE_KEY_LENGTH = 4  # two texts share an edge if this many outermost characters are equal
MAX_DONOR_WEIGHT = 10  # so that no single tag, and so no single class, dominates
_IS_DELIMITER = np.zeros(ord("。") + 2, bool)
_IS_DELIMITER[list(map(ord, "。!?;,"))] = True  # after width folding
CROP_EXPONENTS = (-6, -1)  # a crop has 2**exponent of its text's characters


def augment_edges(
    documents: Documents, rows: np.ndarray, rate: float, random: np.random.Generator
) -> Documents:
    """Give a fraction `rate` of the long `rows` opening clauses of one random row, and closing clauses of another.

    Source tags and footers then occur in every class, so a model learns that they are weak evidence.
    """
    is_augmented = (random.random(len(rows)) < rate) & (
        documents.characters.lengths[rows] > MIN_AUGMENTED_LENGTH
    )
    donors = rows[random.integers(max(len(rows), 1), size=(2, len(rows)))]
    masks = [
        is_augmented[:, None] & (random.random((len(rows), count)) < CLAUSE_PROBABILITY)
        for count in (PREFIX_CLAUSES, SUFFIX_CLAUSES)
    ]
    return _add_clauses(documents, rows, donors, masks)


def add_recurring_edges(
    documents: Documents, rows: np.ndarray, donor_rows: np.ndarray, random: np.random.Generator
) -> Documents:
    """Give each of `rows` the first clause of one of `donor_rows` and the last of another.

    A donor is drawn in proportion to how many texts share its edge, since a model relies most on such tags.
    """
    characters, donors = documents.characters, []
    for starts in (characters.offsets[donor_rows], characters.offsets[donor_rows + 1] - EDGE_KEY_LENGTH):
        edges = characters.values.take(starts[:, None] + np.arange(EDGE_KEY_LENGTH), mode="clip")
        _, inverse, counts = np.unique(edges, axis=0, return_inverse=True, return_counts=True)
        weights = np.minimum(counts, MAX_DONOR_WEIGHT)[inverse.ravel()]
        donors.append(random.choice(donor_rows, len(rows), p=weights / weights.sum()))
    return _add_clauses(documents, rows, np.array(donors), [np.ones((len(rows), 1), bool)] * 2)


def _add_clauses(
    documents: Documents, rows: np.ndarray, donors: np.ndarray, masks: list[np.ndarray]
) -> Documents:
    """For the prefix and the suffix, `donors` has each row's donor, and `masks` selects among its outermost clauses."""
    characters, offsets = documents.characters, documents.characters.offsets
    boundaries = np.union1d(np.flatnonzero(_IS_DELIMITER.take(characters.values, mode="clip")) + 1, offsets)
    starts, lengths = [offsets[rows]], [characters.lengths[rows]]
    for is_suffix, (side_donors, mask) in enumerate(zip(donors, masks, strict=True)):
        steps = np.arange(mask.shape[1] + 1) - is_suffix * mask.shape[1]
        edges = boundaries.take(
            boundaries.searchsorted(offsets[side_donors + is_suffix])[:, None] + steps, mode="clip"
        )
        edges = edges.clip(offsets[side_donors, None], offsets[side_donors + 1, None])
        sizes = np.minimum(np.diff(edges), MAX_CLAUSE_LENGTH) * mask
        starts.insert(2 * is_suffix, edges[:, 1:] - sizes if is_suffix else edges[:, :-1])
        lengths.insert(2 * is_suffix, sizes)
    return _splice(documents, np.column_stack(starts), np.column_stack(lengths))


def crop_documents(documents: Documents, rows: np.ndarray, random: np.random.Generator) -> Documents:
    """Return a random span of each of `rows`, with a log-uniform length."""
    lengths = documents.characters.lengths[rows]
    sizes = np.ceil(lengths * 2.0 ** random.uniform(*CROP_EXPONENTS, len(rows))).astype(np.int64)
    starts = documents.characters.offsets[rows] + random.integers(lengths - sizes + 1)
    return _splice(documents, starts[:, None], sizes[:, None])


def _splice(documents: Documents, starts: np.ndarray, lengths: np.ndarray) -> Documents:
    """Build one document from each row of character spans."""
    spans = Ragged(
        documents.characters.values, np.stack([starts.ravel(), (starts + lengths).ravel()], axis=1).ravel()
    )
    values = spans.take(np.arange(0, 2 * starts.size, 2)).values
    return Documents(documents.preprocessor, Ragged(values, compute_offsets(lengths.sum(axis=1))))
