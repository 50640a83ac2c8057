"""model -> IR -> passes -> tables -> C -> library -> check -> output"""

import os
import shutil
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from flatwood import __version__, binding, checking
from flatwood.emit import Compilation, emit
from flatwood.frontends import import_model
from flatwood.lowering import lower
from flatwood.options import BuildOptions, module_name
from flatwood.passes import optimise
from flatwood.publishing import check_destination, publish
from flatwood.report import BuildReport
from flatwood.targets import Target
from flatwood.toolchain import Toolchain
from flatwood_runtime.files import seal

__all__ = ["BuildOptions", "BuildReport", "build"]


def build(
    model: object,
    output: str | os.PathLike[str],
    options: BuildOptions,
    progress: Callable[[str], None] = lambda stage: None,
) -> BuildReport:
    """Compiles `model`, an object or a path. `output` changes only once the new file has passed its check."""
    started, output = time.perf_counter(), Path(output)
    check_destination(output, model)
    name = module_name(output) if options.python else None
    toolchain = Toolchain.find(Target.named(options.target))

    with (
        tempfile.TemporaryDirectory(prefix="flatwood-") as temporary,
        ThreadPoolExecutor(os.cpu_count()) as pool,
    ):
        directory, objects = Path(temporary), []
        if name:
            flags = binding.compile_flags()
            objects.append(
                pool.submit(
                    toolchain.compile_once, binding.translated_source(), flags, directory / "binding.o"
                )
            )

        progress("reading the model")
        imported = import_model(model, options.trust_pickle)
        progress("laying out the tables")
        optimised = optimise(imported.model)
        lowered = lower(optimised, options.strategy)
        facts: dict[str, object] = {"flatwood": __version__, "tags": dict(options.tags)}
        if options.explain:
            from flatwood.explaining.lowering import add_explainer

            lowered, facts["expected_value"] = add_explainer(lowered, imported.model, optimised)
        project = emit(optimised, lowered, directory, toolchain.target, options.prefix, facts)
        if name:
            (directory / "module.c").write_text(binding.shim_source(name))
            project.compilations.append(Compilation("module.c", "module.o"))
        if options.emit_source:
            shutil.copytree(
                directory, options.emit_source, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.o")
            )

        progress("compiling")
        objects += [pool.submit(toolchain.compile, directory, job) for job in project.compilations]
        expectation = None if options.target else checking.prepare(imported)
        library = directory / "library.so"
        toolchain.link([compiled.result() for compiled in objects], library)
        seal(library)

        progress("checking the answers")
        check = expectation and checking.check(expectation, library)
        publish(library, output)
    return BuildReport.of(imported.model, output, lowered.strategy, time.perf_counter() - started, check)
