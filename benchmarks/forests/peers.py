"""Each peer's fastest way to score a model on one thread.

A peer takes the model and a path stem for whatever it compiles, and returns a function of the rows,
or None where it does not apply. Compiled files are kept, since some take minutes to build.
"""

import pickle
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Predict = Callable[[Any], Any]


def library(model: Any) -> str:
    return type(model).__module__.partition(".")[0]


def booster_of(model: Any) -> Any:
    """The bare booster. Some peers refuse rankers, whose trees score the same when called a regressor's."""
    if library(model) == "lightgbm":
        import lightgbm

        text = model.booster_.model_to_string()
        return lightgbm.Booster(model_str=re.sub(r"\blambdarank\b", "regression", text))
    if library(model) == "xgboost":
        booster = model.get_booster().copy()
        if model.objective.startswith("rank:"):
            booster.set_param("objective", "reg:squarederror")
        return booster
    return model


def treelite_model(model: Any) -> Any:
    import treelite

    if library(model) == "sklearn":
        return treelite.sklearn.import_model(model)
    return getattr(treelite.frontend, f"from_{library(model)}")(booster_of(model))


def own_file(model: Any, stem: Path) -> str:
    path = f"{stem}.{ {'lightgbm': 'txt', 'xgboost': 'json', 'catboost': 'cbm'}[library(model)] }"
    booster_of(model).save_model(path)
    return path


def source(model: Any, stem: Path) -> Predict:
    if library(model) == "lightgbm":
        return lambda X: model.booster_.predict(X, num_threads=1)
    if library(model) == "xgboost":
        booster = model.get_booster()
        booster.set_param("nthread", 1)
        return lambda X: booster.inplace_predict(X, validate_features=False)
    if library(model) == "catboost":  # it reads columns faster, even counting their copy
        return lambda X: model.predict(
            np.asfortranarray(X) if isinstance(X, np.ndarray) else X, thread_count=1
        )
    model.n_jobs = None
    return getattr(model, "predict_proba", model.predict)


def onedal(model: Any, stem: Path) -> Predict:
    import daal4py

    daal4py.daalinit(1)
    converted = daal4py.mb.convert_model(
        treelite_model(model) if library(model) == "sklearn" else booster_of(model)
    )
    return converted.predict_proba if converted.is_classifier_ else converted.predict


def onnxruntime(model: Any, stem: Path) -> Predict:
    import onnxmltools
    import onnxruntime
    import skl2onnx
    from onnxmltools.convert.common.data_types import FloatTensorType

    path = Path(f"{stem}.onnx")
    if not path.exists() and library(model) == "catboost":
        model.save_model(str(path), format="onnx")
    elif not path.exists():
        width = model.n_features_in_
        if library(model) == "sklearn":
            options = {"zipmap": False} if hasattr(model, "classes_") else None
            graph = skl2onnx.to_onnx(model, np.zeros((1, width), np.float32), options=options)
        else:
            options = {"zipmap": False} if library(model) == "lightgbm" else {}
            convert = getattr(onnxmltools, f"convert_{library(model)}")
            graph = convert(
                booster_of(model), initial_types=[("X", FloatTensorType([None, width]))], **options
            )
        path.write_bytes(graph.SerializeToString())
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(path, settings)
    name, last = session.get_inputs()[0].name, [session.get_outputs()[-1].name]
    return lambda X: session.run(last, {name: np.asarray(X, np.float32)})[0]


def lignum(model: Any, stem: Path) -> Predict | None:
    import lignum

    if library(model) == "sklearn":
        return None
    loaded = lignum.load(own_file(model, stem))
    return lambda X: loaded.predict(X, n_jobs=1)


def lignum_compiled(model: Any, stem: Path) -> Predict | None:
    import lignum

    if library(model) not in ("lightgbm", "xgboost"):
        return None
    path, compiled = own_file(model, stem), f"{stem}.so"
    if not Path(compiled).exists():
        lignum.load(path).compile(library=compiled)
    loaded = lignum.load(path, compiled=compiled)
    return lambda X: loaded.predict(X, n_jobs=1)


def tl2cgen(model: Any, stem: Path) -> Predict | None:
    import tl2cgen

    if library(model) == "catboost" or hasattr(model, "bootstrap"):
        return None  # it reads no CatBoost, and fully grown forests are too large for its compiler
    path = Path(f"{stem}.so")
    if not path.exists():
        tl2cgen.export_lib(
            treelite_model(model), "gcc", path, {"parallel_comp": 16, "quantize": 1}, nthread=2
        )
    loaded = tl2cgen.Predictor(path, nthread=1)
    return lambda X: loaded.predict(tl2cgen.DMatrix(np.asarray(X, loaded.threshold_type)))


def lleaves(model: Any, stem: Path) -> Predict | None:
    import lleaves

    if library(model) != "lightgbm" or model.booster_.num_trees() * model.num_leaves > 64_000:
        return None  # at that size it already takes minutes and over 6 GB to compile
    loaded = lleaves.Model(own_file(model, stem))
    loaded.compile(cache=f"{stem}.o")
    return lambda X: loaded.predict(X, n_jobs=1)


def ydf(model: Any, stem: Path) -> Predict | None:
    """YDF reads no LightGBM file, so its tree API fills an empty model. It is fast up to 64 leaves."""
    import ydf
    from ydf import tree

    if library(model) != "lightgbm" or model.num_leaves > 64 or hasattr(model, "classes_"):
        return None
    X = np.random.default_rng(0).standard_normal((100, model.n_features_in_), np.float32)
    learner = ydf.GradientBoostedTreesLearner(
        label="y", task=ydf.Task.REGRESSION, num_trees=1, validation_ratio=0.0
    )
    filled = learner.train({"x": X, "y": X[:, 0].copy()}, verbose=0)
    columns = [feature.column_idx for feature in sorted(filled.input_features(), key=lambda f: f.name)]
    means = [column.numerical.mean for column in filled.data_spec().columns]

    def translate(node: dict[str, Any]) -> Any:
        if "leaf_value" in node:
            return tree.Leaf(tree.RegressionValue(num_examples=1, value=node["leaf_value"]))
        column, least = columns[node["split_feature"]], np.float32(min(node["threshold"], 1e38))
        least = float(least if float(least) > node["threshold"] else np.nextafter(least, np.float32(np.inf)))
        test = tree.NumericalHigherThanCondition(means[column] >= least, 1, column, least)
        return tree.NonLeaf(
            condition=test, pos_child=translate(node["right_child"]), neg_child=translate(node["left_child"])
        )

    filled.remove_tree(0)
    filled.set_initial_predictions([0.0])
    for entry in model.booster_.dump_model()["tree_info"]:
        filled.add_tree(tree.Tree(translate(entry["tree_structure"])))
    return lambda X: filled.predict({"x": np.asarray(X)}, num_threads=1)


INTERPRETERS = (source, onedal, onnxruntime, lignum, ydf)
COMPILERS = (lignum_compiled, tl2cgen, lleaves)


def load_peers(folder: Path, name: str, compilers: bool = True) -> dict[str, Predict]:
    """The peers that take this model. One that fails on it is reported and left out."""
    loaded, stored = {}, (folder / f"{name}.pkl").read_bytes()
    for peer in INTERPRETERS + COMPILERS * compilers:
        try:
            if predict := peer(pickle.loads(stored), folder / f"{name}-{peer.__name__}"):
                loaded[peer.__name__] = predict
        except Exception as error:
            print(f"{name}: {peer.__name__} cannot take it: {error!s:.120}", file=sys.stderr)
    return loaded
