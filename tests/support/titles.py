"""Made-up titles in a taxonomy, and histories of items."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

COMMON = ["organic", "fresh", "the", "with", "Café", "größe", "12oz", "ΟΔΟΣ", "x", "한국어"]
AWKWARD = [
    "",
    " \t\n",
    "a b c",
    "\0fresh\0organic\0",
    "CAFÉ cafe\u0301 Café's",
    "ΟΔΟΣ ΟΔΟΣ. Σ ΩΣ\u00adΩ Ω\u00adΣ ΩΣ'",
    "İİ ǅǅ ß ẞẞ ﬁ ½ ㎒ ﷺ",
    "lone\ud800surrogate \U0001f34e\U0001d400\U0001d401",
    "under_score 3_000 ٣٤ ²³",
    "fresh " * 300 + "organic the",
]

PIECES = [
    " ",
    " ",
    "\n",
    "\u3000",
    "the",
    "ab",
    "c",
    "Σ",
    "Ω",
    "İ",
    "é",
    "7",
    "_",
    "-",
    ",",
    "㎒",
    "\U000e0fff",
]
# The ways in which a vectorizer can cut a text into terms.
CUTTING = {
    "words": {"ngram_range": (1, 2), "stop_words": ["the"]},
    "one-letter": {"token_pattern": r"(?u)\b\w+\b", "strip_accents": "ascii", "ngram_range": (1, 2)},
    "bounded": {
        "token_pattern": r"\b[a-zA-Z\u03c3]{2,5}\b",
        "strip_accents": "unicode",
        "stop_words": ["the"],
    },
    "no-digits": {"token_pattern": r"(?u)\b([^\W\d][^\W\d]+)\b", "lowercase": False},
    "no-spaces": {"token_pattern": r"\S+", "ngram_range": (2, 2)},
    "tags": {"token_pattern": "[^,]{1,}", "ngram_range": (1, 2)},
    "char": {"analyzer": "char", "ngram_range": (1, 3), "strip_accents": "unicode"},
    "char_wb": {"analyzer": "char_wb", "ngram_range": (1, 2), "strip_accents": "ascii"},
    "long-char_wb": {"analyzer": "char_wb", "ngram_range": (4, 6)},
}


@cache
def titles(n_categories=12, n_titles=600):
    """Titles, their categories, and each category's parent. Siblings share some words."""
    rng = np.random.default_rng(0)
    labels = np.arange(n_titles) % n_categories

    def title(label):
        own = [f"word{label}n{number}" for number in rng.integers(12, size=2)]
        words = [*own, f"family{label // 4}n{rng.integers(3)}", *rng.choice(COMMON, rng.integers(4))]
        return " ".join(rng.permutation(words))

    parents = {f"c{label}": f"p{label // 4}" for label in range(n_categories)}
    return [title(label) for label in labels], np.array([f"c{label}" for label in labels]), parents


def histories(n_users, n_items, seed=0):
    """Each user likes a few popular items, and more of one of eight kinds."""
    rng = np.random.default_rng(seed)
    users = np.arange(n_users).repeat(12)
    kind = np.where(rng.random(len(users)) < 0.8, users % 8, rng.integers(8, size=len(users)))
    items = (rng.random(len(users)) ** 3 * (n_items // 8)).astype(int) * 8 + kind
    return csr_array((np.ones(len(users)), (users, items)), shape=(n_users, n_items))


def best_of(scores, k, allowed=None):
    """The positions and scores that `top_k` must give."""
    columns = np.arange(scores.shape[1]) if allowed is None else np.flatnonzero(allowed)
    best = columns[np.argsort(-scores[:, columns], axis=1, kind="stable")[:, :k]]
    return best, np.take_along_axis(scores, best, 1)


def assert_top_k(predictor, X, scores, labels, ks=(1, 3, 10_000)):
    rng = np.random.default_rng(0)
    for share in (None, 0.5, 0.02, 0):
        allowed = None if share is None else rng.random(scores.shape[1]) < share
        for k in ks:
            best, expected = best_of(scores, k, allowed)
            got_labels, got = predictor.top_k(X, k, allowed=allowed)
            np.testing.assert_array_equal(got_labels, labels[best])
            np.testing.assert_array_equal(got, expected, strict=True)


@cache
def listings(n_rows=300):
    """A table of two texts, two numbers and a category, and three classes that depend on all of them."""
    rng, (texts, labels, _) = np.random.default_rng(0), titles(n_titles=2 * n_rows)
    table = pd.DataFrame(
        {
            "price": rng.lognormal(size=n_rows) * (rng.random(n_rows) < 0.8),
            "title": pd.Series(texts[:n_rows], dtype=object),
            "brand": pd.Series(rng.choice(["acme", "bolt", "core"], n_rows), dtype=object),
            "notes": pd.Series([text[: len(text) * (i % 5 > 0)] for i, text in enumerate(texts[n_rows:])]),
            "stock": rng.integers(4, size=n_rows),
        }
    )
    kinds = np.unique(labels[:n_rows], return_inverse=True)[1]
    return table, (kinds + (table.price > 2) + (table.brand == "bolt") + (table.stock == 0)).to_numpy() % 3
