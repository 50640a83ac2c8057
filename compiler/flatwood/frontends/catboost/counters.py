"""CatBoost's counter (CTR) features: statistics of the target, looked up by a combination of categories."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from flatwood.frontends.catboost.saved import FREQUENCY_KINDS, MEAN_KINDS, Combination, Counter, Saved, Table
from flatwood.ir import ALWAYS_FLOAT32, Builder, Slots
from flatwood.ir.arrays import Floats, ensure


def add_counters(builder: Builder, saved: Saved, inputs: Slots) -> Slots:
    """(counters,) each counter's value. All the counters of one combination share one look-up."""
    groups: dict[Combination, list[int]] = defaultdict(list)
    for index, counter in enumerate(saved.counters):
        ensure(counter.table in saved.tables, "a counter's table is missing")
        groups[counter.table.combination].append(index)
    above = _add_border_tests(builder, saved, inputs, (test for group in groups for test in group.above))
    equal = _add_hash_tests(builder, saved, inputs, (test for group in groups for test in group.equal))

    slots = np.zeros(len(saved.counters), np.int64)
    for combination, members in groups.items():
        sources = [inputs[saved.categories[index].column] for index in combination.categories]
        sources += [above[test] for test in combination.above] + [equal[test] for test in combination.equal]
        ensure(sources, "a counter counts nothing")
        counters = [saved.counters[index] for index in members]
        keys = np.unique(np.concatenate([saved.tables[name].keys for name in {c.table for c in counters}]))
        # The last row, which no table fills, is the value of an unknown key.
        values = np.empty((len(keys) + 1, len(counters)), np.float32)
        for column, counter in zip(values.T, counters, strict=True):
            table = saved.tables[counter.table]
            computed = _values(counter, table)
            column[:] = computed[-1]
            column[np.searchsorted(keys, table.keys)] = computed[:-1]
        slots[members] = builder.hash_lookup(np.array(sources), keys, values[:-1], values[-1])
    return slots


def _values(counter: Counter, table: Table) -> Floats:
    """(keys + 1,) float32: the counter at each of the table's keys, and then at any other."""
    counts, kind, target = np.pad(table.counts, ((0, 1), (0, 0))), counter.table.kind, counter.target_class
    width = counts.shape[1]
    if kind in FREQUENCY_KINDS:
        part, whole = counts[:, 0], np.array(table.denominator)
    elif kind in MEAN_KINDS:
        part, whole = counts.T
    elif kind == "Buckets":
        ensure(0 <= target < width, "a counter names a class that its table lacks")
        part, whole = counts[:, target], counts.sum(axis=1)
    else:
        ensure(0 <= target < width - 1, "a counter names a class that its table lacks")
        part, whole = counts[:, target + 1 :].sum(axis=1), counts.sum(axis=1)
    single = np.float32
    with np.errstate(all="ignore"):
        ratio = (part.astype(single) + single(counter.prior_part)) / (
            whole.astype(single) + single(counter.prior_whole)
        )
        return np.asarray((ratio + single(counter.shift)) * single(counter.scale))


def _add_border_tests(
    builder: Builder, saved: Saved, inputs: Slots, wanted: Iterable[tuple[int, float]]
) -> dict[tuple[int, float], int]:
    """For each (number, border), a slot that holds 1 if the number is above the border."""
    tests = list(dict.fromkeys(wanted))
    if not tests:
        return {}
    ensure(all(border in saved.numbers[index].borders for index, border in tests), "a border is not listed")
    indices, place = np.unique([index for index, _ in tests], return_inverse=True)
    numbers = [saved.numbers[index] for index in indices]
    nan_as = np.array([np.inf if number.nan_is_high else -np.inf for number in numbers])
    values = builder.apply(
        "replace_nan", inputs[[n.column for n in numbers]], nan_as, precision=ALWAYS_FLOAT32
    )
    results = builder.apply("greater", values[place], np.array([border for _, border in tests]))
    return dict(zip(tests, results.tolist(), strict=True))


def _add_hash_tests(
    builder: Builder, saved: Saved, inputs: Slots, wanted: Iterable[tuple[int, int]]
) -> dict[tuple[int, int], int]:
    """For each (category, hash), a slot that holds 1 if the category has that hash."""
    tests = list(dict.fromkeys(wanted))
    if not tests:
        return {}
    listed = {(one_hot.category, value) for one_hot in saved.one_hots for value in one_hot.hashes.tolist()}
    ensure(listed.issuperset(tests), "a one-hot category is not listed")
    columns = [saved.categories[index].column for index, _ in tests]
    results = builder.apply("equal", inputs[columns], np.array([value for _, value in tests], np.float64))
    return dict(zip(tests, results.tolist(), strict=True))
