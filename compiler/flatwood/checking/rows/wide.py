"""Cases for models whose rows are texts or very sparse. Such rows are made dense only on demand."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from flatwood.checking.rows import cases
from flatwood.checking.rows.boundary import FEWEST_ROWS, MAX_CELLS
from flatwood.checking.rows.cases import INTERPRETER, Case
from flatwood.errors import MismatchError, Place
from flatwood.frontends.imported import Imported, Oracle
from flatwood.ir import Model, interpret
from flatwood.ir.arrays import Floats, Ints, offsets_of
from flatwood.ir.lineage import Lineage
from flatwood.ir.sparse import Csr, SparseLinear, SparseScorer, as_csr
from flatwood.ir.text import Vectoriser, murmur_hash
from flatwood_runtime.texts import as_list, decoded

MAX_ROWS = 1024
MAX_SCORES = 1 << 21
MOST_TERMS = 12
# A hashing model keeps no words, so this many made-up ones are tried for columns that matter.
TRIED_WORDS = 30_000
SEPARATORS = (*" " * 12, ", ", "-", "_", " a ", "\n", "\0", "\xa0", "'s ", "\u0301 ", "\u3000", " \U0001f34e")
ODD_TEXTS = (
    "",
    " ",
    "x",
    "ΟΔΟΣ ΟΔΟΣ. Σ",
    "İSTANBUL ǅungla Straße",
    "ﬁne ½ ㎒ 한국어",
    "Cafe\u0301 CAFÉ \ud800",
)


class LazyRows:
    """Stands for `Case.rows`. `encode` turns some rows of X into a CSR matrix or an array."""

    def __init__(self, model: Model, X: Any, encode: Callable[[Any], Any] = lambda X: X) -> None:
        self._absent, self._X, self._encode = model.schema.absent, X, encode

    def __len__(self) -> int:
        return int(self._X.shape[0])

    def __getitem__(self, rows: int | slice | Ints) -> Floats:
        positions = np.arange(len(self))[rows]
        encoded = self._encode(self._X[np.atleast_1d(positions)])
        if not isinstance(dense := encoded, np.ndarray):
            dense, entries = np.full(encoded.shape, self._absent, encoded.dtype), encoded.tocoo()
            dense[entries.row, entries.col] = entries.data
        chosen: Floats = dense if np.ndim(positions) else dense[0]
        return chosen


def boundary_cases(imported: Imported) -> Iterator[Case]:
    """The cases of any model."""
    model, rng = imported.model, np.random.default_rng(0)
    if model.text:
        yield _text_case(imported, "texts", _sample_texts(model, model.text, rng))
        # No text puts a weight on a threshold, so the trees also get rows that skip the vectoriser.
        numeric = cases.boundary_cases(Imported(replace(model, text=None))) if model.forests else ()
        yield from (replace(case, X=None) for case in numeric if not case.sparse)
    elif imported.oracle and _is_one_sparse_scorer(model):
        yield from _sparse_cases(model, imported.oracle, rng)
    else:
        yield from cases.boundary_cases(imported)


def given_texts(imported: Imported, X: Any, place: Callable[[int], Place]) -> Iterator[Case]:
    """A user's own texts, a part at a time."""
    assert imported.model.text
    texts, size = decoded(as_list(X), *imported.model.text.decoding), _affordable_scores(imported.model)
    for start in range(0, len(texts), size):
        yield _text_case(
            imported, "given texts", texts[start : start + size], partial(cases.shifted, place, start)
        )


def text_rows(model: Model, X: Any) -> tuple[Any, bool]:
    """The `rows` and `sparse` of a case of texts."""
    assert model.text
    return LazyRows(model, X, model.text.evaluate), model.text.projection is None


def _text_case(
    imported: Imported, form: str, texts: list[str], place: Callable[[int], Place] = cases.numbered
) -> Case:
    model, oracle, X = imported.model, imported.oracle, np.array(texts, object)
    rows, sparse = text_rows(model, X)
    if oracle:
        answered_by, expected = oracle.name, cases.ask(model, oracle, X, form)
    else:
        parts = [interpret(model, rows[some], sparse) for some in cases.in_parts(model, np.arange(len(X)))]
        answered_by, expected = (
            INTERPRETER,
            {name: np.concatenate([p[name] for p in parts]) for name in model.outputs},
        )
    return Case(form, rows, X, answered_by, expected, sparse, place)


def _sparse_cases(model: Model, oracle: Oracle, rng: np.random.Generator) -> Iterator[Case]:
    """After `sparsify`, scikit-learn takes sparse rows only in the type of its weights. One type must do."""
    refusals = []
    for dtype in ("float64", "float32"):
        X, form = _sample_sparse(model, dtype, rng), f"sparse {dtype} rows"
        rows: Any = LazyRows(model, X)
        try:
            expected = cases.ask(model, oracle, X, form)
        except MismatchError as refusal:
            refusals.append(refusal)
        else:
            yield Case(form, rows, X, oracle.name, expected, True)
    if len(refusals) > 1:
        raise refusals[0]


def _is_one_sparse_scorer(model: Model) -> bool:
    is_plain = not any(len(step.results) for step in model.columns) and not model.schema.categories
    return is_plain and len(model.scorers) == 1 and isinstance(model.scorers[0], SparseScorer)


def _affordable_scores(model: Model) -> int:
    return max(MAX_SCORES // max(len(output.slots) for output in model.outputs.values()), 2 * FEWEST_ROWS)


def _telling_inputs(model: Model) -> Ints:
    """Inputs that reach a weight or a test. The more of those an input has, the more often it is listed."""
    slots = [forest.feature[forest.is_split][:MAX_CELLS] for forest in model.forests]
    for scorer in model.scorers:
        if isinstance(scorer, SparseLinear):
            slots.append(scorer.features.repeat(np.sqrt(np.diff(scorer.weights.indptr)).astype(int)))
        else:
            slots.append(scorer.reads)
    inputs = Lineage(model, np.dtype(np.float64), sparse=True).column[np.concatenate(slots)]
    return inputs[inputs >= 0] if (inputs >= 0).any() else np.arange(model.schema.n_inputs)


def _sample_sparse(model: Model, dtype: str, rng: np.random.Generator) -> Csr:
    """The first row is empty, and some stored values are 0."""
    lengths = np.append(0, rng.integers(1, MOST_TERMS, min(_affordable_scores(model), MAX_ROWS) - 1))
    values = rng.choice([0, 1, 1, 1, -1], lengths.sum()) * rng.lognormal(-1, 1, lengths.sum())
    parts = values.astype(dtype), rng.choice(_telling_inputs(model), len(values)), offsets_of(lengths)
    X = as_csr(parts, shape=(len(lengths), model.schema.n_inputs))
    X.sum_duplicates()
    return X


def _sample_texts(model: Model, text: Vectoriser, rng: np.random.Generator) -> list[str]:
    n_rows = min(_affordable_scores(model), MAX_ROWS)
    terms = _telling_terms(model, text, n_rows * MOST_TERMS, rng)
    terms += [*sorted(text.stop_words)[: len(terms) // 10], *ODD_TEXTS]
    spellings = (str, str, str, str.title, str.upper, _accented)

    def draw(count: int, n_distinct: int) -> str:
        chosen = rng.choice(rng.integers(len(terms), size=n_distinct), count)
        styles = rng.integers(len(spellings) * len(SEPARATORS), size=count).tolist()
        return "".join(
            spellings[style // len(SEPARATORS)](terms[term]) + SEPARATORS[style % len(SEPARATORS)]
            for term, style in zip(chosen.tolist(), styles, strict=True)
        )

    titles = [draw(count, MOST_TERMS).rstrip() for count in rng.integers(1, MOST_TERMS, n_rows).tolist()]
    return [*ODD_TEXTS[: n_rows // 4], draw(300, 100), draw(300, 3), *titles][:n_rows]


def _telling_terms(model: Model, text: Vectoriser, count: int, rng: np.random.Generator) -> list[str]:
    columns = _telling_inputs(model) if text.projection is None else np.arange(text.n_columns)
    if text.vocabulary is not None:
        by_column = sorted(text.vocabulary, key=text.vocabulary.__getitem__)
        return [by_column[column] for column in rng.choice(columns, count)]
    is_telling = np.bincount(columns, minlength=text.n_columns) > 0
    tried = [" ".join([f"{'wörd'[: n % 5]}{n + 10}"] * text.ngrams[0]) for n in range(TRIED_WORDS)]
    telling = (term for term in tried if is_telling[abs(murmur_hash(term)) % text.n_columns])
    return [*islice(telling, count), *tried[:MOST_TERMS]]


def _accented(term: str) -> str:
    return term.replace("e", "é").replace("a", "A\u030a")
