"""The names of fields in strings, `Q` objects and expressions, and what each comes to."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from msgspec import Struct

from smellscan.core.finding import Evidence
from smellscan.core.location import Location
from smellscan.dataflow.evaluate import Patterns, constant, overlap
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.django.annotations import may_be_annotated
from smellscan.frameworks.django.fields import class_at, lineage
from smellscan.frameworks.django.lookups import Refusal, Unproven, Use, follow_path
from smellscan.frameworks.wiring import Doubted, Miswiring, Verdict
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import ancestor_names
from smellscan.program.types.model import Instance

_RAISED = (
    "django.core.exceptions.FieldError",
    "django.core.exceptions.FieldDoesNotExist",
    "TypeError",
    "ValueError",
    "AttributeError",
)
_ALL_ARE_FIELDS = ("Coalesce", "Concat", "Greatest", "Least")
_COMBINING = ("Q", "When", "Case", "ExpressionWrapper", "OrderBy", "Window")


class Mention(Struct, frozen=True):
    """A path, as a string or a keyword spells it."""

    path: str
    scope: Scope
    id: Id
    is_always_read: bool = True

    @property
    def location(self) -> Location:
        """The string, or the keyword without its value."""
        value = self.scope.values[self.id]
        if type(value) is not v.Keyword:
            return self.scope.head(value)
        start = value.col + 1
        return Location(
            self.scope.module.path, value.line, start, value.line, start + len(value.name)
        )


def _written(scope: Scope, value_id: Id) -> Iterator[tuple[Id, v.AnyValue]]:
    """The expressions that a value is put together from, through local names and containers."""
    pending, seen = [value_id], {NONE}
    while pending:
        if (value_id := pending.pop()) in seen:
            continue
        seen.add(value_id)
        value = scope.values[value_id]
        if type(value) is v.Local or type(value) is v.Bound or type(value) is v.Starred:
            pending.append(value.value)
        elif type(value) is v.Display:
            pending += value.items[::-1]
        elif type(value) is v.Choice:
            pending += (value.when_false, value.when_true)
        elif type(value) is v.OneOf:
            pending += value.options[::-1]
        else:
            yield value_id, value


def strings(program: Program, scope: Scope, value_id: Id) -> Iterator[Mention]:
    """The strings that a value is, or holds."""
    for found, value in _written(scope, value_id):
        if type(value) is v.Const or type(value) is v.Outer:
            given = constant(program, scope, found)
            for text in given if isinstance(given, tuple) else (given,):
                if isinstance(text, str):
                    yield Mention(text, scope, found)
        elif type(value) is v.Binary and value.op == "+":
            for part in (value.left, value.right):
                if scope.get(part, v.Display):
                    yield from strings(program, scope, part)


def orderings(program: Program, scope: Scope, value_id: Id) -> Iterator[Mention]:
    """The fields that a value orders by. `table.column` goes to the database as it is."""
    for found in strings(program, scope, value_id):
        if found.path != "?" and "." not in found.path:
            yield Mention(found.path.removeprefix("-"), scope, found.id)
    yield from references(program, scope, value_id)


def keywords(scope: Scope, call: v.Call, *skipped: str) -> Iterator[Mention]:
    """The names of a call's keywords, also those of a dict that is spread on the spot."""
    for found, keyword in scope.each(call.keywords, v.Keyword):
        given = (
            [Mention(keyword.name, scope, found)] if keyword.name else keys(scope, keyword.value)
        )
        yield from (mention for mention in given if mention.path not in skipped)


def keys(scope: Scope, value_id: Id) -> Iterator[Mention]:
    """The keys of a dict that is written in place."""
    display = scope.get(value_id, v.DictDisplay)
    for found, key in scope.each(display.keys if display else (), v.Const):
        if isinstance(key.value, str):
            yield Mention(key.value, scope, found)


def references(program: Program, scope: Scope, value_id: Id) -> list[Mention]:
    """The fields that `Q`, `F`, aggregates and database functions name, outside subqueries."""
    found: list[Mention] = []
    pending, seen = [value_id], set()
    while pending:
        for part, value in _written(scope, pending.pop()):
            if part in seen:
                continue
            seen.add(part)
            if type(value) is v.Binary:
                pending += (value.right, value.left)
            elif type(value) is v.Unary:
                pending.append(value.operand)
            elif type(value) is v.Call:
                pending += _expression(program, scope, value, found)
    return found


def _expression(program: Program, scope: Scope, call: v.Call, found: list[Mention]) -> list[Id]:
    """Add what one call names, and give its operands."""
    method = scope.get(call.func, v.Attr)
    if method and method.name in ("asc", "desc"):
        return [method.base]
    cls = class_at(program, scope, call.func)
    if cls is None or cls.module.in_project or not cls.module.name.startswith("django.db.models"):
        return []
    is_function = "django.Func" in ancestor_names(program, cls)
    if is_function or cls.name == "F":
        named = call.args if cls.name in _ALL_ARE_FIELDS else call.args[:1]
        given = (mention for argument in named for mention in strings(program, scope, argument))
        found += (mention for mention in given if mention.path != "*")
    elif cls.name in ("Q", "When"):
        found += keywords(scope, call, "then", "condition", "_connector", "_negated")
    elif cls.name not in _COMBINING:
        return []
    return [*call.args, *(keyword.value for _, keyword in scope.each(call.keywords, v.Keyword))]


def verdicts(
    program: Program,
    models: Sequence[Instance],
    mentions: Iterable[Mention],
    use: Use,
    *,
    site: v.Value | None = None,
    annotated: Patterns | None = frozenset(),
) -> Iterator[Verdict]:
    """What every one of some models refuses. If `annotated` is None, any query's names count."""
    for mention in mentions if models else ():
        outcomes = [follow_path(program, m.cls, m.exact, mention.path, use) for m in models]
        doubt = next((outcome for outcome in outcomes if type(outcome) is Unproven), None)
        refusal = outcomes[0]
        if None in outcomes:
            continue
        if doubt is None and _is_annotated(program, models, mention.path, annotated):
            doubt = Unproven.ANNOTATED
        if doubt:
            yield Doubted(doubt, mention.location)
        elif type(refusal) is Refusal:
            yield miswiring(refusal, mention, site)


def miswiring(refusal: Refusal, mention: Mention, site: v.Value | None = None) -> Miswiring:
    """A refusal, at the place that names the field."""
    cls = refusal.model
    defined = Evidence(f"`{cls.name}` is defined here", cls.name_location)
    return Miswiring(
        message=refusal.message,
        location=mention.location,
        subject=f"{cls.name}.{refusal.name}",
        use=(mention.scope, site or mention.scope.values[mention.id]),
        raises=_RAISED,
        evidence=(defined,) if cls.module.in_project else (),
        name=refusal.name,
        choices=refusal.choices,
        fails_anywhere=cls.module.in_project,
        is_certain=mention.is_always_read,
    )


def _is_annotated(
    program: Program, models: Sequence[Instance], path: str, annotated: Patterns | None
) -> bool:
    starts = list(accumulate(path.split("__"), "{}__{}".format))
    if annotated is not None:
        return overlap(starts, annotated)
    families = [lineage(program, model.cls) for model in models]
    return any(may_be_annotated(program, family, start) for family in families for start in starts)
