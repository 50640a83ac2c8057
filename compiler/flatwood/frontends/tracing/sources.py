"""Finds the syntax tree of a function, in a source file that still holds the code that is running."""

import ast
import linecache
import warnings
from collections.abc import Iterator
from copy import deepcopy
from functools import lru_cache, partial
from operator import attrgetter
from types import CodeType, FunctionType
from typing import Any, TypeAlias, cast

Definition: TypeAlias = ast.FunctionDef | ast.Lambda

_steps_of = attrgetter(
    "co_firstlineno", "co_code", "co_exceptiontable", "co_names", "co_varnames", "co_freevars"
)


def definition_of(function: FunctionType) -> Definition | None:
    """Return a copy of the function's own node, or None if its source is gone or has changed."""
    if hasattr(function, "definition"):  # `text_loops` has made it
        return cast(Definition, deepcopy(function.definition))
    code = function.__code__
    if (statement := _statement_behind(_text_of(function), code)) is None:
        return None
    spans = [each for each in code.co_positions() if each[2] is not None and each[2:] != (0, 0)]

    def is_own(node: Any) -> bool:
        if isinstance(node, ast.FunctionDef):
            first = min([node.lineno, *(each.lineno for each in node.decorator_list)])
            return (node.name, first) == (code.co_name, code.co_firstlineno)
        return (
            isinstance(node, ast.Lambda)
            and (code.co_name, code.co_firstlineno) == ("<lambda>", node.lineno)
            and all(_holds(node, *span) for span in spans)
        )

    # Of lambdas that hold each other, the innermost comes last.
    found: list[Any] = [node for node in ast.walk(statement) if is_own(node)]
    return deepcopy(found[-1]) if found and (spans or len(found) == 1) else None


def recompiled(function: FunctionType, node: Definition, mark: str) -> CodeType | None:
    """Return the function's code, with a changed definition. `mark` is a name that only that has."""
    code, place = function.__code__, (type(node), node.lineno, node.col_offset)

    class Swap(ast.NodeTransformer):
        def visit(self, old: Any) -> Any:
            is_own = (type(old), getattr(old, "lineno", 0), getattr(old, "col_offset", 0)) == place
            return node if is_own else self.generic_visit(old)

    # The imports decide how a module's functions are called, and so the code of any inner function.
    text = _text_of(function)
    imports = [each for each in _compiled(text)[0].body if isinstance(each, ast.Import | ast.ImportFrom)]
    module = ast.Module([*imports, Swap().visit(deepcopy(_statement_behind(text, code)))], [])
    try:
        with warnings.catch_warnings(action="ignore"):
            whole = compile(ast.fix_missing_locations(module), code.co_filename, "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        return None
    found = (
        each for each in _nested(whole) if mark in each.co_names and each.co_freevars == code.co_freevars
    )
    return next(found, None)


def _text_of(function: FunctionType) -> str:
    scope = getattr(function.__globals__, "real", function.__globals__)
    return "".join(linecache.getlines(function.__code__.co_filename, scope))


def _holds(node: Any, line: Any, end_line: Any, column: Any, end_column: Any) -> bool:
    start, end = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
    return bool(start <= (line, column) and (end_line, end_column) <= end)


def _statement_behind(text: str, code: CodeType) -> ast.stmt | None:
    """Return the statement of a module that compiles to the code. A notebook compiles each by itself."""
    try:
        with warnings.catch_warnings(action="ignore"):
            module, known = _compiled(text)
            for statement in (each for each in module.body if code.co_firstlineno <= (each.end_lineno or 0)):
                is_own = partial(_is_same, code)
                is_same = any(map(is_own, known)) or any(map(is_own, _codes_in(ast.Module([statement], []))))
                return statement if is_same else None
    except (SyntaxError, ValueError):
        pass
    return None


@lru_cache(maxsize=4)
def _compiled(text: str) -> tuple[ast.Module, list[CodeType]]:
    return (module := ast.parse(text)), _codes_in(module)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for each in code.co_consts:
        yield from _nested(each) if isinstance(each, CodeType) else ()


def _codes_in(module: ast.Module) -> list[CodeType]:
    return [*_nested(compile(module, "", "exec", dont_inherit=True))]


def _is_same(running: Any, read: Any) -> bool:
    """Return whether code, or a constant of it, behaves as that which its source now compiles to."""
    if isinstance(running, CodeType) and isinstance(read, CodeType):
        return _steps_of(running) == _steps_of(read) and all(map(_is_same, running.co_consts, read.co_consts))
    if isinstance(read, frozenset) and isinstance(running, frozenset | tuple):  # as rebinding makes it
        return {*map(repr, running)} == {*map(repr, read)}
    return repr(running) == repr(read)
