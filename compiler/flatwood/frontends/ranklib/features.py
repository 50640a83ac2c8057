"""RankLib's feature ids, which start at 1. A file states no row width, so its highest id sets one."""

from flatwood.errors import ModelError
from flatwood.ir.arrays import ensure

MAX_FEATURE_ID = 1 << 22


def column_of(feature_id: str) -> int:
    """Return the column of one of RankLib's features, which it numbers from 1."""
    number = int(feature_id)
    ensure(number >= 1, f"it uses feature {number}, but RankLib's start at 1")
    if number > MAX_FEATURE_ID:
        raise ModelError(f"the model uses feature {number:,}; the limit is {MAX_FEATURE_ID:,}")
    return number - 1
