"""Has other threads read the next few blocks of a table while its caller works on this one."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import repeat, takewhile
from typing import TypeVar

T = TypeVar("T")


def run_ahead(tasks: Iterator[Callable[[], T]], n_threads: int) -> Iterator[T]:
    """The tasks' results. An error, in a task or in making one, comes after all the results before it."""
    pool = ThreadPoolExecutor(n_threads, "flatwood-reader")
    started: deque[Future[T]] = deque()
    try:
        for future in _submitted(tasks, pool):
            started.append(future)
            if len(started) > 2 * n_threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        # Without waiting, since the garbage collector may close this generator from one of those threads.
        pool.shutdown(wait=False, cancel_futures=True)


def read_ahead(items: Iterator[T]) -> Iterator[T]:
    """The same items, none of which may be None, taken by one other thread."""
    taken = run_ahead(repeat(partial(next, items, None)), n_threads=1)
    return takewhile(lambda item: item is not None, taken)


def _submitted(tasks: Iterator[Callable[[], T]], pool: ThreadPoolExecutor) -> Iterator[Future[T]]:
    try:
        yield from map(pool.submit, tasks)
    except Exception as error:
        failed: Future[T] = Future()
        failed.set_exception(error)
        yield failed
