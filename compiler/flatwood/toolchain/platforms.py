"""The platforms that a model can be built for, as data."""

import platform
import re
import sys
import sysconfig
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

# The first glibc that ran on both architectures, and the floor of a target that names none.
OLDEST_GLIBC = 17

_TRIPLE = re.compile(r"(x86_64|aarch64)-(?:macos|linux-(musl|gnu)(?:(?<=gnu)\.2\.([0-9]{1,3}))?)")


@dataclass(frozen=True)
class Target:
    """
    libc: "gnu" or "musl" on Linux.
    glibc: the x of the oldest glibc 2.x on which a file from zig must load.
    is_named: chosen by the user, and so built by zig even if it is this machine.
    """

    architecture: str
    system: str
    libc: str | None = None
    glibc: int = OLDEST_GLIBC
    is_named: bool = False

    @classmethod
    def named(cls, triple: str | None) -> "Target":
        """None is this machine."""
        if triple is None:
            machine = platform.machine().lower().replace("arm64", "aarch64").replace("amd64", "x86_64")
            if sys.platform != "linux":
                return cls(machine, "macos" if sys.platform == "darwin" else sys.platform)
            is_musl = "musl" in (sysconfig.get_config_var("HOST_GNU_TYPE") or "")
            return cls(machine, "linux", "musl" if is_musl else "gnu")
        if not (parts := _TRIPLE.fullmatch(triple)):
            raise UsageError(
                f"unknown target {triple!r}; expected x86_64 or aarch64, followed by -linux-gnu, "
                "-linux-gnu.2.28 (a glibc floor), -linux-musl or -macos. Build others from --emit-source"
            )
        architecture, libc, glibc = parts[1], parts[2], int(parts[3] or OLDEST_GLIBC)
        if glibc < OLDEST_GLIBC:
            raise UsageError(f"the lowest glibc floor is 2.{OLDEST_GLIBC}; got {triple!r}")
        return cls(architecture, "linux" if libc else "macos", libc, glibc, is_named=True)

    @property
    def triple(self) -> str:
        """As zig spells it."""
        libc = {"gnu": f"-gnu.2.{self.glibc}", "musl": "-musl", None: ""}[self.libc]
        return f"{self.architecture}-{self.system}{libc}"

    @property
    def loads_here(self) -> bool:
        """Whether this process can load the target's files."""
        here = Target.named(None)
        if (self.architecture, self.system, self.libc) != (here.architecture, here.system, here.libc):
            return False
        if self.is_named and self.libc == "gnu":
            return self.glibc <= int(platform.libc_ver()[1].split(".")[1])
        return True

    @property
    def isa_flags(self) -> dict[str, tuple[str, ...]]:
        """The compiler flags for each instruction set, baseline first."""
        return {"baseline": ()} | wider_isa_flags(self.architecture)


def wider_isa_flags(architecture: str) -> dict[str, tuple[str, ...]]:
    """The compiler flags for each instruction set beyond the baseline."""
    return {
        isa: (f"-DISA={isa}", f"-DFLATWOOD_{isa.upper()}", *flags)
        for isa, flags in INSTRUCTION_SETS.get(architecture, {}).items()
    }
