"""Tells from the names that `get_dummies` gave in `fit` which input columns are behind them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from flatwood.frontends.tracing.open_names import give_up
from flatwood.frontends.tracing.trace import current


@dataclass(frozen=True)
class Dummies:
    """The name of a column that stands for all those which `get_dummies` makes of it, whatever they are."""

    prefix: str
    dtype: Any


def source_of(name: Any) -> Any:
    """Return the input column that a dummy was made of, or else the name itself."""
    if (column := _before_category(name)) is None:
        return name
    current().given.conversion.guesses.texts.add(column)
    return column


def inputs_among(names: Iterable[Any]) -> Iterator[Any]:
    """Yield those that only begin as dummies do, as "education_num" beside "education_Masters".

    pandas puts the other columns first, and each column's dummies side by side and in order. So the first
    dummy could be the last of the others, unless more of its column follow.
    """
    names, trace = list(names), current()
    prefixes = [trace.dummy_names.get(name) for name in names]
    for at, (name, prefix) in enumerate(zip(names, prefixes, strict=True)):
        if prefix is None or _before_category(name):
            continue
        later = prefixes[at + 1 :]
        is_apart = None in later or (prefix in later and prefix != later[0])
        if is_apart or (later[:1] == [prefix] and _before_category(names[at + 1])):
            yield name
        elif len(names) > 1 and not any(prefixes[:at]) and name.removeprefix(prefix)[:1].isalpha():
            own = [each for each in names[at:] if each.startswith(prefix) and each != f"{prefix}nan"]
            if len(own) < 2 or own[0] > own[1]:
                give_up()


def _before_category(name: Any) -> str | None:
    """A category shows by a change of style, as in "marital_status_Divorced" and "Sex_male"."""
    separator = re.escape(current().made_dummies or "")
    styles = rf"([a-z][a-z0-9_]*?){separator}(?![a-z_]|[\d.]+$).+", rf"([A-Z][A-Za-z0-9]*){separator}[a-z].*"
    found = (re.fullmatch(each, str(name)) for each in styles)
    return next((each[1] for each in found if each), None)
