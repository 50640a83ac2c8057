"""What is made from flatwood.h says what the header says."""

from pathlib import Path

import pytest

import flatwood_runtime
from flatwood.codegen import runtime_abi
from flatwood_runtime import abi as constants
from flatwood_runtime.foreign import ffi
from flatwood_templates import abi
from tests.support.tools import need, output_of


@pytest.mark.parametrize("name", ["abi.py", "_ffi.py"])
def test_the_committed_declarations_are_todays(name):
    committed = Path(flatwood_runtime.__file__).with_name(name).read_text()
    assert committed == runtime_abi.modules()[name], "run `make abi`"


def test_a_c_compiler_reads_the_header_as_python_does():
    need("cc")
    claims = [f"FLATWOOD_{name} == {value}" for name, value in vars(constants).items() if type(value) is int]
    for struct in abi.STRUCTS:
        claims += [f"sizeof({struct}) == {ffi.sizeof(struct)}"]
        claims += [f"offsetof({struct}, {name}) == {at.offset}" for name, at in ffi.typeof(struct).fields]
    assert len(claims) > 50
    lines = ["#include <stddef.h>", abi.HEADER, *(f'_Static_assert({claim}, "{claim}");' for claim in claims)]
    lines += [f"{function.declared_as(f'flatwood_{function.name}')};" for function in abi.FUNCTIONS]
    output_of("cc", "-fsyntax-only", "-xc", "-", input="\n".join(lines))
