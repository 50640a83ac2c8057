"""FeatureUnion, which gives the same rows to several steps and joins their results."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from flatwood.errors import ModelError
from flatwood.frontends import dispatch
from flatwood.frontends.matrix import Matrix
from flatwood.frontends.registry import register
from flatwood.frontends.sklearn import weights
from flatwood.frontends.sklearn.pipelines import is_passthrough, stack


def _count_inputs(union: Any) -> int | None:
    counts = (dispatch.count_inputs(member, "step") for _, member in union.transformer_list)
    return next(filter(None, counts), None)


@register(
    "sklearn.pipeline.FeatureUnion",
    kind="Composition",
    reads="transformer_list transformer_weights",
    ignores="verbose_feature_names_out _transformers_feature_names_out",
    count_inputs=_count_inputs,
)
def feature_union(union: Any, matrix: Matrix) -> Matrix:
    """Convert each member on all the columns. The result is sparse whenever any member's is."""
    blocks = []
    for number, (name, member) in enumerate(union.transformer_list, start=1):
        if not (isinstance(member, str) and member == "drop"):
            with dispatch.position(f"transformer {number} ({name!r})", union):
                block = matrix if is_passthrough(member) else dispatch.convert_step(member, matrix)
                weight = (union.transformer_weights or {}).get(name)
                blocks.append(block if weight is None else weights.weigh(block, weight))
    if not blocks:
        raise ModelError("the FeatureUnion drops every transformer")
    layouts, kind = {block.sparse for block in blocks}, dispatch.table_kind(union)
    is_table = bool(kind) and all(block.container in (kind, "given") for block in blocks)
    joined = stack(blocks, "always" in layouts, is_table)
    if "input" in layouts and "always" not in layouts:
        joined = replace(joined, sparse="input")
    if kind:
        joined = replace(joined.unwrapped() if kind == "polars" else joined, container=kind)
        with suppress(AttributeError, ValueError):  # a member cannot name its columns
            return joined.named(union.get_feature_names_out())
    return joined
