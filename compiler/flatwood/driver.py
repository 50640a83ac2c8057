"""model -> IR -> passes -> tables -> C -> library -> check -> output"""

import os
import time
from collections.abc import Callable

from flatwood import __version__, checking
from flatwood.codegen import binding
from flatwood.codegen.project import emit
from flatwood.lowering import lower
from flatwood.options import BuildOptions
from flatwood.passes import optimise
from flatwood.report import BuildReport
from flatwood.toolchain.build_directory import open_workshop
from flatwood.toolchain.compilers import Toolchain
from flatwood.toolchain.platforms import Target
from flatwood.toolchain.publishing import Destination
from flatwood.toolchain.runner import check_on_target, why_not_runnable
from flatwood_runtime.float_mode import in_standard_mode

__all__ = ["BuildOptions", "BuildReport", "build"]


@in_standard_mode
def build(
    model: object,
    output: str | os.PathLike[str],
    options: BuildOptions,
    progress: Callable[[str], None] = lambda stage: None,
) -> BuildReport:
    """Compiles `model`, an object or a path. `output` changes only once the new file has passed its check."""
    started = time.perf_counter()
    destination, target = Destination(output, model, options), Target.named(options.target)
    options.check_data(destination.output)
    with open_workshop(Toolchain.find(target)) as workshop:
        if destination.module:
            workshop.start_binding()

        progress("reading the model")
        imported = checking.import_for(model, options.trust_pickle, options.data)
        (original, expect), notes = checking.put_off(imported, options.data), imported.notes
        del imported  # so that a large source can leave memory
        progress("laying out the tables")
        optimised = optimise(original)
        lowered = lower(optimised, options.strategy)
        facts: dict[str, object] = {"flatwood": __version__, "tags": dict(options.tags)}
        if options.explain:
            from flatwood.lowering.shap.tables import add_explainer

            lowered, facts["expected_value"] = add_explainer(lowered, original, optimised)
        project = emit(
            optimised, lowered, workshop.directory, target, options.prefix, facts, options.freestanding
        )
        if destination.module:
            binding.add_shim(project, destination.module, options.prefix)
        destination.gather_sources(project)

        progress("compiling")
        workshop.start(project.compilations)
        obstacle = why_not_runnable(workshop)
        expectation = None if obstacle else expect()
        library = workshop.link(destination.output.name)

        progress("checking the answers")
        check = check_on_target(expectation, library, target) if expectation else None
        destination.publish(library)
    seconds = time.perf_counter() - started
    return BuildReport.of(original, destination.output, lowered.strategy, seconds, check, obstacle, notes)
