import numpy as np
import pytest

from wenlei.text.ragged import Ragged
from wenlei.text.sparse_product import PARTIAL_SUM_TERMS, multiply
from wenlei.text.tfidf import ENTRY_DTYPE
from wenlei.utils.arrays import compute_offsets


@pytest.mark.parametrize("dtype", [np.int8, np.float32])
@pytest.mark.parametrize("term_count", [1, 3, 50])
@pytest.mark.parametrize("class_count", [1, 2, 15, 16, 17, 40])
def test_multiply_matches_numpy_for_any_class_count(dtype, term_count, class_count):
    rng = np.random.default_rng(class_count)
    offsets = compute_offsets([0, 1, term_count, 0, 2 * PARTIAL_SUM_TERMS + 1])
    entries = np.zeros(offsets[-1], ENTRY_DTYPE)
    entries["term"], entries["value"] = np.arange(len(entries)) % term_count, rng.random(len(entries))
    vectors, scales = Ragged(entries, offsets), rng.random(term_count, np.float32)
    weights = rng.integers(-127, 128, (term_count, class_count)).astype(dtype)

    dense = np.zeros((len(vectors), term_count))
    np.add.at(dense, (vectors.row_indices, entries["term"]), entries["value"])
    for layout in (weights, np.asfortranarray(weights)):
        assert multiply(vectors, layout, scales) == pytest.approx(dense * scales @ weights, 1e-4, 1e-2)
