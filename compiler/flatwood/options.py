"""What a user can choose about a build, checked before any work starts."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from flatwood.codegen.header import check_prefix
from flatwood.data.files import DataFile, as_file_or_rows
from flatwood.errors import UsageError
from flatwood.lowering import Strategy


@dataclass(frozen=True)
class BuildOptions:
    """The keywords of `flatwood.compile`, which describes them."""

    strategy: Strategy = "auto"
    tags: Mapping[str, str] = field(default_factory=dict)
    python: bool = True
    target: str | None = None
    emit_source: str | os.PathLike[str] | None = None
    prefix: str = "flatwood"
    key: str | int | None = None
    trust_pickle: bool = False
    explain: bool = False
    data: Any = None

    def __post_init__(self) -> None:
        if self.strategy not in get_args(Strategy):
            raise UsageError(
                f"expected a strategy among {', '.join(get_args(Strategy))}; got {self.strategy!r}"
            )
        check_prefix(self.prefix)
        if self.freestanding and self.explain:
            raise UsageError("SHAP values need a heap, which an if-else project lacks; use the strategy auto")
        if not all(isinstance(part, str) for tag in self.tags.items() for part in tag):
            raise UsageError(f"the keys and values of tags must be strings; got {self.tags!r}")

    def check_data(self, output: Path) -> None:
        """Refuse a wrong data path now, since the file is read last."""
        data = as_file_or_rows(self.data)
        if isinstance(data, DataFile) and data.path != "-":
            status = Path(data.path).stat()
            if output.exists() and os.path.samestat(status, output.stat()):
                raise UsageError(f"the output {output} is the data file itself; choose another name")

    @property
    def freestanding(self) -> bool:
        """Plain C99 with no heap and no threads. The library is built from it, so that is what is checked."""
        return self.strategy == "if-else" and self.emit_source is not None
