"""The input of a CatBoost model, which knows its categories only by their hashes."""

import json
from collections import defaultdict
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from flatwood.frontends.catboost.saved import Category, Number, Saved
from flatwood.frontends.decoding import decoder
from flatwood.frontends.parsing import given_names
from flatwood.ir import Categories, Schema
from flatwood.ir.arrays import Floats, Ints, ensure
from flatwood.ir.steps import HASH_MULTIPLIER
from flatwood_runtime.schema import Casts

# How many columns a model may pass over without describing them.
_MAX_UNDESCRIBED = 1 << 20
_CITY_PAIR_FACTOR = 0x9DDFEA08EB382D69
_SUFFIX = b"category"


def schema_of(saved: Saved) -> Schema:
    """Return the model's input, whose categories are hashed."""
    features: list[Number | Category] = [*saved.numbers.values(), *saved.categories.values()]
    names = {feature.column: feature.name for feature in features}
    n_inputs = max(names, default=0) + 1
    ensure(len(names) == len(features) > n_inputs - _MAX_UNDESCRIBED, "its features do not fit its columns")
    known = _known_hashes(saved)
    categories = {
        f.column: Categories("hashed", tuple(sorted(known[i]))) for i, f in saved.categories.items()
    }
    return Schema(
        n_inputs,
        given_names([names.get(column, "") for column in range(n_inputs)]),
        categories,
        wider_rows=True,
        casts=Casts(integer_arrays="float32", integer_columns="float32"),
        absent=None if categories else 0.0,
    )


def decode(schema: Schema, rows: Floats) -> object:
    """Make a table of rows. CatBoost takes only text, so each hash in the rows gets a text that has it."""
    codes = np.unique(rows[:, list(schema.categories)]).astype(np.float64)
    hashes = codes[(codes >= -(2**31)) & (codes < 2**31) & (codes == np.trunc(codes))].astype(np.int64)
    return decoder(schema, dict(zip(hashes.tolist(), texts_with_hashes(hashes), strict=True)))(rows)


@cache
def hash_of(text: str) -> float:
    """CatBoost shows a text's hash only in the export of a model, so this trains the least one."""
    import catboost

    pool = catboost.Pool([[text], [f"{text}?"]], [0, 1], cat_features=[0])
    model = catboost.CatBoostRegressor(1, thread_count=1, verbose=False, allow_writing_files=False).fit(pool)
    with TemporaryDirectory() as directory:
        model.save_model(path := f"{directory}/model.json", "json", pool=pool)
        listed = json.loads(Path(path).read_bytes())["features_info"]["cat_features_hash"]
    unsigned = next(entry["hash"] for entry in listed if entry["value"] == text)
    return float(np.uint32(unsigned).astype(np.int32))


def texts_with_hashes(hashes: Ints) -> list[str]:
    """For each signed 32-bit hash, 16 ASCII characters whose CityHash64 ends in it.

    At that length the hash is a bijection of the first eight bytes, so it can be run backwards.
    The upper 32 bits are free, and are tried until those bytes are all ASCII: 270 times on average.
    """
    suffix, undo = int.from_bytes(_SUFFIX, "little"), np.uint64(pow(_CITY_PAIR_FACTOR, -1, 2**64))
    second = np.uint64(((suffix + 16) >> 16 | (suffix + 16) << 48) % 2**64)
    prefixes, waiting = np.zeros(len(hashes), "<u8"), np.arange(len(hashes))
    upper = np.arange(256, dtype=np.uint64) << np.uint64(32)
    while len(waiting):
        words = (hashes[waiting, None].astype(np.uint32) | upper) ^ np.uint64(suffix)
        words *= undo
        for _ in range(2):
            words = ((words ^ words >> np.uint64(47)) * undo) ^ second
        characters = words.astype("<u8").view(np.int8).reshape(*words.shape, 8)
        is_text = characters.min(axis=2) > 0
        prefixes[waiting] = words[np.arange(len(waiting)), is_text.argmax(axis=1)]
        waiting, upper = waiting[~is_text.any(axis=1)], upper + np.uint64(256 << 32)
    return [(prefix + _SUFFIX).decode() for prefix in prefixes.view("S8").tolist()]


def _known_hashes(saved: Saved) -> dict[int, set[int]]:
    """By category feature: its one-hot values, and the keys of the tables that count it alone."""
    known: dict[int, set[int]] = defaultdict(set)
    for category, hashes in saved.one_hots:
        known[category].update(hashes.tolist())
    # Such a key is M * M * hash, and M is odd, so it has an inverse.
    undo = np.uint64(pow(int(HASH_MULTIPLIER), -2, 2**64))
    for name, table in saved.tables.items():
        categories, above, equal = name.combination
        if len(categories) == 1 and not above and not equal:
            known[categories[0]].update((table.keys * undo).astype(np.int32).tolist())
    # A model that was cut short keeps tables that no counter reads any more.
    counted = {c for counter in saved.counters for c in counter.table.combination.categories}
    used = {c for c, _ in saved.one_hots} | counted
    ensure(
        all(saved.categories[index].is_used for index in used), "it tests a feature that it marks as unused"
    )
    return known
