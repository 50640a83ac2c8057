"""The platforms that a model can be built for, as data."""

import platform
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass

from flatwood.errors import UsageError

_AVX2 = ("-mavx2", "-mbmi", "-mbmi2", "-mpopcnt")
_AVX512 = (*_AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl")

# For each architecture, its instruction sets beyond the baseline and the flags that enable them.
INSTRUCTION_SETS: Mapping[str, Mapping[str, tuple[str, ...]]] = {
    "x86_64": {"avx2": _AVX2, "avx512": _AVX512},
    "aarch64": {"neon": ()},
}

_TRIPLE = re.compile(r"(x86_64|aarch64)-(?:(linux)-(?:musl|gnu(?:\.2\.\d+)?)|(macos))")


@dataclass(frozen=True)
class Target:
    """triple: as zig spells it, or None for this machine."""

    architecture: str
    system: str
    triple: str | None = None

    @classmethod
    def named(cls, triple: str | None) -> "Target":
        if triple is None:
            machine = {"arm64": "aarch64", "amd64": "x86_64"}.get(
                platform.machine().lower(), platform.machine()
            )
            return cls(machine, "macos" if sys.platform == "darwin" else sys.platform)
        if not (parts := _TRIPLE.fullmatch(triple)):
            raise UsageError(
                f"unknown target {triple!r}; expected x86_64 or aarch64, followed by -linux-gnu, "
                "-linux-gnu.2.28 (a glibc floor), -linux-musl or -macos. Build others from --emit-source"
            )
        return cls(parts[1], parts[2] or parts[3], triple)

    @property
    def isa_flags(self) -> dict[str, tuple[str, ...]]:
        """The compiler flags for each instruction set, baseline first."""
        wider = INSTRUCTION_SETS.get(self.architecture, {})
        return {"baseline": ()} | {
            isa: (f"-DISA={isa}", f"-DFLATWOOD_{isa.upper()}", *flags) for isa, flags in wider.items()
        }
