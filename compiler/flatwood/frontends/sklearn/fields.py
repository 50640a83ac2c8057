"""What each converter knows of its classes, so that a field from a newer scikit-learn is refused.

A field is a parameter, or an attribute that starts or ends with an underscore. A converter either reads it,
or declares it harmless: it only steers or records the fitting, or the fields that are read already tell it.
"""

import inspect
import re
from dataclasses import dataclass
from functools import cache
from typing import Any

import sklearn

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.subclasses import library_class, names_added_by


@dataclass(frozen=True)
class Fields:
    """Names, parted by white space."""

    read: str = ""
    harmless: str = ""


EVERY_CLASS = Fields(
    "absent_feature_ feature_names_in_ first_feature_ n_features_in_ _sklearn_output_config",
    """n_jobs random_state verbose warm_start _metadata_request _mlflow_run_id
    _callback_fit_ctx _parent_callback_ctx _skl_callbacks _skl_callbacks_to_teardown""",
)

_GROWING = """ccp_alpha class_weight criterion max_depth max_features max_features_ max_leaf_nodes
    min_impurity_decrease min_samples_leaf min_samples_split min_weight_fraction_leaf monotonic_cst
    splitter"""
_CATEGORIES = "is_categorical_ _categorical_counts _categorical_encoder"
_SAMPLING = """bootstrap bootstrap_features estimator estimator_ max_features max_samples max_samples_
    n_estimators oob_decision_function_ oob_prediction_ oob_score oob_score_
    _n_samples _n_samples_bootstrap _sample_weight _seeds"""
_STOPPING = "early_stopping max_iter n_iter_ n_iter_no_change tol validation_fraction"
_SOLVING = f"""{_STOPPING} C alpha alpha_ alphas alphas_ best_score_ class_weight copy copy_X cv cv_results_
    dual epsilon fit_intercept intercept_scaling l1_ratio l1_ratio_ penalty positive scoring scores_ solver
    solver_ store_cv_results store_cv_values _store_cv_results"""
_DESCENDING = """average eta0 learning_rate loss_function_ offset_ power_t shuffle t_ _average_coef
    _average_intercept _expanded_class_weight _loss_function_ _standard_coef _standard_intercept"""
_GROUPING = "categories_ _default_to_infrequent_mappings _infrequent_enabled _infrequent_indices"
_TOKENISING = """analyzer binary decode_error dtype encoding input lowercase ngram_range preprocessor
    stop_words strip_accents token_pattern tokenizer"""
_COUNTING = "fixed_vocabulary_ max_df max_features min_df stop_words_ vocabulary _stop_words_id"

# By a pattern for the name of the class. The first that matches counts.
DECLARED = {
    r"(Decision|Extra)Tree(Classifier|Regressor)": Fields(
        f"{_CATEGORIES} classes_ n_classes_ n_outputs_ tree_",
        f"{_GROWING} categorical_features _preprocessor",
    ),
    r"(RandomForest|ExtraTrees)(Classifier|Regressor)": Fields(
        f"{_CATEGORIES} classes_ estimators_ n_classes_ n_outputs_",
        f"{_GROWING} {_SAMPLING} categorical_features _preprocessor",
    ),
    r"IsolationForest": Fields(
        """estimators_ estimators_features_ offset_ _average_path_length_per_tree _decision_path_lengths
        _max_features _max_samples""",
        f"{_SAMPLING} contamination",
    ),
    r"GradientBoosting\w+": Fields(
        "classes_ estimators_ init_ learning_rate _loss",
        f"""{_GROWING} {_STOPPING} alpha estimator_ init loss n_classes_ n_estimators n_estimators_
        n_trees_per_iteration_ oob_improvement_ oob_score_ oob_scores_ subsample train_score_ _rng""",
    ),
    r"HistGradientBoosting\w+": Fields(
        "classes_ is_categorical_ _baseline_prediction _loss _predictors _preprocessor",
        f"""{_GROWING} {_STOPPING} categorical_features do_early_stopping_ interaction_cst l2_regularization
        learning_rate loss max_bins n_trees_per_iteration_ quantile scoring train_score_ validation_score_
        _bin_mapper _feature_subsample_rng _fitted_with_sw _in_fit _is_categorical_remapped _label_encoder
        _n_features _random_seed _scorer _use_validation_data""",
    ),
    r"TreePredictor": Fields("nodes raw_left_cat_bitsets", "binned_left_cat_bitsets"),
    r"LogisticRegression(CV)?": Fields(
        "classes_ coef_ intercept_ multi_class solver",
        f"{_SOLVING} C_ Cs Cs_ coefs_paths_ l1_ratios l1_ratios_ refit use_legacy_attributes _C_ _Cs_",
    ),
    r"(SGD|PassiveAggressive)(Classifier|Regressor)|Perceptron": Fields(
        "classes_ coef_ intercept_ loss", f"{_SOLVING} {_DESCENDING}"
    ),
    r"LinearSV[CR]": Fields("classes_ coef_ intercept_", f"{_SOLVING} loss multi_class"),
    r"Ridge\w*": Fields(
        "classes_ coef_ intercept_ _label_binarizer", f"{_SOLVING} alpha_per_target cv_values_ gcv_mode"
    ),
    r"(Poisson|Gamma|Tweedie)Regressor": Fields("coef_ intercept_ _base_loss", f"{_SOLVING} link power"),
    r"\w*(Lasso|ElasticNet|Lars|OrthogonalMatchingPursuit)\w*": Fields(
        "coef_ intercept_",
        f"""{_SOLVING} active_ coef_path_ criterion criterion_ cv_alphas_ dual_gap_ eps eps_ fit_path jitter
        max_n_alphas mse_path_ n_alphas n_nonzero_coefs n_nonzero_coefs_ noise_variance noise_variance_
        precompute selection _alphas""",
    ),
    r"BayesianRidge|ARDRegression": Fields(
        "coef_ intercept_",
        f"""{_SOLVING} X_offset_ X_scale_ alpha_1 alpha_2 alpha_init compute_score lambda_ lambda_1 lambda_2
        lambda_init sigma_ threshold_lambda""",
    ),
    r"LinearRegression|(Huber|Quantile|TheilSen)Regressor": Fields(
        "coef_ intercept_",
        f"""{_SOLVING} breakdown_ max_subpopulation n_subpopulation_ n_subsamples outliers_ quantile rank_
        scale_ singular_ solver_options""",
    ),
    r"(Multinomial|Complement)NB": Fields(
        "class_log_prior_ classes_ feature_log_prob_",
        "alpha class_count_ class_prior feature_all_ feature_count_ fit_prior force_alpha norm",
    ),
    r"AdaBoost\w+": Fields(
        "classes_ estimator_weights_ estimators_",
        "algorithm estimator estimator_ estimator_errors_ learning_rate loss n_classes_ n_estimators",
    ),
    r"Bagging\w+": Fields(
        "classes_ estimators_ estimators_features_ n_estimators",
        f"{_SAMPLING} n_classes_ _max_features _max_samples",
    ),
    r"Voting\w+": Fields(
        "classes_ estimators estimators_ voting weights", "flatten_transform le_ named_estimators_"
    ),
    r"CalibratedClassifierCV": Fields("calibrated_classifiers_ classes_", "cv ensemble estimator method"),
    r"_CalibratedClassifier": Fields("calibrators classes estimator method"),
    r"_SigmoidCalibration": Fields("a_ b_"),
    r"_TemperatureScaling": Fields("beta_"),
    r"IsotonicRegression": Fields(
        "X_thresholds_ y_thresholds_", "X_max_ X_min_ f_ increasing increasing_ out_of_bounds y_max y_min"
    ),
    r"Pipeline": Fields("steps", "memory transform_input"),
    r"FrozenEstimator": Fields("estimator"),
    r"\w+SearchCV": Fields(
        "best_estimator_ best_score_ refit",
        """aggressive_elimination all_cv_results_ best_index_ best_params_ cv cv_results_ error_score
        estimator factor max_resources max_resources_ min_resources min_resources_ multimetric_ n_candidates
        n_candidates_ n_iter n_iterations_ n_possible_iterations_ n_remaining_candidates_
        n_required_iterations_ n_resources_ n_splits_ param_distributions param_grid pre_dispatch refit_time_
        resource return_train_score scorer_ scoring _checked_cv_orig _n_samples_orig""",
    ),
    r"ColumnTransformer": Fields(
        "sparse_output_ transformer_weights transformers_ _transformer_to_input_indices",
        """force_int_remainder_cols output_indices_ remainder sparse_threshold transformers
        verbose_feature_names_out _columns _remainder _transformers_feature_names_out""",
    ),
    r"FunctionTransformer": Fields(
        "func validate", "accept_sparse check_inverse feature_names_out inv_kw_args inverse_func kw_args"
    ),
    r"StandardScaler": Fields("mean_ scale_ with_mean with_std", "copy n_samples_seen_ var_"),
    r"MinMaxScaler": Fields(
        "clip feature_range min_ scale_", "copy data_max_ data_min_ data_range_ n_samples_seen_"
    ),
    r"MaxAbsScaler": Fields("clip scale_", "copy max_abs_ n_samples_seen_"),
    r"RobustScaler": Fields(
        "center_ scale_ with_centering with_scaling", "copy quantile_range unit_variance"
    ),
    r"Normalizer": Fields("norm", "copy"),
    r"TruncatedSVD": Fields(
        "components_ singular_values_",
        """algorithm explained_variance_ explained_variance_ratio_ n_components n_iter n_oversamples
        power_iteration_normalizer tol""",
    ),
    r"SimpleImputer": Fields(
        """add_indicator indicator_ keep_empty_features missing_values statistics_ strategy
        _fill_dtype _fit_dtype""",
        "copy fill_value",
    ),
    r"MissingIndicator": Fields(
        "features_", "error_on_new features missing_values sparse _n_features _precomputed"
    ),
    r"OrdinalEncoder": Fields(
        f"{_GROUPING} dtype encoded_missing_value handle_unknown unknown_value _missing_indices",
        "categories max_categories min_frequency",
    ),
    r"OneHotEncoder": Fields(
        f"{_GROUPING} dtype handle_unknown sparse_output _drop_idx_after_grouping",
        "categories drop drop_idx_ feature_name_combiner max_categories min_frequency _n_features_outs",
    ),
    r"TargetEncoder": Fields(
        f"{_GROUPING} encodings_ target_mean_",
        "categories classes_ cv shuffle smooth target_type target_type_",
    ),
    # A selector's own `get_support` reads these.
    r"VarianceThreshold|\w*Select\w*|RFE(CV)?": Fields(
        """alpha estimator estimator_ importance_getter k max_features max_features_ mode norm_order param
        percentile prefit pvalues_ scores_ support_ threshold variances_""",
        """cv cv_results_ direction min_features_to_select n_features_ n_features_to_select
        n_features_to_select_ ranking_ score_func scoring step step_n_features_ step_ranking_ step_scores_
        step_support_ tol""",
    ),
    r"CountVectorizer": Fields(f"{_TOKENISING} vocabulary_", _COUNTING),
    r"TfidfVectorizer": Fields(
        f"{_TOKENISING} vocabulary_ _tfidf", f"{_COUNTING} norm smooth_idf sublinear_tf use_idf"
    ),
    r"HashingVectorizer": Fields(f"{_TOKENISING} alternate_sign n_features norm", f"{_COUNTING} vocabulary_"),
    r"TfidfTransformer": Fields("idf_ norm sublinear_tf use_idf", "smooth_idf"),
}

# The columns of a tree's table of nodes.
TREE_NODES = Fields(
    """feature left_cat_bitset left_child missing_go_to_left right_child split_kind threshold
    weighted_n_node_samples""",
    "impurity n_node_samples",
)
PREDICTOR_NODES = Fields(
    "bitset_idx count feature_idx is_categorical is_leaf left missing_go_to_left num_threshold right value",
    "bin_threshold depth gain",
)


def refuse_unknown_fields(estimator: Any) -> None:
    """What a user's subclass adds is not scikit-learn's to read, and neither is a plain attribute."""
    base: Any = library_class(estimator) or type(estimator)
    state = {name for name in vars(estimator) if name.startswith("_") or name.endswith("_")}
    fields = (state - names_added_by(estimator)).union(_parameters_of(base.__init__))
    _refuse(type(estimator).__name__, fields - declared_for(base.__name__))


def refuse_unknown_columns(nodes: Any, declared: Fields) -> None:
    """nodes: the structured dtype of a tree's nodes."""
    _refuse("a tree's node", set(nodes.names) - _names(declared))


@cache
def declared_for(class_name: str) -> frozenset[str]:
    fields = next((each for pattern, each in DECLARED.items() if re.fullmatch(pattern, class_name)), Fields())
    return _names(fields) | _names(EVERY_CLASS)


@cache
def _parameters_of(constructor: Any) -> tuple[str, ...]:
    """Cached, since reading a signature takes longer than reading a small tree."""
    signature = inspect.getfullargspec(inspect.unwrap(constructor))
    return *signature.args[1:], *signature.kwonlyargs


def _names(fields: Fields) -> frozenset[str]:
    return frozenset(f"{fields.read} {fields.harmless}".split())


def _refuse(owner: str, unknown: set[str]) -> None:
    if unknown:
        them = "them" if len(unknown) > 1 else "it"
        raise UnsupportedModelError(
            f"{owner} has {', '.join(f'`{name}`' for name in sorted(unknown))}, which flatwood does not know "
            f"and which may change its answers; delete {them} if you set {them} yourself, or else fit with "
            f"an older scikit-learn than {sklearn.__version__} or upgrade flatwood"
        )
