"""Operations on the value of one column, which every stand-in is made of.

A value is Columns of width 1, or a constant: a number, a label or None. A column of labels holds their codes
in the vocabulary of the input column that it comes from.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any, TypeAlias, cast

import numpy as np

from flatwood.frontends import arithmetic, dates, spellings, texts
from flatwood.frontends.column_types import ColumnType
from flatwood.frontends.columns import Columns
from flatwood.frontends.conversion.categories import UNKNOWN
from flatwood.frontends.tracing import integers
from flatwood.frontends.tracing.trace import current, only_where, stop, unsupported
from flatwood.ir import Precision, Slots
from flatwood_runtime.categories import is_missing
from flatwood_runtime.spellings import METHODS

Value: TypeAlias = Any

FLOAT64 = ColumnType(None)
# The least integer that float32 cannot hold.
_NOT_FLOAT32 = 2.0**24 + 1


def slot_of(column: Columns) -> int:
    """Return the one slot of a column."""
    return int(column.slots[0])


def key_of(value: Value) -> Any:
    """Return what only equal values share."""
    return (slot_of(value), value.types[0]) if isinstance(value, Columns) else repr(value)


def is_given(value: Value) -> bool:
    """Return whether it is an input column that no step has changed."""
    return isinstance(value, Columns) and slot_of(value) == value.origins[0]


def has_labels(value: Value) -> bool:
    """Return whether it is known to hold labels, as opposed to numbers."""
    if isinstance(value, Columns):
        return value.categories.holds_codes(slot_of(value), int(value.origins[0]))
    return not isinstance(value, int | float | np.number | np.bool_ | np.ndarray) and not is_missing(value)


def is_text(value: Value) -> bool:
    """Return whether it holds labels. An input column is taken for numbers until a later step objects."""
    if is_given(value) and not has_labels(value):
        return bool(value.categories.guess_text(slot_of(value)))
    return has_labels(value)


def levels_of(value: Value) -> Sequence[Any] | None:
    """Return all that a column can hold but NaN, if that is known."""
    if not isinstance(value, Columns):
        return [] if is_missing(value) else [value.item() if isinstance(value, np.ndarray) else value]
    return [False, True] if arithmetic.is_boolean(value) else value.categories.levels.get(slot_of(value))


def with_levels(column: Columns, levels: Iterable[Any]) -> Columns:
    """Note all that a column can hold but NaN."""
    column.categories.levels[slot_of(column)] = list(levels)
    return column


def likely_dtype(value: Value) -> np.dtype[Any]:
    """Return its type, with float64 for the user's own numbers."""
    if is_text(value):
        return np.dtype(object)
    if isinstance(value, Columns) and dates.is_time(value):
        return np.dtype("m8[us]" if dates.holds_spans(value) else "M8[us]")
    if not isinstance(value, Columns):
        return np.asarray(value).dtype
    kind = value.common_type
    return np.dtype(np.float64 if kind.inputs or kind.floats != frozenset() else kind.fixed)


def split(matrix: Columns) -> list[Columns]:
    """Return each of the columns by itself."""
    plain = replace(matrix, names=None, is_flat=False)
    return [plain.take(slice(at, at + 1)) for at in range(len(matrix.slots))]


def as_column(value: Value, like: Columns | None = None) -> Columns:
    """Return a constant as a column, whose errors name the input column behind `like`."""
    if isinstance(value, Columns):
        return value
    if like is None:
        given = current().given
        like = given.take([given.schema.is_used[given.origins].argmax()])
    if isinstance(value, str):
        return _made(like, like.builder.apply("copy", _code(None, value)), [value])
    number = np.ravel(math.nan if is_missing(value) else value)[0]
    return _derived(like, like.builder.apply("copy", float(number)), ColumnType.of(number.dtype))


def ufunc(name: str, *operands: Value) -> Value:
    """Apply a NumPy ufunc, or one of `arithmetic.FUNCTIONS`."""
    if not any(isinstance(each, Columns) for each in operands):
        operands = tuple(each[0] if isinstance(each, np.ndarray) else each for each in operands)
        with np.errstate(all="ignore"):
            return getattr(np, name)(*operands)
    key, results = (name, *map(key_of, operands)), current().results
    if key not in results:
        results[key] = _ufunc(name, operands)
        integers.note_step(name, operands, results[key])
    return results[key]


def _ufunc(name: str, operands: Sequence[Value]) -> Value:
    if name in ("invert", "add"):  # which take booleans for integers, among objects
        for slot in current().filled.keys() & {
            slot_of(each) for each in operands if isinstance(each, Columns)
        }:
            refuse_gaps(current().filled[slot])
    if any(map(dates.is_time, operands)):
        return dates.operate(name, operands)
    if name.startswith(("less", "greater")) and any(map(dates.is_iso_text, operands)):
        stop("a column of texts would be ordered otherwise than one of dates; compare with a pd.Timestamp")
    if name == "isnan" and not has_labels(operands[0]):
        operands[0].numbers()
        return isna(operands[0])
    if name in ("equal", "not_equal") and any(map(has_labels, operands)):
        column, other = sorted(operands, key=lambda each: levels_of(each) is not None)
        column, other = (column, other) if isinstance(column, Columns) else (other, column)
        if isinstance(other, Columns):
            if levels_of(other) is None:  # two unknown texts have one code
                unsupported("comparing two columns that may each hold any text")
            same = column.builder.apply("equal", _codes_like(column, column), _codes_like(column, other))
            same = _derived(column, same, arithmetic.BOOLEAN)
        else:
            same = isin(column, [] if is_missing(other) else [other])
        return same if name == "equal" else negate(same)
    if any(map(has_labels, operands)):
        is_open = name == "add" and any(levels_of(each) is None for each in operands)
        if is_open and all(isinstance(each, Columns | str) for each in operands):
            for each in filter(is_given, operands):
                each.categories.codes(slot_of(each), slot_of(each), [])
            columns = [int(each.origins[0]) for each in operands if isinstance(each, Columns)]
            is_crossed = current().given.categories.are_crossed(columns)
            joined = None if is_crossed else texts.concatenate(*operands)
            return _cross(*operands) if joined is None else joined
        return tabulate(lambda *each: getattr(np, name)(*each, dtype=object), *operands)
    if name in ("at_least", "at_most"):
        clipped = arithmetic.apply(name, *map(as_number, operands))
        integers.note_step({"at_least": "maximum", "at_most": "minimum"}[name], operands, clipped)
        return clipped
    if name == "invert" or name.startswith("bitwise"):
        for each in operands:
            _expect_flags(each, refuses_integers=name == "invert")
    if name in arithmetic.FUNCTIONS:
        return arithmetic.call_function(name, [*map(as_number, operands)], {})
    return arithmetic.call_ufunc(name, [math.nan if each is None else as_number(each) for each in operands])


def as_number(value: Value) -> Value:
    """Return the value for a step that computes with it."""
    if category_levels(value):
        stop("pandas does not compute with a category column; call astype(float) first")
    return value


def truth(value: Value) -> Value:
    """Return whether Python counts it as true."""
    if not isinstance(value, Columns):
        return np.bool_(value)
    return (
        value if arithmetic.is_boolean(value) else ufunc("not_equal", value, "" if has_labels(value) else 0)
    )


def as_mask(value: Value) -> Value:
    """Return a value that selects rows, which a number would do by their position."""
    _expect_flags(value, refuses_integers=True)
    if not (arithmetic.is_boolean(value) or isinstance(value, bool | np.bool_)):
        stop("expected a comparison to select rows by; for a column of flags, write `column == 1`")
    return value


def as_flags(column: Columns) -> Columns:
    """Return an input column that the code takes for booleans as a mask, and any other as it is."""
    if not is_given(column) or column.schema.title(slot_of(column)) not in column.conversion.guesses.flags:
        return column
    column.categories.codes(slot_of(column), slot_of(column), [False, True])
    require(isin(column, [False, True]), unknown_category=True)
    mask: Columns = isin(column, [True])
    current().results["flags", slot_of(mask)] = column
    return mask


def _expect_flags(value: Value, refuses_integers: bool) -> None:
    """Note that only booleans will do. Integers would give other results than True and False."""
    if is_given(value) and value.schema.names and not has_labels(value):
        guesses, title = value.conversion.guesses, value.schema.title(slot_of(value))
        if title not in guesses.flags:
            guesses.flags.add(title)
            guesses.revise()
    source = current().results.get(("flags", slot_of(value))) if isinstance(value, Columns) else None
    if refuses_integers and source is not None:
        require(negate(holds_integers(source)), unknown_category=True)


def negate(mask: Value) -> Value:
    """Return `not mask`."""
    return ufunc("logical_not", mask)


def all_of(masks: Iterable[Value]) -> Value:
    """Return whether every mask holds."""
    return reduce(partial(ufunc, "logical_and"), [*masks] or [np.True_])


def any_of(masks: Iterable[Value]) -> Value:
    """Return whether some mask holds."""
    return reduce(
        partial(ufunc, "logical_or"), [each for each in masks if each is not np.False_] or [np.False_]
    )


def isna(value: Value) -> Value:
    """Return whether it is missing, which is known without knowing whether it holds labels."""
    if not isinstance(value, Columns):
        return np.bool_(is_missing(value))
    results, key = current().results, ("isna", slot_of(value))
    if key not in results:
        value.schema.use(value.origins)
        value.categories.read_anything(slot_of(value))
        is_known = value.builder.apply("equal", value.slots, value.slots)
        results[key] = _derived(value, value.builder.apply("equal", is_known, 0.0), arithmetic.BOOLEAN)
        current().gaps.add(key_of(results[key]))
    return results[key]


def isin(value: Value, members: Iterable[Any]) -> Value:
    """Return whether it is among the members, of which NaN stands for a missing value."""
    members = list(members)
    results, key = current().results, ("isin", key_of(value), repr(members))
    if key not in results:
        results[key] = look_up(value, dict.fromkeys(members, True), False)
    return results[key]


def select(mask: Value, yes: Value, no: Value) -> Value:
    """Return `yes` where the mask holds, and `no` elsewhere."""
    if not isinstance(mask, Columns):
        return yes if mask else no
    if dates.is_time(yes) or dates.is_time(no):
        return dates.operate("where", [yes, no], mask)
    if not (has_labels(yes) or has_labels(no)):
        yes, no = (math.nan if each is None else as_number(each) for each in (yes, no))
        chosen = arithmetic.apply("select", mask, yes, no)
    else:
        yes, no = _equally_cleaned(mask, yes, no)
        # An open vocabulary cannot be translated, so the result shares it.
        like = next((each for each in (yes, no) if levels_of(each) is None), None)
        slots = mask.builder.apply("select", mask.numbers(), _codes_like(like, yes), _codes_like(like, no))
        if like is None:
            chosen = _made(mask, slots, [])
        else:
            like.schema.use(like.origins)
            like.categories.pass_codes(slots, like.slots)
            chosen = _derived(like, slots, FLOAT64)
    if (one := levels_of(yes)) is not None and (other := levels_of(no)) is not None:
        chosen.categories.levels[slot_of(chosen)] = list(dict.fromkeys([*one, *other]))
    return chosen


def fillna(value: Value, fill: Value) -> Value:
    """Return the value with `fill` for a missing one."""
    if arithmetic.is_boolean(value):
        if fill is False and slot_of(value) in current().unfilled:
            text, found = current().unfilled[slot_of(value)]
            value = _copied_mask(found)
            current().filled[slot_of(value)] = text
        return value
    if dates.is_time(value) or dates.is_time(fill):
        return select(isna(value), fill, value)
    if levels := category_levels(value):
        return as_category(look_up(value, {**{each: each for each in levels}, math.nan: fill}), levels)
    if isinstance(fill, str) and is_given(value) and not value.categories.takes_text(slot_of(value)):
        refuse_gaps(value)
        return value
    if not isinstance(value, Columns) or has_labels(fill) or is_text(value):
        if isinstance(value, Columns) and not isinstance(fill, Columns) and levels_of(value) is None:
            code = 0.0 if value.categories.is_joined(slot_of(value)) else _code(value, fill)
            slots = value.builder.apply("replace_nan", value.slots, code)
            value.categories.pass_codes(slots, value.slots)
            texts.note_filled(value, slots.tolist(), [fill])
            return _derived(value, slots, FLOAT64)
        return select(isna(value), fill, value)
    filled = arithmetic.apply("replace_nan", value, fill)
    integers.note_same(value, filled)
    if (levels := levels_of(value)) is not None and not isinstance(fill, Columns):
        value.categories.levels[slot_of(filled)] = list(dict.fromkeys([*levels, fill]))
    return filled


def look_up(value: Value, mapping: Mapping[Any, Any], default: Any = math.nan) -> Value:
    """Return each value's entry, a number or a label. A key that is NaN or None is for missing values."""
    missing = next((each for key, each in mapping.items() if is_missing(key)), default)
    mapping = {key: each for key, each in mapping.items() if not is_missing(key)}
    if not isinstance(value, Columns):
        return missing if is_missing(value) else mapping.get(value, default)
    outcomes = [*mapping.values(), default, missing]
    levels = list(dict.fromkeys(each for each in outcomes if not is_missing(each)))
    are_labels = not all(isinstance(each, int | float | np.number | np.bool_) for each in levels)
    *numbers, default, missing = (
        math.nan if is_missing(each) else _code(None, each) if are_labels else float(each)
        for each in outcomes
    )
    if not mapping:
        value.categories.read_anything(slot_of(value))
    found = value.map({**dict(zip(mapping, numbers, strict=True)), math.nan: missing}, default)
    if are_labels:
        return _made(value, found.slots, levels)
    if all(isinstance(each, bool | np.bool_) for each in outcomes):
        return _derived(value, found.slots, arithmetic.BOOLEAN)
    value.categories.levels[slot_of(found)] = levels
    return found


def replace_values(value: Value, mapping: Mapping[Any, Any]) -> Value:
    """Return the value with the mapping's keys replaced, and all else as it is."""
    if (levels := levels_of(value)) is not None:
        return look_up(value, {**{each: each for each in levels}, **mapping})
    replaced = current().replaced
    if slot_of(value) in replaced and any(isinstance(key, str) for key in mapping):
        value, earlier = replaced.pop(slot_of(value))
        mapping = {**mapping, **{key: mapping.get(each, each) for key, each in earlier.items()}}
    from_labels = has_labels(value) or any(isinstance(key, str) for key in mapping)
    puts = [each for key, each in mapping.items() if isinstance(key, str) and not is_missing(each)]
    if puts and not any(isinstance(each, str) for each in mapping.values()):
        # Only numbers are meant to be left. `require_replaced` refuses the labels that would be.
        numbers = look_up(value, mapping)
        del value.categories.levels[slot_of(numbers)]
        replaced[slot_of(numbers)] = value, dict(mapping)
        return numbers
    if from_labels or any(isinstance(each, str) for each in mapping.values()):
        value.categories.codes(slot_of(value), int(value.origins[0]), [])
    result = value
    for key, each in mapping.items():
        result = select(isna(value) if is_missing(key) else ufunc("equal", value, key), each, result)
    return result


def require_replaced() -> None:
    """Refuse the rows in which `replace` has left a label among numbers."""
    for column, mapping in current().replaced.values():
        require(isin(column, [math.nan, *mapping]), unknown_category=True)


def tabulate(function: Callable[..., Any], *operands: Value) -> Value:
    """Call a function on every combination of the values that some columns can hold, and look it up."""
    at = next((at for at, each in enumerate(operands) if isinstance(each, Columns)), None)
    if at is None:
        return function(*operands) if not any(map(is_missing, operands)) else math.nan
    if (levels := levels_of(column := operands[at])) is None:
        column.categories.doubt_text(int(column.origins[0]))
        unsupported("such an operation on texts, which may be any,")
    found = {each: tabulate(function, *operands[:at], each, *operands[at + 1 :]) for each in levels}
    if not any(isinstance(each, Columns) for each in found.values()):
        return look_up(column, found)
    return reduce(lambda rest, each: select(isin(column, [each]), found[each], rest), found, math.nan)


def as_category(value: Value, levels: Sequence[Any]) -> Value:
    """Return it in pandas' category type, in which any other value is missing."""
    result = as_column(look_up(value, {each: each for each in levels}))
    result.categories.typed[slot_of(result)] = list(levels)
    return result


def category_levels(value: Value) -> Sequence[Any] | None:
    """Return the categories of a column in pandas' category type, if they do not depend on the batch."""
    return value.categories.typed.get(slot_of(value)) if isinstance(value, Columns) else None


def is_spelled(value: Value, text: str) -> Value:
    """Return whether it is the label or the number that a name such as "size_3" ends in."""
    if (levels := levels_of(value)) is not None:
        return isin(value, [each for each in levels if str(each) == text])
    try:
        return isin(value, [text if has_labels(value) else float(text)])
    except ValueError:
        return isin(value, [text])


def combined_key(parts: Sequence[Value], keys: Sequence[tuple[Any, ...]]) -> tuple[Value, list[Any]]:
    """Return one column that tells these combinations of values apart, and what it holds for each."""
    if len(parts) == 1:
        return parts[0], [key[0] for key in keys]
    column, numbers = 0, [0] * len(keys)
    for at, part in enumerate(parts):
        codes = {label: code for code, label in enumerate(dict.fromkeys(key[at] for key in keys))}
        column = ufunc("add", ufunc("multiply", column, len(codes)), look_up(part, codes))
        numbers = [number * len(codes) + codes[key[at]] for number, key in zip(numbers, keys, strict=True)]
    if max(numbers, default=0) >= 2**53:
        unsupported("a key with so many combinations")
    return column, numbers


def _cross(first: Value, second: Value) -> Columns:
    """Return the labels of two columns, or of a column and a text, end to end.

    The runtime builds no such text. Each label that the model knows is split into those of the columns.
    """
    results = current().results
    parts = [part for each in (first, second) for part in results.get(("parts", key_of(each)), [each])]
    columns = [each for each in parts if isinstance(each, Columns)]
    categories = columns[0].categories
    for each in columns:
        categories.codes(slot_of(each), int(each.origins[0]), [])
    codes = {
        pieces: categories.made_code(label)
        for label in columns[0].conversion.guesses.labels_to_cross()
        for pieces in _splits(label, parts)
    }
    key, keys = combined_key(columns, [*codes])
    found = look_up(key, dict(zip(keys, codes.values(), strict=True)), UNKNOWN)
    result: Columns = select(any_of(map(isna, columns)), math.nan, found)
    categories.make_labels(slot_of(result), None)
    results["parts", key_of(result)] = parts
    return result


def _splits(label: str, parts: Sequence[Value]) -> Iterator[tuple[str, ...]]:
    """Yield each way for the columns among the parts to spell a label."""
    first, *rest = parts
    for end in range(len(label) + 1) if rest else [len(label)]:
        if isinstance(first, Columns) or first == label[:end]:
            for others in _splits(label[end:], rest) if rest else [()]:
                yield (label[:end], *others) if isinstance(first, Columns) else others


def without_category_type(value: Value) -> Value:
    """Return the values of a category column as plain ones."""
    if levels := category_levels(value):
        return look_up(value, {each: each for each in levels})
    return value


def astype(value: Value, dtype: Any) -> Value:
    """Return it in another type. Rows that an integer cannot hold are refused."""
    if str(dtype) == "category":
        if getattr(dtype, "categories", None) is not None:
            return as_category(value, dtype.categories.tolist())
        return value
    value = without_category_type(value)
    if dtype is str or str(dtype) in ("str", "string", "U"):
        return as_text(value, dtype)
    if str(dtype).startswith("datetime64") and "," not in str(dtype):
        unit, parsed = np.datetime_data(dtype)[0], dates.parse(value)
        return parsed if unit in ("ns", "us") else dates.floored(parsed, np.timedelta64(1, cast(Any, unit)))
    dtype = np.dtype(dtype)
    if dtype.kind == "O":
        return value if not isinstance(value, Columns) else replace(value, types=np.array([FLOAT64], object))
    if not isinstance(value, Columns):
        return np.asarray(value).astype(dtype).ravel()[0]
    if dtype.kind == "b":
        return truth(value)
    value = tabulate(float, value) if has_labels(value) else value
    if dtype.kind not in "iu":
        return value.astype(dtype)
    if not arithmetic.is_boolean(value):
        require_finite(value, min(np.iinfo(dtype).max, 2.0**62))
        if dtype.kind == "u":
            require(ufunc("greater", value, -1))
    whole = _derived(value, value.builder.apply("truncate", value.numbers()), ColumnType.of(dtype))
    levels = levels_of(value)
    return whole if levels is None else with_levels(whole, dict.fromkeys(map(int, levels)))


def as_text(value: Value, dtype: Any) -> Value:
    """Return it as `astype(str)` does."""
    import pandas as pd

    if isinstance(value, Columns) and any(type(each) is int for each in levels_of(value) or ()):
        refuse_gaps(value)  # beside one, 3 is "3.0"
    printed, gap = cleaned(value, "str"), pd.Series([math.nan], dtype=object).astype(dtype)[0]
    return printed if is_missing(gap) else fillna(printed, gap)


def cleaned(value: Value, method: str, *arguments: Any) -> Value:
    """Return a column's texts after one of METHODS."""
    if not all(isinstance(each, str | int | None) for each in arguments):
        unsupported(f"`{method}` with anything but a fixed text or number")
    if not isinstance(value, Columns) or levels_of(value) is not None:
        return tabulate(lambda text: METHODS[method](text, *arguments), value)
    if value.categories.is_made(slot_of(value)):
        unsupported(f"`{method}` of labels that are joined, or computed and then imputed,")
    results, key = current().results, (method, slot_of(value), arguments)
    if key not in results:
        results[key] = spellings.clean(value, method, *arguments)
    return results[key]


def refuse_gaps(value: Value) -> None:
    """Refuse the rows that lack it, where the source's results then depend on the batch or on its types."""
    current().refuses_gaps = True
    require(negate(isna(value)))


def until_filled(text: Value, found: Value) -> Value:
    """Return the result of a test. A missing text is refused, unless only `fillna(False)` reads that."""
    if current().guards or current().decide or not isinstance(found, Columns):
        refuse_gaps(text)
        return found
    if (key := ("unfilled", slot_of(found))) not in (results := current().results):
        results[key] = _copied_mask(found)
        current().unfilled[slot_of(results[key])] = text, found
    return results[key]


def require_filled(result: Columns) -> None:
    """Refuse the missing texts whose tests were read as they are."""
    for slot, (text, _) in current().unfilled.items():
        if slot in result.slots or result.builder.is_read(slot):
            refuse_gaps(text)


def _copied_mask(mask: Columns) -> Columns:
    return _derived(mask, mask.builder.apply("copy", mask.slots), arithmetic.BOOLEAN)


def _equally_cleaned(mask: Columns, yes: Value, no: Value) -> tuple[Value, Value]:
    """Return the two sides of a choice. A text's code does not keep the spelling that cleaning removed."""
    if any(levels_of(each) is not None for each in (yes, no)):
        return yes, no
    surplus = mask.categories.n_cleanings.get(slot_of(yes), 0) - mask.categories.n_cleanings.get(
        slot_of(no), 0
    )
    if surplus and key_of(mask) != key_of(negate(isna(no)) if surplus > 0 else isna(yes)):
        unsupported("choosing between a text as it is and as it is cleaned")
    return math.nan if surplus < 0 else yes, math.nan if surplus > 0 else no


def rounded_to(value: Value, kind: ColumnType) -> Value:
    """Return it in a type that may depend on the input."""
    column = as_column(value)
    return _derived(column, column.builder.apply("copy", column.numbers(), precision=kind.precision), kind)


def stored_in(old: Value, new: Value) -> Value:
    """Return what a NumPy array holds of `new`, where it held `old`. An array of integers truncates."""
    if has_labels(old) or has_labels(new) or old is None:
        return new
    if not isinstance(old, Columns):
        return astype(new, np.asarray(old).dtype)
    kind, column = old.common_type, as_column(new, old)
    if not kind.inputs and np.dtype(kind.fixed).kind in "biu":
        return astype(column, kind.fixed)
    stored = rounded_to(column, kind)
    is_whole = np.dtype(column.common_type.fixed).kind in "biu" and column.common_type.inputs <= kind.inputs
    if is_whole or (truncates := holds_integers(old)) is False:
        return stored
    with only_where(truncates):
        require_finite(stored, 2.0**62)
    return _derived(column, select(truncates, ufunc("trunc", stored), stored).slots, kind)


def holds_integers(value: Value) -> Value:
    """Return whether its type is an integer, which the input's types may decide in each call."""
    if not isinstance(value, Columns):
        return np.asarray(value).dtype.kind in "biu"
    kind = value.common_type
    if (integers := kind.is_integer("integer")) is None:
        return not kind.inputs and np.dtype(kind.fixed).kind in "biu"
    # An array of float32 passes every test.
    return ufunc("greater", is_float32(value, integers), is_float32(value, kind.precision))


def held_by_pandas(column: Value, other: Value) -> tuple[Value, Value]:
    """Return both as pandas has them when it puts `other` in a column, which it widens to hold it exactly."""
    other = other[0] if isinstance(other, np.ndarray) else other
    with np.errstate(over="ignore"):
        is_lost = isinstance(other, float) and np.float32(other) != other and other == other
    if is_lost and isinstance(column, Columns) and column.common_type.precision is not None:
        current().varies_in_float32 = True
        column = replace(column, types=np.array([FLOAT64], object))
    return column, other.item() if isinstance(other, np.generic) else other


def require(mask: Value, unknown_category: bool = False) -> None:
    """Refuse the rows on which a mask fails, as the source does by raising an error."""
    mask = as_column(any_of([mask, *map(negate, current().guards)]))
    marks = mask.builder.apply("select", mask.slots, 0.0, math.nan)
    mask.builder.require(
        marks, mask.origins, allow_nan=False, limit=math.inf, unknown_category=unknown_category
    )


def require_finite(value: Value, limit: float) -> None:
    """Refuse the rows on which it is NaN, or larger than the limit."""
    as_column(select(all_of(current().guards), value, 0)).check(limit)


def is_float32(like: Columns, precision: Precision) -> Columns:
    """Return 1 in the calls in which a precision means float32, and else 0."""
    if precision not in (results := current().results):
        rounded = like.builder.apply("copy", _NOT_FLOAT32, precision=precision)
        slots = like.builder.apply("greater", _NOT_FLOAT32, rounded)
        results[precision] = _derived(like, slots, arithmetic.BOOLEAN)
    return cast(Columns, results[precision])


def _derived(like: Columns, slots: Slots, kind: ColumnType) -> Columns:
    return like.with_values(slots, kind)


def _made(like: Columns, slots: Slots, levels: Sequence[Any]) -> Columns:
    like.categories.make_labels(int(slots[0]), levels)
    return _derived(like, slots, FLOAT64)


def _code(like: Columns | None, label: Any) -> float:
    """Return a label's code in the vocabulary of a column, or among those that steps compute."""
    label = label.item() if isinstance(label, np.generic | np.ndarray) else label
    if is_missing(label):
        return math.nan
    if like is None:
        return current().given.categories.made_code(label)
    return like.categories.codes(slot_of(like), int(like.origins[0]), [label])[0]


def _codes_like(like: Columns | None, value: Value) -> Any:
    """Return the slots or the constant that stand for a value's labels, as `_code` numbers them."""
    if not isinstance(value, Columns):
        return _code(like, value)
    categories, slot = value.categories, slot_of(value)
    if like is None and categories.is_made(slot):
        return value.slots
    if (levels := levels_of(value)) is not None:
        return value.map({each: _code(like, each) for each in levels}).slots
    categories.codes(slot, int(value.origins[0]), [])
    if like is None or _vocabulary_key(like) != _vocabulary_key(value):
        unsupported("mixing two columns that may each hold any text")
    return value.slots


def _vocabulary_key(column: Columns) -> Any:
    categories, slot = column.categories, slot_of(column)
    return categories.is_made(slot) or (int(column.origins[0]), categories.n_cleanings.get(slot, 0))
