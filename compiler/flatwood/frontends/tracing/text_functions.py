"""Rewrites a user's function of one text as a program that stands alone, for a derived column.

No stand-in can follow `" ".join(words)` or a loop over a text's letters, so such a function is read, not run.
It may use Python's expressions, branches and loops, fixed values, the user's other functions, and the parts
of the standard library that are listed here. So its result depends on its argument alone.
"""

import ast
import builtins
import collections
import datetime
import math
import re
import sys
import urllib.parse
import warnings
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from functools import cache, partial
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.examples import texts_for
from flatwood.frontends.tracing.sources import definition_of
from flatwood_runtime.categories import is_missing
from flatwood_runtime.derived import names_in

_LIBRARY = {
    "builtins": """abs all any bool bytes chr dict divmod enumerate filter float format frozenset int
        isinstance iter len list map max min next ord pow range repr reversed round set slice sorted str sum
        tuple type zip ArithmeticError AttributeError Exception IndexError KeyError LookupError OverflowError
        StopIteration SyntaxError TypeError UnicodeDecodeError UnicodeEncodeError UnicodeError ValueError
        ZeroDivisionError""",
    "ast": "literal_eval",
    "json": "JSONDecodeError loads",
    "re": "compile escape findall finditer fullmatch match search split sub subn",
    "math": "ceil exp floor isnan log log10 log1p log2 sqrt",
    "numpy": """array isnan log log1p log2 max mean median min round sqrt std sum
        bool_ float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64""",
    "collections": "Counter",
    "datetime": "date datetime timedelta",
    "hashlib": "md5 sha1 sha256 sha512",
    "html": "unescape",
    "unicodedata": "category combining normalize",
    "urllib.parse": "unquote urlparse urlsplit",
}
_CLASSES = str, bytes, list, dict, set, float, re.Match, re.Pattern, collections.Counter, datetime.datetime
# They read the clock, the machine's time zone or, through a format, any attribute.
_IMPURE = {"now", "today", "utcnow", "astimezone", "timestamp", "fromtimestamp", "format_map"}
_MEMBERS = {
    name
    for each in (*_CLASSES, datetime.timedelta, urllib.parse.ParseResult)
    for name in dir(each)
    if not name.startswith("_")
}.union({"hexdigest"}) - _IMPURE
_CHANGING = {
    "add",
    "append",
    "clear",
    "discard",
    "extend",
    "insert",
    "remove",
    "reverse",
    "setdefault",
    "sort",
}
_CHANGING |= {name for name in _MEMBERS if name.startswith("pop") or name.endswith(("update", "subtract"))}
_STATEMENTS = "Assert Assign AugAssign Break Continue Expr For FunctionDef If Pass Raise Return Try While"
_OPAQUE = "numpy", "pandas", "scipy", "sklearn"
_GAP_TESTS = ("isna", "isnull", "notna", "notnull")


def as_function(value: Any) -> Any:
    """Return the function behind one of the user's objects or a cache, and anything else as it is."""
    if type(value) is type(cache(len)):
        return value.__wrapped__
    is_object = type(vars(type(value)).get("__call__")) is FunctionType and not isinstance(value, type)
    return value.__call__ if is_object and _package_of(value) not in _OPAQUE else value


def program_of(body: str, **values: Any) -> str:
    """Return the source of a module whose function `derive` gives an expression of `text`.

    values: the objects that the expression names, such as the user's function.
    """
    program = _Program()
    node = _Rewriter(program, {"text"}, values.__getitem__).visit(ast.parse(body, mode="eval").body)
    source = "\n".join([*program.lines, f"def derive(text):\n    return {ast.unparse(node)}\n"])
    _refuse_memory(source)
    return source


def _refuse_memory(source: str) -> None:
    """Try a program, since its code does not show that it changes a fixed object through another name."""
    names = names_in(source)
    before = {name: copy(each) for name, each in names.items() if isinstance(each, list | dict | set)}
    for text in texts_for(()):
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            names["derive"](text)
    if any(names[name] != each for name, each in before.items()):
        raise _refusal("changing a list, dict or set that outlasts the call")


class _Program:
    """The lines of a module, which define each object that its functions name."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._names: dict[Any, tuple[str, Any]] = {}

    def expression_for(self, value: Any) -> str:
        """Return what stands for an object in the module."""
        value = as_function(original(value))
        if isinstance(value, np.number | np.bool_):  # these round and divide otherwise than Python's
            return f"{self.expression_for(type(value))}({_literal(value.item())})"
        if isinstance(value, str | bytes | int | float | None):
            return _literal(value)
        key = (id(value.__func__), id(original(value.__self__))) if type(value) is MethodType else id(value)
        if key not in self._names:
            self._names[key] = (name := f"_fixed_{len(self._names)}"), value
            self.lines.append(self._definition(name, value))
        return self._names[key][0]

    def _definition(self, name: str, value: Any) -> str:
        if value is is_missing:
            return f"{name} = is_missing"
        if found := _library_name(value):
            return "from {} import {} as {}".format(*found, name)
        if _package_of(value) == "pandas" and getattr(value, "__name__", "") in _GAP_TESTS:
            return f"{name} = lambda value: {'not ' * value.__name__.startswith('not')}is_missing(value)"
        if type(value) is partial:
            fixed = [f"{key}={self.expression_for(each)}" for key, each in value.keywords.items()]
            parts = [*map(self.expression_for, value.args), "*rest", *fixed]
            return f"{name} = lambda *rest: {self.expression_for(value.func)}({', '.join(parts)})"
        owner = original(getattr(value, "__self__", getattr(value, "__objclass__", None)))
        owner = str if value is str.maketrans else owner
        if type(value) in (FunctionType, MethodType) and _package_of(value) not in sys.stdlib_module_names:
            return self._function(name, value, owner)
        if (
            callable(value)
            and getattr(value, "__name__", "") in _MEMBERS.difference(_CHANGING)
            and owner is not None
        ):
            return f"{name} = {self.expression_for(owner)}.{value.__name__}"
        if isinstance(value, re.Pattern):
            return f"{name} = {self.expression_for(re.compile)}({value.pattern!r}, {int(value.flags)})"
        is_time = type(value) in (datetime.date, datetime.datetime, datetime.timedelta)
        if is_time and getattr(value, "tzinfo", None) is None:
            return f"{name} = {self.expression_for(type(value))}({repr(value).partition('(')[2]}"
        return f"{name} = {self._container(value)}"

    def _container(self, value: Any) -> str:
        if isinstance(value, dict) and (
            not hasattr(value, "__missing__") or type(value) is collections.Counter
        ):
            pairs = (
                f"{self.expression_for(key)}: {self.expression_for(each)}" for key, each in value.items()
            )
            items = f"{{{', '.join(pairs)}}}"
            return f"{self.expression_for(type(value))}({items})" if hasattr(value, "__missing__") else items
        if isinstance(value, set | frozenset):
            items = ", ".join(map(self.expression_for, sorted(value, key=repr)))
            return f"{self.expression_for(set if isinstance(value, set) else frozenset)}([{items}])"
        if type(value) in (list, tuple) or (_package_of(value) == "calendar" and hasattr(value, "__len__")):
            items = "".join(f"{self.expression_for(each)}, " for each in value)
            return f"({items})" if type(value) is tuple else f"[{items}]"
        raise _refusal(f"`{getattr(value, '__name__', type(value).__name__)}`")

    def _function(self, name: str, value: Any, owner: Any) -> str:
        function = original(getattr(value, "__func__", value))
        if _package_of(function) in _OPAQUE:
            raise _refusal(f"`{function.__name__}`")
        if (node := definition_of(function)) is None:
            raise UnsupportedModelError(
                f"the source of `{function.__name__}`, a function of one text, is not at hand; define it "
                "in a file or a notebook, and import that again after a change"
            )
        code, arguments = function.__code__, node.args
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        outer = {key: cell.cell_contents for key, cell in cells}
        if type(value) is MethodType:
            if not (arguments.posonlyargs or arguments.args):
                raise _refusal(f"the decorator of `{function.__name__}`")
            outer[(arguments.posonlyargs or arguments.args).pop(0).arg] = owner
        scope = getattr(function.__globals__, "real", function.__globals__)
        names = collections.ChainMap(outer, scope, vars(builtins))
        body = node.body if isinstance(node, ast.FunctionDef) else [ast.Return(node.body)]
        arguments.defaults, arguments.kw_defaults = [], [None] * len(arguments.kwonlyargs)
        new: Any = ast.parse(f"def {name}(): pass").body[0]
        new.args, new.body = arguments, body
        _Rewriter(self, set(), names.__getitem__).visit(new)
        arguments.defaults = [self._node(each) for each in function.__defaults__ or ()]
        given = function.__kwdefaults__ or {}
        arguments.kw_defaults = [
            self._node(given[x.arg]) if x.arg in given else None for x in arguments.kwonlyargs
        ]
        return ast.unparse(ast.fix_missing_locations(new))

    def _node(self, value: Any) -> ast.expr:
        return ast.parse(self.expression_for(value), mode="eval").body


class _Rewriter(ast.NodeTransformer):
    """Refuses what a program may not hold, and names the program's own copy of each outer object."""

    def __init__(self, program: _Program, own: set[str], find: Any) -> None:
        self._program, self._own, self._find = program, own, find
        self._imported: dict[str, Any] = {}

    def generic_visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Await | ast.Yield | ast.YieldFrom) or (
            isinstance(node, ast.stmt) and type(node).__name__ not in _STATEMENTS.split()
        ):
            raise _refusal(f"`{ast.unparse(node).splitlines()[0]}`")
        return super().generic_visit(node)

    def _scope(self, node: Any) -> Any:
        outer = self._own
        if arguments := getattr(node, "args", None):  # its defaults belong to the outer scope
            arguments.defaults = [*map(self.visit, arguments.defaults)]
            arguments.kw_defaults = [each and self.visit(each) for each in arguments.kw_defaults]
        self._own = outer | _bound_in(node)
        if isinstance(node, ast.FunctionDef):
            node.returns, node.body = None, node.body[ast.get_docstring(node) is not None :] or [ast.Pass()]
        result, self._own = self.generic_visit(node), outer
        return result

    visit_FunctionDef = visit_Lambda = visit_ListComp = visit_SetComp = _scope
    visit_DictComp = visit_GeneratorExp = _scope

    def visit_arguments(self, node: ast.arguments) -> ast.arguments:
        for each in ast.walk(node):
            if isinstance(each, ast.arg):
                each.annotation = None
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        return self.visit(ast.Assign([node.target], node.value, lineno=0)) if node.value else ast.Pass()

    def visit_Import(self, node: Any) -> ast.Pass:
        module = getattr(node, "module", None)
        for each in node.names:
            name = module or (each.name if each.asname else each.name.partition(".")[0])
            if name not in sys.modules:
                raise _refusal(f"`{name}`")
            found = getattr(sys.modules[name], each.name) if module else sys.modules[name]
            self._imported[each.asname or (each.name if module else name)] = found
        return ast.Pass()

    visit_ImportFrom = visit_Import

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self._program._node(found[0]) if (found := self._outer(node)) else node

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        if not isinstance(node.ctx, ast.Load) and self._outer(node.value):
            raise _refusal(f"changing `{ast.unparse(node.value)}`")
        return self._program._node(found[0]) if (found := self._outer(node)) else self.generic_visit(node)

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        if not isinstance(node.ctx, ast.Load) or (node.attr in _CHANGING and self._outer(node.value)):
            raise _refusal(f"changing `{ast.unparse(node.value)}`")
        if found := self._outer(node):
            return self._program._node(found[0])
        if node.attr not in _MEMBERS:
            raise _refusal(f"`{node.attr}`")
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> Any:
        if found := self._outer(node):
            return self._program._node(found[0])
        found = self._outer(node.func)
        if found and _package_of(found[0]) == "pandas" and getattr(found[0], "__name__", "") == "Series":
            # As a result of `apply`, it makes several columns.
            labels = [*node.args[1:], *(each.value for each in node.keywords if each.arg == "index")]
            cells = f"(lambda cells, labels=None: {_SERIES})"
            if len(labels) != len(node.args) + len(node.keywords) - 1:
                raise _refusal("this `pd.Series`")
            function = _Rewriter(self._program, set(), vars(builtins).__getitem__).visit(
                ast.parse(cells, mode="eval")
            )
            return ast.Call(function.body, [self.visit(each) for each in (node.args[0], *labels)], [])
        return self.generic_visit(node)

    def visit_JoinedStr(self, node: ast.JoinedStr) -> Any:
        """Write an f-string without one, since older Pythons cannot parse all that newer ones unparse."""
        parts = ast.List([self.visit(each) for each in node.values], ast.Load())
        return ast.Call(ast.Attribute(ast.Constant(""), "join", ast.Load()), [parts], [])

    def visit_FormattedValue(self, node: ast.FormattedValue) -> Any:
        form = "{0" + ("" if node.conversion < 0 else f"!{chr(node.conversion)}") + ":{1}}"
        operands = [self.visit(node.value), self.visit(node.format_spec or ast.Constant(""))]
        return ast.Call(ast.Attribute(ast.Constant(form), "format", ast.Load()), operands, [])

    def _outer(self, node: ast.expr) -> Sequence[Any]:
        """Return the object that a name such as `self.pattern` stands for, alone in a list, or nothing."""
        try:
            match node:
                case ast.Name(name) if name not in self._own:
                    return [original(self._imported[name] if name in self._imported else self._find(name))]
                case ast.Attribute(owner, name) if found := self._outer(owner):
                    return [original(getattr(found[0], name))]
                # One item of a dict of settings, whose others may be private.
                case ast.Subscript(owner, key) if item := self._item(owner, key):
                    return [original(item[0][item[1]])] if item[1] in item[0] else []
                case ast.Call(ast.Attribute(owner, "get"), [key, *rest]) if item := self._item(owner, key):
                    if item[1] in item[0]:
                        return [original(item[0][item[1]])]
                    return self._fixed(rest[0]) if rest else [None]
        except (KeyError, AttributeError):
            raise UnsupportedModelError(f"`{ast.unparse(node)}` is not defined") from None
        return []

    def _fixed(self, node: ast.expr) -> Sequence[Any]:
        return [node.value] if isinstance(node, ast.Constant) else self._outer(node)

    def _item(self, owner: ast.expr, key: ast.expr) -> tuple[dict[Any, Any], Any] | None:
        """Return a dict and a key, if both are fixed."""
        match self._outer(owner), self._fixed(key):
            case [dict() as table], [str() | int() as fixed]:
                return table, fixed
        return None


# A series becomes a dict, with a key that no other has.
SERIES_MARK = "<series>"
_SERIES = (
    f"{{{SERIES_MARK!r}: 0, **(cells if isinstance(cells, dict) else "
    "dict(enumerate(cells) if labels is None else zip(labels, cells)))}"
)


def _bound_in(scope: Any) -> set[str]:
    """Return the names that a function or a comprehension binds itself."""
    if hasattr(scope, "generators"):
        targets = (node for each in scope.generators for node in ast.walk(each.target))
        return {node.id for node in targets if isinstance(node, ast.Name)}
    names = {each.arg for each in ast.walk(scope.args) if isinstance(each, ast.arg)}
    waiting = list(scope.body) if isinstance(scope.body, list) else [scope.body]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        if isinstance(node, ast.FunctionDef | ast.ExceptHandler) and node.name:
            names.add(node.name)
        if not isinstance(node, ast.FunctionDef | ast.Lambda):
            inner = node.target if isinstance(node, ast.comprehension) else None
            waiting += (each for each in ast.iter_child_nodes(node) if each is not inner)
    return names


def _library_name(value: Any) -> tuple[str, str] | None:
    for module, names in _LIBRARY.items():
        if found := [name for name in names.split() if getattr(sys.modules.get(module), name, None) is value]:
            return module, found[0]
    return None


def _literal(value: Any) -> str:
    value = value.item() if isinstance(value, np.str_ | np.bytes_) else value
    value = int(value) if isinstance(value, re.RegexFlag) else value
    if type(value) not in (str, bytes, int, float, bool, type(None)):
        raise _refusal(f"`{type(value).__name__}`")
    if isinstance(value, float) and not math.isfinite(value):
        return "(1e999 - 1e999)" if value != value else "1e999" if value > 0 else "(-1e999)"
    return f"({value!r})"


def original(value: Any) -> Any:
    """Return the object behind what traced code sees: a proxy, a rebound function or a substitute."""
    if type(value) is partial and getattr(value.func, "__module__", "") == f"{__package__}.substitutes":
        return value.args[0]
    is_proxy = type(value) is FunctionType or type(value).__module__.startswith(str(__package__))
    return getattr(value, "__dict__", {}).get("_real", value) if is_proxy else value


def _package_of(value: Any) -> str:
    module = (
        value.__module__ if isinstance(value, type | FunctionType | MethodType) else type(value).__module__
    )
    return str(module).partition(".")[0].replace("__main__", "")


def _refusal(what: str) -> UnsupportedModelError:
    return UnsupportedModelError(f"{what} is not supported in a function of one text")
