"""Evaluates the library's expressions for sizes, on integers or on PyTorch's symbolic ones."""

import ast
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

_OPERATORS: dict[type[ast.AST], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: lambda x, y: x // y if x >= 0 else -(-x // y),
    ast.Mod: lambda x, y: x % y if x >= 0 else -(-x % y),
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}

FUNCTIONS: Mapping[str, Callable[..., Any]] = {
    "ceildiv": lambda x, y: -(-x // y),
    "floordiv": operator.floordiv,
    "select": lambda condition, x, y: x if condition else y,
    "min": min,
    "max": max,
}


def parse(formula: str) -> ast.expr | None:
    """None for one that depends on data, or whose operators bind in another way in Python."""
    if any(mark in formula.replace("!=", "") for mark in ("?", "&", "|", "^", "!", "clz", "...")):
        return None
    return ast.parse(formula, mode="eval").body


def evaluate(
    node: ast.expr, arguments: Sequence[Any], functions: Mapping[str, Callable[..., Any]]
) -> Any:
    def value(inner: ast.expr) -> Any:
        return evaluate(inner, arguments, functions)

    match node:
        case ast.Name(name):
            return arguments[int(name.removeprefix("arg"))]
        case ast.Attribute(argument, field):
            return value(argument).shape[int(field.removeprefix("dim"))]
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
            return _OPERATORS[type(op)](value(left), value(right))
        case ast.Call(ast.Name(name), operands):
            return functions[name](*map(value, operands))
        case _:
            return ast.literal_eval(node)
