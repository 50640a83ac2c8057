"""Rewrites traced code so that what it does to each text of a column is a function, as for `apply`.

`[clean(t) for t in texts]`, `list(map(clean, texts))` and a loop that ends in `results.append(...)` each get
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
from flatwood.frontends.tracing.derived_texts import Several, is_text_function, results_of
from flatwood.frontends.tracing.sources import definition_of, recompiled
from flatwood.frontends.tracing.standin import FUNCTIONS, StandIn
from flatwood.frontends.tracing.trace import recorded

# The global through which rewritten code reaches its `TextLoops`.
HELPER = "_text_loops_"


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

    def applies(self, function: Any, rows: Any) -> bool:
        """Return whether the twin is to run."""
        return isinstance(rows, StandIn) and rows.ndim == 1 and is_text_function(function, rows._values[0])

    @recorded
    def each(self, function: Any, rows: Any) -> Any:
        """Return what stands for the list of the function's results."""
        found = results_of(function, rows._values[0])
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
        if others or loop.ifs or not isinstance(loop.target, ast.Name):
            return node
        function = self._parsed(f"lambda {loop.target.id}: 0", node).value
        function.body = node.elt
        new = self._parsed(self._choice(f"{HELPER}.defined(0, {self._number(function)})"), node).value
        new.test.args[0].value.args[0], new.test.args[1].value = deepcopy(function), loop.iter
        loop.iter, new.orelse = new.orelse.args[0], node
        return new

    def visit_Call(self, node: Any) -> Any:
        """Give `list(map(function, rows))` its twin."""
        match node:
            case ast.Call(ast.Name("list"), [ast.Call(ast.Name("map"), [function, rows], [])], []):
                new = self._parsed(self._choice("0"), node).value
                new.test.args[0].value, new.test.args[1].value = function, rows
                new.orelse = self._parsed("list(map(_each_, _rows_))", node).value
                return new
        return self.generic_visit(node)

    def visit_For(self, node: Any) -> Any:
        """Give a loop its twin, if all that it does is to append one result."""
        match node:
            case ast.For(
                ast.Name(item),
                _,
                [*steps, ast.Expr(ast.Call(ast.Attribute(ast.Name(results), "append"), [last]))],
                [],
            ):
                inner = [each for step in steps for each in ast.walk(step)]
                if not any(isinstance(each, ast.Return | ast.Break | ast.Continue) for each in inner):
                    function = self._parsed(f"def _each_({item}): pass", node)
                    function.body = deepcopy([*steps, ast.copy_location(ast.Return(last), last)])
                    new = self._parsed(
                        f"if True:\n _rows_ = 0\n"
                        f" if {HELPER}.applies({HELPER}.defined(_each_, {self._number(function)}), _rows_)"
                        f" and {results} == []:\n  {results} = {HELPER}.each(_each_, _rows_)\n else: _rows_",
                        node,
                    )
                    start, choice = new.body
                    start.value, node.iter = node.iter, choice.orelse[0].value
                    new.body, choice.orelse = [function, start, choice], [node]
                    return new
        return self.generic_visit(node)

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

    def _choice(self, function: str) -> str:
        test = f"{HELPER}.applies(_each_ := {function}, _rows_ := 0)"
        return f"{HELPER}.each(_each_, _rows_) if {test} else list(_rows_)"

    def _number(self, definition: Any) -> int:
        self._definitions.append(deepcopy(definition))
        return len(self._definitions) - 1

    def _parsed(self, source: str, place: ast.AST) -> Any:
        """Return a statement, all of whose nodes stand at the place of another."""
        self._is_changed, statement = True, ast.parse(source).body[0]
        for each in ast.walk(statement):
            ast.copy_location(each, place)
        return statement
