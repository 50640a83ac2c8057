"""The compiled file finds each category, whatever its length and wherever it lies among the texts."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import flatwood
from flatwood import ir
from flatwood.lowering.text.categories import lower_categories
from tests.support.runtime_models import echo

# Of each length, a text and all that differ from it in one byte. Every other one is known.
TEXTS = [
    text
    for length in range(42)
    for text in ("a" * length, *("a" * at + "\0" + "a" * (length - at - 1) for at in range(length)))
]
KNOWN = TEXTS[::2]
CONTAINERS = {
    "texts": lambda texts: pa.table({"town": texts}),
    "objects": lambda texts: pd.DataFrame({"town": texts}, dtype=object),
    "dictionary": lambda texts: pa.table({"town": pa.array(texts, pa.string()).dictionary_encode()}),
    "larger dictionary": lambda texts: pa.table({"town": pa.array(TEXTS + texts).dictionary_encode()})[
        len(TEXTS) :
    ],
    "levels in Arrow": lambda texts: pd.DataFrame({"town": texts}, dtype="string[pyarrow]").astype(
        "category"
    ),
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    schema = ir.Schema(1, ("town",), {0: ir.Categories("labelled", tuple(KNOWN), unknown=np.nan)})
    return flatwood.compile(echo(schema), tmp_path_factory.mktemp("towns") / "towns.so")


@pytest.mark.parametrize("container", CONTAINERS)
def test_texts_of_every_length(model, container):
    codes = {text: code for code, text in enumerate(KNOWN)}
    for texts in [*TEXTS, None], [None, *TEXTS[::-1], "é"], *([text] for text in TEXTS[::7]):
        table = CONTAINERS[container](texts)
        assert_array_equal(model.encode(table).values[:, 0], [codes.get(text, np.nan) for text in texts])
    assert model.audit(CONTAINERS[container]([*TEXTS, None])) == {
        "town": {"missing": 1, "unknown": len(TEXTS) - len(KNOWN)}
    }


def test_a_text_that_is_not_unicode_is_unknown(model):
    table = CONTAINERS["objects"](["\ud800", KNOWN[1]] * 50)
    assert_array_equal(model.encode(table).values[:, 0], [np.nan, 1] * 50)


@pytest.mark.parametrize(
    "pattern", ["{:x}", "5f1d7a9be3c2a10017{:06x}", "https://example.com/product/{:04}", "{:<8}left"]
)
def test_numbered_texts_do_not_crowd_into_the_same_buckets(pattern):
    known = ir.Categories("labelled", tuple(map(pattern.format, range(4000))))
    buckets = lower_categories(ir.Schema(1, ("id",), {0: known})).vocabulary_buckets
    assert np.diff(np.flatnonzero(buckets == 0)).max() < 32
