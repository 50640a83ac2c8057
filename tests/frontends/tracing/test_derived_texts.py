"""Columns that users' code derives from texts, by pandas' methods and by functions of one text."""

import html
import math
import os
import pickle
import random
import re
import runpy
import string
from collections import Counter
from contextlib import nullcontext, suppress
from datetime import date, datetime

import category_encoders as ce
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction import DictVectorizer, FeatureHasher
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, MultiLabelBinarizer, OneHotEncoder
from xgboost import Booster, XGBRegressor

import flatwood
from flatwood.checking import prepare
from flatwood.errors import MismatchError, ModelError, UnsupportedModelError
from flatwood.frontends import import_model
from flatwood.frontends.tracing import text_calls
from flatwood.frontends.tracing.values import has_own_text_type
from flatwood_runtime import InputError
from flatwood_runtime.text_methods import method_of
from tests.support.commands import run
from tests.support.derived import assert_derives, scorer_of
from tests.support.interpreted import inputs_of, score
from tests.support.runtime_models import import_file

pytestmark = pytest.mark.filterwarnings("ignore")

RNG = np.random.default_rng(0)
CHOICES = {
    "name": ["Lund, Mr. Bo", "Éluard, Mrs. Gala (Nusch)", "Roy, Dr. Ann-Mari", "Li, Miss. Wu"],
    "cabin": ["B/12/P", "C/3/S", "B/700/S", np.nan],
    "price": ["$1,200.50", "$7.25", "$310.00"],
    "note": ["Loved it!! GREAT fit", "too <b>small</b>, sent back &amp; sad", "café crème 2x", "Lund", " "],
    "tags": ["red|blue", "red", "green|blue|red"],
    "day": ["2021-03-14 09:05:00", "2019-12-31 23:59:58"],
    "size": [1, 2, 3],
}
TABLE = pd.DataFrame(
    {name: RNG.choice(np.array(each, object), 40).tolist() for name, each in CHOICES.items()}
)
TARGET = RNG.normal(size=len(TABLE))
STOP = frozenset({"it", "too"})
TAGS = re.compile("<.*?>")
TENTH = np.float32(0.1)


def clean(text: str, least=2) -> str:
    """A usual cleaner."""
    text = TAGS.sub(" ", html.unescape(text)).translate(str.maketrans("", "", string.punctuation))
    return " ".join(word for word in text.lower().split() if word not in STOP and len(word) >= least)


def first_number(text):
    try:
        return int(re.search(r"\d+", text).group())
    except (TypeError, AttributeError):
        return math.nan


def parts(X):
    X = X[["cabin"]].copy()
    X[["deck", "number", "side"]] = X.cabin.str.split("/", expand=True)
    return X[["number"]].astype(float).assign(port=X.side == "P")


def looped(X):
    rows = []
    for text in X.note:
        words = text.split()
        rows.append([len(words), sum(word.isupper() for word in words), "!" in text])
    return np.array(rows)


def two_lists(X):
    lengths, decks = [], []
    for cabin in X.cabin:
        if not isinstance(cabin, str):
            lengths.append(0)
            decks.append(-1)
            continue
        lengths.append(len(cabin))
        decks.append("ABC".find(cabin[0]))
    return table_of(lengths, decks)


def table_of(*columns):
    return pd.DataFrame(dict(enumerate(columns)))


NUMBERS = {
    "lengths": lambda X: table_of(X.note.str.len(), X.cabin.str.len(), X.note.str.split().str.len()),
    "counts": lambda X: table_of(X.note.str.count(r"\w"), X.note.str.findall(r"\w+").str.len()),
    "tests": lambda X: table_of(X.note.str.isspace(), X.name.str.match("l", case=False), X.note.str.len()),
    "missing": lambda X: table_of(X.cabin.str.contains("B", na=True), X.cabin.str.find("/")),
    "money": lambda X: table_of(X.price.replace(r"[$,]", "", regex=True).astype(float)),
    "groups": lambda X: X.price.str.extract(r"(\d+)\.(?P<cents>\d+)").astype(int),
    "coerced": lambda X: table_of(pd.to_numeric(X.cabin.str[2:4], errors="coerce")),
    "parts": parts,
    "equal": lambda X: table_of(X.name.str.split(",").str[0] == X.note),
    "sliced-date": lambda X: table_of(pd.to_datetime(X.day.str[:10]).dt.dayofweek),
    "date-and-text": lambda X: table_of(pd.to_datetime(X.day).dt.month, X.day.str[:4].astype(int)),
    "two-cases": lambda X: table_of(X.note.str.lower() == X.note.str.upper()),
    "parsed-date": lambda X: table_of(X.day.map(lambda x: datetime.strptime(x, "%Y-%m-%d %H:%M:%S").hour)),
    "caught": lambda X: table_of(X.cabin.apply(first_number)),
    "skipped": lambda X: table_of(X.cabin.map(len, na_action="ignore")),
    "arguments": lambda X: table_of(X.note.apply(clean, least=4).str.len()),
    "formatted": lambda X: table_of(X.note.apply(lambda x: len(f"{x!r:>9}{len(x):03}"))),
    "counter": lambda X: table_of(X.note.apply(lambda x: max(Counter(x).values()) / len(x))),
    "series": lambda X: X.note.apply(lambda x: pd.Series({"n": len(x), "o": x.count("o")})),
    "comprehension": lambda X: np.array([len(each) for each in X.name]).reshape(-1, 1),
    "mapped": lambda X: np.array(list(map(len, X.name)))[:, None],
    "loop": looped,
    "lists": two_lists,
    "zipped": lambda X: table_of([len(set(a) & set(b)) for a, b in zip(X.name, X.note, strict=True)]),
    "generator": lambda X: np.fromiter((len(each.split()) for each in X.note), float, count=-1)[:, None],
    "overlap": lambda X: table_of(X.apply(lambda row: len(set(row.note) & set(row["tags"])), axis=1)),
    "ascii": lambda X: table_of(X.note.str.encode("ascii", errors="ignore").str.decode("utf-8").str.len()),
    "rows": lambda X: table_of(X.apply(lambda row: len(row["name"]) * row["size"], axis=1)),
    "float32": lambda X: table_of(X.note.apply(lambda x, tenth=TENTH: len(x) * tenth)),
    "inner-default": lambda X: table_of(
        X.note.apply(lambda x: sum(map(lambda word, STOP=STOP: word in STOP, x.split())))
    ),
    "next": lambda X: table_of(X.note.apply(lambda x: next((len(word) for word in x.split()), 0))),
    "tags": lambda X: X.tags.str.get_dummies("|").reindex(columns=["blue", "re"], fill_value=0),
}
LABELS = {
    "title": lambda X: table_of(
        X.name.str.extract(r" (\w+)\.", expand=False).replace("Dr", "Rare"), X.name.str[0]
    ),
    "two-ways": lambda X: table_of(X.cabin.str[0].fillna("?"), X.cabin.fillna("").str[-1:]),
    "crossed": lambda X: table_of(X.name.str[:2] + "_" + X["size"].astype(str), X["size"] * 2),
    "f-string": lambda X: table_of(X.apply(lambda row: f"{row['tags']}/{row['price']}", axis=1)),
    "either": lambda X: table_of(X.cabin.str[0].fillna(X.tags)),
}


@pytest.mark.parametrize("name", NUMBERS)
def test_numbers_are_derived(name):
    assert_derives(
        FunctionTransformer(NUMBERS[name]).fit(TABLE), TABLE, check=name in ("caught", "date-and-text")
    )


@pytest.mark.parametrize("name", LABELS)
def test_categories_are_derived(name):
    source = make_pipeline(FunctionTransformer(LABELS[name]), OneHotEncoder(handle_unknown="ignore"), Ridge())
    assert_derives(source.fit(TABLE[:6], TARGET[:6]), TABLE)


@pytest.mark.parametrize(
    "function",
    [
        lambda X: pd.to_numeric(X.total, errors="coerce").to_frame(),
        lambda X: X[["paid", "size"]].replace({"Yes": 1, "No": 0}).replace("?", np.nan).astype(float),
        lambda X: X[["paid", "total"]].replace("Yes", 2).apply(pd.to_numeric, errors="coerce"),
    ],
)
def test_a_column_of_numbers_takes_the_texts_that_the_code_makes_numbers_of(function):
    table = TABLE[:3].assign(total=["29.85", " ", "7"], paid=["Yes", "?", "No"])
    model = import_model(FunctionTransformer(function).fit(table), prefers_derived=True).model
    assert not model.schema.derived
    np.testing.assert_array_equal(score(model, table)["transform"], function(table))


def test_a_text_is_not_coerced_if_another_part_sees_it():
    def function(X):
        return table_of(pd.to_numeric(X.total, errors="coerce"), X.total.isna())

    table = pd.DataFrame({"total": ["29.85", " "]})
    with pytest.raises(InputError, match="expected a number, got ' '"):
        score(import_model(FunctionTransformer(function).fit(table)).model, table)


@pytest.mark.parametrize(
    "function",
    [
        lambda t: t.map(pd.Timestamp.toordinal),
        lambda t: t.apply(lambda each: each.timestamp()),
        lambda t: t.dt.round("h").dt.hour + t.dt.ceil("15min").dt.minute,
        lambda t: t.dt.normalize().isin(pd.to_datetime(["2021-03-14", "2021-03-16"])),
        lambda t: t.dt.date.isin([date(2021, 3, 15)]),
        lambda t: t.dt.strftime("%m-%d").isin(["03-14", "3-15"]),
        lambda t: t.dt.to_period("Q").astype(str) == "2021Q2",
        lambda t: (t.dt.year.astype(str) + "/" + (t.dt.hour // 6).astype(str)).isin(["2021/2"]),
    ],
)
def test_dates_are_counted_rounded_sought_and_printed(function):
    table = pd.DataFrame({"day": pd.date_range("2021-03-13", periods=600, freq="45min")})
    source = FunctionTransformer(lambda X: function(X.day).to_frame()).fit(table)
    np.testing.assert_array_equal(
        score(import_model(source).model, table)["transform"], source.transform(table)
    )


def test_long_spans_with_parts_of_a_second_keep_their_last_bit():
    def function(X):
        span = pd.to_datetime(X.end) - pd.Timestamp("1990-01-01")
        return table_of(
            span.dt.total_seconds(), span / pd.Timedelta(hours=1), span.apply(lambda x: x.total_seconds())
        )

    counts = np.random.default_rng(0).integers(10**15, 2 * 10**15, 300)
    table = pd.DataFrame({"end": counts.astype("M8[us]").astype(str)})
    model = import_model(FunctionTransformer(function).fit(table)).model
    np.testing.assert_array_equal(score(model, table)["transform"], function(table))


@pytest.mark.parametrize("dayfirst", [False, True])
@pytest.mark.parametrize(
    "form", ["%m/%d/%Y", "%m-%d-%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%d-%b-%Y", "%B %d, %Y"]
)
def test_a_date_without_a_format_is_read_as_pandas_infers(form, dayfirst):
    form = re.sub("%m(.)%d", r"%d\1%m", form) if dayfirst else form
    table = pd.DataFrame({"day": pd.date_range("2021-03-04", periods=70, freq="31h").strftime(form)})
    source = FunctionTransformer(lambda X: pd.to_datetime(X.day, dayfirst=dayfirst).dt.dayofyear.to_frame())
    model = import_model(source.fit(table)).model
    for rows in table, table[:3]:
        np.testing.assert_array_equal(score(model, rows)["transform"], source.transform(rows))
    with pytest.raises(InputError, match="is no date"):  # pandas would swap the whole batch's days and months
        score(model, pd.DataFrame({"day": ["07/31/2022" if dayfirst else "31/07/2022"]}))


class Tags(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.binarizer_ = MultiLabelBinarizer().fit(X.tags.str.split("|"))
        return self

    def transform(self, X):
        return self.binarizer_.transform(X.tags.str.split("|"))


class WordsAndSizes(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.vectorizer_ = TfidfVectorizer().fit(X.note.apply(clean))
        return self

    def transform(self, X):
        words = self.vectorizer_.transform(X.note.apply(clean))
        return sparse.hstack([words, sparse.csr_matrix(X[["size"]].values)]).tocsr()


@pytest.mark.parametrize(
    "steps",
    [
        [
            FunctionTransformer(lambda X: X[["name", "tags"]].values.tolist()),
            FeatureHasher(8, input_type="string"),
        ],
        [FunctionTransformer(lambda X: X.tags.str.split("|")), FeatureHasher(8, input_type="string")],
        [FunctionTransformer(lambda X: X[["name", "tags"]].to_dict("records")), FeatureHasher(8)],
        [FunctionTransformer(lambda X: [{"n": len(x), "first": x[0]} for x in X.note]), DictVectorizer()],
        [FunctionTransformer(lambda X: X[["cabin", "size", "tags"]]), ce.HashingEncoder(max_process=1)],
        [Tags()],
        [WordsAndSizes()],
    ],
)
def test_steps_that_take_a_few_texts(steps):
    assert_derives(make_pipeline(*steps, Ridge()).fit(TABLE, TARGET), TABLE)


def test_a_booster_takes_derived_categories_if_it_has_saved_them():
    def function(X):
        return table_of(X.tags.str.upper().astype("category"), X.note.str.len()).rename(columns=str)

    booster = XGBRegressor(n_estimators=2, n_jobs=1, enable_categorical=True)
    source = make_pipeline(FunctionTransformer(function), booster).fit(TABLE, TARGET)
    is_saved = hasattr(Booster, "get_categories")
    with nullcontext() if is_saved else pytest.raises(ModelError, match=r"categories that come of .*'tags'"):
        assert_derives(source, TABLE)


@pytest.mark.parametrize("preprocessor", [None, clean])
def test_a_model_of_nothing_but_texts_may_derive(preprocessor):
    lengths = FunctionTransformer(lambda texts: np.array([[len(each)] for each in texts]))
    source = make_pipeline(make_union(TfidfVectorizer(preprocessor=preprocessor), lengths), Ridge())
    assert_derives(source.fit(TABLE.note.tolist(), TARGET), TABLE.note.tolist(), check=True)
    np.testing.assert_allclose(scorer_of(source)(TABLE[["note"]]), source.predict(TABLE.note))


def test_rows_whose_length_is_all_that_counts_are_texts():
    source = make_pipeline(FunctionTransformer(lambda texts: [[len(each)] for each in texts]), Ridge())
    assert_derives(source.fit(TABLE.note.tolist(), TARGET), TABLE.note.tolist())


def test_every_container_means_the_same():
    source = FunctionTransformer(NUMBERS["lengths"]).fit(TABLE)
    answer, nulls = scorer_of(source), TABLE.astype(object).where(TABLE.notna(), None)
    columns = nulls.to_dict("list")
    for X in nulls, columns, nulls.to_dict("records"), pa.table(columns), pl.DataFrame(columns):
        np.testing.assert_array_equal(answer(X), source.transform(TABLE))
    np.testing.assert_array_equal(answer(TABLE.astype("category")[::-1]), source.transform(TABLE)[::-1])


@pytest.mark.parametrize("dtype", [None, object, "string"])
def test_a_function_is_given_the_missing_value_that_pandas_holds(dtype):
    table = pd.DataFrame({"a": pd.Series(["ab", None, np.nan], dtype=dtype)})
    assert_derives(
        FunctionTransformer(lambda X: X.a.apply(lambda x: len(str(x))).to_frame()).fit(table), table
    )


def test_none_in_a_list_gives_the_functions_one_answer_or_is_refused():
    def scorer(function):
        source = make_pipeline(FunctionTransformer(function), TfidfVectorizer(), Ridge())
        return scorer_of(source.fit(["none of it", "nan bread", ""], TARGET[:3]))

    answer = scorer(lambda texts: [re.sub("o", "", x) if x else "" for x in texts])
    assert answer([None]) == answer([""])
    with pytest.raises(InputError, match="other results for None and NaN"):
        scorer(lambda texts: [re.sub("o", "", str(x)) for x in texts])([None])


@pytest.mark.parametrize("count", [4, 40])
def test_a_text_on_which_the_code_fails_is_refused_with_its_place(count):
    answer = scorer_of(FunctionTransformer(NUMBERS["money"]).fit(TABLE))
    with pytest.raises(InputError, match=r"row 3, column \d \('price'\): the model's code fails on 'free'"):
        answer(TABLE[:count].assign(price=np.where(np.arange(count) == 3, "free", "$1")))


@pytest.mark.skipif(not has_own_text_type(), reason="before version 3, pandas has one rule")
def test_what_depends_on_the_columns_type_follows_the_usual_one_or_is_refused():
    source = FunctionTransformer(
        lambda X: table_of(np.where(X.cabin.str.contains("B"), 1, 0), X.note.str.len())
    )
    assert_derives(source.fit(TABLE), TABLE)
    with pytest.raises(InputError, match="depends on the type of its column"):
        scorer_of(source)(TABLE.astype(object))


@pytest.mark.skipif(not has_own_text_type(), reason="before version 3, pandas has one rule")
def test_look_ups_follow_the_usual_type_too():
    source = FunctionTransformer(lambda X: table_of(np.where(X.cabin.str.lower().str.contains("b"), 1, 0)))
    prepare(imported := import_model(source.fit(TABLE)))
    np.testing.assert_array_equal(score(imported.model, TABLE)["transform"], source.transform(TABLE))
    with pytest.raises(InputError, match=r"'cabin'.*depend on its column's type"):
        score(imported.model, TABLE.astype(object))
    assert inputs_of(imported.model).convert_one(TABLE[TABLE.cabin.isna()].iloc[0]).shape[0] == 1


@pytest.mark.parametrize("pattern", [r"\w+", r"a$", r"\s", r"(?i)[ié]", r"(?<=a)\b", r"x*", r"\d|[^a-z]"])
def test_a_pattern_gives_pandas_answer_on_any_text_or_is_refused(pattern):
    def function(X):
        return table_of(X.a.str.count(pattern), X.a.str.replace(pattern, "--", regex=True).str.len())

    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice([*"aaix1 \n\véÉİ²\xa0"], size)) for size in rng.integers(5, size=40)]
    answer, n_taken = scorer_of(FunctionTransformer(function).fit(pd.DataFrame({"a": texts}))), 0
    for X in (pd.DataFrame({"a": [text]}) for text in texts):
        with suppress(InputError):
            np.testing.assert_array_equal(answer(X), function(X))
            n_taken += 1
    assert n_taken >= sum(text.isascii() and text.isprintable() for text in texts) > 5


@pytest.mark.skipif(not has_own_text_type(), reason="before version 3, pandas has one rule")
@pytest.mark.parametrize("pattern", ["[[:alpha:]]", "ab{,2}"])
def test_a_pattern_that_arrow_reads_otherwise_is_refused(pattern):
    with pytest.raises(UnsupportedModelError, match="matches depends on the column's type"):
        import_model(FunctionTransformer(lambda X: table_of(X.note.str.contains(pattern))).fit(TABLE))


@pytest.mark.parametrize(
    "name", ["capitalize", "title", "swapcase", "isdigit", "isnumeric", "islower", "isupper", "istitle"]
)
def test_a_method_gives_pandas_answer_on_any_letter_or_is_refused(name):
    texts = [form.format(each) for each in "éÉßªº½²ﬁǆⅣ三" for form in ("{}", "A{}", "a{}b")]
    method, n_taken = method_of(name, (None,), False), 0
    for text, expected in zip(texts, getattr(pd.Series(texts).str, name)(), strict=True):
        with suppress(ValueError):
            assert method(text) == expected, text
            n_taken += 1
    assert n_taken > len(texts) // 2


def test_a_letter_whose_case_pandas_matches_in_two_ways_is_refused():
    source = FunctionTransformer(lambda X: table_of(X.a.str.len(), X.a.str.contains("iz", case=False)))
    table = pd.DataFrame({"a": ["Izmir", "İzmir"]})
    with pytest.raises(InputError, match=r"row 1, .*depends on the type of its column"):
        scorer_of(source.fit(table))(table)


SEEN = []


def remembering(text):
    SEEN.append(text)
    return len(text) + len(SEEN)


def remembering_by_another_name(text, seen=SEEN):
    seen.append(text)
    return len(text) + len(seen)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda text: len(text) + random.random(), "`random`"),
        (lambda text: len(text) + datetime.now().year, "`now`"),
        (lambda text: len(text) + os.getpid(), "`getpid`"),
        (lambda text: len(text) + hash(text), "`hash`"),
        (remembering, "changing `SEEN`"),
        (remembering_by_another_name, "changing a list"),
        (eval("lambda text: len(set(text.split()))"), "source of `<lambda>`"),
    ],
)
def test_a_function_that_depends_on_more_than_its_text_is_refused(function, message):
    with pytest.raises(UnsupportedModelError, match=message):
        import_model(FunctionTransformer(lambda X: X.note.apply(function).to_frame()).fit(TABLE))


@pytest.mark.parametrize("edit", [(">", ">="), ("900, 1", "1, 900")])
def test_a_source_file_that_has_changed_is_not_believed(tmp_path, edit):
    text = "def is_long(text):\n    return (len(set(text)), 0) > (900, 1)\n"
    (path := tmp_path / "edited_since.py").write_text(text)
    is_long = runpy.run_path(path)["is_long"]
    path.write_text(text.replace(*edit))
    with pytest.raises(UnsupportedModelError, match="source of `is_long`"):
        import_model(FunctionTransformer(lambda X: X.note.apply(is_long).to_frame()).fit(TABLE))


def test_the_check_finds_a_function_that_is_copied_wrongly(monkeypatch):
    right = text_calls.program_of
    monkeypatch.setattr(text_calls, "program_of", lambda *a, **k: right(*a, **k).replace("d+", "d"))
    with pytest.raises(MismatchError):
        scorer_of(FunctionTransformer(NUMBERS["caught"]).fit(TABLE), check=True)


def test_only_the_settings_that_a_function_reads_are_copied():
    settings = {"least": 2, "limits": {"most": 5, "owner": "private"}, "password": "private"}

    def count(text):
        return sum(settings.get("least") < len(word) < settings["limits"]["most"] for word in text.split())

    source = FunctionTransformer(lambda X: X.note.apply(count).to_frame()).fit(TABLE)
    assert_derives(source, TABLE)
    assert "private" not in repr(import_model(source).model.schema)


@pytest.mark.parametrize(
    "function",
    [lambda a: a.str.contains("B").astype(int), lambda a: a.apply(lambda x: x.split(",")[0] == "Li")],
)
def test_what_look_ups_can_do_is_not_derived_and_so_serves_c(function):
    source = FunctionTransformer(lambda X: function(X.name).to_frame()).fit(TABLE)
    assert not import_model(source, prefers_derived=True).model.schema.derived


def test_a_fixed_text_stays_text():
    odd = "'\")\n\\{0} + 1 / 0 #"
    source = FunctionTransformer(lambda X: X.note.apply(lambda text: (text + odd).count(odd)).to_frame())
    assert_derives(source.fit(TABLE), TABLE)


def features(X):
    return X.assign(deck=X.cabin.str[0].fillna("?"), length=X.note.str.len(), note=X.note.apply(clean))


@pytest.mark.slow
def test_a_compiled_model_derives_from_tables_rows_and_files(tmp_path):
    columns = make_column_transformer(
        (OneHotEncoder(), ["deck"]), (TfidfVectorizer(), "note"), ("passthrough", ["length", "size"])
    )
    source = make_pipeline(FunctionTransformer(features), columns, Ridge()).fit(TABLE, TARGET)
    loaded, expected = flatwood.compile(source, tmp_path / "derives.so", data=TABLE), source.predict(TABLE)
    assert loaded.feature_names_in_.tolist() == [each["name"] for each in loaded.info["columns"]] == [*TABLE]
    for ours in import_file(tmp_path / "derives.so"), pickle.loads(pickle.dumps(loaded)):
        np.testing.assert_allclose(ours.predict(TABLE.to_numpy()), expected, rtol=1e-12)
        for rows in TABLE.to_dict("records"), TABLE.to_numpy().tolist():
            np.testing.assert_allclose([*map(ours.predict_one, rows)], expected, rtol=1e-12)
        with pytest.raises(ValueError, match=r"'cabin'.*not among the model's categories"):
            ours.predict_one(TABLE.iloc[0].to_dict() | {"cabin": "Z"})
        with pytest.raises(InputError, match=r"row 0, column 3 \('note'\): the model's code fails on 7"):
            ours.predict(TABLE.assign(note=7))
    TABLE.to_csv(tmp_path / "rows.csv", index=False)
    scores = np.float64(run("predict", tmp_path / "derives.so", tmp_path / "rows.csv").out.split())
    np.testing.assert_allclose(scores, expected, rtol=1e-12)
    with pytest.raises(ModelError, match="no C interface"):
        flatwood.compile(source, tmp_path / "other.so", data=TABLE, emit_source=tmp_path / "c")
