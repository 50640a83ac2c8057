"""Rewrites traced code so that what it does to each text of a column is a function, as for `apply`.

`[clean(t) for t in texts]`, `list(map(clean, texts))` and a loop that calls `results.append(...)` each get
a twin that derives columns, and runs in their place if they meet a column of texts. f-strings become sums.
"""

import ast
import operator
from copy import deepcopy
from functools import reduce
from types import CodeType, FunctionType
from typing import Any

from flatwood.frontends.tracing.arrays import Array
from flatwood.frontends.tracing.branches import Scalar
from flatwood.frontends.tracing.sources import definition_of, recompiled
from flatwood.frontends.tracing.standin import FUNCTIONS, StandIn
from flatwood.frontends.tracing.text_calls import Several, is_text_function, packed, results_of
from flatwood.frontends.tracing.trace import recorded

# The global through which rewritten code reaches its `TextLoops`.
HELPER = "_text_loops_"
_CHOICE = f"{HELPER}.each(_each_, *_rows_) if {HELPER}.applies(_each_ := {{}}, *(_rows_ := 0)) else 0"


class TextLoops(ast.NodeTransformer):
    """Rewrites one function, and serves it while it runs."""

    def __init__(self) -> None:
        self._definitions: list[Any] = []
        self._is_changed = False

    def rewritten(self, function: FunctionType) -> CodeType:
        """Return the function's code, with those twins if it has any and its source is at hand."""
        if (node := definition_of(function)) is None:
            return function.__code__
        body: Any = node.body
        self._is_changed = False
        node.body = [*map(self.visit, body)] if isinstance(body, list) else self.visit(body)
        return (self._is_changed and recompiled(function, node, HELPER)) or function.__code__

    def applies(self, function: Any, *columns: Any) -> bool:
        """Return whether the twin is to run."""
        return all(
            isinstance(each, StandIn) and each.ndim == 1 and is_text_function(function, *each._values)
            for each in columns
        )

    @recorded
    def each(self, function: Any, *columns: Any) -> Any:
        """Return what stands for the list of the function's results."""
        texts = [each._values[0] for each in columns]
        call, value = ("function(text)", texts[0]) if len(texts) == 1 else ("function(*text)", packed(texts))
        found = results_of(call, value, function=function)
        if not isinstance(found, Several):
            return Array._of([found], 1)
        if found.are_named:
            return FUNCTIONS["pandas.DataFrame"]({key: Array._of([each], 1) for key, each in found.items()})
        return Array._of(list(found.values()), 2)

    def defined(self, function: Any, number: int) -> Any:
        """Return a function that only the rewritten code has, with the source that no file holds."""
        function.definition = self._definitions[number]
        return function

    @recorded
    def joined(self, *parts: tuple[Any, str, str]) -> Any:
        """Stand for an f-string. Each part is a value, its conversion and its format."""

        def text_of(value: Any, conversion: str, form: str) -> Any:
            if type(value) is Scalar and not (conversion or form):
                return FUNCTIONS["builtins.str"](value)
            return f"{{0{conversion}:{{1}}}}".format(value, form)

        return reduce(operator.add, [text_of(*part) for part in parts] or [""])

    def visit_ListComp(self, node: Any) -> Any:
        """Give a comprehension its twin."""
        loop, *others = node.generators
        if others or loop.ifs or not (names := _names_in(loop)):
            return node
        function = self._parsed(f"lambda {names}: 0", node).value
        function.body = deepcopy(node.elt)
        new = self._parsed(_CHOICE.format(f"{HELPER}.defined(0, {self._number(function)})"), node).value
        new.test.args[0].value.args[0], new.test.args[1].value.value = function, self._take_columns(loop)
        node.elt, new.orelse = self._with_sums(node.elt), node
        return new

    def visit_Call(self, node: Any) -> Any:
        """Give `list(map(function, rows))` and `np.fromiter` of a generator their twins."""
        match node:
            case ast.Call(ast.Name("list"), [ast.Call(ast.Name("map"), [called, *columns], [])], []):
                new = self._parsed(_CHOICE.format(0), node).value
                new.test.args[0].value, new.test.args[1].value.value = (
                    called,
                    ast.Tuple(columns, ast.Load()),
                )
                new.orelse = self._parsed("list(map(_each_, *_rows_))", node).value
                return new
            case ast.Call(ast.Attribute(_, "fromiter") as function, [ast.GeneratorExp(each, loops), *_]):
                function.attr, node.keywords = (
                    "array",
                    [each for each in node.keywords if each.arg == "dtype"],
                )
                node.args = [ast.copy_location(ast.ListComp(each, loops), node), *node.args[1:2]]
        return self.generic_visit(node)

    def visit_For(self, node: Any) -> Any:
        """Give a loop a twin for each list to which it appends one result."""
        inner = [each for step in node.body for each in ast.walk(step)]
        own = {each.id for each in inner if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}
        called = [each.value for each in inner if isinstance(each, ast.Attribute) and each.attr == "append"]
        lists = sorted({each.id for each in called if isinstance(each, ast.Name)} - own)
        ends_early = node.orelse or any(isinstance(each, ast.Return | ast.Break) for each in inner)
        reads_lists = any(getattr(each, "id", None) in lists and each not in called for each in inner)
        if ends_early or reads_lists or not (lists and (names := _names_in(node))):
            return self.generic_visit(node)
        new, calls, tests = self._parsed("if True: _rows_ = 0", node), [], []
        for at, name in enumerate(lists):
            start = "; ".join(f"{each} = []" for each in lists)
            twin = f"def _each_{at}({names}):\n {start}\n for _ in [0]: pass\n [_] = {name}\n return _"
            new.body.append(function := self._parsed(twin, node))
            function.body[-3].body = deepcopy(node.body)
            tests.append(f"{HELPER}.applies({HELPER}.defined(_each_{at}, {self._number(function)}), *_rows_)")
            calls.append(f"{name} = {HELPER}.each(_each_{at}, *_rows_)")
        test = " and ".join([*tests, *(f"{name} == []" for name in lists)])
        new.body.append(choice := self._parsed(f"if {test}: {'; '.join(calls)}", node))
        new.body[0].value, choice.orelse = self._take_columns(node), [self.generic_visit(node)]
        return new

    def _take_columns(self, loop: Any) -> ast.Tuple:
        """Return what a loop goes over, and let it go over `_rows_`, which is to hold that."""
        is_zip = isinstance(loop.target, ast.Tuple)
        columns = ast.Tuple(loop.iter.args if is_zip else [loop.iter], ast.Load())
        loop.iter = self._parsed("zip(*_rows_)" if is_zip else "_rows_[0]", loop.iter).value
        return columns

    def _with_sums(self, node: ast.AST) -> Any:
        """Rewrite only the f-strings in a comprehension, in which no twin can stand."""
        rewriter = ast.NodeTransformer()
        rewriter.visit_JoinedStr = self.visit_JoinedStr  # type: ignore[method-assign]
        return rewriter.visit(node)

    def visit_JoinedStr(self, node: Any) -> Any:
        """Make an f-string a call."""
        new = self._parsed(f"{HELPER}.joined()", node).value
        for part in node.values:
            conversion = f"!{chr(part.conversion)}" if getattr(part, "conversion", -1) >= 0 else ""
            value = part.value if isinstance(part, ast.FormattedValue) else part
            form = getattr(part, "format_spec", None) or ast.Constant("")
            new.args.append(ast.Tuple([value, ast.Constant(conversion), form], ast.Load()))
        return new

    def _leave(self, node: ast.AST) -> ast.AST:
        """An inner function is rewritten when it is applied."""
        return node

    visit_Lambda = visit_FunctionDef = visit_GeneratorExp = visit_DictComp = visit_SetComp = _leave

    def _number(self, definition: Any) -> int:
        self._definitions.append(deepcopy(definition))
        return len(self._definitions) - 1

    def _parsed(self, source: str, place: ast.AST) -> Any:
        """Return a statement, all of whose nodes stand at the place of another."""
        self._is_changed, statement = True, ast.parse(source).body[0]
        for each in ast.walk(statement):
            ast.copy_location(each, place)
        return statement


def _names_in(loop: Any) -> str | None:
    """Return a loop's variables as parameters, if it has one, or one for each argument of `zip`."""
    match loop.target, loop.iter:
        case ast.Name(name), _:
            return str(name)
        case ast.Tuple(items), ast.Call(ast.Name("zip"), columns) if 1 < len(items) == len(columns):
            return ", ".join(map(ast.unparse, items)) if all(isinstance(x, ast.Name) for x in items) else None
    return None
