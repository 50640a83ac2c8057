"""What a pickle, joblib or skops file holds for one object, looked at before its library sees it.

A booster hands its saved model to native code that trusts it, and a damaged one can end the process. So
each front end in BOOSTERS offers

    check_state(state: dict) -> str | None      raises if the model is unsound; the release that saved it
"""

import json
from collections.abc import Iterator
from importlib import import_module
from typing import Any
from zipfile import ZipFile

from flatwood.frontends.parsing import understanding

# By the class that holds the native model: the library, and its front end.
BOOSTERS = {
    "lightgbm.basic.Booster": ("LightGBM", "flatwood.frontends.lightgbm"),
    "xgboost.core.Booster": ("XGBoost", "flatwood.frontends.xgboost"),
    "catboost.core.CatBoost": ("CatBoost", "flatwood.frontends.catboost"),
}


def check_state(kind: type, state: Any) -> dict[str, str]:
    """The release that saved an object of that class, by library, as far as its state tells."""
    for base in kind.__mro__:
        if found := BOOSTERS.get(f"{base.__module__}.{base.__name__}"):
            library, front_end = found
            with understanding(library):
                release = import_module(front_end).check_state(state)
            return {library: release} if release else {}
    if isinstance(state, dict) and "_sklearn_version" in state:
        return {"scikit-learn": str(state["_sklearn_version"])}
    return {}


def skops_states(archive: ZipFile) -> Iterator[tuple[type, dict[str, Any]]]:
    """The class of each object in a skops file whose types are accepted, and the texts and bytes it holds."""
    nodes: list[Any] = []
    json.loads(archive.read("schema.json"), object_hook=lambda node: nodes.append(node) or node)  # type: ignore[func-returns-value]
    for node in nodes:
        if node.get("__loader__") == "ObjectNode" and node.get("content", {}).get("__loader__") == "DictNode":
            state = {}
            for key, value in node["content"]["content"].items():
                if value["__loader__"] == "JsonNode":
                    state[key] = json.loads(value["content"])
                elif value["__loader__"] in ("BytesNode", "BytearrayNode"):
                    state[key] = archive.read(value["file"])
            yield getattr(import_module(node["__module__"]), node["__class__"]), state
