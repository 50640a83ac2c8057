"""Fits a lowered model to platform/freestanding.h, which scores one row at a time on the caller's stack."""

from dataclasses import replace

from flatwood.errors import UsageError
from flatwood.lowering import Lowered

MAX_STACK_BYTES = 1 << 16
# For the alignment of the memory's parts.
PADDING = 512


def fit_on_stack(lowered: Lowered) -> Lowered:
    """The model with one lane for its steps. Raises UsageError if a row would still not fit."""
    if lowered.needs_heap:
        raise UsageError(
            "text and sparse models need a heap, which an if-else project lacks; use the strategy auto"
        )
    head = lowered.head or lowered.api.head.inline_head
    assert head
    if (needed := _stack_bytes(lowered, head.n_head_values + head.n_answers)) > MAX_STACK_BYTES:
        raise UsageError(
            f"without a heap, one row of this model would take {needed:,} bytes of stack, and the limit is "
            f"{MAX_STACK_BYTES:,}; use --emit-source with the strategy auto"
        )
    # Steps otherwise keep room for many rows side by side.
    kernels = [replace(kernel, columns=replace(kernel.columns, lanes=1)) for kernel in lowered.kernels]
    outputs = replace(lowered.api.head, inline_head=replace(head, head_lanes=1))
    return replace(lowered, kernels=kernels, head=None, api=replace(lowered.api, head=outputs))


def _stack_bytes(lowered: Lowered, head_values: int) -> int:
    """An upper bound on `chunk_memory_size` in api/routes.h, for any output but the leaf numbers."""
    api, stages = lowered.api, [kernel.columns for kernel in lowered.kernels]
    scratch = max(
        head_values,
        *(stage.n_values + 2 * stage.n_features + stage.placement.n_outputs for stage in stages),
    )
    marks = api.n_inputs // 8 if api.takes_sparse else 0
    return max(8 * (scratch + api.head.n_scores), marks) + PADDING
