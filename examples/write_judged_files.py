"""Writes made-up train.txt, vali.txt and test.txt, to try the ranking commands on. It replaces no file."""

from pathlib import Path

import numpy as np
from sklearn.datasets import dump_svmlight_file

QUERIES = {"train.txt": 400, "vali.txt": 100, "test.txt": 100}
ROWS_PER_QUERY = 20


def main():
    """Grade each row from 0 to 3, by three of its eight features and some noise."""
    if present := [name for name in QUERIES if Path(name).exists()]:
        print(f"found {', '.join(present)}, so nothing was written")
        return
    rng = np.random.default_rng(0)
    for name, n_queries in QUERIES.items():
        X = rng.random((n_queries * ROWS_PER_QUERY, 8)).round(3)
        match, popularity, age = X.T[:3]
        merit = 3 * match * (1 + popularity) - age + rng.normal(0, 0.5, len(X))
        qid = np.arange(len(X)) // ROWS_PER_QUERY
        dump_svmlight_file(X, np.digitize(merit, [2, 3, 4]), name, query_id=qid, zero_based=False)
        print(f"{name}: {n_queries} queries")


if __name__ == "__main__":
    main()
