"""Keeps a fuzz test from passing by refusing every input."""

from functools import wraps

_outcomes = []


def count(*, accepted):
    """Note what became of one input of the running fuzz test."""
    _outcomes.append(bool(accepted))


def accepts(at_least):
    """Fail a test unless this share of the inputs that it counts were accepted. It goes above `@given`."""

    def decorate(test):
        @wraps(test)
        def counted(*arguments, **fixtures):
            _outcomes.clear()
            test(*arguments, **fixtures)
            accepted, tried = sum(_outcomes), len(_outcomes)
            assert accepted >= max(1, at_least * tried), f"only {accepted} of {tried} inputs were accepted"

        return counted

    return decorate
