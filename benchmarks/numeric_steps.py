"""What an imputer and a scaler add to a compiled forest's time: python benchmarks/numeric_steps.py"""

import tempfile
import timeit
from functools import partial
from pathlib import Path

from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import flatwood


def main() -> None:
    X, y = make_friedman1(10_000, n_features=20, random_state=0)
    forest = RandomForestRegressor(100, max_features=0.3, random_state=0)
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), forest).fit(X[:2000], y[:2000])
    with tempfile.TemporaryDirectory() as folder:
        alone = flatwood.compile(forest, Path(folder, "alone.so"))
        whole = flatwood.compile(pipeline, Path(folder, "whole.so"))
    scaled = pipeline[:-1].transform(X)
    for n_rows in 1, 100, 10_000:
        calls = partial(alone.predict, scaled[:n_rows]), partial(whole.predict, X[:n_rows])
        number = max(1000 // n_rows, 1)
        rounds = [[timeit.timeit(call, number=number) / number for call in calls] for _ in range(15)]
        before, after = (1e6 * min(times) for times in zip(*rounds, strict=True))
        print(
            f"{n_rows:>6} rows: forest {before:9.1f} us, pipeline {after:9.1f} us, {after / before - 1:+.1%}"
        )


if __name__ == "__main__":
    main()
