"""Calls a compiled file that this process cannot load, through runner.c, natively or under qemu-user."""

from __future__ import annotations

import os
import re
import shutil
import struct
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias, cast

import numpy as np

from flatwood import checking
from flatwood.errors import MismatchError, ToolchainError
from flatwood.toolchain.build_directory import Workshop
from flatwood.toolchain.platforms import Target
from flatwood_runtime import Predictor
from flatwood_runtime.files import check_image
from flatwood_runtime.mapping import forbids_code
from flatwood_runtime.native import ISAS, TYPES, Array, Rows

RUNNER = "runner"
# The first word of a request. See runner.c.
_ISA_IN_USE, _STATUS_TEXT, _ENCODE_MANY, _SCORE, _TOP_K = range(5)
_N_INPUTS, _N_WORDS = 4, 16
_REPLY = struct.Struct("<3q")

# A status, a row and a column.
Outcome: TypeAlias = tuple[int, int, int]


def why_not_runnable(workshop: Workshop) -> str | None:
    """What keeps this machine from running the target's files. If nothing does, the runner is ready."""
    here, target = Target.named(None), workshop.toolchain.target
    if target.loads_here:
        return None
    if target.system != "linux" or here.system != "linux":
        return f"this machine cannot run {target.triple}"
    if target.architecture == here.architecture and target.libc == "gnu":
        return f"this machine lacks glibc 2.{target.glibc}"
    if target.architecture != here.architecture and not _emulator(target):
        return f"running {target.triple} here needs qemu-{target.architecture}, from qemu-user"
    loader = f"ld-musl-{target.architecture}.so.1" if target.libc == "musl" else "libc.so.6"
    libraries = _system_root(target) / "lib"
    if not (libraries / loader).exists():
        return f"running {target.triple} here needs its C library, {libraries / loader}"
    versions = re.findall(rb"\0GLIBC_2\.(\d+)", (libraries / loader).read_bytes())
    if target.libc == "gnu" and max(map(int, versions), default=0) < target.glibc:
        return f"{libraries / loader} is older than glibc 2.{target.glibc}"
    if target.architecture == here.architecture and forbids_code(workshop.directory):
        raise ToolchainError(
            f"checking a file for {target.triple} runs a program in {workshop.directory.parent}, "
            "which is mounted noexec; set TMPDIR to another folder"
        )
    workshop.toolchain.run(workshop.directory, ["-O1", "-dynamic", f"{RUNNER}.c", "-ldl", "-o", RUNNER])
    return None


def check_on_target(expectation: checking.Expectation, library: Path, target: Target) -> checking.CheckReport:
    if target.loads_here:
        return checking.check(expectation, library)
    command = [str(library.with_name(RUNNER))]
    is_emulated = target.architecture != Target.named(None).architecture
    if is_emulated:
        command = [str(_emulator(target)), "-cpu", "max", "-L", str(_system_root(target)), *command]
    with remote_predictors(command, library) as predictors:
        report = checking.check(expectation, library, predictors)
    return replace(report, isas=tuple(f"{isa} under qemu" if is_emulated else isa for isa in report.isas))


@contextmanager
def remote_predictors(runner: Sequence[str], library: Path) -> Iterator[dict[str, Predictor]]:
    """A predictor for each of the file's instruction sets that the `runner` command can run."""
    description = check_image(library.read_bytes(), library.name)
    command = [*runner, str(library.absolute()), description["build"]["prefix"]]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            libraries = [RemoteLibrary(process, ISAS.index(isa)) for isa in description["build"]["isas"]]
            yield {str(ISAS[each.isa_in_use()]): Predictor(each, description) for each in libraries}  # type: ignore[arg-type]
        finally:
            process.kill()
            with suppress(BrokenPipeError):
                process.communicate()


class RemoteLibrary:
    """As much of the runtime's `Library` as scoring needs. One thread at a time may call it."""

    def __init__(self, process: subprocess.Popen[bytes], isa: int) -> None:
        self._process, self._isa = process, isa

    def isa_in_use(self) -> int:
        return self._call([_ISA_IN_USE, self._isa])[0]

    def status_text(self, status: int) -> str:
        text = np.empty(200, np.uint8)
        self._call([_STATUS_TEXT, status], result=text)
        return text.tobytes().partition(b"\0")[0].decode()

    def score(self, output: int, rows: Rows, result: Array, result_type: int, n_jobs: int) -> Outcome | None:
        return self._call_on(rows, [_SCORE, output, result_type, n_jobs], None, result)

    def score_array(self, *details: Any) -> None:
        """There is no short way to another process."""

    def top_k(
        self, output: int, rows: Rows, allowed: Array | None, positions: Array, scores: Array, n_jobs: int
    ) -> Outcome | None:
        both = np.empty((2, *scores.shape))
        fault = self._call_on(rows, [_TOP_K, output, scores.shape[1], n_jobs], allowed, both)
        positions[:], scores[:] = both[0].view(np.int64), both[1]
        return fault

    def encode_many(self, column: int, texts: Any, offsets: Array, codes: Array) -> int:
        words = [_ENCODE_MANY, column, TYPES.index(offsets.dtype), len(codes)]
        return self._call(words, (np.frombuffer(texts, np.uint8), offsets), codes)[0]

    def fill_plain(self, sources: list[Any], *details: Any) -> Iterable[int]:
        return range(len(sources))

    def _call_on(self, rows: Rows, words: list[int], allowed: Array | None, result: Array) -> Outcome | None:
        values, starts = rows.values, rows.row_starts
        by_column = values.flags.f_contiguous and not values.flags.c_contiguous
        strides = (1, rows.shape[0]) if by_column else (rows.shape[1], 1)
        types = TYPES.index(values.dtype), 0 if starts is None else TYPES.index(starts.dtype)
        fields = *types, *rows.shape, *strides, values.size, rows.float32_groups
        inputs = values.T if by_column else values, starts, rows.column_indices, allowed
        outcome = self._call([*words, self._isa, *fields], inputs, result)
        return outcome if outcome[0] else None

    def _call(
        self, words: list[int], inputs: Sequence[Array | None] = (), result: Array | None = None
    ) -> Outcome:
        blocks = [b"" if array is None else array.tobytes() for array in inputs]
        blocks += [b""] * (_N_INPUTS - len(blocks))
        n_result = 0 if result is None else result.nbytes
        request = [*map(len, blocks), n_result, *words, *[0] * (_N_WORDS - len(words))]
        requests, replies = cast(BinaryIO, self._process.stdin), cast(BinaryIO, self._process.stdout)
        with suppress(BrokenPipeError):  # the short reply tells
            requests.writelines([*((word % (1 << 64)).to_bytes(8, "little") for word in request), *blocks])
            requests.flush()
        if len(reply := replies.read(_REPLY.size + n_result)) < _REPLY.size + n_result:
            raise MismatchError(
                f"the compiled file failed on its target, with exit status {self._process.wait()}"
            )
        if result is not None:
            result[...] = np.frombuffer(reply, result.dtype, offset=_REPLY.size).reshape(result.shape)
        return _REPLY.unpack_from(reply)


def _emulator(target: Target) -> str | None:
    return shutil.which(f"qemu-{target.architecture}") or shutil.which(f"qemu-{target.architecture}-static")


def _system_root(target: Target) -> Path:
    """Where the target's C library is: for another processor, where Debian's cross packages put it."""
    if target.architecture == Target.named(None).architecture:
        return Path("/")
    return Path(os.environ.get("QEMU_LD_PREFIX") or f"/usr/{target.architecture}-linux-{target.libc}")
