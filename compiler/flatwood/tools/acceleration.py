"""Compiles those parts of a model that can be, and leaves the others to Python."""

from collections.abc import Sequence
from copy import copy, deepcopy
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from flatwood.driver import temporary_build
from flatwood.errors import MismatchError, ModelError, UnsupportedModelError, UsageError
from flatwood.frontends.dispatch import unwrap
from flatwood.frontends.estimators import import_estimator
from flatwood.frontends.outermost import role_of
from flatwood.frontends.registry import Role
from flatwood.frontends.sklearn.parts import Part, parts_of, with_part
from flatwood.tools.accelerated import Accelerated
from flatwood_runtime import load
from flatwood_runtime.float_mode import in_standard_mode


@in_standard_mode
def accelerate(model: Any) -> Accelerated:
    """Return a scikit-learn estimator that gives the model's answers, with every part compiled that can be.

    The other parts run in Python. Print the result to see which is which. Each compiled part is checked as
    any build is, and the model itself is left as it was.

    model: a fitted pipeline, or any other fitted scikit-learn estimator.
    """
    if not any(hasattr(model, method) for method in ("fit", "transform")):
        raise UsageError(
            f"expected a fitted scikit-learn estimator, got a {type(model).__name__}; "
            "load a pickle first, and give a booster or its file to flatwood.compile"
        )
    model = deepcopy(unwrap(model) if isinstance(model, Accelerated) else model)
    return _accelerate(model, role_of(model), (), is_outermost=True)


def _accelerate(
    estimator: Any, role: Role, place: tuple[str, ...], is_outermost: bool = False
) -> Accelerated:
    fast, parts = Accelerated(estimator), parts_of(estimator, role)
    whole = estimator if is_outermost else _in_turn([estimator], role)
    if not (reason := _compile(fast, whole, is_outermost)):
        steps = parts if isinstance(estimator, Pipeline) else []
        fast._plan = [_entry((*place, step.place), step.estimator, fast) for step in steps]
    elif isinstance(estimator, Pipeline) and parts:
        _split_pipeline(fast, parts, place)
    elif parts and not any(part.is_copy for part in parts):  # which would each need a build
        fast._assembly = estimator
        for part in (part for part in parts if not _is_idle(part.estimator)):
            inner = _accelerate(part.estimator, part.role, (*place, part.place))
            fast._assembly = with_part(fast._assembly, part, _or_source(inner))
            fast._plan += inner._plan
        if all(not isinstance(how, str) for _, _, how in fast._plan):
            fast._plan.insert(0, _entry(place, estimator, reason))
    fast._plan = fast._plan or [_entry(place, estimator, reason or fast)]
    return fast


def _split_pipeline(fast: Accelerated, steps: Sequence[Part], place: tuple[str, ...]) -> None:
    """Compile the longest run of steps that starts at each in turn. A step that starts none is opened."""
    pieces, start = [], 0
    while start < len(steps):
        first = steps[start]
        for stop in range(len(steps) - (start == 0), start + 1, -1):
            run = steps[start:stop]
            piece = Accelerated(_in_turn([step.estimator for step in run], run[-1].role))
            if not _compile(piece, piece.estimator):
                piece._plan = [_entry((*place, step.place), step.estimator, piece) for step in run]
                break
        else:
            piece, stop = _accelerate(first.estimator, first.role, (*place, first.place)), start + 1
        pieces.append((fast.estimator.steps[first.position][0], _or_source(piece)))
        fast._plan += piece._plan
        start = stop
    fast._assembly = copy(fast.estimator)
    fast._assembly.steps = pieces


def _compile(fast: Accelerated, whole: Any, is_outermost: bool = False) -> str | None:
    """Give `fast` its predictor, or return why there is none."""
    try:
        with temporary_build(import_estimator(whole)) as path:
            fast._predictor = load(path)
    except (ModelError, MismatchError) as error:
        if is_outermost and "is not fitted" in str(error) and not isinstance(error, UnsupportedModelError):
            raise
        problem = str(error).removeprefix("" if whole is fast.estimator else "Pipeline step 1 ('1'): ")
        return problem.splitlines()[0].partition("; ")[0]
    return None


def _in_turn(estimators: list[Any], role: Role) -> Any:
    """Return one estimator that stands for several, the last of which has this role."""
    if role == "step":
        # Last in a Pipeline, a step that can predict would be a model, and one with no state unfitted.
        estimators = [*estimators, FunctionTransformer().set_output(transform="default")]
    steps = [(str(number), each) for number, each in enumerate(estimators, start=1)]
    return Pipeline(steps) if len(steps) > 1 else estimators[0]


def _is_idle(step: Any) -> bool:
    """Whether it is what "passthrough" becomes when fitted."""
    return type(step) is FunctionTransformer and step.func is None


def _or_source(fast: Accelerated) -> Any:
    return fast.estimator if fast._predictor is None and fast._assembly is None else fast


def _entry(place: tuple[str, ...], estimator: Any, how: str | Accelerated) -> tuple[str, str, Any]:
    return ": ".join(filter(None, place)), type(estimator).__name__, how
