"""The same values get the source's one answer from every container, file and command."""

import bz2
import gzip
import json
import lzma
import pickle
from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xgboost
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.metrics import ndcg_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder

import flatwood
from flatwood.checking.rows.given import given_cases
from flatwood.frontends import import_model
from tests.support.commands import run
from tests.support.containers import NAMED, POSITIONAL, WITH_NAN, objects, spelled
from tests.support.interpreted import score
from tests.support.runtime_models import import_file

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

# By the first word of a column's name. Training never sees the last of each.
VALUES = {
    "text": ["Oslo", "007", "St John's, NL", "a town with a long name", "Rome"],
    "code": [3, 10, -4, 77],
    "flag": [True, False, True],
    "real": [-1.5, 0.0, 0.25, 8.0, 3.75],
}
KINDS = ("text", "code", "flag")
TEXT_TYPE = pd.Series(["text"]).dtype
# These take another path for many rows.
BULK = ("polars", "polars categories", "polars enums", "arrow", "pandas strings")


def draw(names, count, seed, trains=False):
    """A column whose name ends in "full" has no nulls, and one that ends in "seen" no new values."""
    rng, columns = np.random.default_rng(seed), {}
    for name in names:
        choices = VALUES[name[:4]][: -1 if trains or name.endswith("seen") else None]
        is_full = name.endswith("full") or (trains and name.endswith("unlearned"))
        choices = choices + [None] * (not is_full)
        columns[name] = [choices[place] for place in rng.integers(len(choices), size=count)]
    return columns


def with_nan(columns):
    """As pandas reads a file with empty cells: floats for numbers, and objects for the rest."""
    frame = objects(spelled(columns, np.nan))
    numbers = [name for name in frame if name[:4] in ("code", "real") and not name.endswith("full")]
    return frame.astype(dict.fromkeys(numbers, float))


def with_categories(columns):
    typed = {name: pd.CategoricalDtype(VALUES[name[:4]][:-1]) for name in columns if name[:4] != "real"}
    return with_nan(columns).astype({name: float for name in columns if name not in typed} | typed)


def filled(marker=np.nan, strategy="most_frequent"):
    return SimpleImputer(missing_values=marker, strategy=strategy)


def hot():
    return OneHotEncoder(handle_unknown="ignore", sparse_output=False)


def encoders(**steps):
    """A linear model that gives each step a column of every kind."""
    blocks = [(step, [f"{kind}_{name}"]) for name, step in steps.items() for kind in KINDS]
    names = [name for _, (name,) in blocks]
    return make_pipeline(make_column_transformer(*blocks), Ridge()), [*names, "text_dropped"]


def cat_boost(*categories):
    quiet = {"thread_count": 1, "verbose": 0, "allow_writing_files": False}
    return CatBoostRegressor(12, depth=3, one_hot_max_size=9, cat_features=list(categories), **quiet)


def imputed_cat_boost():
    columns = make_column_transformer((filled(strategy="constant"), ["text"]), (SimpleImputer(), ["real"]))
    return make_pipeline(columns, cat_boost(0))


ORDINAL = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-5)
# Each is a model, its columns, and the table that its library takes.
MODELS = {
    "encoders": lambda: (
        *encoders(
            hot=hot(),
            ordinal=ORDINAL,
            target=TargetEncoder(target_type="continuous"),
            unlearned=hot(),
            imputed=make_pipeline(filled(), hot()),
            na=make_pipeline(filled(pd.NA), hot()),
        ),
        with_nan,
    ),
    "encoders of None": lambda: (
        *encoders(hot=hot(), ordinal=ORDINAL, imputed=make_pipeline(filled(None), hot())),
        objects,
    ),
    "hist": lambda: (
        HistGradientBoostingRegressor(max_iter=12, min_samples_leaf=2, categorical_features=list(KINDS)),
        [*KINDS, "real"],
        with_nan,
    ),
    "lightgbm": lambda: (
        LGBMRegressor(n_estimators=12, min_child_samples=2, min_data_per_group=2, n_jobs=1, verbose=-1),
        ["text", "real"],
        with_categories,
    ),
    "xgboost": lambda: (
        xgboost.XGBRegressor(n_estimators=12, enable_categorical=True, n_jobs=1),
        ["text_seen", "real"] if hasattr(xgboost.Booster, "get_categories") else ["real", "real_too"],
        with_categories,
    ),
    "catboost": lambda: (cat_boost(0, 1, 2), [*(f"{kind}_full" for kind in KINDS), "real"], with_nan),
    "imputed catboost": lambda: (imputed_cat_boost(), ["text", "real"], with_nan),
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    @cache
    def build(name):
        source, names, as_table = MODELS[name]()
        columns = draw(names, 200, seed=0, trains=True)
        # Each value, and the null, has an effect of its own.
        y = sum(
            np.sin(np.array([len(repr(v)) + 3 * repr(v).count("0") for v in c])) for c in columns.values()
        )
        source.fit(as_table(columns), y)
        path = tmp_path_factory.mktemp("one") / "one.so"
        path.with_suffix(".pkl").write_bytes(pickle.dumps(source))
        predictors = flatwood.compile(source, path), import_file(path)
        return SimpleNamespace(
            imported=import_model(source),
            names=names,
            path=path,
            predictors=predictors,
            answer=lambda c: source.predict(as_table(c)),
        )

    return build


def tables(names):
    """A batch; one row; a batch in which all that can be is null; and one large enough for the bulk paths."""
    batch = draw(names, 20, seed=1)
    nulls = {name: values[:3] if name.endswith("full") else [None] * 3 for name, values in batch.items()}
    return batch, draw(names, 1, seed=2), nulls, {name: values * 101 for name, values in batch.items()}


def containers_for(name):
    return NAMED | POSITIONAL | (WITH_NAN if "None" not in name else {})


def assert_same(got, expected, message):
    """Only a linear model's sums differ from the source's at all."""
    assert_allclose(got, expected, rtol=0, atol=1e-12, err_msg=message)


@pytest.mark.parametrize("name", MODELS)
def test_every_container_gets_one_answer(built, name):
    model = built(name)
    for columns in tables(model.names):
        expected = model.answer(columns)
        for kind, make in containers_for(name).items():
            if len(expected) > 20 and kind not in BULK:
                continue
            X = make(columns if kind in POSITIONAL else dict(reversed(columns.items())))
            answers = [predictor.predict(X) for predictor in model.predictors]
            if isinstance(X, list | tuple) or kind in POSITIONAL:
                answers += [list(map(predictor.predict_one, X)) for predictor in model.predictors]
            for answer in answers:
                assert_same(answer, expected, kind)


@pytest.mark.parametrize("name", ["encoders of None", "hist", "lightgbm", "imputed catboost"])
def test_the_check_takes_every_container(built, name):
    model = built(name)
    columns = draw(model.names, 3, seed=4)
    expected, predictor = model.answer(columns), model.predictors[0]
    for kind, make in containers_for(name).items():
        (case,) = given_cases(model.imported, predictor, make(columns))
        assert_same(case.expected["predict"], expected, kind)
        assert_same(predictor.predict(case.X), expected, kind)


@pytest.mark.parametrize("learned", [[None], [np.nan], [None, np.nan], []], ids=str)
def test_a_missing_value_that_the_model_learned_is_a_category_of_its_own(learned):
    values = ["a", "b", *learned]
    source = make_pipeline(hot(), Ridge()).fit(objects({"text": values}), 2.0 ** np.arange(len(values)))
    model = import_model(source).model
    as_none, as_nan = source.predict(objects({"text": [None, np.nan]}))
    none = as_none if None in learned else as_nan

    def answer(X):
        return pytest.approx(score(model, X)["predict"][1], abs=1e-12)

    columns = {"text": ["a", None]}
    for kind, make in NAMED.items():
        assert none == answer(make(columns)), kind
    assert as_nan == answer(WITH_NAN["dict of NaN"](columns))
    # A frame whose cells are NaN gets what the source gives it, and so do the dicts that are made of it.
    for frame in (objects(spelled(columns, np.nan)).astype(t) for t in (object, "category", TEXT_TYPE)):
        for X in frame, frame.to_dict("list"), frame.to_dict("records"), dict(frame.items()):
            assert source.predict(frame)[1] == answer(X), frame.dtypes


def write_files(columns, folder):
    frame, table = objects(columns), pa.table(columns)
    texts = {
        "empty.csv": frame.to_csv(index=False),
        "indexed.csv": with_nan(columns).to_csv(na_rep="NaN"),
        "words.tsv": frame.to_csv(index=False, sep="\t", na_rep="NA"),
    }
    for file_name, text in texts.items():
        (folder / file_name).write_bytes(text.encode())
    for suffix, library in {"gz": gzip, "bz2": bz2, "xz": lzma}.items():
        (folder / f"empty.csv.{suffix}").write_bytes(library.compress(texts["empty.csv"].encode()))
    pq.write_table(table, folder / "groups.parquet", row_group_size=7)
    pq.write_table(NAMED["arrow dictionaries"](columns), folder / "dictionaries.parquet", compression="zstd")
    NAMED["polars categories"](columns).write_parquet(folder / "polars.parquet")
    NAMED["pandas strings"](columns).to_parquet(folder / "pandas.parquet")
    return sorted(folder.iterdir())


def succeed(*arguments):
    outcome = run(*arguments)
    assert outcome.code == 0, (arguments, outcome.err)
    return outcome.out


@pytest.mark.parametrize("name", MODELS)
def test_every_file_and_command_gets_one_answer(built, name, tmp_path):
    model = built(name)
    columns = tables(model.names)[0]
    expected = model.answer(columns)
    grades = np.random.default_rng(3).integers(5, size=20)
    judged = columns | {"qid": np.repeat(range(2), 10).tolist(), "label": grades.tolist()}
    ndcg = ndcg_score(grades.reshape(2, 10), expected.round(9).reshape(2, 10), k=10)
    for path in write_files(judged, tmp_path):
        assert_same(np.array(succeed("predict", model.path, path).split(), float), expected, path.name)
        report = json.loads(succeed("evaluate", model.path, "--data", path, "--metric", "ndcg@10", "--json"))
        assert report["models"][0]["metrics"]["ndcg@10"]["mean"] == pytest.approx(ndcg, abs=1e-12), path.name
    succeed("verify", model.path.with_suffix(".pkl"), model.path, "--data", tmp_path / "empty.csv")
