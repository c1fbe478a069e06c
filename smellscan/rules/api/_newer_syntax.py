"""The syntax, and the expressions of types, that older versions of Python refuse."""

from collections.abc import Iterator
from typing import NamedTuple

from smellscan.core.patterns import regex
from smellscan.facts import values as v
from smellscan.facts.model import ParameterKind, Statement, Within
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import import_paths
from smellscan.program.names.resolution import defined_scopes, reference_symbols
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import metaclass, special_form

_STRING = r"""[a-zA-Z]{0,2}(?:\"\"\"(?:[^\\]|\\.)*?\"\"\"|\'\'\'(?:[^\\]|\\.)*?\'\'\'|"""
_STRING += r""""(?:[^\\"\n]|\\.)*"|'(?:[^\\'\n]|\\.)*')"""
# Before 3.12, an f-string ends at its first closing quote, like any other string.
_OLD_TOKEN = regex(rf"(?s)#[^\n]*|\\\n|\s|{_STRING}")
_OPEN_FIELD = regex(r"""(?is)r?f.*[^{](?:\{\{)*\{["']+""")
_UNARY_PLUS = regex(r"(?:^|[(\[{,|=:])\+")
_BARE_TYPES = regex(r"except\*?\s+[^\s(]")


class Feature(NamedTuple):
    """A use of something that Python has had since version 3.`minor`."""

    title: str
    minor: int
    place: v.Value | Statement
    instead: str = ""


def newer_syntax(scope: Scope, oldest: int) -> Iterator[Feature]:
    """What keeps a whole file from compiling. Some of it may be no newer than `oldest`."""
    body, values = scope.body, scope.values
    for statement in body.statements:
        if statement.kind == "match":
            yield Feature("a `match` statement", 10, statement, "use `if` and `elif`")
        elif statement.kind == "type":
            yield Feature("a `type` statement", 12, statement, "assign the alias")
        elif statement.kind == "except" and statement.operands[0] != NONE:
            yield from _newer_clause(scope, statement)
    for definition in body.definitions:
        place = values[definition.value]
        if definition.type_parameters:
            yield Feature("a list of type parameters", 12, place, "use `TypeVar`")
        if definition.parameters and definition.parameters[0].kind is ParameterKind.POSITIONAL_ONLY:
            yield Feature("`/` among parameters", 8, place)
    for value in values:
        if type(value) is v.Opaque and value.kind == "template":
            yield Feature("a t-string", 14, value)
        elif type(value) is v.Comprehension and value.loops[-1] in (value.item, value.key):
            yield Feature("unpacking in a comprehension", 15, value, "add a second `for`")
        elif type(value) is v.Imported and value.lazy == "written":
            yield Feature("a `lazy` import", 15, value, "list the module in `__lazy_modules__`")
        elif type(value) is v.Matches and _has_unary_plus(scope, value):
            yield Feature("`+` before a number in a pattern", 15, value, "leave the sign out")
        elif type(value) is v.FString and oldest < 12 and _is_nested(scope, value):
            title = "an f-string with its own quote, a backslash or a line break in a field"
            yield Feature(title, 12, value, "compute the value first")
        elif oldest < 8 and type(value) is v.Local and _is_walrus(values[value.value], value):
            yield Feature("`:=`", 8, value, "assign first")


def _has_unary_plus(scope: Scope, pattern: v.Matches) -> bool:
    return _UNARY_PLUS.search(_OLD_TOKEN.sub("", scope.source(pattern))) is not None


def _newer_clause(scope: Scope, clause: Statement) -> Iterator[Feature]:
    types = scope.values[clause.operands[0]]
    text = scope.module.lines[clause.line - 1][clause.col :]
    if text.removeprefix("except").lstrip().startswith("*"):
        yield Feature("`except*`", 11, clause)
    if type(types) is v.Display and _BARE_TYPES.match(text):
        yield Feature("`except A, B`", 14, clause, "put the classes in parentheses")


def _is_walrus(binding: v.Value, read: v.Local) -> bool:
    return type(binding) is v.Bound and (binding.line, binding.col) == (read.line, read.col)


def _is_nested(scope: Scope, string: v.FString) -> bool:
    """An older parser gives each field the range of the whole, and would have refused these."""
    fields = [
        field.value
        for _, field in scope.each(string.parts, v.Formatted)
        if (field.line, field.col) != (string.line, string.col)
    ]
    text = scope.source(string) if fields else ""
    if not _OLD_TOKEN.match(text) and not text.lower().lstrip("rf").startswith(("'", '"')):
        return False  # a format specification is an FString too
    return (
        bool(_OLD_TOKEN.sub("", text))
        or any(map(_OPEN_FIELD.fullmatch, _OLD_TOKEN.findall(text)))
        or any("\\" in scope.source(field) for field in fields)
    )


def newer_types(program: Program, scope: Scope, oldest: int) -> Iterator[Feature]:
    """`X | None` and `list[int]`, evaluated or not."""
    for number, value in enumerate(scope.values if oldest < 10 else ()):
        if type(value) is v.Binary and value.op == "|":
            if _is_union(program, scope, number):
                yield Feature("`|` between types", 10, value, "use `Optional` or `Union`")
        elif (
            type(value) is v.Subscript
            and oldest < 9
            and _is_standard_class(program, scope, value.base)
        ):
            instead = "use its alias in `typing`, or quote it"
            yield Feature("a subscript on a standard class", 9, value, instead)


def _is_union(program: Program, scope: Scope, value_id: Id) -> bool:
    value = scope.values[value_id]
    if type(value) is v.Binary and value.op == "|":
        sides = value.left, value.right
        is_annotation = scope.body.contexts[value.context].kind is Within.ANNOTATION
        if is_annotation and any(const.value is None for _, const in scope.each(sides, v.Const)):
            return True
        return all(_is_union(program, scope, side) for side in sides)
    if type(value) is v.Const:
        return value.value is None
    head = value.base if type(value) is v.Subscript else value_id
    symbols = reference_symbols(program, scope, head)
    if symbols and all(map(special_form, symbols)):
        return True
    return _is_plain_class(program, scope, head)


def _is_plain_class(program: Program, scope: Scope, value_id: Id) -> bool:
    """A metaclass may give `|` and subscripts another meaning."""
    symbols = reference_symbols(program, scope, value_id)
    defined = defined_scopes(symbols)
    return 0 < len(defined) == len(symbols) and all(
        cls.kind == "class" and metaclass(program, cls) is None for cls in defined
    )


def _is_standard_class(program: Program, scope: Scope, value_id: Id) -> bool:
    local = scope.get(value_id, v.Local)
    if local and not scope.get(scope.origin(value_id), v.Imported):
        return False
    paths = list(import_paths(program, scope, value_id))
    package = paths[0].partition(".")[0] if len(paths) == 1 else "typing"
    library = None if package.startswith("typing") else program.libraries.find(package)
    return bool(library and library.is_stdlib) and _is_plain_class(program, scope, value_id)
