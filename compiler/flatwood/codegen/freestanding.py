"""Fits a lowered model to platform/freestanding.h, which scores one row at a time on the caller's stack."""

from dataclasses import replace

import numpy as np

from flatwood.errors import UsageError
from flatwood.lowering import Lowered
from flatwood_runtime.abi import LEAVES

MAX_STACK_BYTES = 1 << 16
# For the alignment of the memory's parts.
PADDING = 512


def fit_on_stack(lowered: Lowered) -> Lowered:
    """The model with one lane for its column steps. Raises UsageError if a row would still not fit."""
    if lowered.needs_heap:
        raise UsageError(
            "text and sparse models need a heap, which an if-else project lacks; use the strategy auto"
        )
    if (needed := _stack_bytes(lowered)) > MAX_STACK_BYTES:
        raise UsageError(
            f"without a heap, one row of this model would take {needed:,} bytes of stack, and the limit is "
            f"{MAX_STACK_BYTES:,}; use --emit-source with the strategy auto"
        )
    # Column steps otherwise keep room for many rows side by side.
    kernels = [replace(kernel, columns=replace(kernel.columns, lanes=1)) for kernel in lowered.kernels]
    return replace(lowered, kernels=kernels)


def _stack_bytes(lowered: Lowered) -> int:
    """An upper bound on `chunk_memory_size` in api/routes.h, for any output but the leaf numbers."""
    api, stages = lowered.api, [kernel.columns for kernel in lowered.kernels]
    scratch = max(
        api.head.n_head_values + int(np.delete(api.head.output_widths, LEAVES).max()),
        *(stage.n_values + 2 * stage.n_features + stage.placement.n_outputs for stage in stages),
    )
    marks = api.n_inputs // 8 if api.takes_sparse else 0
    return max(8 * (scratch + api.head.n_scores), marks) + PADDING
