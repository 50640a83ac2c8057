"""The IR as text, for `flatwood inspect --ir` and for tests.

`%3` is a slot, and `%3..5` is three of them. Each part prints as `results = name(what it reads)`, with its
other fields unless they have their defaults. So a new kind of step prints with no change here.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import MISSING, fields, is_dataclass
from itertools import islice
from typing import Any

import numpy as np

from flatwood.ir.arrays import Slots
from flatwood.ir.forest import Forest
from flatwood.ir.linear import Linear
from flatwood.ir.model import Model
from flatwood.ir.precision import depends_on_input
from flatwood.ir.steps import Apply, Lookup, is_slots

# How much of a large model is shown: the items of a list, and the trees of a forest and their levels.
MAX_ITEMS, MAX_TREES, MAX_LEVELS = 12, 3, 4

_SLOT_FIELDS = ("sources", "features", "slots")


def format_model(model: Model) -> str:
    """The model's inputs, stages and outputs, a line for each part. Long tables are cut short."""
    source, schema = model.source, model.schema
    sections = {
        "inputs": [f"{_slots(np.arange(schema.n_inputs))} = {_call('schema', schema, 'n_inputs')}"],
        "columns": format_parts(model.columns).splitlines(),
        "scorers": format_parts(model.scorers).splitlines(),
        "head": format_parts(model.head).splitlines(),
        "outputs": [_call(name, output) for name, output in model.outputs.items()],
    }
    lines = [f"{source.estimator}, from {source.library} {source.version}"]
    for title, body in sections.items():
        lines += [f"{title}:", *_indented(body)] if body else []
    return "\n".join(lines)


def format_parts(parts: Iterable[Any]) -> str:
    """Steps or scorers, in order."""
    return "\n".join(line for part in parts for line in _lines_of(part))


def _lines_of(part: Any) -> Iterator[str]:
    results = f"{_slots(part.results)} = " if len(part.results) else ""
    match part:
        case Apply():
            operands = [_operand(each) for each in part.operands]
            yield results + _call(part.operation, part, "operation", "operands", first=operands)
        case Lookup():
            yield from _abridged((_table(part, i) for i in range(len(part.results))), len(part.results))
        case Linear() if len(part.results) == 1:
            terms = [f"weights={_value(part.weights.ravel())}"]
            yield results + _call(
                "linear", part, "features", "weights", first=[_slots(part.features), *terms]
            )
        case Forest():
            types = f"compare={part.threshold.dtype}, sum={part.base.dtype}"
            yield f"{results}forest({_slots(part.reads)}, base={_value(part.base)}, {types})"
            yield from _indented(_trees(part))
        case _:
            yield results + _call(_name_of(part), part)


def _operand(operand: Any) -> str:
    return _slots(operand) if is_slots(operand) else _value(operand)


def _table(lookup: Lookup, index: int) -> str:
    keys, results = lookup.table(index)
    entries = _abridged((f"{_value(k)}: {_value(v)}" for k, v in zip(keys, results, strict=False)), len(keys))
    table = ", ".join([*entries, f"other: {_value(results[-2])}", f"nan: {_value(results[-1])}"])
    return f"%{lookup.results[index]} = lookup(%{lookup.sources[index]}, {{{table}}})"


def _trees(forest: Forest) -> Iterator[str]:
    for tree, output in enumerate(forest.tree_output[:MAX_TREES]):
        yield f"tree {tree}, adds to {_slots(forest.results[output : output + forest.width])}:"
        yield from _indented(_subtree(forest, tree, MAX_LEVELS))
    if forest.n_trees > MAX_TREES:
        yield f"... {forest.n_trees:,} trees and {forest.n_nodes:,} nodes in all"


def _subtree(forest: Forest, node: int, levels: int) -> list[str]:
    if not forest.is_split[node]:
        return [_leaf(forest, node)]
    if not levels:
        return [f"... {forest.n_leaves[node]:,} leaves"]
    is_set = forest.set_index[node] >= 0
    test = f"in {_list(forest.sets[forest.set_index[node]])}" if is_set else f"> {forest.threshold[node]!s}"
    left, right = (_indented(_subtree(forest, forest.left[node] + side, levels - 1)) for side in (0, 1))
    return [
        f"if %{forest.feature[node]} {test}{' or nan' * bool(forest.nan_right[node])}:",
        *right,
        "else:",
        *left,
    ]


def _leaf(forest: Forest, node: int) -> str:
    plain = _value(forest.value[node])
    if forest.linear is None:
        return plain
    leaf = forest.linear.take(np.array([node]))
    terms = (f"{_value(weight)} * %{slot}" for weight, slot in zip(leaf.weights, leaf.features, strict=True))
    return f"{' + '.join([_value(leaf.constant), *_abridged(terms, len(leaf.weights))])}, or {plain} for nan"


def _call(name: str, record: Any, *hidden: str, first: Sequence[str] = ()) -> str:
    """A dataclass or a named tuple as `name(slots, field=value)`."""
    arguments = list(first)
    for field, default in _defaults(record).items():
        if field == "results" or field in hidden:
            continue
        value = getattr(record, field)
        if field in _SLOT_FIELDS:
            arguments.append(_slots(value))
        elif field == "precision" and value is not None:
            arguments.append("float32 if the input is" if depends_on_input(value) else "float32")
        elif default is MISSING or _value(value) != _value(default):
            arguments.append(f"{field}={_value(value)}")
    return f"{name}({', '.join(arguments)})"


def _defaults(record: Any) -> dict[str, Any]:
    """Each field's default, or MISSING."""
    if isinstance(record, tuple):
        named: Any = record
        return dict.fromkeys(named._fields, MISSING) | dict(named._field_defaults)
    return {
        f.name: f.default if f.default_factory is MISSING else f.default_factory() for f in fields(record)
    }


def _slots(slots: Slots) -> str:
    if slots.ndim > 1:
        return f"[{', '.join(_abridged(map(_slots, slots), len(slots)))}]"
    starts = np.flatnonzero(np.diff(slots, prepend=-2) != 1)
    ends = np.append(starts[1:], len(slots)) - 1
    runs = (f"%{slots[a]}" + (f"..{slots[b]}" if b > a else "") for a, b in zip(starts, ends, strict=False))
    return " ".join(_abridged(runs, len(starts))) or "nothing"


def _value(value: Any) -> str:
    if is_dataclass(value) or hasattr(value, "_fields"):
        return _call(_name_of(value), value)
    if isinstance(value, np.generic):
        return str(value)
    if len(shape := getattr(value, "shape", ())) > 1 and (
        np.prod(shape) > MAX_ITEMS or hasattr(value, "nnz")
    ):
        return f"<{' x '.join(map(str, shape))} {value.dtype}>"
    if isinstance(value, np.ndarray) and value.ndim == 1 and len(value) and (value == value[0]).all():
        return _value(value[0])
    if isinstance(value, Mapping):
        pairs = (f"{key!r}: {_value(each)}" for key, each in value.items())
        return f"{{{', '.join(_abridged(pairs, len(value)))}}}"
    if isinstance(value, Collection) and not isinstance(value, str | bytes):
        return _list(sorted(value) if isinstance(value, frozenset | set) else value)
    return repr(value)


def _list(values: Collection[Any]) -> str:
    return f"[{', '.join(_abridged(map(_value, values), len(values)))}]"


def _abridged(items: Iterable[str], count: int) -> list[str]:
    return [*islice(items, MAX_ITEMS), *[f"... {count - MAX_ITEMS:,} more"] * (count > MAX_ITEMS)]


def _indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _name_of(record: object) -> str:
    return re.sub(r"(?<=.)(?=[A-Z])", "_", type(record).__name__).lower()
