"""A CSV cell such as 007 is the category that it was in training, or is refused."""

import io

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import flatwood
from flatwood.data import streams
from tests.support.commands import run

pytestmark = pytest.mark.slow

rng = np.random.default_rng(0)
LEARNED = {"code": [7, -42, 120], "text": ["007", "7", "+7", "NA", ""], "flag": [False, True]}
TRAIN = pd.DataFrame({name: rng.choice(np.array(values, object), 200) for name, values in LEARNED.items()})
TRAIN = TRAIN.astype({"code": int, "flag": bool})


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    y = sum(pd.factorize(TRAIN[name])[0] * weight for name, weight in zip(TRAIN, (1, 1, 2), strict=True))
    settings = {"thread_count": 1, "verbose": False, "allow_writing_files": False}
    model = CatBoostRegressor(30, depth=3, **settings).fit(TRAIN, y, cat_features=list(TRAIN))
    flatwood.compile(model, path := tmp_path_factory.mktemp("hashed") / "model.so")
    return model, path


@pytest.fixture(params=[24, 1 << 20])
def predict(request, built, tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", request.param)

    def predict(text):
        (tmp_path / "rows.csv").write_text(text)
        return run("predict", built[1], tmp_path / "rows.csv")

    return predict


def test_each_column_is_read_as_it_was_in_training(built, predict):
    text = "code,text,flag\n007,007,True\n+7,7,FALSE\n 7,+7,true\n-042,NA,False\n0120,,True\n009,07,True\n"
    frame = pd.read_csv(io.StringIO(text), dtype={"text": str}, keep_default_na=False)
    assert frame["code"].tolist() == [7, 7, 7, -42, 120, 9]
    assert list(map(float, predict(text).out.split())) == built[0].predict(frame).tolist()


def test_whole_numbers_may_have_a_decimal_point(predict):
    assert predict("code,text,flag\n7.0,7,1.0\n").out == predict("code,text,flag\n7,7,True\n").out != ""


@pytest.mark.parametrize(("codes", "line"), [(["007", "7", "other"], 2), (["other", "7", "007"], 4)])
def test_a_padded_number_among_unknown_texts_is_refused(predict, codes, line):
    outcome = predict("code,text,flag\n" + "".join(f"{code},007,True\n" for code in codes))
    assert outcome.code == 1
    assert f"line {line}, column 'code': '007' could be a number or a text" in outcome.err


def test_an_empty_cell_is_missing_unless_the_model_learned_it(predict):
    assert "line 2, column 'code'" in predict("code,text,flag\n,7,True\n").err


def test_an_encoder_takes_other_spellings_of_numbers_but_not_of_texts_made_from_them(tmp_path):
    frame = TRAIN.assign(printed=TRAIN["code"].astype(str))[["code", "flag", "text", "printed"]]
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), Ridge()).fit(frame, rng.random(200))
    flatwood.compile(model, tmp_path / "model.so")
    (path := tmp_path / "rows.csv").write_text("code,flag,text,printed\n007,TRUE,007,7\n+7.0,0,07,009\n")
    expected = model.predict(
        pd.DataFrame([[7, True, "007", "7"], [7, False, "07", "009"]], columns=frame.columns)
    )
    assert list(map(float, run("predict", tmp_path / "model.so", path).out.split())) == pytest.approx(
        expected
    )
    path.write_text("code,flag,text,printed\n7,True,7,007\n")
    assert "line 2, column 'printed': '007' could be" in run("predict", tmp_path / "model.so", path).err
