"""Times models that take the Adult table, strings and all, beside the peers that take the same input.

    OMP_NUM_THREADS=1 python -m benchmarks.tables FOLDER [--data DIR] [--flatwood COMMAND]

Run it where benchmarks/requirements.txt is installed. flatwood need not be: the
models are compiled by its command, into FOLDER, and imported from there. Trained models are kept in FOLDER.
"""

import argparse
import importlib
import os
import pickle
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.timing import Contenders, measure

SIZES = (1, 100, 10_000)


def read_adult(path: Path) -> tuple[pd.DataFrame, pd.Series]:
    """CatBoost refuses a missing category, so those get a name."""
    table = pd.read_csv(path).fillna("?")
    return table.drop(columns="income"), table["income"]


def text_columns(X: pd.DataFrame) -> list[str]:
    return list(X.select_dtypes(exclude="number"))


def train_pipeline(X: pd.DataFrame, y: pd.Series) -> Any:
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    columns = make_column_transformer(
        (StandardScaler(), list(X.select_dtypes("number"))),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), text_columns(X)),
    )
    return make_pipeline(columns, RandomForestClassifier(100, max_depth=10, random_state=0)).fit(X, y)


def train_catboost(X: pd.DataFrame, y: pd.Series) -> Any:
    from catboost import CatBoostClassifier

    model = CatBoostClassifier(iterations=300, random_seed=0, verbose=False, allow_writing_files=False)
    return model.fit(X, y, cat_features=text_columns(X))


def pipeline_peers(model: Any, X: pd.DataFrame, folder: Path) -> Contenders:
    from benchmarks.pipelines.onnx_peer import onnx_peer

    if (onnx := onnx_peer(model, X)) is None:
        sys.exit("ONNX Runtime does not run the pipeline; install benchmarks/requirements.txt")
    return {"onnxruntime": onnx, "scikit-learn": model.predict_proba}


def catboost_peers(model: Any, X: pd.DataFrame, folder: Path) -> Contenders:
    import lignum

    model.save_model(str(folder / "adult_catboost.cbm"))
    loaded = lignum.load(str(folder / "adult_catboost.cbm"))
    return {
        "lignum": lambda frame: loaded.predict(frame, n_jobs=1),
        "catboost": lambda frame: model.predict_proba(frame, thread_count=1),
    }


MODELS = {"pipeline": (train_pipeline, pipeline_peers), "catboost": (train_catboost, catboost_peers)}


def report(title: str, compiled: Any, peers: Contenders, X: pd.DataFrame) -> None:
    times = []
    for size in SIZES:
        batches = [X.iloc[start : start + size] for start in range(0, len(X) - size + 1, size)[:500]]
        times.append(measure({"flatwood": compiled.predict_proba, **peers}, batches))
    print(f"\n{title + ', us per call':30}" + "".join(f"{size:>12,}" for size in SIZES))
    for name in times[0]:
        print(f"  {name:28}" + "".join(f"{column[name]:12,.1f}" for column in times))
    ratios = (min(column[name] for name in peers) / column["flatwood"] for column in times)
    print(f"  {'fastest peer / flatwood':28}" + "".join(f"{ratio:11.1f}x" for ratio in ratios))
    on_dict = measure({"one": compiled.predict_one}, X.head(2000).to_dict("records"))["one"]
    print(f"  {'predict_one on a dict':28}{on_dict:12.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--data", type=Path, default=os.environ.get("FLATWOOD_DATA", "."))
    parser.add_argument("--flatwood", default="flatwood", help="the command that compiles")
    parser.add_argument("--model", choices=MODELS, action="append", help="only this one")
    parser.add_argument("--build-only", action="store_true")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    sys.path.insert(0, str(arguments.folder))
    X, y = read_adult(arguments.data / "tabular/adult/adult_train.csv")

    for kind in arguments.model or MODELS:
        train, make_peers = MODELS[kind]
        stored = arguments.folder / f"adult_{kind}.pkl"
        if not stored.exists():
            stored.write_bytes(pickle.dumps(train(X, y)))
        subprocess.run([arguments.flatwood, "compile", stored, "-o", stored.with_suffix(".so")], check=True)
        if not arguments.build_only:
            importlib.invalidate_caches()
            model, compiled = pickle.loads(stored.read_bytes()), importlib.import_module(stored.stem)
            np.testing.assert_allclose(compiled.predict_proba(X), model.predict_proba(X), rtol=0, atol=1e-14)
            report(kind, compiled, make_peers(model, X, arguments.folder), X)


if __name__ == "__main__":
    main()
