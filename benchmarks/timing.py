"""One timer for every benchmark, which treats all contenders alike."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

Contenders = Mapping[str, Callable[[Any], Any]]


def measure(
    contenders: Contenders, batches: Sequence[Any], rounds: int = 5, seconds: float = 0.05
) -> dict[str, float]:
    """Each contender's best microseconds per call, over rounds in which they take turns.

    Every call gets the next batch, so none repeats the rows of the call before it. After the first
    round, a contender that took five times as long as the second fastest sits out.
    """
    best, calls, playing = dict.fromkeys(contenders, float("inf")), 0, dict(contenders)
    for call in contenders.values():
        call(batches[-1])  # loads whatever is loaded on first use
    for _ in range(rounds):
        for name, call in playing.items():
            first, start = calls, time.perf_counter()
            while (elapsed := time.perf_counter() - start) < seconds:
                call(batches[calls % len(batches)])
                calls += 1
            best[name] = min(best[name], 1e6 * elapsed / (calls - first))
        runner_up = sorted(best.values())[:2][-1]
        playing = {name: call for name, call in playing.items() if best[name] < 5 * runner_up}
    return best
