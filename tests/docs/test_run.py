"""The runner of the manual's examples notices a wrong one."""

import pytest

from tests.docs.pages import Block
from tests.docs.run import ExampleError, run_block


def run(language, text, mark=""):
    run_block(Block(language, text, 1, mark), "page.md", {})


@pytest.mark.parametrize(
    ("language", "text", "complaint"),
    [
        ("python", "raise RuntimeError('it ran')\n", "it ran"),
        ("pycon", ">>> 1 + 1\n3\n", "Expected"),
        ("console", "$ true\n$ false | cat\n", "status 1"),
        ("console", "$ flatwood inspect --no-such-option\n", "status 2"),
        ("console", "$ echo 5 trees\n6 trees\n", "should print"),
        ("console", "$ echo error: none\nerror: none\n", "status 0"),
        ("console", "flatwood --version\n", "expected a python"),
        ("c", "int x;\n", "expected a python"),
    ],
)
def test_a_wrong_example_fails_unless_it_is_marked(language, text, complaint):
    with pytest.raises((ExampleError, RuntimeError), match=complaint):
        run(language, text)
    run(language, text, "not run: it is wrong")


def test_only_what_differs_between_machines_is_let_pass():
    run("console", "$ echo on 1.2.3, baseline, in 1.5 s\non 1.10.0, baseline, avx2, in 12.0 s\n")
    run("console", "$ echo 5 us a row\n1,200.5 ms a row\n", "numbers vary")
    with pytest.raises(ExampleError):
        run("console", "$ echo 5 us a row\n5 us a call\n", "numbers vary")
