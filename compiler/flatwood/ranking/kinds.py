"""The rankers by the names that `flatwood train` knows them by, and how it saves them."""

import pickle
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from flatwood.errors import UsageError
from flatwood.ranking.base import Ranker
from flatwood.ranking.ensembles import BaggedBoostingRanker, ForestRanker
from flatwood.ranking.lambdamart import LambdaMART
from flatwood.ranking.linear import LinearRanker, RankSVM

KINDS: dict[str, Callable[[], Ranker]] = {
    "extra-trees": partial(ForestRanker, "extra-trees"),
    "random-forest": partial(ForestRanker, "random-forest"),
    "bagged-gbrt": BaggedBoostingRanker,
    "lambdamart": LambdaMART,
    "ranksvm": RankSVM,
    "linear": LinearRanker,
}


def new_ranker(kind: str, seed: int = 0, /, **settings: Any) -> Ranker:
    """An unfitted ranker of one of the KINDS."""
    if kind not in KINDS:
        raise UsageError(f"expected a model among {', '.join(KINDS)}; got {kind!r}")
    ranker = KINDS[kind]()
    known = [name for name in ranker.get_params() if name != "kind"]
    if unknown := settings.keys() - known:
        raise UsageError(f"{kind} has no setting {min(unknown)}; it has {', '.join(known)}")
    ranker.set_params(**({"random_state": seed} if "random_state" in known else {}) | settings)
    return ranker


def save(ranker: Ranker, path: Path) -> None:
    """Pickle a ranker so that equal models give equal bytes.

    A plain pickle also records which objects are shared, and that depends on where the parts were grown.
    """
    with path.open("wb") as file:
        pickler = pickle.Pickler(file, protocol=4)
        pickler.fast = True
        pickler.dump(ranker)
