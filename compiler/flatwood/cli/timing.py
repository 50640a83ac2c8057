"""The measurement behind `flatwood bench`."""

import gc
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from importlib.machinery import ExtensionFileLoader
from importlib.util import module_from_spec, spec_from_loader
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flatwood.checking.rows.cases import take_rows
from flatwood.cli.compiled import CompiledFile
from flatwood.data.files import DataFile
from flatwood.errors import UsageError

# Calls go through this many rows before any comes again, so no cache or branch predictor knows the next.
POOL_ROWS = 50_000
MAX_POOL_CELLS = 1 << 25
MAX_BATCHES = 4000
FEWEST_CALLS = 3
CALLS_FOR_P99 = 100


@dataclass(frozen=True)
class Timing:
    """p50, p99: seconds for a batch of `rows`. p99 is None if there were too few calls to tell."""

    rows: int
    calls: int
    p50: float
    p99: float | None
    rows_per_second: float


def measure(predict: Callable[[Any], Any], X: Any, size: int, seconds: float) -> Timing:
    starts = range(0, X.shape[0] - size + 1, size)[:MAX_BATCHES]
    batches = cycle([take_rows(X, start, start + size) for start in starts])
    times: list[float] = []
    with warnings.catch_warnings(action="ignore"):
        predict(next(batches))
        gc.collect()
        deadline = time.perf_counter() + seconds
        while len(times) < FEWEST_CALLS or time.perf_counter() < deadline:
            batch = next(batches)
            started = time.perf_counter()
            predict(batch)
            times.append(time.perf_counter() - started)
    p50, p99 = np.percentile(times, [50, 99]).tolist()
    return Timing(
        size, len(times), p50, p99 if len(times) >= CALLS_FOR_P99 else None, size * len(times) / sum(times)
    )


def as_deployed(path: Path, file: CompiledFile) -> tuple[Any, str]:
    """The imported module, whose calls are the quickest, or the loaded predictor if there is none."""
    name = path.name.partition(".")[0]
    spec = spec_from_loader(name, ExtensionFileLoader(name, str(path.absolute())))
    assert spec
    assert spec.loader
    try:
        module = module_from_spec(spec)
        spec.loader.exec_module(module)
    except ImportError:
        return file.predictor, "load"
    return module, "import"


def gather_rows(file: CompiledFile, data: DataFile | None, largest_batch: int, with_names: bool) -> Any:
    """Rows as `RowReader.join` gives them: the first of a file, or random ones."""
    width = file.predictor.n_features_in_
    n_rows = min(max(POOL_ROWS, largest_batch), max(MAX_POOL_CELLS // width, 1))
    if file.takes_text:
        if data is None:
            raise UsageError("a text model is timed on texts of your own; pass --data FILE")
        n_rows = max(POOL_ROWS, largest_batch)
    if data is None:
        rng = np.random.default_rng(0)
        numbers = rng.standard_normal((width, n_rows))
        columns = [
            _random_categories(file, i, n_rows, rng) if i in file.encodings else numbers[i]
            for i in range(width)
        ]
        return file.join(columns, with_names)

    parts, n_read = [], 0
    for rows in file.read(data):
        with rows.located_errors():
            file.predictor.predict(rows.X)
        parts.append(rows.X[: n_rows - n_read])
        if (n_read := n_read + parts[-1].shape[0]) >= n_rows:
            break
    return file.stack(parts, with_names)


def _random_categories(
    file: CompiledFile, column: int, n_rows: int, rng: np.random.Generator
) -> NDArray[Any]:
    known = [value for value in file.categories[column] if value is not None]
    if file.encodings[column] == "hashed" or not known:
        return rng.integers(10, size=n_rows)
    return rng.choice(np.array(known, object if isinstance(known[0], str) else None), n_rows)
