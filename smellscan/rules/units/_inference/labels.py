"""The unit in which text presents a value: `{x:.1%}`, `{x} ms`, `${x}`."""

from collections.abc import Container, Iterator
from itertools import count, pairwise
from string import Formatter

from smellscan.conventions.units.names import Vocabulary, vocabulary
from smellscan.conventions.units.prose import labelled_unit
from smellscan.conventions.units.scales import Unit
from smellscan.core.printf import printf_fields
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.units._inference.forms import text_at
from smellscan.rules.units._inference.measures import Link, Measure, stated

_POSITIONS = {str(position): position for position in range(100)}

Field = tuple[str, Id, str]


def shown_as(program: Program, scope: Scope, text_id: Id, value_id: Id) -> Measure | None:
    """How an f-string, `str.format`, `%` or a call such as logging's presents one of its values."""
    for _, unit, link in labels(vocabulary(program), scope, text_id, (value_id,)):
        return stated(unit, link, scope, text_id)
    return None


def labels(
    names: Vocabulary, scope: Scope, text_id: Id, values: Container[Id]
) -> Iterator[tuple[Id, Unit, Link]]:
    """Those of some values that a text gives a unit."""
    for index, ((before, shown, spec), (after, _, _)) in enumerate(
        pairwise(_fields(scope, text_id))
    ):
        is_last_digits = before in (".", ":", ",") or (index and not before)  # of `12.345s`
        if shown not in values:
            continue
        if spec.endswith("%"):
            yield shown, Unit.FRACTION, Link.PERCENT_FORMAT
        elif not is_last_digits and (unit := labelled_unit(names, before, after)):
            yield shown, unit, Link.LABEL


def _fields(scope: Scope, text_id: Id) -> list[Field]:
    """The text before each field, its value and its format. The last has only the text."""
    text = scope.values[text_id]
    if type(text) is v.FString:
        return list(_interpolated(scope, text))
    if type(text) is v.Binary:
        listed, keyed = scope.get(text.right, v.Display), scope.get(text.right, v.DictDisplay)
        named = (
            dict(zip((text_at(scope, key) for key in keyed.keys), keyed.items, strict=True))
            if keyed
            else {}
        )
        given = [] if keyed else listed.items if listed else [text.right]
        return _percent_fields(_template(scope, text.left), given, named)
    assert type(text) is v.Call
    if (method := scope.get(text.func, v.Attr)) and method.name == "format":
        return _brace_fields(scope, _template(scope, method.base), text)
    # Whatever is given a template and then just as many values fills it in, as logging does.
    for position, argument in enumerate(text.args[:2], 1):
        if "%" in (template := text_at(scope, argument)):
            return _percent_fields(template, text.args[position:], {})
    return []


def _template(scope: Scope, value_id: Id) -> str:
    origin = scope.origin(value_id)
    call = scope.get(origin, v.Call)  # as to `gettext`
    return text_at(scope, call.args[0] if call and len(call.args) == 1 else origin)


def _interpolated(scope: Scope, text: v.FString) -> Iterator[Field]:
    before = ""
    for part_id in text.parts:
        if part := scope.get(part_id, v.Formatted):
            spec = scope.get(part.spec, v.FString)
            last = spec.parts[-1] if spec and spec.parts else part.spec
            yield before, part.value, text_at(scope, last)
        before = text_at(scope, part_id)
    yield before, NONE, ""


def _brace_fields(scope: Scope, template: str, call: v.Call) -> list[Field]:
    positions, fields = count(), []
    try:
        parsed = list(Formatter().parse(template))
    except ValueError:
        return []
    for literal, name, form, _ in parsed:
        key = str(next(positions)) if name == "" else name or ""
        fields.append((literal, scope.argument(call, _POSITIONS.get(key), key), form or ""))
    return [*fields, ("", NONE, "")]


def _percent_fields(template: str, given: list[Id], named: dict[str, Id]) -> list[Field]:
    marks = printf_fields(template)
    if sum(mark["key"] is None for mark in marks) != len(given):
        return []
    rest, fields, end = iter(given), [], 0
    for mark in marks:
        shown = next(rest) if mark["key"] is None else named.get(mark["key"], NONE)
        fields.append((template[end : mark.start()], shown, ""))
        end = mark.end()
    return [*fields, (template[end:], NONE, "")]
