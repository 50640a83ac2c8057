"""Runs the command line in this process."""

import io
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

import pytest

from flatwood.cli import main


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


def run(*args, entry=main):
    """Any exception but the exit, which a user would see as a traceback, fails the test."""
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as exit_info:
        entry(list(map(str, args)))
    return Outcome(exit_info.value.code, out.getvalue(), err.getvalue())
