"""A parameter or fitted field that no converter declares is refused by name."""

import ast
import copy
import inspect
import textwrap

import numpy as np
import pytest
from sklearn.experimental import enable_halving_search_cv, enable_iterative_imputer  # noqa: F401
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.utils import all_estimators

from flatwood.errors import UnsupportedModelError
from flatwood.frontends import import_model, registry
from tests.support.sklearn_models import MODELS, numbers, target

pytestmark = pytest.mark.filterwarnings("ignore")


def test_every_field_that_the_installed_release_can_set_is_declared():
    """Fitting shows only the fields of the options that were tried. The source shows them all."""

    def assigned_by(cls):
        nodes = ast.walk(ast.parse(textwrap.dedent(inspect.getsource(cls))))
        stored = [n for n in nodes if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Store)]
        return {
            n.attr for n in stored if getattr(n.value, "id", "") == "self" and "_" in (n.attr[0], n.attr[-1])
        }

    def converter_of(cls):
        return (registry.find(cls, "model") or registry.find(cls, "step") or [None])[0]

    classes = {name: cls for name, cls in all_estimators() if converter_of(cls)}
    public = (
        name for name, _ in registry.CONVERTERS if str(name).startswith("sklearn.") and "._" not in name
    )
    supported = {name.rpartition(".")[2] for name in public}
    owners = {
        base for cls in classes.values() for base in cls.__mro__ if base.__module__.startswith("sklearn")
    }
    assigned = {base: assigned_by(base) for base in owners}
    undeclared = {
        name: set(cls._get_param_names()).union(*(assigned.get(base, ()) for base in cls.__mro__))
        - converter_of(cls).fields.names
        for name, cls in classes.items()
    }
    assert supported - set(classes) <= {"PassiveAggressiveClassifier", "PassiveAggressiveRegressor"}
    assert {name: names for name, names in undeclared.items() if names} == {}


@pytest.mark.parametrize("field", ["shift_", "_shift"])
@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("Ridge", lambda model: model),
        ("forest", lambda model: model.estimators_[-1]),
        ("boosting", lambda model: model.estimators_[2, 0]),
        ("bagging", lambda model: model.estimators_[1]),
        ("hist", lambda model: model._predictors[1][0]),
        ("hist-text-categories", lambda model: model._preprocessor.named_transformers_["encoder"]),
        ("sigmoid-linear", lambda model: model.calibrated_classifiers_[1]),
        ("isotonic-linear", lambda model: model.calibrated_classifiers_[0].calibrators[1]),
        ("one-hot", lambda model: model),
        ("one-hot", lambda model: model[0].transformers_[0][1][1]),
        ("grid-search", lambda model: model.best_estimator_),
    ],
)
def test_an_unknown_field_is_refused_in_any_part(name, part, field):
    model = copy.deepcopy(MODELS[name]()[0])
    setattr(part(model), field, 1.0)
    with pytest.raises(UnsupportedModelError, match=f"{type(part(model)).__name__} has `{field}`, which"):
        import_model(model)
    delattr(part(model), field)  # the remedy
    assert import_model(model).oracle


@pytest.mark.parametrize("part", [lambda model: model, lambda model: model[0], lambda model: model[0]._tfidf])
def test_an_unknown_field_of_a_text_model_is_refused(part):
    model = make_pipeline(TfidfVectorizer(), Ridge()).fit(["red apple", "green pear"], [0, 1])
    part(model).stems_ = {}
    with pytest.raises(UnsupportedModelError, match="has `stems_`"):
        import_model(model)


def test_a_parameter_of_a_later_release_is_refused(monkeypatch):
    model = MODELS["Ridge"]()[0]
    monkeypatch.setattr(Ridge, "__init__", lambda self, alpha=1.0, *, clip=None, floor=None: None)
    with pytest.raises(UnsupportedModelError, match="Ridge has `clip`, `floor`, which"):
        import_model(model)


def test_a_column_of_nodes_from_a_later_release_is_refused():
    model = copy.deepcopy(MODELS["hist"]()[0])
    predictor = model._predictors[0][0]
    predictor.nodes = np.zeros(3, [*predictor.nodes.dtype.descr, ("slope", "f8")])
    with pytest.raises(UnsupportedModelError, match="node has `slope`"):
        import_model(model)


def test_the_user_s_own_notes_and_a_subclass_s_own_fields_are_harmless():
    class Signed:
        def sign(self):
            self.author_ = "the search team"
            return self

    class Timed(Ridge, Signed):
        def __init__(self, alpha=1.0, clock="wall"):
            super().__init__(alpha)
            self.clock = clock

        def fit(self, X, y):
            self.seconds_ = self._started = 0.0
            return super().fit(X, y)

    model = Timed().fit(numbers(), target("real")).sign()
    model.trained_by = "the search team"
    assert import_model(model).model.source.estimator == "Timed"
