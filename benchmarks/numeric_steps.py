"""What an imputer and a scaler add to a compiled forest's time: python -m benchmarks.numeric_steps"""

import tempfile
from pathlib import Path

from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import flatwood
from benchmarks.timing import measure


def main() -> None:
    X, y = make_friedman1(10_000, n_features=20, random_state=0)
    forest = RandomForestRegressor(100, max_features=0.3, random_state=0)
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), forest).fit(X[:2000], y[:2000])
    with tempfile.TemporaryDirectory() as folder:
        alone = flatwood.compile(forest, Path(folder, "alone.so"))
        whole = flatwood.compile(pipeline, Path(folder, "whole.so"))
    scaled = pipeline[:-1].transform(X)
    for n_rows in 1, 100, 10_000:
        calls = {
            "before": lambda rows: alone.predict(scaled[rows]),
            "after": lambda rows: whole.predict(X[rows]),
        }
        batches = [slice(start, start + n_rows) for start in range(0, len(X), n_rows)]
        before, after = measure(calls, batches, rounds=15).values()
        print(
            f"{n_rows:>6} rows: forest {before:9.1f} us, pipeline {after:9.1f} us, {after / before - 1:+.1%}"
        )


if __name__ == "__main__":
    main()
