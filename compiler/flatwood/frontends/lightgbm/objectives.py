"""The link of each LightGBM objective."""

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.lightgbm.text import Saved
from flatwood.ir import Builder, Slots
from flatwood.ir.arrays import ensure
from flatwood.ir.links import sigmoid, softmax

_MAY_BE_SQUARED = ("regression", "regression_l1", "fair", "quantile", "mape")
_PLAIN = (*_MAY_BE_SQUARED, "huber", "lambdarank", "rank_xendcg", "custom")
_MULTICLASS = ("multiclass", "multiclassova")


def add_link(builder: Builder, saved: Saved, sums: Slots, exact_slope: float | None) -> Slots:
    """What `Booster.predict` returns. `exact_slope` replaces the `sigmoid` that the text has rounded."""
    name, *words = saved.header.get("objective", "custom").split(" ")
    options = {key: value for key, _, value in (word.partition(":") for word in words)}
    if unknown := set(options) - {"sqrt", "sigmoid", "num_class"}:
        raise _unsupported(f"{name} {min(unknown)}")
    n_classes = int(options["num_class"]) if name in _MULTICLASS else 1
    ensure(name == "custom" or n_classes == len(sums), f"its objective does not have {len(sums)} outputs")

    scores = sums
    if "average_output" in saved.header:
        scores = builder.apply("divide", sums, float(len(saved.trees) // saved.n_outputs))
    if name in _MAY_BE_SQUARED and "sqrt" in options:
        return builder.apply("multiply", scores, builder.apply("absolute", scores))
    if name in _PLAIN:
        return scores
    if name in ("binary", "multiclassova"):
        slope = exact_slope or float(options["sigmoid"])
        ensure(slope > 0, "its sigmoid does not rise")
        return sigmoid(builder, scores if slope == 1 else builder.apply("multiply", scores, slope))
    if name == "multiclass":
        return softmax(builder, scores)
    if name in ("poisson", "gamma", "tweedie"):
        return builder.apply("exp", scores)
    if name in ("cross_entropy", "xentropy"):
        return sigmoid(builder, scores)
    if name in ("cross_entropy_lambda", "xentlambda"):
        return builder.apply("log1p", builder.apply("exp", scores))
    raise _unsupported(name)


def _unsupported(objective: str) -> UnsupportedModelError:
    return UnsupportedModelError(
        f"the LightGBM objective {objective[:60]!r} is not supported; refit with one that LightGBM 4 has"
    )
