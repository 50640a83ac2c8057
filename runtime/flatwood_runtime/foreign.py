"""The C API through cffi."""

from __future__ import annotations

import ctypes
import os
import sys
import weakref
from collections.abc import Iterable
from functools import cache
from typing import Any, BinaryIO

import numpy as np

from flatwood_runtime.files import LoadError
from flatwood_runtime.native import ARRAY_SCORER, FLOAT32, FLOAT64, ISAS, TYPES, Array, ArrayPlan, Rows
from flatwood_runtime.pickling import by_value

# The `flatwood_type` of values, by their size.
_VALUE_TYPES = {4: 0, 8: 1, 1: 4}
# FLATWOOD_BROADCAST: NumPy's strides of zero are meant.
_BROADCAST = 5

# cffi cannot return Python objects, and lets go of the GIL.
_ObjectMaker = ctypes.PYFUNCTYPE(ctypes.py_object)
_HAS_STABLE_ABI = sys.implementation.name == "cpython" and "t" not in sys.abiflags

# flatwood.h. These are the same in every format version.
_DECLARATIONS = """
typedef struct {
    void *values;
    int32_t value_type, index_type;
    int64_t n_rows, n_columns, row_stride, column_stride;
    void *row_starts, *column_indices;
    int64_t n_stored;
    uint64_t float32_groups;
} rows;
typedef const char *(*description)(void);
typedef const char *(*status_text)(int32_t);
typedef int32_t (*isa_in_use)(int32_t);
typedef int32_t (*score)(int32_t, rows *, void *, int32_t, int32_t *options, int64_t *fault);
typedef struct { int64_t k; void *allowed, *positions, *scores; } top;
typedef int32_t (*top_k)(int32_t, rows *, top *, int32_t *options, int64_t *fault);
typedef int32_t (*encode_many)(int64_t, void *, void *, int32_t, int64_t, void *);

void *dlopen(const char *, int);
void *dlsym(void *, const char *);
int dlclose(void *);
const char *dlerror(void);
"""


@cache
def _system() -> tuple[Any, Any]:
    """cffi, and the C library. cffi's own `dlopen` would leak a few kilobytes with every model."""
    import cffi

    ffi = cffi.FFI()
    ffi.cdef(_DECLARATIONS)
    return ffi, ffi.dlopen(None)


class ForeignLibrary:
    """A `Library` that owns its open file, and is unloaded when nothing refers to it."""

    def __init__(self, file: BinaryIO, path: bytes, prefix: str, isa: str | None, name: str) -> None:
        ffi, system = _system()
        last_error = system.dlerror  # Looking this up later would clear the error.
        handle = system.dlopen(path, os.RTLD_NOW | os.RTLD_LOCAL)
        if not handle:
            reason = os.fsdecode(ffi.string(last_error()).replace(path + b": ", b""))
            file.close()
            raise LoadError(f"{name} cannot be loaded: {reason}; compile it for this system")
        # Not at exit, when other threads may still be scoring.
        weakref.finalize(self, _unload, handle, file).atexit = False

        def find(function: str) -> Any:
            address = system.dlsym(handle, f"{prefix}_{function}".encode())
            if not address:
                raise LoadError(f"{name} does not export {prefix}_{function}; compile it again")
            return ffi.cast(function, address)

        self._description, self._status_text = find("description"), find("status_text")
        self._isa_in_use, self._score = find("isa_in_use"), find("score")
        self._encode_many, self._top_k = find("encode_many"), find("top_k")
        if _HAS_STABLE_ABI and (address := system.dlsym(handle, f"{prefix}_{ARRAY_SCORER}".encode())):
            self.score_array = _ObjectMaker(int(ffi.cast("uintptr_t", address)))()  # type: ignore[method-assign]
        self._ffi, self._file, self._isa = ffi, file, isa
        self._one_thread = ffi.new("int32_t[2]", (1, ISAS.index(isa)))
        self._rows_type, self._fault_type = ffi.typeof("rows *"), ffi.typeof("int64_t[2]")
        self._new, self._pointer, self._null = ffi.new, ffi.from_buffer, ffi.NULL

    def description(self) -> bytes:
        return bytes(self._ffi.string(self._description()))

    def isa_in_use(self) -> int:
        return int(self._isa_in_use(ISAS.index(self._isa)))

    def status_text(self, status: int) -> str:
        return str(self._ffi.string(self._status_text(status)), "ascii")

    def score(
        self, output: int, rows: Rows, result: Array, result_type: int, n_jobs: int
    ) -> tuple[int, int, int] | None:
        fields, options, fault = self._arguments(rows, n_jobs)
        status = self._score(output, fields, self._pointer(result), result_type, options, fault)
        return (status, *fault) if status else None

    def score_array(self, plan: ArrayPlan, X: Any, n_jobs: int) -> Array | None:
        """For a file without the binding: C-ordered rows on one thread, without labels."""
        if type(X) is not np.ndarray or X.ndim != 2 or n_jobs != 1 or plan.labels is not None:
            return None
        is_wide, flags, (n_rows, width) = X.dtype is FLOAT64, X.flags, X.shape
        if (
            not ((is_wide or X.dtype is FLOAT32) and flags.c_contiguous and flags.aligned)
            or n_rows > plan.most_rows
        ):
            return None
        pointer, result_type = self._pointer, plan.result_types[is_wide]
        result = np.empty((n_rows, *plan.shape), TYPES[result_type])
        fields = self._new(self._rows_type, (pointer(X), is_wide, 0, n_rows, width, width, 1))
        failed = self._score(plan.output, fields, pointer(result), result_type, self._one_thread, self._null)
        return None if failed else result

    def top_k(
        self, output: int, rows: Rows, allowed: Array | None, positions: Array, scores: Array, n_jobs: int
    ) -> tuple[int, int, int] | None:
        fields, options, fault = self._arguments(rows, n_jobs)
        mask = self._null if allowed is None else self._pointer(allowed)
        top = self._new("top *", (positions.shape[1], mask, self._pointer(positions), self._pointer(scores)))
        status = self._top_k(output, fields, top, options, fault)
        return (status, *fault) if status else None

    def _arguments(self, rows: Rows, n_jobs: int) -> tuple[Any, Any, Any]:
        """The rows, options and fault of a call."""
        values, starts, pointer = rows.values, rows.row_starts, self._pointer
        size = values.itemsize
        first = pointer(values) if values.flags.c_contiguous else self._ffi.cast("void *", values.ctypes.data)
        fields = self._new(self._rows_type, (first, _VALUE_TYPES[size], _BROADCAST, *rows.shape))
        fields.float32_groups = rows.float32_groups
        if starts is None:
            row_stride, column_stride = values.strides
            fields.row_stride, fields.column_stride = row_stride // size, column_stride // size
        else:
            fields.index_type, fields.n_stored = 2 + starts.itemsize // 8, len(values)
            fields.row_starts = pointer(starts)
            if rows.column_indices is not None:
                fields.column_indices = pointer(rows.column_indices)
        options = self._one_thread if n_jobs == 1 else (n_jobs, self._one_thread[1])
        return fields, options, self._new(self._fault_type)

    def encode_many(self, column: int, texts: Any, offsets: Array, codes: Array) -> int:
        pointer, kind = self._pointer, 2 + offsets.itemsize // 8
        return int(
            self._encode_many(column, pointer(texts), pointer(offsets), kind, len(codes), pointer(codes))
        )

    def fill_plain(
        self, sources: list[Any], encoders: dict[int, Any], null: Any, rounds_integers: bool, values: Array
    ) -> Iterable[int]:
        return range(len(sources))

    def pickled(self) -> tuple[Any, ...]:
        return by_value(self._file.fileno(), self._isa)


def _unload(handle: Any, file: BinaryIO) -> None:
    _system()[1].dlclose(handle)
    file.close()
