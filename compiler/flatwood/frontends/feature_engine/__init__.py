"""The steps of feature-engine. Its encoders are tabulated, and the rest are traced as a user's own are."""

from typing import Any

from flatwood.frontends.columns import Columns
from flatwood.frontends.registry import names_in, register
from flatwood.frontends.tabulation import tabulate

_ENCODERS = """CountFrequencyEncoder DecisionTreeEncoder MeanEncoder OneHotEncoder OrdinalEncoder
    RareLabelEncoder WoEEncoder"""


@register(
    names_in("feature_engine.encoding", _ENCODERS),
    kind="Category steps",
    role="step",
    reads="encoder_dict_",
    # None of these makes a result depend on more than whether a value is known.
    ignores="""cv drop_last drop_last_binary encoding_method fill_value ignore_format max_n_categories
    missing_values n_categories param_grid precision regression replace_with scoring smoothing tol
    top_categories unseen variables variables_ variables_binary_ _unseen""",
)
def encode(encoder: Any, X: Columns) -> Columns:
    """Look up each category's results."""
    return tabulate(X, list(encoder.feature_names_in_), encoder.encoder_dict_, encoder.transform)
