"""Linear against extra trees against LambdaMART, from a LETOR folder to compiled files.

    python examples/compare_rankers.py MQ2008/Fold1

The folder holds train.txt, test.txt and perhaps vali.txt, any of them gzipped.
"""

import argparse
import tempfile
from pathlib import Path

import flatwood
from flatwood.ranking import ForestRanker, Judgements, LambdaMART, LinearRanker, Metric, compare, read_ranking
from flatwood.ranking.analysis import seconds_per_query

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("folder", type=Path)
folder = parser.parse_args().folder
files = {path.name.partition(".")[0]: path for path in [*folder.glob("*.txt.gz"), *folder.glob("*.txt")]}
if not {"train", "test"} <= files.keys():
    parser.error(f"{folder} must hold train.txt and test.txt")

train = read_ranking(files["train"])
n_features = train.X.shape[1]
valid = read_ranking(files["vali"], n_features) if "vali" in files else None
X, y, qid = read_ranking(files["test"], n_features)
judgements = Judgements(y, qid)

rankers = {"linear": LinearRanker(), "extra-trees": ForestRanker(), "lambdamart": LambdaMART()}
per_query, seconds = [], []
with tempfile.TemporaryDirectory() as build:
    for ranker in rankers.values():
        ranker.fit(train.X, train.y, qid=train.qid, valid=valid)
        compiled = flatwood.compile(ranker, Path(build, "ranker.so"))
        per_query.append(judgements.per_query(Metric("ndcg", 5), compiled.predict(X)))
        seconds.append(seconds_per_query(compiled.predict, X, judgements.query))

print(f"{'':12} {'NDCG@5, 95% interval':24} {'against linear':27} µs a query")
for name, result, cost in zip(rankers, compare(per_query), seconds, strict=True):
    print(f"{name:12} {result.value:.4f}  {result.difference:+.4f}  {cost * 1e6:10.1f}")
