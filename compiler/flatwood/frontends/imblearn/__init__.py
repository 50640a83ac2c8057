"""imbalanced-learn, whose classes differ from scikit-learn's only in the rows that they are fitted on."""

from flatwood.frontends.registry import names_in, register
from flatwood.frontends.sklearn import ensembles, members, pipelines, trees

_SAMPLING = """base_sampler_ pipelines_ replacement sampler sampler_ samplers_ sampling_strategy _n_features
    _sampling_strategy"""

pipelines.register_pipeline("imblearn.pipeline.Pipeline")
register(
    "imblearn.ensemble.BalancedRandomForestClassifier",
    trees.forest,
    kind="Forests",
    reads="classes_ estimators_ n_classes_ n_outputs_",
    ignores=f"{trees.GROWING} {trees.SAMPLING} {_SAMPLING}",
)
register(
    names_in("imblearn.ensemble", "BalancedBaggingClassifier EasyEnsembleClassifier"),
    ensembles.bagging,
    kind=members.KIND,
    reads="classes_ estimators_ estimators_features_ n_estimators",
    ignores=f"{trees.SAMPLING} {_SAMPLING} n_classes_ _max_features _max_samples",
)
register(
    "imblearn.ensemble.RUSBoostClassifier",
    ensembles.ada_boost_classifier,
    kind=members.KIND,
    reads="classes_ estimator_weights_ estimators_",
    ignores=f"{ensembles.BOOSTING} {_SAMPLING}",
)
