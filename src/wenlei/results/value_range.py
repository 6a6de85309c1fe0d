"""The filter of `min_value` and `max_value`."""

from typing import NamedTuple

import numpy as np

from wenlei.corpus.scale import MAX_MAGNITUDE, Scale
from wenlei.results.predictions import Predictions
from wenlei.utils.errors import InputError
from wenlei.utils.i18n import Option, _
from wenlei.utils.validation import validate_number


class ValueRange(NamedTuple):
    """Both bounds are inclusive."""

    minimum: float
    maximum: float

    def select_rows(self, predictions: Predictions) -> np.ndarray:
        """Return a boolean mask. A row without a value is never selected."""
        return (predictions.values >= self.minimum) & (predictions.values <= self.maximum)


def resolve_value_range(
    scale: Scale | None, min_value: float | None, max_value: float | None
) -> ValueRange | None:
    """Return None without bounds. Raise InputError if the model has no values, or none can be in range."""
    if min_value is None and max_value is None:
        return None
    options = {name: Option(name) for name in ("min_value", "max_value", "ordinal")}
    if scale is None:
        raise InputError(_("{min_value} and {max_value} need a model trained with {ordinal}.", **options))
    minimum, maximum = (
        default
        if bound is None
        else validate_number(options[name], bound, float, -MAX_MAGNITUDE, MAX_MAGNITUDE)
        for name, bound, default in (("min_value", min_value, -np.inf), ("max_value", max_value, np.inf))
    )
    low, high = scale.points[0], scale.points[-1]
    if max(minimum, low) > min(maximum, high):
        raise InputError(
            _(
                "{min_value} and {max_value} exclude every value of this model, which are from {low:g} to {high:g}.",
                low=low,
                high=high,
                **options,
            )
        )
    return ValueRange(minimum, maximum)
