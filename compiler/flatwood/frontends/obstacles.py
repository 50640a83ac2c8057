"""Finds every obstacle in a composite model, once converting it has stopped at the first.

Each part is tried on a conversion of its own, so that no failure leaves state behind for the next.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeAlias

from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.pipeline import Pipeline

from flatwood.errors import Obstacle, UnsupportedModelError
from flatwood.frontends import dispatch
from flatwood.frontends.columns import Columns
from flatwood.frontends.conversion import Conversion
from flatwood.frontends.conversion.guesses import Guesses, Revised
from flatwood.frontends.outermost import role_of
from flatwood.frontends.registry import Role
from flatwood.frontends.sklearn.parts import Part, parts_of
from flatwood.ir import Builder

# Makes a part's input afresh. None stands for an input of which nothing is known.
_Input: TypeAlias = Callable[[], Columns] | None

ACCELERATE = (
    "Or keep the model as it is: flatwood.accelerate(model) runs such parts in Python, and compiles the rest."
)


def with_every_obstacle(model: Any, first: UnsupportedModelError, data: Any) -> UnsupportedModelError:
    """Return an error that lists the refusal `first` and all the others."""
    model = dispatch.unwrap(model)
    role = role_of(model)
    if not parts_of(model, role):
        return first
    found = list(_obstacles(model, role, _own_input(model, role, data), ()))
    # A step that was traced without knowing its input may have failed for that alone.
    found = [each for each in found if "does not say which columns" not in each.problem]
    if not any(str(first).endswith(each.problem) for each in found):  # it lies between parts
        found.insert(0, _placed(str(first), model, role))
    lines = [str(found[0])]
    if len(found) > 1:
        lines = [f"{len(found)} things keep this {type(model).__name__} from compiling:"]
        lines += [f"  {number}. {each}" for number, each in enumerate(found, start=1)]
    if any(each.place for each in found):
        lines.append(ACCELERATE)
    return UnsupportedModelError("\n".join(lines), found)


def _obstacles(estimator: Any, role: Role, given: _Input, place: tuple[str, ...]) -> Iterator[Obstacle]:
    estimator = dispatch.unwrap(estimator)
    refusal, parts = _refusal(estimator, role, given), parts_of(estimator, role)
    if given and not refusal:
        return
    inner = []
    for part in parts:
        own = _input_of(part, estimator, given)
        here = (*place, part.place) if part.place else place
        inner += (found := list(_obstacles(part.estimator, part.role, own, here)))
        if isinstance(estimator, Pipeline):
            given = partial(_through, part.estimator, own) if own and not found else None
    is_inner = refusal and any(refusal.endswith(each.problem) for each in inner)
    if refusal and not is_inner:
        between = _placed(refusal, estimator, role)
        yield between._replace(place=(*place, *between.place))
    yield from inner


def _refusal(estimator: Any, role: Role, given: _Input) -> str | None:
    """Without its input, only the estimator's class and fields can be judged."""
    try:
        if given is None:
            dispatch.admit(estimator, role)
        else:
            (dispatch.convert_step if role == "step" else dispatch.convert_model)(estimator, given())
    except UnsupportedModelError as error:
        return str(error)
    except Revised:
        return _refusal(estimator, role, given)
    except Exception:
        pass
    return None


def _input_of(part: Part, whole: Any, given: _Input) -> _Input:
    if given is None or part.field == "final_estimator_" or hasattr(whole, "estimators_features_"):
        return _own_input(part.estimator, part.role)
    return given if part.columns is None else partial(_columns, whole, part.columns, given)


def _own_input(estimator: Any, role: Role, data: Any = None) -> _Input:
    """The input that a part recorded when it was fitted, in place of what the steps before it give."""
    parts = parts_of(estimator, role) if isinstance(estimator, Pipeline) else []
    # This one is supported only behind a vectorizer, which no input stands for.
    if isinstance(parts[0].estimator if parts else estimator, TfidfTransformer):
        return None
    width = dispatch.count_inputs(estimator, role)
    return (
        partial(_given, width or 1, Guesses(data, derives=True))
        if width or dispatch.is_traced(estimator)
        else None
    )


def _given(width: int, guesses: Guesses) -> Columns:
    conversion = Conversion(
        Builder((guesses.begin() or width) + guesses.n_derived), guesses.data, None, guesses
    )
    conversion.knows_width = bool(guesses.names)
    return Columns.given(conversion).named(guesses.names)


def _columns(whole: Any, positions: Any, given: Callable[[], Columns]) -> Columns:
    return given().named(getattr(whole, "feature_names_in_", None)).take(positions)


def _through(step: Any, given: Callable[[], Columns]) -> Columns:
    return dispatch.convert_step(step, given())


def _placed(message: str, estimator: Any, role: Role) -> Obstacle:
    """Part a message into the places that it opens with, and the rest."""
    for part in parts_of(estimator, role):
        if not part.place or message.startswith(f"{part.place}: "):
            inner = _placed(message.removeprefix(f"{part.place}: "), part.estimator, part.role)
            return inner._replace(place=(part.place, *inner.place)) if part.place else inner
    return Obstacle((), message)
