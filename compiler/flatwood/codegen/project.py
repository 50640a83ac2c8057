"""Writes a lowered model out as a folder of C sources."""

import hashlib
import json
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from numpy.typing import NDArray

from flatwood.codegen.description import JSON_OFFSET, describe
from flatwood.codegen.freestanding import fit_on_stack
from flatwood.errors import ModelError
from flatwood.ir import Model
from flatwood.lowering import Lowered
from flatwood.lowering.steps.head import count_leaf_numbers
from flatwood.lowering.unit import Unit, c_literal, c_type
from flatwood.toolchain.platforms import INSTRUCTION_SETS, Target
from flatwood_runtime.abi import ISA_NAMES
from flatwood_templates import ROOT, abi

MAX_TABLE_BYTES = 2_000_000_000
ALIGNMENT = 64
# Up to this size a table is written as C, where the compiler can fold its values into the code.
SMALL_TABLE = 256

_JINJA = jinja2.Environment(
    loader=jinja2.FileSystemLoader(ROOT / "glue"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_JINJA.filters |= {
    "literal": c_literal,
    "c_type": c_type,
    "shell_words": shlex.join,
    "initialiser": lambda table: ", ".join(map(c_literal, table.ravel())) or "0",
}


@dataclass(frozen=True)
class Compilation:
    """One object file: a source, and the flags for its instruction set."""

    source: str
    object: str
    flags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Project:
    """
    compilations: for the target.
    vectorised: the sources that are compiled for each instruction set.
    freestanding: plain C99, with its tables as C text, no heap and no threads.
    """

    directory: Path
    compilations: list[Compilation]
    vectorised: list[str]
    freestanding: bool


def render(template: str, **values: Any) -> str:
    return _JINJA.get_template(f"{template}.j2").render(**values)


def emit(
    model: Model,
    lowered: Lowered,
    directory: Path,
    target: Target,
    prefix: str,
    facts: Mapping[str, Any],
    freestanding: bool = False,
) -> Project:
    """The sources suit every platform. `facts` go into the file's description, beside those known here."""
    if freestanding:
        lowered = fit_on_stack(lowered)
    vectorised = [kernel.vectorised and not freestanding for kernel in lowered.kernels]
    isa_flags = target.isa_flags if any(vectorised) else {"baseline": ()}
    fingerprint = _fingerprint(model, lowered)
    description = describe(
        model,
        {
            **facts,
            "prefix": prefix,
            "strategy": lowered.strategy,
            "top_k": lowered.api.constants["OFFERS_TOP"],
            "isas": list(isa_flags),
            "hash": fingerprint,
            "trees": sum(forest.n_trees for forest in model.forests),
            "nodes": sum(forest.n_nodes for forest in model.forests),
            "row_cycles": lowered.api.constants["ROW_CYCLES"],
            "shap_row_cycles": lowered.api.constants.get("SHAP_ROW_CYCLES"),
            "value_cycles": lowered.value_cycles,
            "n_leaf_numbers": count_leaf_numbers(model),
        },
    )
    api = lowered.api | Unit(
        {"DESCRIPTION_OFFSET": JSON_OFFSET}, {"description": np.frombuffer(description, np.uint8)}
    )
    place = (lambda table: None) if freestanding else _Blob(directory / "tables.bin").place

    def write(name: str, template: str = "", **values: Any) -> None:
        text = render(template or name, prefix=prefix, place=place, freestanding=freestanding, **values)
        (directory / name).write_text(text)

    compilations = []
    for index, kernel in enumerate(lowered.kernels):
        write(f"scorer{index}.c", "scorer.c", index=index, unit=kernel.unit, kernel=kernel.template)
        compilations += [
            Compilation(f"scorer{index}.c", f"scorer{index}_{isa}.o", isa_flags[isa])
            for isa in (isa_flags if vectorised[index] else ["baseline"])
        ]
    architectures = INSTRUCTION_SETS if any(vectorised) else {}
    write("api.c", unit=api, vectorised=vectorised, architectures=architectures, isa_numbers=ISA_NAMES)
    write("categories.c", unit=lowered.vocabulary)
    write("tables.h", alignment=ALIGNMENT)
    for header in (ROOT / "c").glob("*/*.h"):
        (directory / header.parent.name).mkdir(exist_ok=True)
        shutil.copyfile(header, directory / header.parent.name / header.name)
    write("flatwood.h", functions=[function.name for function in abi.FUNCTIONS])
    write("calls.h")
    compilations += [Compilation(f"{name}.c", f"{name}.o") for name in ("api", "categories")]
    if not freestanding:
        write("tables.c", hash=hashlib.sha256(description).hexdigest())
        compilations.append(Compilation("tables.c", "tables.o"))
    sources = [f"scorer{index}.c" for index, is_vectorised in enumerate(vectorised) if is_vectorised]
    return Project(directory, compilations, sources, freestanding)


class _Blob:
    """The file of large tables, which the assembler includes as it is."""

    def __init__(self, path: Path) -> None:
        self._path = path
        path.write_bytes(b"")

    def place(self, table: NDArray[Any]) -> int | None:
        """Appends a table and returns its offset, or None if it is small enough to be written as C."""
        if table.size <= SMALL_TABLE:
            return None
        with self._path.open("ab") as file:
            file.write(bytes(-file.tell() % ALIGNMENT))
            offset = file.tell()
            if offset + table.nbytes > MAX_TABLE_BYTES:
                raise ModelError(
                    f"the model's tables take more than {MAX_TABLE_BYTES:,} bytes, which is the limit"
                )
            file.write(np.ascontiguousarray(table).data)
        return offset


def _fingerprint(model: Model, lowered: Lowered) -> str:
    """Names what the file computes, whatever its tags, prefix and target."""
    digest = hashlib.sha256(describe(model, {}))
    for unit in (lowered.api, *(kernel.unit for kernel in lowered.kernels)):
        digest.update(json.dumps([list(map(c_literal, unit.constants.values())), unit.functions]).encode())
        for table in unit.tables.values():
            digest.update(np.ascontiguousarray(table).data)
    return digest.hexdigest()
