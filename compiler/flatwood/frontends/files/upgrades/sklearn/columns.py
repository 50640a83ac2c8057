"""A fitted ColumnTransformer's parts, and their columns."""

from itertools import accumulate
from typing import Any

import numpy as np
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import _safe_indexing

from flatwood.frontends.files.upgrades.sklearn.rules import upgrade_of
from flatwood.frontends.files.upgrades.state import Part, Release


@upgrade_of("ColumnTransformer", needs="transformers_")
def _column_transformer(whole: Any, release: Release) -> None:
    fields = vars(whole)
    if (names := fields.pop("_feature_names_in", None)) is not None and all(
        isinstance(n, str) for n in names
    ):
        whole.feature_names_in_ = np.array(names, object)
    for key in "_df_columns", "_has_str_cols", "_n_features", "_name_to_fitted_passthrough":
        fields.pop(key, None)
    parts = [
        (*part, columns.state["data"] if isinstance(columns, Part) else columns)
        for *part, columns in whole.transformers_
    ]
    if release < (1, 0):
        positions = {name: _positions(columns, whole.n_features_in_, names) for name, _, columns in parts}
        whole._transformer_to_input_indices = {"remainder": []} | positions
    whole._remainder = *whole._remainder[:2], whole._remainder[2] or []
    whole.transformers_ = [
        (name, _passing(whole, name) if step == "passthrough" else step, columns)
        for name, step, columns in parts
    ]
    if release < (1, 0):
        ends = list(
            accumulate((_width(step, positions[name]) for name, step, _ in whole.transformers_), initial=0)
        )
        whole.output_indices_ = dict(zip(positions, map(slice, ends, ends[1:]), strict=True))


def _width(step: Any, positions: list[int]) -> int:
    """How many columns a part gives. One that cannot tell is taken to keep them: no answer depends on it."""
    if step == "drop" or not positions:
        return 0
    try:
        return len(step.get_feature_names_out())
    except (AttributeError, ValueError):
        return len(positions)


def _passing(whole: Any, name: str) -> Any:
    """What "passthrough" now becomes when it is fitted."""
    step = FunctionTransformer(accept_sparse=True, check_inverse=False, feature_names_out="one-to-one")
    step.n_features_in_ = len(positions := whole._transformer_to_input_indices[name])
    if hasattr(whole, "feature_names_in_"):
        step.feature_names_in_ = whole.feature_names_in_[positions]
    return step.set_output(transform=getattr(whole, "_sklearn_output_config", {}).get("transform", "default"))


def _positions(columns: Any, width: int, names: Any) -> list[int]:
    """The positions of a ColumnTransformer's columns, in any of the ways to give them."""
    if names is None:
        return np.atleast_1d(np.arange(width)[columns]).tolist()  # type: ignore[no-any-return]
    import pandas as pd

    table = pd.DataFrame([range(width)], columns=names)
    return np.ravel(_safe_indexing(table, columns, axis=1)).astype(int).tolist()  # type: ignore[no-any-return]
