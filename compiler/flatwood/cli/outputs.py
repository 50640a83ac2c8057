"""How `train`, `evaluate` and `shrink` write their files."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from flatwood.errors import UsageError


def check_output(output: Path, inputs: Iterable[Path | None]) -> None:
    """Refuse at once an output that cannot be written, or that would replace an input."""
    from flatwood.toolchain.publishing import check_destination

    check_destination(output, None)
    if output.exists() and any(path and path.exists() and output.samefile(path) for path in inputs):
        raise UsageError(f"the output {output} is one of the inputs; choose another name")


@contextmanager
def replacing(output: Path) -> Iterator[Path]:
    """Yields a path to write to. `output` changes only if that ends well."""
    from flatwood.toolchain.publishing import publish

    with tempfile.TemporaryDirectory(prefix="flatwood-") as folder:
        yield Path(folder, "draft")
        publish(Path(folder, "draft"), output)
