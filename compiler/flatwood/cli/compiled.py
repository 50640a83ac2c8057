"""A compiled file as the commands use it: loaded, and ready to read data files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flatwood.data.rows import RowReader
from flatwood.errors import ModelError
from flatwood_runtime import LoadError
from flatwood_runtime.files import check_image
from flatwood_runtime.loader import load_bytes


@contextmanager
def load_errors() -> Iterator[None]:
    try:
        yield
    except LoadError as error:
        raise ModelError(str(error)) from None


class CompiledFile(RowReader):
    def __init__(self, path: Path) -> None:
        image = path.read_bytes()
        with load_errors():
            description = check_image(image, str(path))
            super().__init__(load_bytes(image, name=str(path)), description)
