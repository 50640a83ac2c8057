"""Fits a lowered model to freestanding.h, which scores one row at a time on the caller's stack."""

from dataclasses import replace

from flatwood.errors import UsageError
from flatwood.lowering import Lowered
from flatwood.lowering.unit import Unit

MAX_STACK_BYTES = 1 << 16
# For the alignment of the memory's parts.
PADDING = 512


def fit_on_stack(lowered: Lowered) -> Lowered:
    if lowered.api.constants["NEEDS_HEAP"]:
        raise UsageError(
            "text and sparse models need a heap, which an if-else project lacks; use the strategy auto"
        )
    if (needed := _stack_bytes(lowered)) > MAX_STACK_BYTES:
        raise UsageError(
            f"without a heap, one row of this model would take {needed:,} bytes of stack, and the limit is "
            f"{MAX_STACK_BYTES:,}; use --emit-source with the strategy auto"
        )
    # Column steps otherwise keep room for many rows side by side.
    one_row = Unit({"LANES": 1})
    kernels = [replace(kernel, unit=kernel.unit | one_row) for kernel in lowered.kernels]
    return replace(lowered, kernels=kernels, api=lowered.api | Unit({"MAX_STACK_BYTES": MAX_STACK_BYTES}))


def _stack_bytes(lowered: Lowered) -> int:
    """An upper bound on `chunk_memory_size` in routes.h, for any output but the leaf numbers."""

    def doubles(unit: Unit, *names: str) -> int:
        return sum(int(unit.constants.get(name, 0)) for name in names)

    scratch = max(
        doubles(lowered.api, "N_HEAD_VALUES") + int(lowered.api.tables["output_widths"][:-1].max()),
        *(doubles(k.unit, "N_VALUES", "N_FEATURES", "N_FEATURES", "N_OUTPUTS") for k in lowered.kernels),
    )
    marks = doubles(lowered.api, "N_INPUTS") // 8 if lowered.api.constants["TAKES_SPARSE"] else 0
    return max(8 * (scratch + doubles(lowered.api, "N_SCORES")), marks) + PADDING
