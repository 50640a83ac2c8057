"""Files that hold a Python object: pickle, joblib and skops, recognised by their content."""

import bz2
import gzip
import lzma
import re
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import IO, Any, NamedTuple

from flatwood.errors import ModelError, UnsupportedModelError

HEAD_BYTES = 1 << 16

# Protocols 2 to 5 announce themselves; a model in protocol 0 or 1 starts by naming a class.
PICKLE = re.compile(rb"\x80[\x02-\x05]|c[\w.]+\n\w+\n")
ZIP = b"PK\x03\x04"

# The compressors that joblib offers, by the bytes that their streams start with.
DECOMPRESSORS: dict[bytes, Callable[[Path], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh": bz2.open,
    rb"\xfd7zXZ|\x5d\x00\x00": lzma.open,
    rb"\x78[\x01\x5e\x9c\xda]": lambda path: import_module("joblib.compressor").BinaryZlibFile(str(path)),
    rb"\x04\x22\x4d\x18": lambda path: import_module("lz4.frame").open(path),
}

# The oldest scikit-learn that flatwood runs with.
OLDEST_SUPPORTED = (1, 6)

# scikit-learn promises nothing about pickles from another release, and some do change their answers
# without an error. These estimators have kept their state and arithmetic since STABLE_SINCE.
STABLE_SINCE = (1, 4)
STABLE = re.compile(
    r"(DecisionTree|ExtraTrees?|RandomForest)(Classifier|Regressor)"
    r"|LinearRegression|Ridge|Lasso|ElasticNet|LinearSV[CR]|Pipeline"
)


class SavedObject(NamedTuple):
    """releases: by library, the release that saved it, where the file says."""

    content: Any
    releases: dict[str, str]


def read_head(path: Path) -> bytes:
    """The start of a model file."""
    if path.is_dir():
        raise ModelError(f"{path} is a folder; name the model file itself")
    try:
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}; check the path") from None
    if not head:
        raise ModelError(f"{path} is empty; save the model again")
    if head.startswith(b"version https://git-lfs"):
        raise ModelError(f"{path} is a Git LFS pointer, not the model; fetch it with `git lfs pull`")
    return head


def is_saved_object(head: bytes) -> bool:
    """Return whether a file that starts so is a pickle, joblib or skops file, compressed or not."""
    return bool(PICKLE.match(head) or head.startswith(ZIP) or _decompressor(head))


def load_object(path: Path | str, trust_pickle: bool = False) -> Any:
    """The object in a pickle, joblib or skops file. Unless trusted, it may name only allowed types."""
    return load_saved(path, trust_pickle).content


def load_saved(path: Path | str, trust_pickle: bool = False) -> SavedObject:
    """Load as `load_object` does, and also tell which releases saved the object."""
    path = Path(path)
    head = read_head(path)
    if not is_saved_object(head):
        raise ModelError(f"{path} is not a pickle, joblib or skops file")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            loaded = (_load_skops if head.startswith(ZIP) else _load_pickle)(path, trust_pickle)
        except Exception as error:
            raise _explain(path, error) from error
    _check_versions(path, (warning.message for warning in caught))
    return loaded


def _decompressor(head: bytes) -> Callable[[Path], Any] | None:
    return next((opener for magic, opener in DECOMPRESSORS.items() if re.match(magic, head)), None)


def _open(path: Path) -> IO[bytes]:
    opener = _decompressor(read_head(path))
    return opener(path) if opener else path.open("rb")


def _load_pickle(path: Path, trusted: bool) -> SavedObject:
    from flatwood.frontends.files.unpickler import ModelUnpickler

    with _open(path) as file:
        # A stream that is cut short may give nothing at all.
        if len(start := file.read(256)) > 1 and not PICKLE.match(start):
            raise ModelError("it is compressed, but holds no pickle; decompress it first")
        file.seek(0)
        unpickler = ModelUnpickler(file, trusted)
        loaded = unpickler.load()
        # A compressed stream's checksum comes last.
        file.read(1)
        return SavedObject(loaded, unpickler.releases)


def _load_skops(path: Path, trusted: bool) -> SavedObject:
    from zipfile import ZipFile

    from flatwood.frontends.files.states import check_state, skops_states
    from flatwood.frontends.files.unpickler import allowed

    with ZipFile(path) as archive:
        if "schema.json" not in archive.namelist():
            raise ModelError("it is a zip archive, but not a skops file; unpack it first")
    from skops.io import get_untrusted_types, load

    types = get_untrusted_types(file=path)
    for name in [] if trusted else types:
        module, _, attribute = name.rpartition(".")
        allowed(module, attribute)
    releases: dict[str, str] = {}
    with ZipFile(path) as archive:
        for kind, state in skops_states(archive):
            releases |= check_state(kind, state)
    return SavedObject(load(path, trusted=types), releases)


def _explain(path: Path, error: Exception) -> ModelError:
    saved = _saved_version(path)
    if saved and _release(saved) != _release(_installed_version()):
        return _version_error(path, saved, str(error))
    if isinstance(error, ModelError):
        return type(error)(f"cannot load {path}: {error}")
    if isinstance(error, ModuleNotFoundError):
        return ModelError(f"cannot load {path}: it needs the module {error.name}; install that first")
    detail = str(error).partition("\n")[0] or type(error).__name__
    return ModelError(f"cannot load {path}: it is truncated or damaged ({detail}); save or copy it again")


def _check_versions(path: Path, messages: Iterable[Any]) -> None:
    """scikit-learn warns once for each estimator that another version saved."""
    for message in messages:
        if saved := getattr(message, "original_sklearn_version", None):
            release, installed = _release(saved), _release(message.current_sklearn_version)
            is_stable = STABLE_SINCE <= release < installed and STABLE.fullmatch(message.estimator_name)
            if release != installed and not is_stable:
                raise _version_error(path, saved, f"its {message.estimator_name} could answer differently")


def _version_error(path: Path, saved: str, detail: str) -> ModelError:
    first_line = detail.partition("\n")[0]
    install = f"install scikit-learn=={saved}, or " if _release(saved) >= OLDEST_SUPPORTED else ""
    return UnsupportedModelError(
        f"{path} was saved by scikit-learn {saved}, and {_installed_version()} is installed "
        f"({first_line}); {install}fit the model again"
    )


def _saved_version(path: Path) -> str | None:
    """The scikit-learn version named in a pickle that does not load."""
    with suppress(Exception), _open(path) as file:
        window = b""
        while chunk := file.read(1 << 20):
            window = window[-64:] + chunk
            if found := re.search(rb"(?s)_sklearn_version.{1,16}?(\d+\.\d+\.\d+)", window):
                return found[1].decode()
    return None


def _installed_version() -> str:
    return str(import_module("sklearn").__version__)


def _release(version: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", version)[:2])
