"""The upgrades of selectors, imputers, encoders and other steps."""

from typing import Any

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.files.upgrades.sklearn.rules import fill, upgrade_of
from flatwood.frontends.files.upgrades.state import Release
from flatwood.frontends.sklearn.release import RELEASE


@upgrade_of("SelectFromModel")
def _from_model(selector: Any, release: Release) -> None:
    if selector.max_features is not None and not callable(selector.max_features):
        fill(selector, max_features_=selector.max_features)
    if selector.threshold is None and release < (1, 8):
        # Each release counts other estimators as sparse, and keeps all that these use.
        judge = getattr(selector, "estimator_", selector.estimator)
        name, ratio = type(judge).__name__, getattr(judge, "l1_ratio_", getattr(judge, "l1_ratio", 0.0))
        is_lasso = "Lasso" in name or (
            release >= (1, 1, 2) and "ElasticNet" in name and np.isclose(ratio, 1.0)
        )
        selector.threshold = 1e-5 if is_lasso or getattr(judge, "penalty", None) == "l1" else "mean"


@upgrade_of("SimpleImputer", needs="statistics_")
def _imputer(imputer: Any, release: Release) -> None:
    fill(imputer, _fit_dtype=imputer.statistics_.dtype, _fill_dtype=imputer.statistics_.dtype)
    if release < (1, 8) and imputer.strategy == "constant":
        imputer.keep_empty_features = True


@upgrade_of("KNNImputer", needs="_fit_X")
def _neighbours(imputer: Any, release: Release) -> None:
    is_present = (~imputer._mask_fit_X).astype(float)
    fill(imputer, _valid_mask=is_present.any(axis=0))
    # It made up the number with arbitrary rows, which share no column with the row.
    n_shared = is_present.T @ is_present
    is_short = (n_shared > 0) & (n_shared < np.minimum(imputer.n_neighbors, n_shared.diagonal()))
    if release < (1, 6) and imputer.weights == "uniform" and is_short.any():
        raise UnsupportedModelError(
            "its KNNImputer has two columns that fewer than n_neighbors rows share; fit the model again"
        )


@upgrade_of("IterativeImputer", needs="imputation_sequence_")
def _iterative(imputer: Any, release: Release) -> None:
    if release < (1, 6) and imputer.keep_empty_features:
        raise UnsupportedModelError(
            "its IterativeImputer has keep_empty_features, which was faulty then; fit the model again"
        )
    vars(imputer).pop("estimator_", None)
    fill(imputer, _is_empty_feature=np.isnan(imputer.initial_imputer_.statistics_))


@upgrade_of("MissingIndicator", needs="features_")
def _indicator(indicator: Any, release: Release) -> None:
    fill(indicator, n_features_in_=indicator._n_features)


@upgrade_of("OneHotEncoder")
def _one_hot(encoder: Any, release: Release) -> None:
    if (sparse := vars(encoder).pop("sparse", "deprecated")) != "deprecated":
        encoder.sparse_output = sparse
    if "categories_" in vars(encoder):
        fill(encoder, _infrequent_enabled=False, _drop_idx_after_grouping=encoder.drop_idx_)
        fill(
            encoder,
            _n_features_outs=encoder._compute_n_features_outs(),
            n_features_in_=len(encoder.categories_),
        )


@upgrade_of("OrdinalEncoder TargetEncoder", needs="categories_")
def _encoder(encoder: Any, release: Release) -> None:
    fill(encoder, _infrequent_enabled=False, n_features_in_=len(encoder.categories_))
    if hasattr(encoder, "encoded_missing_value"):
        fill(encoder, _missing_indices={})


@upgrade_of("PolynomialFeatures", needs="n_output_features_")
def _polynomial(step: Any, release: Release) -> None:
    fill(step, _min_degree=0, _max_degree=step.degree, _n_out_full=step.n_output_features_)


@upgrade_of("SplineTransformer", needs="bsplines_")
def _splines(step: Any, release: Release) -> None:
    if RELEASE >= (1, 10):
        fill(step, _unique_knot_mask=np.array([not np.ptp(spline.t) for spline in step.bsplines_]))
        for spline in step.bsplines_ if step.extrapolation == "periodic" else ():
            spline.extrapolate = "periodic"  # the step used to wrap the values itself


@upgrade_of("KernelPCA", needs="X_fit_")
def _kernel_pca(step: Any, release: Release) -> None:
    if release < (1, 0):
        step.eigenvalues_, step.eigenvectors_ = vars(step).pop("lambdas_"), vars(step).pop("alphas_")
    fill(step, gamma_=step.gamma)


@upgrade_of("TfidfTransformer", needs="_idf_diag")
def _tfidf(step: Any, release: Release) -> None:
    step.idf_ = vars(step).pop("_idf_diag").diagonal()


@upgrade_of("TfidfVectorizer", needs="_tfidf")
def _tfidf_vectorizer(step: Any, release: Release) -> None:
    # Its parameters used to live in the inner transformer alone.
    vars(step).update(step._tfidf.get_params())
    if "vocabulary_" in vars(step):  # without `use_idf`, nothing else says that it is fitted
        fill(step._tfidf, n_features_in_=len(step.vocabulary_))
