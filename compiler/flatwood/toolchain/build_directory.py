"""A temporary folder in which compilers work in the background. Nothing of it outlives the build."""

import errno
import os
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from pathlib import Path

from flatwood.codegen import binding
from flatwood.codegen.project import Compilation
from flatwood.toolchain.compilers import Toolchain
from flatwood.toolchain.truncation import move_headers_to_end
from flatwood_runtime.files import seal


class Workshop:
    def __init__(self, toolchain: Toolchain, directory: Path, pool: ThreadPoolExecutor) -> None:
        self.toolchain, self.directory, self._pool = toolchain, directory, pool
        self._objects: list[Future[Path]] = []
        self._is_importable = False

    def start(self, compilations: Iterable[Compilation]) -> None:
        self._objects += [
            self._pool.submit(self.toolchain.compile, self.directory, job) for job in compilations
        ]

    def start_binding(self) -> None:
        """It is the same for every model, so it need not wait for one."""
        self._is_importable = True
        apart = self.directory / "binding"  # from the model's headers, which have its prefix
        apart.mkdir()
        source, flags = binding.translated_source(), binding.compile_flags(apart)
        self._objects.append(
            self._pool.submit(self.toolchain.compile_once, source, flags, apart / "binding.o")
        )

    def link(self, name: str) -> Path:
        """Waits for the objects, but not past the first failure, and returns the library."""
        for finished in as_completed(self._objects):
            finished.result()
        # Only macOS keeps a library's name inside it.
        library = self.directory / (name if self.toolchain.target.system == "macos" else "library.so")
        self.toolchain.link([compiled.result() for compiled in self._objects], library)
        if self._is_importable:
            move_headers_to_end(library)
        seal(library)
        return library


@contextmanager
def open_workshop(toolchain: Toolchain) -> Iterator[Workshop]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # One more than the cores: on two, the third instruction set would otherwise be compiled alone at the end.
    with (
        tempfile.TemporaryDirectory(prefix="flatwood-") as directory,
        ThreadPoolExecutor((cores or 1) + 1) as pool,
    ):
        try:
            yield Workshop(toolchain, Path(directory), pool)
        except OSError as error:
            # What fails elsewhere names its own file.
            is_inside = error.filename is None or str(error.filename).startswith(directory)
            if error.errno not in (errno.ENOSPC, errno.EDQUOT) or not is_inside:
                raise
            remedy = f"{error.strerror}; make room there, or set TMPDIR to another folder"
            raise OSError(error.errno, remedy, tempfile.gettempdir()) from error
        finally:
            toolchain.processes.stop()
