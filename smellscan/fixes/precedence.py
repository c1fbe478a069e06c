"""Decides where an expression needs parentheses."""

from enum import IntEnum, auto

import libcst as cst


class Binding(IntEnum):
    """How tightly an expression holds together, loosest first."""

    STATEMENT = auto()  # `yield x`, `x := y`, a bare generator
    TUPLE = auto()
    LAMBDA = auto()
    CONDITIONAL = auto()
    OR = auto()
    AND = auto()
    NOT = auto()
    COMPARISON = auto()
    BIT_OR = auto()
    BIT_XOR = auto()
    BIT_AND = auto()
    SHIFT = auto()
    SUM = auto()
    PRODUCT = auto()
    SIGN = auto()
    POWER = auto()
    AWAIT = auto()
    INTEGER = auto()  # `1.real` does not parse
    ATOM = auto()


_BINDINGS: dict[type[cst.CSTNode], Binding] = {
    cst.Yield: Binding.STATEMENT,
    cst.NamedExpr: Binding.STATEMENT,
    cst.GeneratorExp: Binding.STATEMENT,
    cst.Tuple: Binding.TUPLE,
    cst.Lambda: Binding.LAMBDA,
    cst.IfExp: Binding.CONDITIONAL,
    cst.Or: Binding.OR,
    cst.And: Binding.AND,
    cst.Not: Binding.NOT,
    cst.Comparison: Binding.COMPARISON,
    cst.BitOr: Binding.BIT_OR,
    cst.BitXor: Binding.BIT_XOR,
    cst.BitAnd: Binding.BIT_AND,
    **dict.fromkeys((cst.LeftShift, cst.RightShift), Binding.SHIFT),
    **dict.fromkeys((cst.Add, cst.Subtract), Binding.SUM),
    **dict.fromkeys(
        (cst.Multiply, cst.Divide, cst.FloorDivide, cst.Modulo, cst.MatrixMultiply), Binding.PRODUCT
    ),
    **dict.fromkeys((cst.Plus, cst.Minus, cst.BitInvert), Binding.SIGN),
    cst.Power: Binding.POWER,
    cst.Await: Binding.AWAIT,
    cst.Integer: Binding.INTEGER,
}
_OPERATIONS = (cst.BinaryOperation, cst.BooleanOperation, cst.UnaryOperation)


def binding(node: cst.CSTNode) -> Binding:
    """How tightly an expression binds, leaving aside any parentheses around it."""
    kind = type(node.operator if isinstance(node, _OPERATIONS) else node)
    return _BINDINGS.get(kind, Binding.ATOM)


def required(parent: cst.CSTNode | None, child: cst.CSTNode) -> Binding:
    """The loosest expression that can stand bare where `child` stands."""
    match parent:
        case None:
            return Binding.STATEMENT
        case cst.BinaryOperation(operator=cst.Power()):
            return Binding.AWAIT if child is parent.left else Binding.SIGN
        case cst.BinaryOperation() | cst.BooleanOperation():
            return Binding(binding(parent) + (child is parent.right))
        case cst.UnaryOperation():
            return binding(parent)
        case cst.Attribute():
            return Binding.ATOM
        case cst.Call() | cst.Subscript() | cst.Await():
            return Binding.INTEGER
        case cst.Comparison() | cst.ComparisonTarget():
            return Binding.BIT_OR
        case cst.StarredElement() | cst.StarredDictElement():
            return Binding.BIT_OR
        case cst.IfExp() | cst.CompFor() | cst.CompIf() | cst.FormattedStringExpression():
            return Binding.OR
        case cst.Expr() | cst.Assign() | cst.Return():
            return Binding.TUPLE
    return Binding.LAMBDA
