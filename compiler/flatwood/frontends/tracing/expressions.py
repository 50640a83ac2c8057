"""Computes the expressions of `DataFrame.eval`."""

import ast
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
        case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]) if type(sign) in _SIGNS:
            return _SIGNS[type(sign)](evaluate(frame, left), evaluate(frame, right))
    return unsupported(f"`{ast.unparse(node)}` in eval")
