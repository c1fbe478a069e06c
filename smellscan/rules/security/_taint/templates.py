"""The ways to build text, each read as literal text with holes in it."""

import re
from collections.abc import Iterator
from string import Formatter, Template

from msgspec import Struct

from smellscan.core.patterns import regex
from smellscan.core.printf import printf_fields
from smellscan.dataflow.evaluate import WILDCARD, constant
from smellscan.dataflow.evaluate.names import only_binding
from smellscan.dataflow.trace.model import Move
from smellscan.dataflow.writes.lists import list_items
from smellscan.dataflow.writes.parts import ANY_ITEM, ITERATED, Path, attribute, item
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.rules.security._taint.model import Hole, TextMove

_JINJA = regex(r"\{\{-?\s*(\w+)[^}]*\}\}")
_NUMERIC_SPEC = regex(r"[bdeEfFgGnoxX%]$|%[YmdHMS]")
_FIELD_PART = regex(r"\.(\w+)|\[([^\]]*)\]")
# These keep the text of their first argument.
_WRAPPERS = ("dedent", "cleandoc", "Template", "from_string", "text", "compile")
_LONGEST_SKETCH = 2_000


class Piece(Struct, frozen=True):
    """A value that is put into text. A number is written by a numeric format."""

    id: Id
    path: Path = ()
    is_number: bool = False


Parts = tuple[str | Piece, ...]


@query(on_cycle=None)
def parts_of(program: Program, scope: Scope, value_id: Id) -> Parts | None:
    """What an expression puts together, in order; None if it does not build text."""
    value = scope.values[value_id]
    if type(value) is v.FString:
        return tuple(_formatted(scope, part) for part in value.parts)
    if type(value) is v.Binary and value.op == "+":
        if any(isinstance(scope.literal(side), (int, float)) for side in (value.left, value.right)):
            return None
        return (*_operand(program, scope, value.left), *_operand(program, scope, value.right))
    if type(value) is v.Binary and value.op == "%":
        is_arithmetic = isinstance(scope.literal(value.right), (int, float))
        return None if is_arithmetic else tuple(_percent(program, scope, value))
    func = scope.get(value.func, v.Attr) if type(value) is v.Call else None
    if type(value) is v.Call and func:
        return _method(program, scope, value, func)
    return None


def template_of(scope: Scope, value_id: Id) -> Id:
    """The text that `%`, `format` or the like fills in; else NONE."""
    value = scope.values[value_id]
    if type(value) is v.Binary:
        return value.left if value.op == "%" else NONE
    func = scope.get(value.func, v.Attr) if type(value) is v.Call else None
    return func.base if func else NONE


def piece_moves(program: Program, scope: Scope, value_id: Id, parts: Parts) -> Iterator[Move]:
    """A move to each piece that is not a number, with its place in the text."""
    texts = [_sketch_of(program, scope, part) for part in parts]
    wording = WILDCARD.join(part for part in parts if isinstance(part, str))
    for position, part in enumerate(parts):
        # `:{name}` names a placeholder, and is wrong only where the name is spliced as well.
        if isinstance(part, Piece) and not part.is_number and wording != ":":
            before, after = "".join(texts[:position]), "".join(texts[position + 1 :])
            yield TextMove(scope, part.id, part.path, hole=Hole(value_id, before, after, wording))


@query(on_cycle=WILDCARD)
def sketch(program: Program, scope: Scope, value_id: Id) -> str:
    """One text that a value may be, with WILDCARD for each part that is not known.

    The evaluator gives up on a statement that grows under many tests, so the longest way is taken.
    """
    value_id = scope.origin(value_id)
    value = scope.get(value_id, v.Value)
    if type(value) is v.Choice:
        arms = sketch(program, scope, value.when_true), sketch(program, scope, value.when_false)
        return max(arms, key=len)
    if type(value) is v.OneOf:
        return sketch(program, scope, value.options[0])
    if isinstance(value, (v.Outer, v.Attr, v.Imported)):
        binding = only_binding(program, scope, value_id)
        return sketch(program, binding.scope, binding.id) if binding else WILDCARD
    if type(value) is v.Call and scope.last_name(value_id).endswith("strip"):
        return sketch(program, scope, template_of(scope, value_id))
    if type(value) is v.Call and scope.last_name(value_id) in _WRAPPERS:
        return sketch(program, scope, scope.argument(value, 0))
    if value and (parts := parts_of(program, scope, value_id)):
        text = "".join(_sketch_of(program, scope, part) for part in parts)
        return text if len(text) < _LONGEST_SKETCH else text[:80] + WILDCARD
    known = constant(program, scope, value_id)
    if isinstance(known, bytes):
        return known.decode(errors="replace")
    return WILDCARD if known is ... else str(known)


def open_quote(text: str) -> str:
    """The quote character that is still open at the end of some text; else empty."""
    quote = ""
    for character in re.findall(r"['\"`]", re.sub(r"-- [^\n]*\n", "", text)):
        quote = "" if character == quote else quote or character
    return quote


def _sketch_of(program: Program, scope: Scope, part: str | Piece) -> str:
    if isinstance(part, str):
        return part
    return WILDCARD if part.path else sketch(program, scope, part.id)


def _formatted(scope: Scope, part: Id) -> str | Piece:
    value = scope.values[part]
    if type(value) is not v.Formatted:
        return str(scope.literal(part))
    spec = scope.get(value.spec, v.FString)
    ending = scope.literal(spec.parts[-1]) if spec and spec.parts else ""
    return Piece(value.value, is_number=bool(_NUMERIC_SPEC.search(str(ending or ""))))


def _operand(program: Program, scope: Scope, value_id: Id) -> Parts:
    value = scope.values[value_id]
    if type(value) is v.Const and isinstance(value.value, str):
        return (value.value,)
    if type(value) is v.FString or (type(value) is v.Binary and value.op == "+"):
        return parts_of(program, scope, value_id) or ()
    return (Piece(value_id),)


def _percent(program: Program, scope: Scope, value: v.Binary) -> Iterator[str | Piece]:
    text, end = sketch(program, scope, value.left), 0
    fields = printf_fields(text)
    written = scope.get(value.right, v.Display)
    items = written.items if written and not any(scope.each(written.items, v.Starred)) else []
    for position, field in enumerate(fields):
        yield text[end : field.start()]
        end, is_number = field.end(), field["type"] not in "srab"
        if field["key"] is not None:
            yield _entry(scope, value.right, field["key"], is_number)
        elif position < len(items):
            yield Piece(items[position], (), is_number)
        else:
            yield Piece(value.right, (item(position),) if len(fields) > 1 else (), is_number)
    yield text[end:]
    if not fields and WILDCARD in text:
        made = scope.values[scope.origin(value.right)]
        is_mapping = isinstance(made, (v.DictDisplay, v.Comprehension))
        yield from (Piece(held, (ANY_ITEM,) * is_mapping) for held in items or [value.right])


def _entry(scope: Scope, mapping_id: Id, key: str, is_number: bool) -> Piece:
    mapping = scope.get(mapping_id, v.DictDisplay)
    for key_id, held in zip(mapping.keys, mapping.items, strict=True) if mapping else ():
        if scope.literal(key_id) == key:
            return Piece(held, (), is_number)
    return Piece(mapping_id, (item(key),), is_number)


def _method(program: Program, scope: Scope, call: v.Call, func: v.Attr) -> Parts | None:
    if func.name == "join" and len(call.args) == 1:
        return _joined(program, scope, call.args[0], func.base)
    if func.name == "replace" and len(call.args) > 1:
        text, marker = sketch(program, scope, func.base), constant(program, scope, call.args[0])
        if scope.get(call.args[1], v.Const):
            return None
        before, _, after = text.partition(marker) if marker and type(marker) is str else (text,) * 3
        return before, Piece(call.args[1]), after
    if func.name not in ("format", "format_map", "substitute", "safe_substitute", "render"):
        return None
    if _is_module(scope, func.base):  # as in `sqlparse.format(text)`
        return None
    text = sketch(program, scope, func.base)
    if func.name == "render" and not _JINJA.search(text):
        return None
    if func.name.startswith("format"):
        fields = _brace_fields(text)
    else:
        fields = _named_fields(text, _JINJA if func.name == "render" else Template.pattern)
    if WILDCARD in text and not any(name is not None for _, name, _ in fields):
        return (text, *_all_arguments(scope, call, by_position=func.name == "format"))
    return tuple(_filled(scope, call, fields, by_position=func.name == "format"))


def _is_module(scope: Scope, value_id: Id) -> bool:
    name, top = scope.get(value_id, v.Outer), scope.module.scope
    bindings = top.body.bindings.get(name.name, ()) if name else ()
    return any(not made.name for _, made in top.each(list(map(top.origin, bindings)), v.Imported))


def _joined(program: Program, scope: Scope, sequence: Id, separator_id: Id) -> Parts:
    separator = sketch(program, scope, separator_id)
    items = list_items(program, scope, sequence)
    if items and items.exact and items.ids and scope.get(sequence, v.Display):
        return tuple(part for held in items.ids for part in (separator, Piece(held)))[1:]
    first = sketch(program, scope, items.ids[0]) if items and len(items.ids) > 1 else WILDCARD
    is_lead = not first.startswith(WILDCARD) and not open_quote(first)
    return first + separator if is_lead else "", Piece(sequence, (ITERATED,))


_Field = tuple[str, str | None, str]  # the text before it, its name, its format


def _brace_fields(text: str) -> list[_Field]:
    try:
        return [(literal, name, spec or "") for literal, name, spec, _ in Formatter().parse(text)]
    except ValueError:
        return [(text, None, "")]


def _named_fields(text: str, pattern: re.Pattern[str]) -> list[_Field]:
    fields: list[_Field] = []
    end = 0
    for match in pattern.finditer(text):
        name = next((group for group in match.groups() if group and group != "$"), None)
        fields.append((text[end : match.start()], name, ""))
        end = match.end()
    return [*fields, (text[end:], None, "")]


def _filled(
    scope: Scope, call: v.Call, fields: list[_Field], *, by_position: bool
) -> Iterator[str | Piece]:
    automatic = 0
    spreads = [word.value for _, word in scope.each(call.keywords, v.Keyword) if not word.name]
    for literal, field, spec in fields:
        yield literal
        if field is None:
            continue
        name = re.split(r"[.\[]", field)[0]
        path = tuple(
            attribute(member) if member else item(int(key) if key.isdecimal() else key)
            for member, key in _FIELD_PART.findall(field)
        )
        position = int(name) if name.isdecimal() else None if name else automatic
        automatic += not name
        argument = scope.argument(call, position, name)
        if argument == NONE and position is None:
            mappings = spreads if by_position else [*spreads, *call.args]
            argument, path = mappings[0] if mappings else NONE, (item(name), *path)
            if scope.last_name(argument) in ("locals", "vars"):
                argument, path = _variable(scope, name, argument), path[1:]
        elif argument == NONE:
            stars = [star.value for _, star in scope.each(call.args, v.Starred)]
            argument, path = stars[0] if stars else NONE, (ANY_ITEM, *path)
        if argument != NONE:
            yield Piece(argument, path, bool(_NUMERIC_SPEC.search(spec)))


def _variable(scope: Scope, name: str, before: Id) -> Id:
    return max(
        (bound for bound in scope.body.bindings.get(name, ()) if bound < before), default=NONE
    )


def _all_arguments(scope: Scope, call: v.Call, *, by_position: bool) -> Iterator[Piece]:
    yield from (Piece(given, () if by_position else (ANY_ITEM,)) for given in call.args)
    for _, keyword in scope.each(call.keywords, v.Keyword):
        yield Piece(keyword.value, () if keyword.name else (ANY_ITEM,))
