"""Reading ahead changes neither the order of results nor the place of an error among them."""

import threading
from functools import partial
from itertools import count, islice

import pytest

from flatwood.data.tables.ahead import read_ahead, run_ahead


def test_results_keep_their_order_though_a_later_task_ends_first():
    second_ended = threading.Event()
    tasks = [partial(second_ended.wait, 60), second_ended.set, *(partial(int, n) for n in range(20))]
    assert list(run_ahead(iter(tasks), n_threads=2)) == [True, None, *range(20)]


@pytest.mark.parametrize(
    "ahead",
    [
        lambda texts: read_ahead(map(int, texts)),
        lambda texts: run_ahead((partial(int, text) for text in texts), 2),
        lambda texts: run_ahead((partial(abs, int(text)) for text in texts), 2),
    ],
)
def test_the_first_error_comes_after_all_that_is_before_it(ahead):
    results = ahead("012x4y")
    assert list(islice(results, 3)) == [0, 1, 2]
    with pytest.raises(ValueError, match="'x'"):
        next(results)


def test_only_a_few_items_are_taken_early():
    numbers = count()
    assert list(islice(read_ahead(numbers), 5)) == [0, 1, 2, 3, 4]
    assert next(numbers) <= 7
