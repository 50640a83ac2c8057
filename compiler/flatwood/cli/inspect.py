"""`flatwood inspect`"""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from flatwood.cli.console import JsonFlag, TrustPickleFlag, print_json, print_table, say

# The rest are in the JSON report.
SHOWN_COLUMNS = 200
SHOWN_VALUES = 6


def command(
    file: Annotated[Path, typer.Argument(help="A model or a compiled file.")],
    trust_pickle: TrustPickleFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Describe a model or a compiled file, and the input that it takes."""
    from flatwood_runtime.files import is_library

    with file.open("rb") as stream:
        is_compiled = is_library(stream.read(8))
    info = describe_compiled(file) if is_compiled else describe_model(file, trust_pickle)
    if as_json:
        print_json(info)
        return
    print_facts(info)
    if "text" in info:
        return
    say()
    print_table(
        ("column", "name", "type", "missing", "categories"), map(cells_of, info["columns"][:SHOWN_COLUMNS]), 5
    )
    if len(info["columns"]) > SHOWN_COLUMNS:
        say(f"... --json lists all {info['n_features']:,} columns")


def describe_compiled(file: Path) -> dict[str, Any]:
    """Reads the file without running it, so it may be for any target."""
    from flatwood.cli.compiled import load_errors
    from flatwood_runtime import read_info

    with load_errors():
        return read_info(file) | {"bytes": file.stat().st_size}


def describe_model(file: Path, trust_pickle: bool) -> dict[str, Any]:
    from flatwood.checking.rows.cases import INTERPRETER
    from flatwood.codegen.description import JSON_OFFSET, describe
    from flatwood.frontends import import_model
    from flatwood.frontends.files import is_saved_object, load_saved, read_head
    from flatwood_runtime.description import summarise

    model, releases = load_saved(file, trust_pickle) if is_saved_object(read_head(file)) else (file, {})
    imported = import_model(model)
    forests = imported.model.forests
    facts = {
        "trees": sum(forest.n_trees for forest in forests),
        "nodes": sum(forest.n_nodes for forest in forests),
        "depth": max((forest.depth for forest in forests), default=0),
        "oracle": imported.oracle.name if imported.oracle else INTERPRETER,
    }
    return summarise(json.loads(describe(imported.model, facts)[JSON_OFFSET:-1])) | {"saved_by": releases}


def print_facts(info: dict[str, Any]) -> None:
    source = info["source"]
    depth = f", up to {info['depth']} deep" if "depth" in info else ""
    outputs = (name if width == 1 else f"{name} ({width:,})" for name, width in info["outputs"].items())
    layouts = "sparse only" if "dense" in info else "dense or sparse" if info["sparse"] else "dense only"
    facts = {
        "model": f"{source['estimator']}, from {source['library']} {source['version']}".strip(),
        "saved by": ", ".join(map(" ".join, info.get("saved_by", {}).items())),
        "trees": info["trees"] and f"{info['trees']:,} with {info['nodes']:,} nodes{depth}",
        "input": f"{info['n_features']:,} columns, {layouts}",
        "outputs": ", ".join(outputs),
        "classes": info["classes"] and some_of(info["classes"]),
        "checked with": info.get("oracle"),
    }
    if text := info.get("text"):
        terms = f"{text['terms']:,} {'hashed columns' if text['hashed'] else 'known terms'}"
        facts["input"] = (
            f"texts, as {terms} of {' to '.join(map(str, dict.fromkeys(text['ngrams'])))} word(s)"
        )
    if "target" in info:
        facts |= {
            "file": f"{info['bytes']:,} bytes, by flatwood {info['flatwood']}",
            "C prefix": info["prefix"],
            "target": f"{info['target']} ({', '.join(info['isas'])})",
            "strategy": info["strategy"],
            "hash": info["hash"],
            "tags": ", ".join(f"{key}={value}" for key, value in info["tags"].items()),
        }
    for name, value in facts.items():
        if value:
            say(f"{name:<14}{value}")


def cells_of(column: dict[str, Any]) -> list[str]:
    first, last = column["column"], column["column"] + column["count"] - 1
    categories = ""
    if column["type"] == "category":
        known = "any text or integer" if column["categories"] is None else some_of(column["categories"])
        categories = f"{known or 'any number'}{'; no others' if column['unknown'] == 'refused' else ''}"
    place = str(first) if first == last else f"{first}-{last}"
    return [place, column["name"] or "", column["type"], column["missing"], categories]


def some_of(values: list[Any]) -> str:
    """Quoted, so that a stray space shows."""
    rest = f" and {len(values) - SHOWN_VALUES:,} more" if len(values) > SHOWN_VALUES else ""
    return ", ".join(f"{value!r:.60}" for value in values[:SHOWN_VALUES]) + rest
