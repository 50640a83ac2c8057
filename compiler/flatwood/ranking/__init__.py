"""Learning to rank: reading graded rows, training rankers that compile, and measuring them."""

from flatwood.data.labels import read_ranking
from flatwood.ranking.ensembles import BaggedBoostingRanker, ForestRanker
from flatwood.ranking.intervals import Comparison, Interval, compare
from flatwood.ranking.lambdamart import LambdaMART
from flatwood.ranking.linear import LinearRanker, RankSVM
from flatwood.ranking.metrics import Judgements, Metric, ndcg

__all__ = [
    "BaggedBoostingRanker",
    "Comparison",
    "ForestRanker",
    "Interval",
    "Judgements",
    "LambdaMART",
    "LinearRanker",
    "Metric",
    "RankSVM",
    "compare",
    "ndcg",
    "read_ranking",
]
