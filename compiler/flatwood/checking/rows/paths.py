"""Rows that follow chosen paths through a forest, on the edges of the thresholds along the way."""

from functools import cached_property

import numpy as np

from flatwood.checking.rows.values import ColumnValues, Pool
from flatwood.ir import Forest
from flatwood.ir.arrays import Bools, Floats, Ints, offsets_of, run_of_each, take_runs
from flatwood.ir.lineage import Lineage

# The most pairs of a test and a candidate value that are tried for the paths that edges do not satisfy.
MAX_TRIALS = 1 << 19

# A small forest's rows are repeated, with other values off the path, to reach about this many.
MIN_ROWS = 256


def choose_splits(forest: Forest, count: int, rng: np.random.Generator) -> Ints:
    """All of the forest's splits, or `count` of them."""
    splits = np.flatnonzero(forest.is_split)
    return splits if len(splits) <= count else rng.choice(splits, count, replace=False)


class Paths:
    """Aims rows at the given splits of a forest.

    Each split gets a row that leaves it on its left edge, one on its right edge, and one that arrives with
    each probe (NaN, zero, every category). Past `max_rows`, a random choice of those.

    A demand is all that one row's path asks of one input column. A test on a feature that is made
    from several columns makes no demand, so it is left to chance.
    """

    def __init__(
        self,
        forest: Forest,
        splits: Ints,
        max_rows: int,
        lineage: Lineage,
        values: ColumnValues,
        rng: np.random.Generator,
    ) -> None:
        self._forest, self._lineage, self._values, self._rng = forest, lineage, values, rng
        odd = values.odd
        plain = np.isnan(odd.values) | ((odd.values == 0) & ~np.signbit(odd.values))
        probes = values.known + odd.where(plain | values.is_category[odd.columns])
        targets, variants = self._choose_targets(splits, probes, max_rows)
        self.n_rows = len(targets)

        probing = variants >= 2
        rows, self._nodes, self._right = self._climb(
            np.where(probing, targets, forest.left[targets] + variants)
        )
        columns = self._column_of(self._nodes)
        # A stable sort keeps the deepest test of each demand first.
        keys = rows * len(values.is_closed) + columns
        order = np.argsort(keys, kind="stable")
        order = order[columns[order] >= 0]
        self._nodes, self._right, keys = self._nodes[order], self._right[order], keys[order]

        probed = self._column_of(targets[probing])
        probe_keys = np.flatnonzero(probing) * len(values.is_closed) + probed
        demands = np.union1d(keys, probe_keys)
        self._rows, self._columns = np.divmod(demands, len(values.is_closed))
        self._tests = np.append(np.searchsorted(keys, demands), len(keys))
        self._probed = np.searchsorted(demands, probe_keys)
        self._probes = probes.pick(probed, variants[probing] - 2)

    @property
    def edges(self) -> Pool:
        """The inputs on both sides of every threshold on the paths."""
        nodes, edges, found = self._edges
        columns = np.repeat(self._column_of(nodes[found]), 2)
        return Pool.of(len(self._values.is_closed), columns, edges[found].ravel())

    def steer(self, rows: Floats, spare: Pool) -> None:
        """Write values that meet the demands into `rows`, (n_rows, n_inputs), wherever one is found."""
        unmet = np.ones(len(self._rows), bool)

        def offer(demands: Ints, inputs: Floats) -> None:
            good = unmet[demands] & self._meet(demands, inputs)
            rows[self._rows[demands[good]], self._columns[demands[good]]] = inputs[good]
            unmet[demands[good]] = False

        offer(self._probed, self._probes)

        # The deepest test is the tightest, so its edge passes the others on a path that can be taken.
        nodes, edges, found = self._edges
        demands = np.flatnonzero(np.diff(self._tests))
        deepest = self._tests[demands]
        place = np.searchsorted(nodes, self._nodes[deepest])
        offer(demands[found[place]], edges[place, self._right[deepest].astype(np.intp)][found[place]])

        demands = np.flatnonzero(unmet)
        n_tests = max(int(np.diff(self._tests)[demands].sum()), 1)
        tries = offsets_of(spare.count(self._columns[demands]).clip(max=max(MAX_TRIALS // n_tests, 1)))
        owner = run_of_each(tries)
        positions = self._rng.integers(1 << 30, size=len(demands))[owner] + np.arange(len(owner))
        order = self._rng.permutation(len(owner))
        offer(demands[owner][order], spare.pick(self._columns[demands[owner]], positions)[order])

    def _choose_targets(self, splits: Ints, probes: Pool, max_rows: int) -> tuple[Ints, Ints]:
        """For each row, a split and a variant: 0 to go left, 1 to go right, 2 + i for the i-th probe."""
        columns = self._column_of(splits)
        counts = 2 + np.where(columns >= 0, probes.count(columns.clip(min=0)), 0)
        if counts.sum() > max_rows:
            chosen = np.resize(np.arange(len(splits)), max_rows)
            on_edge = self._rng.random(max_rows) < 0.5
            return splits[chosen], self._rng.integers(np.where(on_edge, 2, counts[chosen]))
        offsets = offsets_of(counts)
        chosen = run_of_each(offsets)
        repeats = min(max(MIN_ROWS // max(len(chosen), 1), 2), max_rows // max(len(chosen), 1))
        return np.tile(splits[chosen], repeats), np.tile(np.arange(len(chosen)) - offsets[chosen], repeats)

    def _climb(self, nodes: Ints) -> tuple[Ints, Ints, Bools]:
        """The tests between each row's node and its root, deepest first: (row, split, goes right)."""
        n_trees, splits = self._forest.n_trees, np.flatnonzero(self._forest.is_split)
        rows = np.arange(len(nodes))
        steps = [(rows[:0], nodes[:0], np.zeros(0, bool))]
        while (below_root := nodes >= n_trees).any():
            parent, side = np.divmod(nodes[below_root] - n_trees, 2)
            rows, nodes = rows[below_root], splits[parent]
            steps.append((rows, nodes, side == 1))
        rows, nodes, right = map(np.concatenate, zip(*steps, strict=True))
        return rows, nodes, right

    def _column_of(self, nodes: Ints) -> Ints:
        return self._lineage.column[self._forest.feature[nodes]]

    def _meet(self, demands: Ints, inputs: Floats) -> Bools:
        """Whether each input passes all the tests of the matching demand."""
        offsets, tests = take_runs(self._tests, demands)
        owner, nodes = run_of_each(offsets), self._nodes[tests]
        features = self._lineage.values(self._forest.feature[nodes], inputs[owner])
        wrong = self._forest.goes_right(nodes, features) != self._right[tests]
        met: Bools = np.bincount(owner[wrong], minlength=len(demands)) == 0
        return met

    @cached_property
    def _edges(self) -> tuple[Ints, Floats, Bools]:
        """The paths' splits, (k,); inputs that just go left and right, (k, 2); whether those exist, (k,)."""
        forest, nodes = self._forest, np.unique(self._nodes)
        wanted = (forest.set_index[nodes] < 0) & ~self._values.is_closed[self._column_of(nodes)]
        numeric = nodes[wanted]
        guesses = forest.threshold[numeric].astype(np.float64)
        if forest.threshold.dtype == np.float32:
            # The last float64 to go left lies half way to the next float32.
            with np.errstate(over="ignore"):
                guesses = (guesses + np.nextafter(forest.threshold[numeric], np.float32(np.inf))) / 2
        edges, found = np.zeros((len(nodes), 2)), np.zeros(len(nodes), bool)
        edges[wanted], found[wanted] = self._lineage.edges(
            forest.feature[numeric], lambda tests, values: forest.goes_right(numeric[tests], values), guesses
        )
        refused = self._lineage.refuses(np.repeat(self._column_of(nodes[found]), 2), edges[found].ravel())
        found[found] = ~refused.reshape(-1, 2).any(axis=1)
        return nodes, edges, found
