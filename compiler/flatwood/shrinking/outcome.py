"""What a search found, and which candidate it stands behind: as sentences, a table, JSON and a page."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from flatwood.ir.arrays import Floats
from flatwood.ranking.bootstrap import LEVEL, Interval
from flatwood.ranking.page import Section, Series, Table, line_chart, render
from flatwood.shrinking.compiled import Cost
from flatwood.shrinking.quality import Quality

# The frontier leaves out what loses more than so many budgets, but always shows its best few.
SHOWN_BUDGETS = 10
FEWEST_SHOWN = 5


@dataclass(frozen=True, eq=False)
class Trial:
    """loss: the big model's quality less this one's, so a gain is negative."""

    method: str
    model: Any
    cost: Cost
    loss: Interval

    def __str__(self) -> str:
        return f"{self.method}, {self.cost.trees:,} tree{'s' * (self.cost.trees != 1)}"


@dataclass(frozen=True, eq=False)
class Outcome:
    """name, cost, baseline: the big model's. baseline: (units,) its quality on each query or row."""

    name: str
    cost: Cost
    baseline: Floats
    quality: Quality
    max_loss: float
    trials: list[Trial] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def pick(self) -> Trial | None:
        """The cheapest whose whole interval is within the budget. The best mean would flatter the lucky."""
        return min((t for t in self.trials if t.loss.high <= self.max_loss), key=_price, default=None)

    @property
    def closest(self) -> Trial | None:
        """The one that the smallest budget would admit."""
        return min(self.trials, key=lambda trial: trial.loss.high, default=None)

    @property
    def verdict(self) -> Literal["met", "too little data", "missed"]:
        if self.pick:
            return "met"
        return "too little data" if any(t.loss.mean < self.max_loss for t in self.trials) else "missed"

    def frontier(self) -> list[Trial]:
        """From the cheapest, those that lose less than every cheaper one, and the one that is reported."""
        front, least, reported = [], math.inf, self.pick or self.closest
        for trial in sorted(self.trials, key=_price):
            if trial.loss.mean < least or trial is reported:
                front.append(trial)
                least = min(least, trial.loss.mean)
        limit = SHOWN_BUDGETS * self.max_loss
        return [t for t in front if t.loss.mean <= limit or t is reported or t in front[-FEWEST_SHOWN:]]

    def conclusion(self) -> str:
        metric, budget = self.quality.name, f"the budget of {self.max_loss:g}"
        if pick := self.pick:
            return (
                f"{pick}: loses {pick.loss:.4f} of {metric}, within {budget}; an estimated "
                f"{self._speedup(pick.cost)} as fast in large batches, with tables of "
                f"{_size(pick.cost.table_bytes)} for {_size(self.cost.table_bytes)}"
            )
        if (best := self.closest) is None:
            return f"nothing meets {budget}: found no model that is cheaper than this one"
        closest = f"The closest ({best}) loses {best.loss:.4f} of {metric}"
        accept = f"--max-loss {math.ceil(best.loss.high * 1e4) / 1e4:g} would accept it"
        if self.verdict == "missed":
            return f"nothing meets {budget}. {closest}; {accept}"
        return (
            f"{self._sample} are too few to tell whether anything meets {budget}. "
            f"{closest}. Validate on more {self.quality.unit}; or {accept}"
        )

    def table(self) -> Table:
        value, pick = self.baseline.mean(), self.pick

        def row(name: str, cost: Cost, *figures: str) -> list[str]:
            return [name, f"{cost.trees:,}", _size(cost.table_bytes), self._speedup(cost), *figures]

        rows = [
            row(t.method, t.cost, f"{value - t.loss.mean:.4f}", f"{t.loss:+.4f}", "chosen" * (t is pick))
            for t in self.frontier()
        ]
        header = ["model", "trees", "tables", "est. speed", self.quality.name, "loss", ""]
        return Table(header, [*rows, row(self.name, self.cost, f"{value:.4f}", "", "")])

    def conventions(self) -> list[str]:
        return [
            f"Tried {len(self.trials):,} models on {self._sample}. Intervals are paired, at {LEVEL:.0%}.",
            "Speeds are the compiler's estimates for large batches; `flatwood bench` measures them.",
            *self.notes,
        ]

    def as_dict(self) -> dict[str, Any]:
        def entry(trial: Trial) -> dict[str, Any]:
            return {"method": trial.method, **asdict(trial.cost), "loss": asdict(trial.loss)}

        return {
            "metric": self.quality.name,
            self.quality.unit: len(self.baseline),
            "max_loss": self.max_loss,
            "verdict": self.verdict,
            "model": {"estimator": self.name, **asdict(self.cost), "value": float(self.baseline.mean())},
            "chosen": self.pick and entry(self.pick),
            "closest": self.closest and entry(self.closest),
            "candidates": len(self.trials),
            "frontier": list(map(entry, self.frontier())),
            "notes": self.notes,
        }

    def page(self, model_name: str) -> str:
        charts, front, loss = [], self.frontier(), f"loss of {self.quality.name}"
        sides: list[tuple[str, str, Callable[[Trial], float]]] = [
            ("Loss by speed", "estimated speed-up", lambda t: self.cost.cycles / t.cost.cycles),
            ("Loss by size", "tables, kB", lambda t: t.cost.table_bytes / 1e3),
        ]
        for title, label, x_of in sides if front else []:
            shown = sorted(front, key=x_of)
            x = list(map(x_of, shown))
            lines = [
                Series("mean", x, [t.loss.mean for t in shown], 0),
                Series("top of the interval", x, [t.loss.high for t in shown], 5),
                Series("budget", [x[0], x[-1]], [self.max_loss] * 2, 1),
                *(Series("chosen", [x_of(t)], [t.loss.high], 6) for t in shown if t is self.pick),
            ]
            charts.append(line_chart(title, label, loss, lines, log_x=True))
        section = Section("Quality and cost", " ".join(self.conventions()), [self.table()], charts)
        return render(f"Shrinking {model_name}", self.conclusion() + ".", [section])

    @property
    def _sample(self) -> str:
        return f"{len(self.baseline):,} validation {self.quality.unit}"

    def _speedup(self, cost: Cost) -> str:
        ratio = self.cost.cycles / cost.cycles
        return f"{ratio:,.{int(ratio < 10)}f}x"


def _price(trial: Trial) -> tuple[float, int]:
    return trial.cost.cycles, trial.cost.table_bytes


def _size(n_bytes: int) -> str:
    return f"{n_bytes / 1e6:,.1f} MB" if n_bytes >= 1e6 else f"{n_bytes / 1e3:.1f} kB"
