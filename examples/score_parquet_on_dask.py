"""Scores a partitioned Parquet data set on a Dask cluster.

    python examples/score_parquet_on_dask.py ranker.so rows/ scored/ --scheduler tcp://HOST:8786

The predictor's pickle holds the compiled code. So the workers need flatwood-runtime and this
machine's kind of processor, but no compiler, no training library and no copy of ranker.so.
"""

import argparse
from pathlib import Path

import dask.dataframe as dd
from distributed import Client

from flatwood_runtime import load


def with_scores(partition, predictor):
    """Add a column of scores.

    A model with column names picks its own. One without must be given just its columns, in order.
    """
    return partition.assign(score=predictor.predict(partition).astype("float64"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("compiled", type=Path)
    parser.add_argument("rows", help="a folder of Parquet files that the workers can read")
    parser.add_argument("scored", help="where they write the same rows, with a score column")
    parser.add_argument("--scheduler", required=True)
    arguments = parser.parse_args()

    with Client(arguments.scheduler) as client:
        # Scattered, it travels once to each worker, not once with each partition.
        predictor = client.scatter(load(arguments.compiled), broadcast=True, hash=False)
        rows = dd.read_parquet(arguments.rows)
        scored = rows.map_partitions(with_scores, predictor, meta={**rows.dtypes, "score": "float64"})
        scored.to_parquet(arguments.scored)
