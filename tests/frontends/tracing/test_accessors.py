"""Dates and cleaned texts in a user's own code give its answers."""

import datetime as dt
from contextlib import nullcontext

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import flatwood
from flatwood.errors import UnsupportedModelError
from flatwood.frontends import import_model
from flatwood.frontends.dates import DATE_PARTS
from tests.support.commands import run
from tests.support.customers import assert_agrees, customers
from tests.support.interpreted import score
from tests.support.runtime_models import import_file

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

TABLE, TARGET = customers()
TABLE = TABLE.assign(
    day=TABLE.joined.dt.strftime("%d/%m/%Y"), iso=TABLE.seen.astype(str), unix=TABLE.age * 10**7
)
UNTIDY = TABLE.head(4).assign(
    town=["\tOSLO ", "bergen", "Tromsø", "MO I RANA"], plan=["a-1", " B-2", np.nan, "C"]
)
START = pd.Timestamp("2020-02-29 12:00")
UNTIDY["joined"] = START + pd.to_timedelta([0, 1, -1, -12 * 3600 * 10**6 - 1], "us")


def fitted(function, *steps, table=TABLE):
    framed = FunctionTransformer(lambda X: pd.DataFrame({"made": function(X)}))
    return make_pipeline(framed, *steps, Ridge()).fit(table, TARGET)


def one_hot():
    return OneHotEncoder(handle_unknown="ignore")


def test_the_calendar_on_every_day():
    def parts(X):
        plain = {name: getattr(X.when.dt, name) for name in DATE_PARTS if not name.startswith(("iso", "to"))}
        return pd.concat([pd.DataFrame(plain), X.when.dt.isocalendar().add_prefix("iso_")], axis=1).astype(
            float
        )

    days = np.concatenate(
        [np.arange("1895", "1905", dtype="M8[D]"), np.arange("1968", "2105", dtype="M8[D]")]
    )
    seconds = np.random.default_rng(0).choice([0, 86399, 45296], len(days))
    X = pd.DataFrame({"when": [*(days + seconds.astype("m8[s]"))[::3], None]})
    step = FunctionTransformer(parts).fit(X)
    np.testing.assert_array_equal(score(import_model(step).model, X)["transform"], parts(X))


NUMBERS = {
    "days between": lambda X: (X.seen - X.joined).dt.days,
    "seconds between": lambda X: (X.joined - X.seen).abs().dt.total_seconds(),
    "in hours": lambda X: (X.seen - X.joined) / np.timedelta64(1, "h"),
    "long": lambda X: X.seen - X.joined > pd.Timedelta(days=30),
    "since": lambda X: (START - X.joined).dt.days // 7,
    "after": lambda X: (X.joined >= START) & (X.joined < "2022-01-01"),
    "between": lambda X: X.joined.between(dt.datetime(2020, 1, 1), np.datetime64("2021-01-01", "ns")),
    "unsigned weeks": lambda X: (X.joined.dt.isocalendar().week - 26) / 2**32,
    "signed weeks": lambda X: X.joined.dt.isocalendar().week.astype(int) - 26,
    "year and week": lambda X: X.joined.dt.isocalendar().year * 100 + X.joined.dt.isocalendar().week,
    "shifted": lambda X: (X.joined + pd.Timedelta(hours=5)).dt.day,
    "midnights": lambda X: (X.seen.dt.normalize() - X.joined.dt.floor("D")).dt.days,
    "filled": lambda X: X.joined.fillna(START).dt.year + X.seen.isna() * X.seen.dt.is_month_end,
    "iso text": lambda X: pd.to_datetime(X.iso, errors="coerce").dt.hour,
    "format": lambda X: (pd.to_datetime(X.iso) - pd.to_datetime(X.day, format="%d/%m/%Y")).dt.days,
    "utc": lambda X: (pd.to_datetime(X.iso, utc=True) - START.tz_localize("Asia/Tokyo")).dt.days,
    "as type": lambda X: X.iso.astype("datetime64[ns]").dt.month,
    "unix": lambda X: pd.to_datetime(X.unix, unit="s").dt.dayofweek,
    "one by one": lambda X: X.joined.apply(lambda day: 1 if day.weekday() >= 5 else day.month),
    "mapped": lambda X: X.town.str.strip().str.lower().map({"oslo": 1, "bergen": 2}).fillna(0),
    "compared": lambda X: (X.town.str.upper() == "OSLO") + 2 * (X.town == "Oslo"),
    "contains": lambda X: X.plan.str.contains("b-", case=False, na=False),
    "contains, filled": lambda X: X.plan.str.contains("B").fillna(False).astype(int),
    "starts, filled": lambda X: X.plan.str.startswith("B").fillna(False) & (X.age > 30),
    "whole days": lambda X: X.joined.astype("datetime64[s]") >= START + pd.Timedelta(1, "us"),
    "two tests": lambda X: X.town.str.endswith(("o", "N")) + 2 * X.town.str.contains("Mo|sl"),
    "index": lambda X: pd.DatetimeIndex(X.iso).quarter,
    "starts": lambda X: X.town.apply(lambda town: town.strip().startswith("B")),
}
LABELS = {
    "tidy": lambda X: X.plan.fillna(" Missing").str.strip().str.lower(),
    "replaced first": lambda X: X.town.replace({"Oslo": "Capital"}).str.title().str.replace(" ", "_"),
    "replaced after": lambda X: X.town.str.strip().str.lower().replace({"bodø": "north"}),
    "pattern": lambda X: X.plan.str.replace(r"\W", "", regex=True).str.upper(),
    "first letter": lambda X: X.plan.str[0].fillna("?"),
    "split": lambda X: X.plan.str.split("-").str[1],
    "extracted": lambda X: X.plan.str.extract(r"([A-Z])-", expand=False),
    "printed": lambda X: X.shop.astype(str),
    "if a text": lambda X: X.plan.map(lambda each: each.lower() if isinstance(each, str) else each),
    "day names": lambda X: X.joined.dt.day_name().str[:2],
    "months": lambda X: X.joined.dt.month.astype(str),
}


@pytest.mark.parametrize("name", NUMBERS)
def test_numbers(name):
    assert_agrees(fitted(NUMBERS[name]), TABLE, UNTIDY)


@pytest.mark.parametrize("name", LABELS)
def test_labels(name):
    assert_agrees(fitted(LABELS[name], one_hot()), TABLE, UNTIDY)


@pytest.mark.parametrize(
    ("column", "form", "no_day"), [("iso", None, "2023-02-30 10:00:00"), ("day", "%d/%m/%Y", "00/00/0000")]
)
def test_texts_that_are_no_dates_are_coerced(column, form, no_day):
    def month(X):
        return 20 * X[column].isna() + pd.to_datetime(
            X[column], format=form, errors="coerce"
        ).dt.month.fillna(-1)

    rows = TABLE.head(5).assign(**{column: [TABLE[column][0], "junk", "N/A", no_day, np.nan]})
    model = assert_agrees(fitted(month), rows, pd.concat([rows] * 10))
    for text in "today", "March", "5 May 20", "2020-5-5":  # pandas may read them
        with pytest.raises(ValueError, match="is no date"):
            score(model, rows.assign(**{column: text}))


@pytest.mark.parametrize(
    "use", [lambda s: s, lambda s: s.fillna(True), lambda s: s.astype(float), lambda s: ~s.fillna(False)]
)
def test_a_missing_text_is_refused_where_its_test_depends_on_the_columns_type(use):
    step = FunctionTransformer(lambda X: use(X.plan.str.contains("B")).to_frame()).fit(TABLE)
    model = import_model(step).model
    np.testing.assert_array_equal(score(model, UNTIDY[:2])["transform"], step.transform(UNTIDY[:2]))
    with pytest.raises(ValueError, match=r"column|refus"):
        score(model, UNTIDY.astype({"plan": object}))
    if model.schema.tables.tested:
        np.testing.assert_array_equal(score(model, UNTIDY)["transform"], step.transform(UNTIDY))


def test_a_far_date_is_refused_where_pandas_coerces_it():
    pipeline = fitted(lambda X: pd.to_datetime(X.iso, errors="coerce").dt.year.fillna(0))
    rows = TABLE.head(1).assign(iso="9999-12-31")
    is_lost = pd.to_datetime(rows.iso, errors="coerce").isna().all()
    with pytest.raises(ValueError, match=r"column|refus") if is_lost else nullcontext():
        assert_agrees(pipeline, rows)


def test_data_shows_which_columns_hold_dates():
    model = fitted(lambda X: sum(each.dt.year for _, each in X.select_dtypes("datetime").items()))
    answers = score(import_model(model, data=TABLE).model, TABLE)
    np.testing.assert_allclose(answers["predict"], model.predict(TABLE))


def test_a_column_is_read_tidied_and_as_it_is_by_several_members():
    def member():
        tidy = make_pipeline(
            FunctionTransformer(lambda X: X.town.str.strip().str.lower().to_frame()), one_hot()
        )
        return make_pipeline(make_column_transformer((tidy, ["town"]), (one_hot(), ["town"])), Ridge())

    assert_agrees(VotingRegressor([("a", member()), ("b", member())]).fit(TABLE, TARGET), TABLE, UNTIDY)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (
            lambda X: X.joined.astype("int64") + X.joined.dt.year,
            "dates of column 'joined' are read as numbers",
        ),
        (lambda X: X.joined.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo").dt.hour, "zone Asia/Tokyo"),
        (lambda X: X.iso > "2021-01-01", "compare with a pd.Timestamp"),
        (lambda X: X.select_dtypes("datetime").shape[1] * X.age, "pass some of its rows as data="),
        (lambda X: X.town.where(X.age > 70, X.town.str.lower()) == "oslo", "mixing two columns"),
    ],
)
def test_refusals(function, message):
    with pytest.raises(UnsupportedModelError, match=message):
        import_model(fitted(function))


def test_a_compiled_file_from_every_container_and_file(tmp_path):
    def features(X):
        return pd.DataFrame({"town": X.town.str.strip().str.lower(), "hour": X.joined.dt.hour})

    X = TABLE[["town", "joined"]]
    model = make_pipeline(FunctionTransformer(features), one_hot(), Ridge()).fit(X, TARGET)
    rows = pd.concat([UNTIDY[["town", "joined"]]] * 60)
    rows.to_csv(csv := tmp_path / "rows.csv", index=False)
    rows.to_parquet(parquet := tmp_path / "rows.parquet")
    loaded, expected = flatwood.compile(model, path := tmp_path / "visits.so", data=csv), model.predict(rows)
    for predictor in loaded, import_file(path):
        for table in rows, pa.table(rows), pl.from_pandas(rows), rows.to_dict("records"), rows.to_numpy():
            np.testing.assert_allclose(predictor.predict(table), expected, 1e-12)
        assert predictor.predict_one(rows.to_dict("records")[0]) == pytest.approx(expected[0], 1e-12)
        with pytest.raises(ValueError, match="is no text"):
            predictor.predict(np.zeros((1, 2)))
    for file in csv, parquet:
        np.testing.assert_allclose(np.loadtxt(run("predict", path, file).out.splitlines()), expected, 1e-9)


def test_coerced_texts_in_a_compiled_file(tmp_path):
    rows = TABLE[["iso", "age"]].head(40).copy()
    rows.loc[3:5, "iso"] = ["unknown", "2023-02-30 00:00:00", np.nan]
    rows.to_csv(csv := tmp_path / "rows.csv", index=False)
    model = fitted(
        lambda X: pd.to_datetime(X.iso, errors="coerce").dt.month.fillna(0), table=TABLE[rows.columns]
    )
    loaded, expected = flatwood.compile(model, path := tmp_path / "months.so", data=csv), model.predict(rows)
    for predictor in loaded, import_file(path):
        np.testing.assert_allclose(predictor.predict(rows), expected, 1e-12)
        assert predictor.predict_one({"iso": "unknown", "age": 1}) == pytest.approx(expected[3], 1e-12)
    np.testing.assert_allclose(np.loadtxt(run("predict", path, csv).out.splitlines()), expected, 1e-9)
