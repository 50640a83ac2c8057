"""The kernels that a lowering chose, as text for `inspect --plan`."""

from flatwood.lowering import Lowered
from flatwood.lowering.kernel import Kernel
from flatwood.lowering.parameters import Definitions

LISTED_TABLES = 4


def format_plan(lowered: Lowered) -> str:
    """A paragraph for each vectorizer and scorer, and one for the rest. Cycles are only estimates."""
    parts = {
        f"vectorizer {i}": {"kernel": each.header, "tables": _sizes(Definitions.of(each))}
        for i, each in enumerate(lowered.vectorizers)
    }
    parts |= {f"scorer {i}: {kernel.strategy}": _facts(kernel) for i, kernel in enumerate(lowered.kernels)}
    parts["whole model"] = {
        "cycles a row": f"about {lowered.api.row_cycles:,}",
        "rows at once": f"up to {lowered.api.chunk_rows:,}",
        "other tables": _sizes(Definitions.of(lowered.api, lowered.categories)),
    }
    return "\n\n".join(
        "\n".join([title, *(f"  {name:14}{fact}" for name, fact in facts.items())])
        for title, facts in parts.items()
    )


def _facts(kernel: Kernel) -> dict[str, str]:
    columns = kernel.columns
    how = "computed from" if columns.dense_steps else "read from"
    source = f"{columns.n_read:,} of {columns.screen.n_inputs:,} inputs"
    return {
        "kernel": kernel.parameters.header,
        "features": f"{columns.n_features:,}, {how} {source}",
        **kernel.choices,
        "cycles a row": f"about {kernel.row_cycles:,.0f}",
        "tables": _sizes(kernel.definitions),
    }


def _sizes(definitions: Definitions) -> str:
    sizes = {name: table.nbytes for name, table in definitions.tables.items() if table.size}
    names = sorted(sizes, key=sizes.__getitem__, reverse=True)
    listed = [f"{name} {sizes[name]:,}" for name in names[:LISTED_TABLES]]
    if len(names) > LISTED_TABLES:
        listed.append(f"{len(names) - LISTED_TABLES} more")
    return f"{sum(sizes.values()):,} bytes: {', '.join(listed)}"
