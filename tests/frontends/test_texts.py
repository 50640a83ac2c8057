"""Texts that steps select, fill, clean or join before a vectorizer reads them."""

from inspect import signature

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import flatwood
from flatwood.checking import prepare
from flatwood.checking.rows.given import _split
from flatwood.errors import UnsupportedModelError
from flatwood.frontends import import_model
from flatwood.frontends.tracing.values import has_own_text_type
from flatwood.ir import interpret
from flatwood_runtime.texts import read_texts
from tests.support.commands import run
from tests.support.derived import assert_derives
from tests.support.interpreted import inputs_of
from tests.support.titles import listings

pytestmark = pytest.mark.filterwarnings("ignore")

TABLE, TARGET = listings(60)
TABLE = TABLE.assign(notes=pd.Series(TABLE.notes.where(TABLE.stock > 0), dtype=object))


class Select(TransformerMixin, BaseEstimator):
    def __init__(self, key):
        self.key = key

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X[self.key]


def own(function, vectorizer=None, **options):
    return make_pipeline(FunctionTransformer(function, **options), vectorizer or TfidfVectorizer())


def imputed(*steps):
    filled = make_pipeline(SimpleImputer(strategy="constant", fill_value="Fresh"), *steps)
    return make_column_transformer((filled, ["notes"]), (StandardScaler(), ["price"]))


def joined(X):
    return "« " + X.title.str.lower() + "\\ " + X.notes.fillna("Organic")


STEPS = {
    "selected": lambda: make_union(
        make_pipeline(Select("title"), TfidfVectorizer()), make_pipeline(Select(["price"]), StandardScaler())
    ),
    "ravelled": lambda: imputed(own(np.ravel)),
    "reshaped": lambda: imputed(own(np.reshape, kw_args={[*signature(np.reshape).parameters][1]: -1})),
    "printed": lambda: own(lambda X: X["title"].values.astype("U")),
    "cleaned": lambda: own(
        lambda X: X.notes.fillna(" Fresh").str.strip().str.lower(), CountVectorizer(lowercase=False)
    ),
    "applied": lambda: own(lambda X: X.title.apply(lambda text: text.lower().strip())),
    "joined-by-row": lambda: own(lambda X: X[["title", "notes"]].fillna("").agg(" ".join, axis=1)),
    "joined": lambda: own(joined, CountVectorizer(analyzer="char", ngram_range=(1, 2))),
    "joined-and-cleaned": lambda: own(
        lambda X: (X.title.str.strip() + " " + X.brand).str.lower().fillna(""),
        CountVectorizer(lowercase=False),
    ),
}


@pytest.mark.parametrize("name", STEPS)
def test_the_vectorizer_sees_what_the_steps_make(name):
    source = make_pipeline(STEPS[name](), Ridge()).fit(TABLE, TARGET)
    model = import_model(source).model
    rows = inputs_of(model).convert(TABLE)
    answers = interpret(model, rows.values, texts=_split(*rows.texts))
    np.testing.assert_allclose(answers["predict"], source.predict(TABLE), rtol=1e-12)


def test_a_first_step_may_take_a_series():
    source = make_pipeline(own(lambda X: X.fillna("Fresh").str.lower()), Ridge()).fit(TABLE.notes, TARGET)
    imported = import_model(source)
    rows = read_texts(imported.model.schema, TABLE.notes.tolist())
    numbers, texts = np.arange(len(TABLE), dtype=float)[:, None], _split(rows.values, rows.row_starts)
    answers = interpret(imported.model, numbers, texts=texts)
    np.testing.assert_allclose(answers["predict"], source.predict(TABLE.notes), rtol=1e-12)
    assert prepare(imported).cases[0].form == "texts"


@pytest.mark.parametrize("dtype", ["int64", "float64", "float32", "bool", "Int64", "category"])
def test_numbers_are_printed_where_the_steps_print_them(dtype):
    stock = (
        TABLE.stock / 10 if "float" in dtype else TABLE.stock.where(TABLE.stock.ne(1) | (dtype != "Int64"))
    )
    table = TABLE.assign(stock=stock.astype(dtype))
    steps = own(
        lambda X: X.title + " size" + X.stock.astype(str).fillna(""), CountVectorizer(analyzer="char")
    )
    table = table if has_own_text_type() else table.dropna(subset="stock")  # or it would print <NA>
    source = make_pipeline(steps, Ridge()).fit(table, TARGET[: len(table)])
    model = import_model(source, prefers_derived=True).model
    assert not model.schema.derived
    for X in (
        table,
        pa.table(table),
        pl.from_pandas(table.astype({"stock": dtype.replace("category", "int64")})),
    ):
        rows = inputs_of(model).convert(X)
        answers = interpret(model, rows.values, texts=_split(*rows.texts))
        np.testing.assert_allclose(answers["predict"], source.predict(table), rtol=1e-12)


def test_a_number_is_otherwise_no_text():
    source = make_pipeline(own(lambda X: X.title + " " + X.brand), Ridge()).fit(TABLE, TARGET)
    with pytest.raises(ValueError, match=r"'brand'.*astype\(str\)"):
        inputs_of(import_model(source).model).convert(TABLE.assign(brand=3))


def filled(fill):
    return own(lambda X: X.notes.fillna(fill))


@pytest.mark.parametrize(
    "steps",
    [
        own(lambda X: X.title.str.replace("e", "")),
        own(lambda X: X.title.str.strip("x")),
        own(lambda X: X.title.str.strip(), CountVectorizer(analyzer="char")),
        own(lambda X: X.title.str.strip(), CountVectorizer(token_pattern="[^,]+")),
        own(lambda X: X.title.str.strip() + X.brand.fillna("")),
        own(joined, CountVectorizer(lowercase=False)),
        make_union(filled(""), filled("none")),
        make_union(filled(""), FunctionTransformer(lambda X: X[["notes"]].isna())),
        make_column_transformer((CountVectorizer(), "brand"), (OneHotEncoder(), ["brand"])),
    ],
)
def test_what_the_compiled_vectorizer_cannot_do_is_derived(steps):
    table = TABLE.replace("[İΣ]", "x", regex=True).fillna({"brand": "none"})
    assert_derives(make_pipeline(steps, Ridge()).fit(table, TARGET), table)


def test_a_choice_between_texts_is_refused():
    steps = own(lambda X: X.title.where(X.price > 1, ""))
    with pytest.raises(UnsupportedModelError, match="only on one column of the input's texts"):
        import_model(make_pipeline(steps, Ridge()).fit(TABLE, TARGET))


@pytest.mark.slow
def test_compiled_texts_are_joined_and_filled(tmp_path):
    table = TABLE.replace("[İΣ]", "x", regex=True)
    source = make_pipeline(STEPS["joined"](), Ridge()).fit(table, TARGET)
    ours = flatwood.compile(source, tmp_path / "joined.so", python=False, data=table)
    assert [column["missing"] for column in ours.info["columns"] if column["type"] == "text"] == [
        "refused",
        "accepted",
    ]
    table.to_csv(tmp_path / "rows.csv", index=False)
    scores = np.float64(run("predict", tmp_path / "joined.so", tmp_path / "rows.csv").out.split())
    np.testing.assert_array_equal(scores, source.predict(table.replace("", np.nan)))
    # Python and Arrow agree on a sigma that ends no word.
    greek = table.assign(title="ΣΟΦΙΑ Σ " + table.title)
    np.testing.assert_array_equal(ours.predict(greek), source.predict(greek))
    for text in "İzmir", "ΟΔΟΣ.":
        with pytest.raises(ValueError, match=r"row 1, .*'title'.*lower-case the texts"):
            ours.predict(table[:2].assign(title=["plain", text]))
