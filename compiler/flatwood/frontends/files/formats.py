"""The formats of models that flatwood does not read, so that a refusal can name them."""

import re
from collections.abc import Iterable
from pathlib import Path

from flatwood.errors import UnsupportedModelError

_EXPORTED = "compile the scikit-learn, LightGBM, XGBoost or CatBoost model that it was exported from"
_OTHER = "flatwood compiles the models of scikit-learn, LightGBM, XGBoost, CatBoost and RankLib"
_FROM_R = "if it holds an XGBoost or LightGBM model, save that with xgb.save(model, 'model.json') or lgb.save"

# By name: how a file starts, and the remedy.
_FILES = {
    "a PMML file": (rb"(\xef\xbb\xbf)?\s*<.{0,4000}?(?<=<)(\w+:)?PMML[\s>]", _EXPORTED),
    # Its IR version, and then its producer, domain, version or graph.
    "an ONNX file": (rb"\x08[\x03-\x14][\x12\x1a\x22\x28\x3a]", _EXPORTED),
    "an HDF5 file, such as Keras saves": (rb"\x89HDF\r\n", _OTHER),
    "a PyTorch file": (rb"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19", _OTHER),
    "a safetensors file": (rb'.{4}\0{4}\{".{0,4000}?"data_offsets"', _OTHER),
    "a TensorFlow Lite file": (rb".{4}TFL3", _OTHER),
    "a TensorFlow file": (rb"\x08\x01\x12.{0,20}\x0a|\x0a.{1,200}?\x12\x0bPlaceholder", _OTHER),
    "a GGUF file": (rb"GGUF", _OTHER),
    "a file of R's": (rb"(RD[ABX][23]\n)?X\n\0\0\0[\x02\x03]", _FROM_R),
    "a Java object, such as Weka saves": (rb"\xac\xed\0\x05", _OTHER),
    "a MATLAB file": (rb"MATLAB \d", _OTHER),
    "a NumPy array": (rb"\x93NUMPY", "save the fitted model itself, with joblib.dump"),
}
# By name: a member of its archive or folder.
_COLLECTIONS = {
    "a PyTorch model": r"(.*/)?(data\.pkl|pytorch_model\.bin)",
    "a Keras model": r"model\.weights\.h5",
    "a TensorFlow SavedModel": r"saved_model\.pb(txt)?",
    "an H2O MOJO": r"model\.ini|mojo/pipeline\.pb",
    "an MLeap bundle": r"bundle\.json",
}


def refuse_other_format(head: bytes, subject: str = "it") -> None:
    """Refuse a file that starts as one of these formats does."""
    for name, (start, remedy) in _FILES.items():
        if re.match(start, head, re.DOTALL):
            raise UnsupportedModelError(f"{subject} is {name}, which flatwood does not read; {remedy}")


def refuse_archive(members: Iterable[str], subject: str = "it") -> None:
    """Refuse an archive whose members are those of one of these formats."""
    for member in members:
        for name, telling in _COLLECTIONS.items():
            if re.fullmatch(telling, member):
                raise UnsupportedModelError(f"{subject} is {name}, which flatwood does not read; {_OTHER}")


def refuse_folder(folder: Path) -> None:
    """Refuse a folder that holds one of these formats."""
    refuse_archive((each.name for each in folder.glob("*") if each.name != "data.pkl"), str(folder))
