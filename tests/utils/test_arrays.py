import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wenlei.utils.arrays import compute_offsets, split_evenly, validate_array


def test_validate_array_accepts_subtype_and_any_size():
    validate_array("weights", np.zeros((3, 2), np.float16), np.floating, None, 2)


@pytest.mark.parametrize(
    ("shape", "dtype", "actual"),
    [((3, 2), np.int8, "int8 (3, 2)"), ((3, 4), np.int64, "int64 (3, 4)"), ((3,), np.int64, "int64 (3,)")],
)
def test_validate_array_reports_expected_and_actual(shape, dtype, actual):
    with pytest.raises(ValueError) as error:
        validate_array("keys", np.zeros(shape, dtype), np.int64, None, 2)
    assert str(error.value) == f"keys: expected int64 (None, 2), got {actual}"


@given(st.lists(st.integers(1, 50), max_size=30), st.integers(1, 8))
def test_split_evenly_covers_every_item_once(lengths, count):
    groups = [lengths[chunk] for chunk in split_evenly(compute_offsets(lengths), count)]
    assert [length for group in groups for length in group] == lengths
    assert len(groups) <= count
    assert all(group and sum(group) <= sum(lengths) / count + group[-1] for group in groups)
