"""Prints the measured times as Markdown and draws them: python -m benchmarks.forests.page FOLDER CHART.svg"""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure

SIZES = ("1", "100", "10000")
GENERAL_TARGET = 3
TARGETS = {
    "lightgbm-1000x64": (5, 15, 25),
    "lightgbm-500x255": (4, 9, 16),
    "xgboost-500xd6": (5, 11, 10),
    "catboost-1000xd6": (3.5, 3, 3),
    "sklearn-gbrt-300xd4": (13, 7, 7),
    "sklearn-forest-100": (20, 8, 4),
    "sklearn-extratrees-100": (18, 10, 5),
}

# Microseconds per row, by contender.
Cell = dict[str, float]


def fastest_peer(cell: Cell) -> str:
    return min(cell.keys() - {"flatwood"}, key=cell.__getitem__)


def ratio(cell: Cell) -> float:
    return cell[fastest_peer(cell)] / cell["flatwood"]


def times_text(cell: Cell) -> str:
    return f"{cell['flatwood']:.3g} / {cell[fastest_peer(cell)]:.3g} {fastest_peer(cell)}"


def ratio_text(cell: Cell | None, target: float = GENERAL_TARGET) -> str:
    """Bold where it falls short."""
    if cell is None:
        return "–"  # noqa: RUF001
    return f"{ratio(cell):.1f}x" if ratio(cell) >= target else f"**{ratio(cell):.2f}x**"


def ratios_text(cells: dict[str, Cell]) -> str:
    return " / ".join(ratio_text(cells[size]) for size in SIZES if size in cells)


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for cells in header, ["---"] * len(header), *rows:
        print(f"| {' | '.join(cells)} |")
    print()


def print_tables(times: dict[str, dict[str, dict[str, Cell]]]) -> None:
    reference = []
    for name, targets in TARGETS.items():
        cells = [times[name]["float32"][size] for size in SIZES]
        texts = [f"{times_text(c)}: {ratio_text(c, goal)}" for c, goal in zip(cells, targets, strict=True)]
        reference.append([name, *texts])
    print_table(["Model", "1 row", "100 rows", "10,000 rows"], reference)

    sizes = sorted({size for model in times.values() for size in model["float32"]}, key=int)
    by_size = [[name, *(ratio_text(model["float32"].get(s)) for s in sizes)] for name, model in times.items()]
    print_table(["Model", *(f"{int(size):,}" for size in sizes)], by_size)

    for ways in ["float64", "fortran", "dataframe", "csr"], ["load", "rank", "c", "predict_one"]:
        by_way = [
            [name, *(ratios_text(model.get(way, {})) for way in ways)]
            for name, model in times.items()
            if model.keys() & ways
        ]
        print_table(["Model", *ways], by_way)


def draw(times: dict[str, dict[str, dict[str, Cell]]], path: Path) -> None:
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    for axes, size in zip(figure.subplots(1, len(SIZES), sharey=True), SIZES, strict=True):
        ratios = [ratio(times[name]["float32"][size]) for name in TARGETS]
        axes.bar_label(axes.barh(list(TARGETS), ratios, color="#2a6f4e"), fmt="%.1fx", padding=3)
        axes.set(
            title=f"{int(size):,} row{'s' * (size != '1')} a call", xticks=[], xlim=(0, 1.25 * max(ratios))
        )
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.axes[0].invert_yaxis()
    figure.suptitle("The fastest peer's time, divided by flatwood's")
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


if __name__ == "__main__":
    records = sorted(Path(sys.argv[1]).glob("*.times.json"))
    measured = {path.name.removesuffix(".times.json"): json.loads(path.read_text()) for path in records}
    print_tables({name: measured[name] for name in TARGETS} | measured)
    draw(measured, Path(sys.argv[2]))
