"""Synthetic ranking data in the shape of MSLR-WEB10K: 136 features, five grades, about 120 rows a query.

Its columns mix small counts, ratios, heavy tails and continuous scores, as the real ones do. It serves
where only size and shape matter; NDCG on it says nothing about real search quality.
"""

import numpy as np

N_FEATURES = 136
N_FACTORS = 12
COUNT, RATIO, HEAVY_TAIL, CONTINUOUS = range(4)
GRADE_QUANTILES = np.cumsum([0.52, 0.32, 0.13, 0.02])


def make(n_queries: int, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """float32 rows, their grades, and their query ids. Every seed draws from the same distribution."""
    fixed = np.random.default_rng([0, 1])
    loadings = fixed.normal(size=(N_FACTORS, N_FEATURES))
    loadings *= fixed.random(loadings.shape) < 0.25
    column_kind = fixed.choice(4, N_FEATURES, p=(0.3, 0.2, 0.2, 0.3))
    interactions = fixed.integers(0, N_FACTORS, (10, 2))
    importance = fixed.normal(size=N_FACTORS)

    rng = np.random.default_rng([0, 2, seed])
    qid = np.arange(n_queries).repeat(rng.integers(40, 200, n_queries))
    factors = rng.normal(size=(len(qid), N_FACTORS))
    factors += 0.5 * rng.normal(size=(n_queries, N_FACTORS))[qid]
    X = 0.6 * factors @ loadings + 0.7 * rng.normal(size=(len(qid), N_FEATURES))
    reshape = {
        COUNT: lambda x: np.floor(1.5 * x + 1).clip(0, 12),
        RATIO: lambda x: np.round((0.3 * x + 0.3).clip(0, 1) * 24) / 24,
        HEAVY_TAIL: lambda x: np.floor(np.exp((1.3 * x + 2).clip(max=14))),
    }
    for kind, function in reshape.items():
        X[:, column_kind == kind] = function(X[:, column_kind == kind])

    relevance = np.tanh(factors) @ importance + rng.normal(size=len(qid))
    for gate, strength in interactions:
        relevance += 0.8 * (factors[:, gate] > 0.3) * np.abs(factors[:, strength])
    return X.astype(np.float32), np.searchsorted(np.quantile(relevance, GRADE_QUANTILES), relevance), qid
