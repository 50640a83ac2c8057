"""Tells from a function's code whether it is meant for texts, since its column's type is often unknown."""

import ast
import re
from functools import partial
from types import FunctionType, MethodType
from typing import Any

from flatwood.frontends.tracing.sources import definition_of
from flatwood.frontends.tracing.text_functions import as_function, original

_ON_TEXTS = frozenset({*dir(str), "re", "len", "sub", "search", "findall", "strptime"}) - {"format", "index"}
# What a stand-in for one text cannot follow.
_BEYOND_STAND_INS = frozenset({"Counter", "findall", "join", "re", "search", "set", "sub"})


def reads_texts(function: Any, depth: int = 2) -> bool:
    """Return whether a function, or one that it names, shows that it is meant for texts."""
    if isinstance(function := as_function(original(function)), partial):
        return any(reads_texts(each, depth) for each in (function.func, *function.args) if callable(each))
    if type(function) not in (FunctionType, MethodType) or not hasattr(function, "__closure__"):
        owner = getattr(function, "__objclass__", type(getattr(function, "__self__", None)))
        return function is len or owner in (str, re.Pattern)
    code = function.__code__
    names = {*code.co_names, *(name for each in code.co_consts for name in getattr(each, "co_names", ()))}
    if not names.isdisjoint(_ON_TEXTS) or _looks_into_argument(function):
        return True
    scope = getattr(function.__globals__, "real", function.__globals__)
    called = [scope.get(name) for name in names] + [each.cell_contents for each in function.__closure__ or ()]
    owners = [original(each) for each in (getattr(function, "__self__", None), *called)]
    called += [getattr(type(owner), name, None) for owner in owners for name in names]
    return bool(depth) and any(reads_texts(each, depth - 1) for each in called if type(each) is FunctionType)


def _looks_into_argument(function: Any) -> bool:
    """Return whether it has `x[0]`, `str(x)[:2]`, `"a" in x` or `for letter in x`, or tries `float(x)`."""
    if (node := definition_of(original(getattr(function, "__func__", function)))) is None:
        return False
    own = [each.arg for each in node.args.args][type(function) is MethodType :][:1]
    spellings = {*own, *(f"str({name})" for name in own)}
    for each in ast.walk(node):
        match each:
            case (
                ast.Subscript(inner)
                | ast.Compare(_, [ast.In() | ast.NotIn()], [inner])
                | ast.comprehension(_, inner)
                | ast.For(_, inner)
            ):
                if ast.unparse(inner) in spellings:
                    return True
            case ast.Try(body) if any(f"float({name})" in ast.unparse(body) for name in own):  # type: ignore[arg-type]
                return True
    return False


def as_function_of_dict(function: Any) -> tuple[Any, list[str]] | None:
    """Return a function of a row as one of a dict, with the keys that it reads.

    That is None unless it needs more than stand-ins offer, and names each column outright.
    """
    function = original(function)
    plain = original(getattr(function, "__func__", function))
    if type(plain) is not FunctionType or (node := definition_of(plain)) is None:
        return None
    row = "".join([each.arg for each in node.args.args][type(function) is MethodType :][:1])
    has_loop = any(isinstance(each, ast.For | ast.comprehension) for each in ast.walk(node))
    names: dict[str, None] = {}

    class Cells(ast.NodeTransformer):
        def visit(self, each: Any) -> Any:
            match each:
                case ast.Subscript(ast.Name(owner), ast.Constant(str(name))) if owner == row:
                    names[name] = None
                case ast.Attribute(ast.Name(owner), name) if owner == row and name != "name":
                    names[name] = None
                    return ast.Subscript(each.value, ast.Constant(name), each.ctx)
                case ast.Name(name) if name == row:
                    raise LookupError
                case _:
                    return self.generic_visit(each)
            return each

    try:
        Cells().visit(node)
    except LookupError:  # it hands the whole row on
        return None
    if not names or not (has_loop or _BEYOND_STAND_INS.intersection(plain.__code__.co_names)):
        return None
    twin: Any = FunctionType(plain.__code__, plain.__globals__, None, plain.__defaults__, plain.__closure__)
    twin.definition, twin.__kwdefaults__ = node, plain.__kwdefaults__
    return MethodType(twin, function.__self__) if type(function) is MethodType else twin, list(names)
