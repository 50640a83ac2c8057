"""Builds a model without the build-time check, so that a test can be the judge of every kernel."""

import numpy as np

from flatwood import checking
from flatwood.driver import BuildOptions, build
from flatwood_runtime import load

BATCH_SIZES = (1, 3, 9, 20, 100, 200, 300, 700)


def build_unchecked(model, folder, monkeypatch, strategy="auto", **options):
    """One predictor for each instruction set that the file holds and this CPU runs."""
    monkeypatch.setattr(checking, "prepare", lambda imported, data: None)
    path = folder / "model.so"
    build(model, path, BuildOptions(strategy, python=False, **options))
    predictors = [load(path, isa=isa) for isa in load(path).info["isas"]]
    return list({predictor.info["isa"]: predictor for predictor in predictors}.values())


def in_batches(method, rows, size):
    return np.concatenate([method(rows[start : start + size]) for start in range(0, rows.shape[0], size)])


def narrowed(rows):
    with np.errstate(over="ignore"):
        return rows.astype(np.float32)
