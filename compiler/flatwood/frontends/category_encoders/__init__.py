"""The encoders of category_encoders, each tabulated by its own `transform`."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.category_encoders.hashing import count_hashes
from flatwood.frontends.columns import Columns
from flatwood.frontends.dispatch import admit, count_inputs, table_kind
from flatwood.frontends.registry import names_in, register
from flatwood.frontends.tabulation import tabulate

_ENCODERS = """BackwardDifferenceEncoder BaseNEncoder BinaryEncoder CatBoostEncoder CountEncoder
    CountTargetEncoder GLMMEncoder GrayEncoder HelmertEncoder JamesSteinEncoder LeaveOneOutEncoder
    MEstimateEncoder OneHotEncoder OrdinalEncoder PolynomialEncoder QuantileEncoder RankHotEncoder SumEncoder
    SummaryEncoder TargetEncoder WOEEncoder"""


@register(
    names_in("category_encoders", _ENCODERS),
    kind="Category steps",
    role="step",
    # Its names are numbers if it was fitted on an array.
    count_inputs=lambda encoder: len(_fitted(encoder).feature_names_in_),
    reads="""cols composite_cols feature_names_out_ handle_missing handle_unknown mapping min_group_lumping_
    return_df _min_group_categories""",
    # None of these makes a result depend on more than whether a value is known.
    ignores="""a base binomial_target combine_min_nan_groups composite_members_ counts_ drop_invariant
    feature_dtypes_in_ hierarchy index_start keep_components lab_encoder_ m min_group_name min_group_size
    min_samples_leaf model normalize quantile quantiles randomized regularization sigma smoothing
    use_cat_names _class_labels _classes _combine_min_nan_groups _count _dim _handle_missing _handle_unknown
    _mean _min_group_name _min_group_size _normalize _prior _sum""",
)
def encode(encoder: Any, X: Columns) -> Columns:
    """Look up each category's results."""
    table = _tabulated(encoder, X, partial(encoder.transform, override_return_df=True))
    return table if encoder.return_df or table_kind(encoder) else table.to_numpy()


@register(
    "category_encoders.wrapper.PolynomialWrapper",
    kind="Category steps",
    role="step",
    count_inputs=lambda wrapper: count_inputs(_first(wrapper), "step"),
    reads="feature_encoder feature_encoders",
    ignores="label_encoder",
)
def encode_for_each_class(wrapper: Any, X: Columns) -> Columns:
    """Look up each category's results, from the encoders of all the classes but one."""
    admit(first := _first(wrapper), "step")
    return _tabulated(first, X, wrapper.transform)


@register(
    "category_encoders.wrapper.NestedCVWrapper",
    kind="Category steps",
    role="step",
    count_inputs=lambda wrapper: count_inputs(wrapper.feature_encoder, "step"),
)
def encode_nested(wrapper: Any, X: Columns) -> Columns:
    """Convert the encoder that was fitted on all the folds."""
    return X.transform_with(wrapper.feature_encoder)


register(
    "category_encoders.HashingEncoder",
    kind="Category steps",
    role="step",
    reads="""cols composite_cols feature_dtypes_in_ feature_names_out_ hash_method min_group_lumping_
    n_components return_df""",
    ignores="""X combine_min_nan_groups composite_members_ data_lines drop_invariant handle_missing
    handle_unknown keep_components max_process max_sample min_group_name min_group_size
    process_creation_method _dim""",
)(count_hashes)


def _tabulated(encoder: Any, X: Columns, transform: Callable[[Any], Any]) -> Columns:
    """Tabulate a `transform` that tells apart only the values that the encoder does."""
    if getattr(encoder, "composite_cols", None) or callable(encoder.handle_unknown):
        raise UnsupportedModelError(
            f"{type(encoder).__name__} with `composite_cols`, or a function as `handle_unknown`, is not "
            "supported; refit it without"
        )
    fitted = _fitted(encoder)
    names = list(fitted.feature_names_in_)
    X.expect_width(len(names), encoder)
    X = X.named(names) if all(isinstance(name, str) for name in names) else X
    known = {name: _known(fitted, name) for name in fitted.cols}
    try:
        return tabulate(X, names, known, transform)
    except AttributeError as error:
        raise UnsupportedModelError(
            f"the installed category_encoders cannot run it ({error}); install the release that fitted it, "
            "or fit it again"
        ) from error


def _first(wrapper: Any) -> Any:
    """The encoders of a PolynomialWrapper all know the same values. Until it is fitted, it has none."""
    return next(iter(wrapper.feature_encoders.values()), wrapper.feature_encoder)


def _fitted(encoder: Any) -> Any:
    """A SummaryEncoder holds an encoder for each quantile."""
    return (getattr(encoder, "encoder_list", None) or [encoder])[0]


def _known(encoder: Any, name: Any) -> list[Any]:
    """Return every value that the encoder tells from an unknown one, in one column."""
    lumps: dict[Any, Any] = {}
    for field in "min_group_lumping_", "_min_group_categories":
        lumps |= (getattr(encoder, field, None) or {}).get(name, {})
    listed = [*lumps, *_listed(getattr(encoder, "ordinal_encoder", None) or encoder, name)]
    # The name of a group of rare values is no value of a column of numbers.
    group_names = set(lumps.values()) if not any(isinstance(each, str) for each in lumps) else set()
    return [each for each in listed if not (isinstance(each, str) and each in group_names)]


def _listed(encoder: Any, name: Any) -> Iterator[Any]:
    mapping = encoder.mapping
    if isinstance(mapping, Mapping):
        yield from mapping[name].index
        return
    for each in (each["mapping"] for each in mapping if each["col"] == name):
        yield from each.keys()
