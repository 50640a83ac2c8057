"""Which converter an object gets, and what is refused before that runs."""

import pickle
import sys

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer

import flatwood
from flatwood.errors import ModelError, UnsupportedModelError, UsageError
from flatwood.frontends import import_model, load_object, registry
from flatwood.ir import interpret
from tests.support.custom_steps import ARRAY, y


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    registry.find(Ridge, "model")
    monkeypatch.setattr(registry, "CONVERTERS", dict(registry.CONVERTERS))


class Shift:
    def __init__(self, factor=1.0):
        self.factor = factor

    def fit(self, X, y=None):
        self.mean_, self.seconds_ = X.mean(axis=0), 0.0
        return self

    def transform(self, X):
        return X - self.mean_


def convert(step, X):
    return X - step.mean_


def pipeline(step):
    return make_pipeline(step, Ridge()).fit(ARRAY, y)


def assert_converts(model):
    np.testing.assert_allclose(interpret(import_model(model).model, ARRAY)["predict"], model.predict(ARRAY))


@pytest.mark.parametrize("key", [Shift, f"{__name__}.Shift", "tests.Shift", ["absent.Step", Shift]])
def test_a_class_is_registered_by_itself_or_by_its_name(key):
    assert not import_model(pipeline(Shift())).custom_classes  # it is traced
    assert flatwood.register(key, convert) is convert
    assert_converts(pipeline(Shift()))
    assert import_model(pipeline(Shift())).custom_classes == ["Shift"]


def test_a_library_s_class_can_be_added_or_replaced():
    flatwood.register(Binarizer, lambda step, X: (X.validate() > step.threshold) * 1.0)
    assert_converts(pipeline(Binarizer()))
    flatwood.register(Ridge, lambda model, X: {"predict": X.linear(model.coef_, model.intercept_)})
    assert import_model(Ridge().fit(ARRAY, y)).custom_classes == ["Ridge"]


def test_flatwood_s_own_converters_can_be_written_as_a_user_s():
    def convert_ridge(model, X):
        return {"predict": (X * 1.0).linear(model.coef_, model.intercept_)}

    convert_ridge.__module__ = "flatwood.frontends.sklearn.linear"
    flatwood.register(Ridge, convert_ridge)
    del registry.CONVERTERS["sklearn.linear_model.Ridge", "model"]
    assert_converts(model := Ridge().fit(ARRAY, y))
    assert import_model(model).model.schema.absent is None


def test_a_subclass_is_taken_unless_it_replaces_an_answer():
    flatwood.register(Shift, convert)
    assert_converts(pipeline(type("Renamed", (Shift,), {})()))
    assert_converts(pipeline(type("Traced", (Shift,), {"transform": lambda self, X: X * 2})()))
    with pytest.raises(UnsupportedModelError, match=r"Other replaces `predict` .* use Shift itself"):
        import_model(pipeline(type("Other", (Shift,), {"predict": lambda self, X: X})()))


def test_fields_are_checked_once_some_are_listed():
    flatwood.register(Shift, convert, reads=["mean_"])
    with pytest.raises(
        UnsupportedModelError, match=r"Shift has `factor`, `seconds_`, .* `reads` or `ignores`"
    ):
        import_model(pipeline(Shift()))
    flatwood.register(Shift, convert, reads="mean_", ignores="factor seconds_")
    assert_converts(pipeline(Shift()))


@pytest.mark.parametrize(("reads", "message"), [(None, "'mean_'; is it fitted"), ("mean_", "is not fitted")])
def test_an_unfitted_step(reads, message):
    flatwood.register(Shift, convert, reads=reads)
    with pytest.raises(ModelError, match=message):
        import_model(make_pipeline(Shift(), Ridge().fit(ARRAY, y)))


@pytest.mark.parametrize(
    "arguments", [(Shift(), convert), ("Shift", convert), (convert, Shift), (Shift, "convert")]
)
def test_bad_arguments(arguments):
    with pytest.raises(UsageError, match=r"^expected a "):
        flatwood.register(*arguments)


@pytest.mark.parametrize("key", [Shift, f"{__name__}.Shift"])
def test_a_pickle_may_name_a_registered_class(key, tmp_path):
    (path := tmp_path / "model.pkl").write_bytes(pickle.dumps(pipeline(Shift())))
    with pytest.raises(UnsupportedModelError, match="--trust-pickle"):
        load_object(path)
    flatwood.register(key, convert)
    assert_converts(load_object(path))


def test_a_pickle_cannot_choose_the_module_that_is_imported(tmp_path, monkeypatch):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop" / "__init__.py").write_text("class Step: pass")
    (tmp_path / "shop" / "script.py").write_text("class Step: pass")
    (path := tmp_path / "model.pkl").write_bytes(b"cshop.script\nStep\n.")
    monkeypatch.syspath_prepend(tmp_path)
    flatwood.register("shop.Step", convert)
    with pytest.raises(UnsupportedModelError, match=r"it names shop\.script\.Step"):
        load_object(path)
    assert "shop.script" not in sys.modules
