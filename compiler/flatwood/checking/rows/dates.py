"""Dates on which a calendar is easily got wrong."""

import numpy as np

from flatwood.ir import Model
from flatwood.ir.arrays import Floats
from flatwood.ir.steps import Apply, is_slots

SECOND = 1e6
DAY = 86400 * SECOND
_YEARS = (1969, 1970, 2000, 2100)
# A constant of this size is taken for a date: from February 1970 to 2100.
_FIXED_DATES = 40 * DAY, 47500 * DAY


def boundary_dates(model: Model, count: int, rng: np.random.Generator) -> Floats:
    """Microseconds since 1970, around the ends of days, months and years, and the model's own dates."""
    years = np.where(rng.random(count) < 0.1, rng.choice(_YEARS, count), rng.integers(1990, 2036, count))
    months = np.where(rng.random(count) < 0.4, rng.choice([0, 2], count), rng.integers(12, size=count))
    starts = ((years - 1970) * 12 + months).astype("M8[M]").astype("M8[us]").astype(np.float64)
    steps = (step for step in model.columns if isinstance(step, Apply))
    constants = np.concatenate(
        [[], *(each for step in steps for each in step.operands if not is_slots(each))]
    )
    if len(fixed := constants[(constants > _FIXED_DATES[0]) & (constants < _FIXED_DATES[1])]):
        starts = np.where(rng.random(count) < 0.3, rng.choice(fixed, count) // SECOND * SECOND, starts)
    days = rng.choice([0, 1, 7], count) * rng.integers(-4, 5, count)
    # In nanoseconds, pandas divides only spans of whole seconds, and of under 146 years, exactly.
    edges = rng.choice([0, -SECOND, SECOND], count)
    times = np.where(rng.random(count) < 0.4, edges, rng.integers(86400, size=count) * SECOND)
    dates: Floats = starts + days * DAY + times
    return dates
