"""An importable file carries the runtime's modules that its model can use, and no others."""

import re
from pathlib import Path

import pytest

import flatwood_runtime
from flatwood.codegen import binding
from flatwood.codegen.project import Project
from flatwood_runtime.schema import Casts, Categories, Schema

PLAIN = Schema(1)
# Only whether a rule is there matters.
SCHEMAS = {
    "dates": PLAIN._replace(dates={0: True}),
    "derived": PLAIN._replace(derived=True),
    "integers": PLAIN._replace(casts=Casts(integer_steps=True)),
    "records": PLAIN._replace(records=True),
    "spellings": PLAIN._replace(categories={0: Categories("labelled", ("a",), cleanings=True)}),
    "texts": PLAIN._replace(text=True),
    "weighted": PLAIN._replace(casts=Casts(weighted=True)),
}


def carried(schema, folder):
    binding.add_module(Project(folder, [], [], False), "model", "flatwood", schema)
    return set(re.findall(r'(?m)^"flatwood_runtime\.(\w+)",$', (folder / binding.MODULE_SOURCE).read_text()))


@pytest.mark.parametrize("name", SCHEMAS)
def test_a_module_travels_only_where_it_is_used_and_with_all_that_it_imports(name, tmp_path):
    modules = carried(SCHEMAS[name], tmp_path)
    assert name in modules - carried(PLAIN, tmp_path)
    for module in modules:
        source = Path(flatwood_runtime.__file__).with_name(f"{module}.py").read_text()
        assert set(re.findall(r"(?m)^from flatwood_runtime\.(\w+) import", source)) <= modules
