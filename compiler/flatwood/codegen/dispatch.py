"""The C that joins the API to the scorers, each of which is compiled once for each instruction set."""

import json
from collections.abc import Callable, Sequence

from flatwood.lowering.parameters import Code
from flatwood.toolchain.platforms import ARCHITECTURES
from flatwood_runtime.abi import ISA_NAMES


def export_scorer(index: int) -> str:
    """The end of a scorer's source, which names it after the instruction set in the compiler's flags."""
    return (
        "#ifndef ISA\n#define ISA baseline\n#endif\n"
        f"HIDDEN const scorer INTERNAL(JOIN(scorer{index}_, ISA)) = {{scratch_size, score}};"
    )


def export_vectorizer(index: int) -> str:
    """The end of a vectorizer's source, which gives it the name that `make_row` calls."""
    signature = f"HIDDEN flatwood_status INTERNAL(vectorizer{index})(span text, entries *e)"
    return f"{signature} {{ return count_terms(text, e); }}"


def isa_names() -> Code:
    """ISA_NAMES, from the enum in flatwood.h."""
    return Code(f"#define ISA_NAMES {', '.join(map(json.dumps, ISA_NAMES))}")


def built_isas(vectorised: Sequence[bool]) -> Code:
    """BUILT_ISAS. `vectorised` says of each scorer whether it has more than the baseline."""

    def define(isas: list[str]) -> str:
        return (
            f"#define BUILT_ISAS {sum(1 << ISA_NAMES.index(isa) for isa in isas):#x} /* {', '.join(isas)} */"
        )

    return _by_architecture(define, any(vectorised))


def scorer_table(vectorised: Sequence[bool]) -> Code:
    """`scorers`, by instruction set and scorer."""

    def define(isas: list[str]) -> str:
        rows = {
            isa: [f"INTERNAL(scorer{i}_{isa if each else 'baseline'})" for i, each in enumerate(vectorised)]
            for isa in isas
        }
        distinct = dict.fromkeys(name for row in rows.values() for name in row)
        lines = [f"extern HIDDEN const scorer {name};" for name in distinct]
        lines.append(f"static const scorer *const scorers[][{len(vectorised)}] = {{")
        lines += [f"    [FLATWOOD_ISA_{isa.upper()}] = {{&{', &'.join(row)}}}," for isa, row in rows.items()]
        return "\n".join([*lines, "};"])

    return _by_architecture(define, any(vectorised))


def _by_architecture(define: Callable[[list[str]], str], is_vectorised: bool) -> Code:
    """The sources suit every platform, so the preprocessor picks among the architectures."""
    if not is_vectorised:
        return Code(define(["baseline"]))
    cases = [f"defined(__{each.name}__)\n{define([*each.isa_flags])}" for each in ARCHITECTURES]
    return Code("#if " + "\n#elif ".join(cases) + f"\n#else\n{define(['baseline'])}\n#endif")
