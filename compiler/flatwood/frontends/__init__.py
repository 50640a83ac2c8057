"""Front ends: from a model of any supported library, or its file, to the IR.

A fitted object goes to the converter that `registry` has for its class. A library's own file goes to
that library's package in FILE_FORMATS, which offers

    recognises(head: bytes) -> bool     by the file's first HEAD_BYTES; also true of a format of the
                                        library that `import_file` refuses by name
    import_file(path: Path, data) -> Imported

No package imports its library until it is handed one of that library's objects or files.
"""

import os
from importlib import import_module
from pathlib import Path
from typing import Any, cast

from flatwood.errors import ModelError
from flatwood.frontends.estimators import import_estimator
from flatwood.frontends.files import is_saved_object, load_object, read_head
from flatwood.frontends.imported import Imported, Oracle
from flatwood.ir import Model
from flatwood_runtime.float_mode import in_standard_mode

__all__ = ["Imported", "Oracle", "import_model", "load_object"]

FILE_FORMATS = ("LightGBM", "XGBoost", "CatBoost", "RankLib")


@in_standard_mode
def import_model(model: Any, trust_pickle: bool = False, data: Any = None) -> Imported:
    """Import a fitted estimator, a model file, an `Imported` or an `ir.Model`.

    Any other object may offer `to_ir()`, which returns an estimator to stand for it, also inside a Pipeline.

    data: the user's rows or their file, which settle which columns hold LightGBM's categories.
    """
    if isinstance(model, str | os.PathLike):
        path = Path(model)
        if not is_saved_object(head := read_head(path)):
            return _import_file(path, head, data)
        model = load_object(path, trust_pickle)
    if isinstance(model, Imported | Model):
        return model if isinstance(model, Imported) else Imported(model)
    return import_estimator(model, data)


def _import_file(path: Path, head: bytes, data: Any) -> Imported:
    for library in FILE_FORMATS:
        package = import_module(f"{__name__}.{library.lower()}")
        if package.recognises(head):
            return cast(Imported, package.import_file(path, data))
    raise ModelError(
        f"{path} is not a model file; expected a pickle, joblib or skops file, "
        f"or a model saved by one of {', '.join(FILE_FORMATS)}"
    )
