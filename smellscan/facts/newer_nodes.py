"""Stand-ins for the nodes that only later Pythons' `ast` has, under the same names and fields."""

import ast


class TypeParameter(ast.AST):
    """Any of the three kinds of type parameter."""

    _fields = ("name",)
    name: str


class TypeAlias(ast.stmt):
    """A `type` statement."""

    _fields = ("name", "type_params", "value")
    name: ast.Name
    type_params: list[TypeParameter]
    value: ast.expr


class TemplateStr(ast.expr):
    """A t-string."""

    _fields = ("values",)
    values: list[ast.expr]


class Interpolation(ast.expr):
    """One field of a t-string."""

    _fields = ("value", "conversion", "format_spec")
    value: ast.expr
    conversion: int
    format_spec: ast.expr | None
