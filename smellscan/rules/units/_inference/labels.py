"""The unit in which text presents a value: `{x:.1%}`, `{x} ms`, `${x}`."""

from collections.abc import Iterator
from itertools import count, pairwise
from string import Formatter

from smellscan.core.patterns import regex
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.units._inference.forms import text_at
from smellscan.rules.units._inference.measures import Link, Measure, stated
from smellscan.rules.units._inference.naming import vocabulary
from smellscan.rules.units._inference.scales import Unit

_LABEL = regex(r"( ?%| ?°?[A-Za-z]+)(?![\w/=-]| per )")
_POSITIONS = {str(position): position for position in range(100)}


def shown_as(program: Program, scope: Scope, text_id: Id, value_id: Id) -> Measure | None:
    """How an f-string, or a call of `str.format`, presents one of its values."""
    for index, ((before, shown, spec), (after, _, _)) in enumerate(
        pairwise(_fields(scope, text_id))
    ):
        if shown == value_id and spec.endswith("%"):
            return stated(Unit.FRACTION, Link.PERCENT_FORMAT, scope, text_id)
        is_last_digits = before in (".", ":", ",") or (index and not before)  # of `12.345s`
        if shown == value_id and not is_last_digits and (unit := _labelled(program, before, after)):
            return stated(unit, Link.LABEL, scope, text_id)
    return None


def _labelled(program: Program, before: str, after: str) -> Unit | None:
    label, names = _LABEL.match(after), vocabulary(program)
    if label is None:
        return Unit.DOLLARS if before.endswith("$") else None
    word = label[1].strip()
    is_plain = word == "%" or word[0] == "°" or names.unit("size_" + word.lower())
    return names.word_unit(word) if is_plain and word not in ("ratio", "Mb") else None


def _fields(scope: Scope, text_id: Id) -> Iterator[tuple[str, Id, str]]:
    """The text before each field, its value and its format. The last has only the text."""
    text, before = scope.values[text_id], ""
    for part_id in text.parts if type(text) is v.FString else ():
        if part := scope.get(part_id, v.Formatted):
            spec = scope.get(part.spec, v.FString)
            last = spec.parts[-1] if spec and spec.parts else part.spec
            yield before, part.value, text_at(scope, last)
        before = text_at(scope, part_id)
    if type(text) is v.Call and (method := scope.get(text.func, v.Attr)):
        positions = count()
        try:
            fields = list(Formatter().parse(text_at(scope, scope.origin(method.base))))
        except ValueError:
            return
        for literal, name, form, _ in fields:
            key = str(next(positions)) if name == "" else name or ""
            yield literal, scope.argument(text, _POSITIONS.get(key), key), form or ""
    yield before, NONE, ""
