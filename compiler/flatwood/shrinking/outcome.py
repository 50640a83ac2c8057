"""What a search found, and which candidate it stands behind: as sentences, a table, JSON and a page."""

import math
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from flatwood.ranking.bootstrap import LEVEL, Interval
from flatwood.ranking.page import Section, Series, Table, line_chart, render
from flatwood.shrinking.compiled import Cost
from flatwood.shrinking.quality import Quality

# The frontier leaves out what loses more than so many budgets, but always shows its best few.
SHOWN_BUDGETS = 10
FEWEST_SHOWN = 5


@dataclass(frozen=True, eq=False)
class Trial:
    """losses: by each metric, the big model's figure less this one's, so a gain is negative."""

    method: str
    model: Any
    cost: Cost
    losses: dict[str, Interval]

    @property
    def mean(self) -> float:
        """The greatest of its losses."""
        return max(loss.mean for loss in self.losses.values())

    @property
    def top(self) -> float:
        """The smallest budget that admits it."""
        return max(loss.high for loss in self.losses.values())

    def describe_losses(self) -> str:
        return ", ".join(f"{loss:.4f} of {name}" for name, loss in self.losses.items())

    def __str__(self) -> str:
        return f"{self.method}, {self.cost.trees:,} tree{'s' * (self.cost.trees != 1)}"


@dataclass(frozen=True, eq=False)
class Outcome:
    """name, cost: the big model's."""

    name: str
    cost: Cost
    quality: Quality
    max_loss: float
    trials: list[Trial] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def pick(self) -> Trial | None:
        """The cheapest whose intervals are all within the budget. The best mean would flatter the lucky."""
        return min((t for t in self.trials if t.top <= self.max_loss), key=_price, default=None)

    @property
    def closest(self) -> Trial | None:
        return min(self.trials, key=lambda trial: trial.top, default=None)

    @property
    def verdict(self) -> Literal["met", "too little data", "missed"]:
        if self.pick:
            return "met"
        return "too little data" if any(t.mean < self.max_loss for t in self.trials) else "missed"

    def frontier(self) -> list[Trial]:
        """From the cheapest, those that lose less than every cheaper one, and the one that is reported."""
        front, least, reported = [], math.inf, self.pick or self.closest
        for trial in sorted(self.trials, key=_price):
            if trial.mean < least or trial is reported:
                front.append(trial)
                least = min(least, trial.mean)
        limit = SHOWN_BUDGETS * self.max_loss
        return [t for t in front if t.mean <= limit or t is reported or t in front[-FEWEST_SHOWN:]]

    def conclusion(self) -> str:
        budget = f"the budget of {self.max_loss:g}"
        if pick := self.pick:
            return (
                f"{pick}: loses {pick.describe_losses()}, within {budget}; an estimated "
                f"{self._speedup(pick.cost)} as fast in large batches, with tables of "
                f"{_size(pick.cost.table_bytes)} for {_size(self.cost.table_bytes)}"
            )
        if (best := self.closest) is None:
            return f"nothing meets {budget}: found no model that is cheaper than this one"
        closest = f"The closest ({best}) loses {best.describe_losses()}"
        enough = math.ceil(best.top * 1e4) / 1e4
        accept = [f"--max-loss {enough:g} would accept it"] if enough < 1 else []
        if self.verdict == "missed":
            return "; ".join([f"nothing meets {budget}. {closest}", *accept])
        some_fit = any(loss.high <= self.max_loss for loss in best.losses.values())
        fewer = ["hold fewer metrics with --metric"] if some_fit else []
        remedies = "; or ".join([f"Validate on more {self.quality.unit}", *fewer, *accept])
        return f"{self._sample} are too few to tell whether anything meets {budget}. {closest}. {remedies}"

    def table(self) -> Table:
        baseline, pick = self.quality.baseline, self.pick

        def row(name: str, cost: Cost, figures: Iterable[float], *rest: str) -> list[str]:
            costs = f"{cost.trees:,}", _size(cost.table_bytes), self._speedup(cost)
            return [name, *costs, *(f"{figure:.4f}" for figure in figures), *rest]

        rows = []
        for trial in self.frontier():
            figures = (baseline[name] - loss.mean for name, loss in trial.losses.items())
            worst = max(trial.losses.values(), key=lambda loss: loss.high)
            rows.append(row(trial.method, trial.cost, figures, f"{worst:+.4f}", "chosen" * (trial is pick)))
        header = ["model", "trees", "tables", "est. speed", *baseline, self._loss_label, ""]
        return Table(header, [*rows, row(self.name, self.cost, baseline.values(), "", "")])

    def conventions(self) -> list[str]:
        return [
            f"Tried {len(self.trials):,} models on {self._sample}. "
            f"Intervals are paired, and hold at {LEVEL:.0%} for all models at once.",
            "Speeds are the compiler's estimates for large batches; `flatwood bench` measures them.",
            *self.notes,
        ]

    def as_dict(self) -> dict[str, Any]:
        """Its metric, value and loss are those of the first metric; its values and losses have all."""
        first, values = self.quality.names[0], self.quality.baseline

        def entry(trial: Trial) -> dict[str, Any]:
            losses = {name: asdict(loss) for name, loss in trial.losses.items()}
            return {"method": trial.method, **asdict(trial.cost), "loss": losses[first], "losses": losses}

        return {
            "metric": first,
            self.quality.unit: self.quality.n_units,
            "max_loss": self.max_loss,
            "verdict": self.verdict,
            "model": {"estimator": self.name, **asdict(self.cost), "value": values[first], "values": values},
            "chosen": self.pick and entry(self.pick),
            "closest": self.closest and entry(self.closest),
            "candidates": len(self.trials),
            "frontier": list(map(entry, self.frontier())),
            "notes": self.notes,
        }

    def page(self, model_name: str) -> str:
        charts, front = [], self.frontier()
        sides: list[tuple[str, str, Callable[[Trial], float]]] = [
            ("Loss by speed", "estimated speed-up", lambda t: self.cost.cycles / t.cost.cycles),
            ("Loss by size", "tables, kB", lambda t: t.cost.table_bytes / 1e3),
        ]
        for title, label, x_of in sides if front else []:
            shown = sorted(front, key=x_of)
            x = list(map(x_of, shown))
            lines = [
                Series("mean", x, [t.mean for t in shown], 0),
                Series("top of the interval", x, [t.top for t in shown], 5),
                Series("budget", [x[0], x[-1]], [self.max_loss] * 2, 1),
                *(Series("chosen", [x_of(t)], [t.top], 6) for t in shown if t is self.pick),
            ]
            charts.append(line_chart(title, label, self._loss_label, lines, log_x=True))
        section = Section("Quality and cost", " ".join(self.conventions()), [self.table()], charts)
        return render(f"Shrinking {model_name}", self.conclusion() + ".", [section])

    @property
    def _sample(self) -> str:
        return f"{self.quality.n_units:,} validation {self.quality.unit}"

    @property
    def _loss_label(self) -> str:
        first, *others = self.quality.names
        return "worst loss" if others else f"loss of {first}"

    def _speedup(self, cost: Cost) -> str:
        ratio = self.cost.cycles / cost.cycles
        return f"{ratio:,.{int(ratio < 10)}f}x"


def _price(trial: Trial) -> tuple[float, int]:
    return trial.cost.cycles, trial.cost.table_bytes


def _size(n_bytes: int) -> str:
    return f"{n_bytes / 1e6:,.1f} MB" if n_bytes >= 1e6 else f"{n_bytes / 1e3:.1f} kB"
