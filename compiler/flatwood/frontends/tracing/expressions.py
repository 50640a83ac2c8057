"""Computes the expressions of `DataFrame.eval`."""

import ast
import re
from functools import reduce
from typing import Any

import numpy as np

from flatwood.frontends.tracing.trace import unsupported

_SIGNS = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Mod: np.remainder,
    ast.FloorDiv: np.floor_divide,
}


def evaluate(frame: Any, node: ast.expr) -> Any:
    """Return the value of an expression whose names are a table's columns."""
    match node:
        case ast.Name(name):
            return frame[name]
        case ast.Constant(value):
            return value
        case ast.UnaryOp(ast.USub(), operand):
            return -evaluate(frame, operand)
        case ast.UnaryOp(ast.Not() | ast.Invert(), operand):
            return ~evaluate(frame, operand)
        case ast.BoolOp(sign, operands):
            combine = np.bitwise_and if isinstance(sign, ast.And) else np.bitwise_or
            return reduce(combine, (evaluate(frame, each) for each in operands))
        case ast.Call(ast.Name("abs" | "exp" | "log" | "log1p" | "sqrt" as name), [operand], []):
            return getattr(np, name)(evaluate(frame, operand))
        case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]) if type(sign) in _SIGNS:
            return _SIGNS[type(sign)](evaluate(frame, left), evaluate(frame, right))
    return unsupported(f"`{ast.unparse(node)}` in eval")


def parse(text: str) -> list[ast.stmt]:
    """Return the lines of an expression, in which `&` and `|` bind as loosely as `and` and `or`."""
    words = {"&": " and ", "|": " or "}
    text = re.sub(r"""'[^']*'|"[^"]*"|[&|]""", lambda found: words.get(found[0], found[0]), text)
    return ast.parse("\n".join(map(str.strip, text.splitlines()))).body
