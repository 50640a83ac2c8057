"""What a build says about itself."""

from dataclasses import dataclass
from pathlib import Path

from flatwood.checking import CheckReport
from flatwood.ir import Model


@dataclass(frozen=True)
class BuildReport:
    """
    check: None if the file is for a platform that this machine cannot run. `unchecked` then says why.
    notes: what the user may not expect of the source's own answers.
    """

    estimator: str
    trees: int
    nodes: int
    features: int
    output: str
    strategy: str
    bytes: int
    seconds: float
    check: CheckReport | None
    unchecked: str | None
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls,
        model: Model,
        output: Path,
        strategy: str,
        seconds: float,
        check: CheckReport | None,
        unchecked: str | None,
        notes: tuple[str, ...],
    ) -> "BuildReport":
        trees, nodes = sum(f.n_trees for f in model.forests), sum(f.n_nodes for f in model.forests)
        what = model.source.estimator, trees, nodes, model.schema.n_inputs
        return cls(*what, str(output), strategy, output.stat().st_size, seconds, check, unchecked, notes)

    def __str__(self) -> str:
        sizes = [_count(self.trees, "tree"), _count(self.nodes, "node")] if self.trees else []
        size = f"{self.bytes / 1e6:.1f} MB" if self.bytes >= 1e6 else f"{self.bytes / 1e3:.0f} kB"
        unchecked = (
            f"tables checked, answers NOT checked: {self.unchecked}; run `flatwood verify` on the target"
        )
        return (
            f"{self.estimator}: {', '.join([*sizes, _count(self.features, 'feature')])} -> {self.output} "
            f"({self.strategy}, {size}, {self.seconds:.1f} s)\n{self.check or unchecked}"
        )


def _count(number: int, noun: str) -> str:
    return f"{number / 1e6:.1f}M {noun}s" if number >= 1e6 else f"{number:,} {noun}{'s' * (number != 1)}"
