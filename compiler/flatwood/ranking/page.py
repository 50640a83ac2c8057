"""One self-contained HTML page of tables and charts. Every text in it is escaped."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.resources import files
from importlib.util import find_spec
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined
from markupsafe import Markup
from numpy.typing import ArrayLike

from flatwood.errors import FlatwoodError

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
MAX_LABEL_LENGTH = 28
STYLE = {
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "grid.color": "#e8e8e8",
    "svg.fonttype": "none",
    "text.parse_math": False,
}


@dataclass(frozen=True)
class Series:
    """One line of a chart. Its colour is a position in COLOURS."""

    name: str
    x: ArrayLike
    y: ArrayLike
    colour: int


@dataclass(frozen=True)
class Chart:
    """A finished drawing. Its legend pairs names with their colours."""

    title: str
    svg: Markup
    legend: Sequence[tuple[str, str]] = ()


@dataclass(frozen=True)
class Table:
    """Cells as texts, for the page or the terminal."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Section:
    """A heading with a paragraph, tables and charts."""

    title: str
    text: str
    tables: Sequence[Table] = ()
    charts: Sequence[Chart] = ()


def require_matplotlib() -> None:
    """Refuse a report before the work starts, if it could not be drawn."""
    if not find_spec("matplotlib"):
        raise FlatwoodError("a report needs Matplotlib; run: pip install 'flatwood[report]'")


def render(title: str, subtitle: str, sections: Sequence[Section]) -> str:
    """The page as HTML."""
    source = files(__package__).joinpath("page.html.j2").read_text("utf-8")
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return environment.from_string(source).render(title=title, subtitle=subtitle, sections=sections)


def line_chart(title: str, x_label: str, y_label: str, lines: Sequence[Series], log_x: bool = False) -> Chart:
    """Several series on one pair of axes."""
    with _axes(title, x_label, y_label) as axes:
        for line in lines:
            axes.plot(line.x, line.y, "o-", color=_colour(line.colour), markersize=3.5)
        if log_x:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter("" if np.ptp(np.log10(axes.get_xlim())) > 1 else "{x:g}")
        else:
            axes.xaxis.get_major_locator().set_params(integer=True)
        return Chart(title, _svg(axes), [(line.name, _colour(line.colour)) for line in lines])


def bar_chart(title: str, x_label: str, labels: Sequence[str], values: ArrayLike, colour: int) -> Chart:
    """Horizontal bars, the first on top."""
    with _axes(title, x_label, "") as axes:
        short = [text if len(text) <= MAX_LABEL_LENGTH else text[:MAX_LABEL_LENGTH] + "…" for text in labels]
        axes.barh(range(len(labels)), values, tick_label=short, color=_colour(colour))
        axes.invert_yaxis()
        axes.locator_params("x", nbins=5)
        axes.grid(False, axis="y")
        return Chart(title, _svg(axes))


def difference_chart(title: str, y_label: str, differences: ArrayLike, colour: int) -> Chart:
    """One difference for each query, from the greatest gain to the greatest loss."""
    with _axes(title, "queries, from best to worst", y_label) as axes:
        values = np.sort(differences)[::-1]
        # A thousand steps are all that a screen shows.
        edges = np.unique(np.linspace(0, len(values), 1001).round().astype(int))
        heights = values[(edges[:-1] + edges[1:]) // 2]
        axes.stairs(np.maximum(heights, 0), edges, fill=True, color=_colour(colour))
        axes.stairs(np.minimum(heights, 0), edges, fill=True, color="#888888")
        return Chart(title, _svg(axes), [("wins", _colour(colour)), ("losses", "#888888")])


def _colour(position: int) -> str:
    return COLOURS[position % len(COLOURS)]


@contextmanager
def _axes(title: str, x_label: str, y_label: str) -> Iterator[Any]:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    # The salt keeps the ids of one page's charts apart, and the same from run to run.
    with rc_context(STYLE | {"svg.hashsalt": ascii(title)}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text
        yield Figure((4.8, 3.2), layout="constrained").add_subplot(xlabel=x_label, ylabel=y_label)


def _svg(axes: Any) -> Markup:
    text = io.StringIO()
    axes.figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return Markup(text.getvalue()[text.getvalue().index("<svg") :])
