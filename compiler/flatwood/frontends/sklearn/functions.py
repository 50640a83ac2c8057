"""FunctionTransformer, whose function is traced."""

from dataclasses import replace
from typing import Any

from flatwood.frontends import dispatch
from flatwood.frontends.columns import Columns
from flatwood.frontends.registry import register


@register(
    "sklearn.preprocessing.FunctionTransformer",
    kind="Composition",
    reads="feature_names_out func kw_args validate",
    ignores="accept_sparse check_inverse inv_kw_args inverse_func",
)
def function_transformer(step: Any, X: Columns) -> Columns:
    """Trace the function. There is none in what "passthrough" becomes when it is fitted."""
    if step.func is None:
        X = X.dense_only().validate() if step.validate and X.sparse != "always" else X
        return X.as_pandas_or_array() if dispatch.table_kind(step) == "pandas" else X
    from flatwood.frontends.tracing import trace_function

    result = trace_function(step.func, X, step.kw_args, step)
    if step.feature_names_out is not None and result.container == "pandas":
        return replace(result, names=step.get_feature_names_out())
    return result
