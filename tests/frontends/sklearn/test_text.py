"""Text pipelines in the IR, against scikit-learn. Nothing here is compiled."""

import shlex

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import BaggingClassifier, HistGradientBoostingClassifier, VotingClassifier
from sklearn.feature_extraction.text import (
    CountVectorizer,
    HashingVectorizer,
    TfidfTransformer,
    TfidfVectorizer,
)
from sklearn.feature_selection import SelectFromModel, SelectKBest, chi2
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier, SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import ComplementNB, MultinomialNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import MaxAbsScaler, Normalizer, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor

from flatwood.checking import prepare
from flatwood.checking.rows.texts import text_cases
from flatwood.checking.tolerance.intervals import Intervals
from flatwood.errors import ModelError, UnsupportedModelError
from flatwood.frontends import import_model
from flatwood.ir import Evaluation, interpret
from flatwood.passes.split_texts import as_called
from tests.support.derived import assert_derives
from tests.support.sklearn_models import booster
from tests.support.titles import AWKWARD, CUTTING, PIECES, listings, titles

TEXTS, LABELS, _ = titles()
NUMBERS = np.unique(LABELS, return_inverse=True)[1] % 3

VECTORIZERS = {
    "counts": [CountVectorizer()],
    "binary-cased": [CountVectorizer(binary=True, lowercase=False, ngram_range=(2, 3))],
    "stop-words": [TfidfVectorizer(stop_words="english", ngram_range=(1, 2), strip_accents="ascii")],
    "sublinear-float32": [TfidfVectorizer(sublinear_tf=True, dtype=np.float32, strip_accents="unicode")],
    "l1-no-idf": [TfidfVectorizer(norm="l1", use_idf=False, vocabulary=["fresh", "café", "no such"])],
    "hashed": [HashingVectorizer(n_features=7)],
    "hashed-binary": [HashingVectorizer(n_features=64, binary=True, norm=None, dtype=np.float32)],
    "hashed-tfidf": [
        HashingVectorizer(n_features=4096, norm=None, alternate_sign=False),
        TfidfTransformer(sublinear_tf=True),
    ],
    "scaled": [CountVectorizer(), MaxAbsScaler(), Normalizer("l1"), StandardScaler(with_mean=False)],
    "projected": [TfidfVectorizer(), TruncatedSVD(5, random_state=0)],
    "projected-float32": [TfidfVectorizer(dtype=np.float32), TruncatedSVD(5, random_state=0)],
}
MODELS = {
    "multinomial": lambda: make_pipeline(CountVectorizer(), MultinomialNB()),
    "complement": lambda: make_pipeline(TfidfVectorizer(), ComplementNB()),
    "selected": lambda: make_pipeline(TfidfVectorizer(), SelectKBest(chi2, k=20), LogisticRegression()),
    "weighed-after-selecting": lambda: make_pipeline(
        CountVectorizer(), SelectKBest(chi2, k=20), TfidfTransformer(sublinear_tf=True), LinearSVC()
    ),
    "voting": lambda: VotingClassifier(
        [
            ("counts", make_pipeline(CountVectorizer(), MultinomialNB())),
            ("hashes", make_pipeline(HashingVectorizer(n_features=64), LogisticRegression())),
        ],
        voting="soft",
    ),
    "nested": lambda: make_pipeline(
        make_pipeline(CountVectorizer(), "passthrough", Normalizer()), LinearSVC()
    ),
    "searched": lambda: GridSearchCV(
        make_pipeline(TfidfVectorizer(), LinearSVC()), {"linearsvc__C": [1]}, cv=2
    ),
    "calibrated": lambda: make_pipeline(TfidfVectorizer(), CalibratedClassifierCV(LinearSVC(), cv=2)),
    "bagged": lambda: make_pipeline(TfidfVectorizer(), BaggingClassifier(LinearSVC(), 2, max_features=0.5)),
    "dense-only": lambda: make_pipeline(
        TfidfVectorizer(), TruncatedSVD(4), StandardScaler(), HistGradientBoostingClassifier(max_iter=3)
    ),
    "lsa": lambda: make_pipeline(TfidfVectorizer(), TruncatedSVD(8), Normalizer(copy=False), LinearSVC()),
    "max-norm": lambda: make_pipeline(CountVectorizer(), Normalizer("max"), LinearSVC()),
    "selected-svd": lambda: make_pipeline(CountVectorizer(), SelectKBest(chi2), TruncatedSVD(), LinearSVC()),
    "xgboost": lambda: make_pipeline(HashingVectorizer(n_features=16), booster("xgboost", "XGBClassifier")),
    "lightgbm": lambda: make_pipeline(TfidfVectorizer(), booster("lightgbm", "LGBMClassifier")),
}


def numbers_of(texts):
    return np.arange(len(texts), dtype=float)[:, None]


def dense(X):
    return X.toarray() if hasattr(X, "toarray") else X


@pytest.mark.parametrize("name", VECTORIZERS)
def test_rows_have_the_bits_of_scikit_learn(name):
    pipeline = make_pipeline(*VECTORIZERS[name], SGDClassifier(max_iter=1, tol=None)).fit(TEXTS, NUMBERS)
    model, sample = import_model(pipeline).model, TEXTS[:12] + AWKWARD
    rows = Evaluation(model, numbers_of(sample), texts=sample).run(model.columns).read(model.encoded)
    np.testing.assert_array_equal(rows, dense(pipeline[:-1].transform(sample)))


@pytest.mark.parametrize("name", CUTTING)
def test_terms_of_any_text(name):
    vectorizer = CountVectorizer(**CUTTING[name])
    text = import_model(
        make_pipeline(vectorizer, MultinomialNB()).fit(TEXTS[:30], LABELS[:30])
    ).model.columns[0]

    @settings(max_examples=30)
    @given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join))
    def check(title):
        assert text.vectorizer.terms(title) == vectorizer.build_analyzer()(title)

    check()


@pytest.mark.parametrize("name", MODELS)
def test_any_model_may_follow(name):
    source = MODELS[name]().fit(TEXTS, NUMBERS)
    model, sample = import_model(source).model, np.array(TEXTS[:40] + AWKWARD, object)
    answers = interpret(model, numbers_of(sample), texts=sample)
    np.testing.assert_array_equal(answers["predict"], source.predict(sample))
    for method in {"predict_proba", "decision_function"} & set(answers):
        expected = getattr(source, method)(sample)
        np.testing.assert_allclose(answers[method], expected, rtol=0, atol=512 * np.finfo(expected.dtype).eps)


@pytest.mark.slow
def test_numbers_beside_a_huge_block_get_their_boundary_rows():
    first = make_column_transformer(
        (HashingVectorizer(n_features=1 << 19), "title"), ("passthrough", ["price"])
    )
    table = listings()[0][:40]
    source = make_pipeline(first, DecisionTreeRegressor(random_state=0)).fit(table, table.price)
    tree, prices = source[-1].tree_, next(text_cases(import_model(source))).X.price.to_numpy()
    edges = tree.threshold[tree.feature == 1 << 19]
    assert len(edges) > 8
    assert np.isclose(prices[:, None], edges, rtol=1e-6).sum(axis=0).min() >= 2


def test_a_norm_carries_the_bounds_of_all_its_terms():
    """The counts are exact, but move with the norm, which holds a projection."""
    union = make_union(CountVectorizer(), make_pipeline(TfidfVectorizer(), TruncatedSVD(8, random_state=0)))
    model = import_model(make_pipeline(union, Normalizer(), LinearSVC()).fit(TEXTS, NUMBERS)).model
    step, evaluation = model.columns[-1], Evaluation(model, numbers_of(TEXTS[:20]), texts=TEXTS[:20])
    bounds = Intervals(evaluation, model.columns)
    low, high = bounds.low[:, step.sources], bounds.high[:, step.sources]
    for seed in range(20):
        moved = step.evaluate(
            lambda _, seed=seed: np.where(np.random.default_rng(seed).random(low.shape) < 0.5, low, high)
        )
        assert (np.abs(moved - evaluation.read(step.results)) <= bounds.radius(step.results)).all()


def clipping():
    if "clip" not in MaxAbsScaler().get_params():
        pytest.skip("this scikit-learn does not clip")
    return MaxAbsScaler(clip=True)


AFTER_WEIGHTING = {
    "projected": lambda: [SelectKBest(k=9), TruncatedSVD(3), LinearSVC()],
    "normalized": lambda: [SelectKBest(k=9), Normalizer(), LinearSVC()],
    "scaled": lambda: [SelectKBest(k=9), MaxAbsScaler(), booster("xgboost", "XGBClassifier")],
    "clipped": lambda: [clipping(), SelectKBest(k=9), booster("xgboost", "XGBClassifier")],
}


@pytest.mark.parametrize("name", AFTER_WEIGHTING)
def test_the_encoded_columns_end_at_a_selector(name):
    source = make_pipeline(HashingVectorizer(n_features=16), *AFTER_WEIGHTING[name]()).fit(TEXTS, NUMBERS)
    whole = import_model(source).model
    model, rows = as_called(whole), source[: 2 if name == "clipped" else 1].transform(TEXTS).tocoo()
    encoded = np.full(rows.shape, model.schema.absent)
    encoded[rows.row, rows.col] = rows.data
    assert model.schema.n_inputs == 16
    answers = interpret(model, encoded, sparse=True)
    np.testing.assert_array_equal(answers["predict"], source.predict(TEXTS))
    np.testing.assert_array_equal(
        answers["raw_scores"], interpret(whole, numbers_of(TEXTS), texts=TEXTS)["raw_scores"]
    )


class Stemming(CountVectorizer):
    def build_analyzer(self):
        return lambda text: [word[:4] for word in text.split()]


@pytest.mark.filterwarnings("ignore:The parameter 'token_pattern'")
@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([CountVectorizer(tokenizer=shlex.split, vocabulary=["a"], preprocessor=lambda _: "")], "`split`"),
        ([CountVectorizer(dtype=np.uint8)], "dtype=uint8"),
        ([Stemming()], "Stemming replaces `build_analyzer`"),
        ([TfidfVectorizer(), TfidfTransformer(sublinear_tf=True)], "step 2 .*needs plain counts"),
        (
            [CountVectorizer(), TruncatedSVD(), TfidfTransformer()],
            "step 3 .*only on the columns of vectorizers",
        ),
    ],
)
def test_refusals_name_the_cause(steps, message):
    with pytest.raises(UnsupportedModelError, match=message):
        import_model(make_pipeline(*steps, RidgeClassifier()).fit(TEXTS[:60], NUMBERS[:60]))


@pytest.mark.filterwarnings("ignore:The parameter", "ignore:Your stop_words")
@pytest.mark.parametrize(
    "vectorizer",
    [
        CountVectorizer(analyzer=str.split),
        *(
            TfidfVectorizer(token_pattern=pattern)
            for pattern in (r"\b\S+\b", r"\w*", r"\w{2,5}", r"\w+?", r"[a-z]\w+", r"\b[a-z]+", r"(?i)[a-z]+")
        ),
        HashingVectorizer(n_features=8, tokenizer=str.split),
        CountVectorizer(preprocessor=str.upper),
        CountVectorizer(strip_accents=str.strip),
        # Its words are empty, and start and end with spaces.
        CountVectorizer(tokenizer=lambda text: text.split("e"), ngram_range=(1, 3), stop_words=["r", " "]),
        CountVectorizer(tokenizer=str.split, strip_accents="unicode"),
    ],
)
def test_a_vectorizers_own_functions_run_in_a_derived_column(vectorizer):
    assert_derives(make_pipeline(vectorizer, Ridge()).fit(TEXTS[:60], NUMBERS[:60]), TEXTS[:90])


def test_xgboost_is_refused_counts_that_cancel_out_unseen():
    steps = HashingVectorizer(n_features=16), Normalizer("max"), booster("xgboost", "XGBClassifier")
    source = make_pipeline(*steps).fit(TEXTS, NUMBERS)
    with pytest.raises(UnsupportedModelError, match="alternate_sign=False"):
        import_model(source)
    assert import_model(source.set_params(hashingvectorizer__alternate_sign=False).fit(TEXTS, NUMBERS))


def test_a_vectorizer_must_be_fitted():
    with pytest.raises(ModelError, match="TfidfVectorizer is not fitted"):
        import_model(make_pipeline(TfidfVectorizer(), LinearSVC()))


@pytest.mark.filterwarnings("ignore:divide by zero")
def test_bayes_without_smoothing_is_refused():
    with pytest.raises(UnsupportedModelError, match="probability of 0"):
        import_model(make_pipeline(CountVectorizer(), MultinomialNB(alpha=0)).fit(TEXTS, LABELS))


def test_rows_are_drawn_for_a_model_that_selects_among_a_column_s_terms():
    terms = make_pipeline(CountVectorizer(), SelectFromModel(LinearSVC()))
    table = pd.DataFrame({"text": TEXTS})
    model = make_pipeline(make_column_transformer((terms, "text")), LinearSVC()).fit(table, NUMBERS)
    assert prepare(import_model(model)).drawn
