"""Who controls a source's text, and what they are meant to write in it."""

import re
from collections.abc import Sequence
from itertools import takewhile

from smellscan.conventions.docstrings import docstring_of, entries_in
from smellscan.conventions.words import words_of
from smellscan.core.exemption import Reason
from smellscan.core.finding import Level
from smellscan.core.patterns import regex
from smellscan.dataflow.conditions import conditions_at
from smellscan.dataflow.evaluate import WILDCARD, constant
from smellscan.dataflow.sinks import Language, Sql
from smellscan.dataflow.slices import sources, words_in
from smellscan.dataflow.trace.model import Event, Step
from smellscan.dataflow.writes.parts import ITERATED, Path, Place
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callees, dotted_names, shipped_callers
from smellscan.program.calls.signatures import VARIADIC
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.rules.security._taint.model import Origin, Splice
from smellscan.rules.security._taint.tables import Flow, Shell
from smellscan.rules.security._taint.templates import template_of

# After `PRAGMA`: nothing but a setting's name, and perhaps the sign before an unquoted value.
_SETTING = regex(r"(?i)\s*(?:set\s+)?(?:[\w.\0]+\s*(?:=|to\s)\s*-?)?")
_EXPANSION = regex(r"\$[{(\w]|^~/")


class Spared(Reason):
    """See the pages of `string-built-sql` and `string-built-command`."""

    MEANT_AS_SYNTAX = "meant-as-syntax"
    CHOSEN_BY_CALLERS = "chosen-by-callers"
    NEVER_CALLED = "never-called"
    PART_OF_AN_OBJECT = "part-of-an-object"
    GIVEN_NUMBERS = "given-numbers"
    TASK_DEFAULT = "task-default"
    OWN_STATE = "own-state"
    CONFINED = "confined"
    TOO_DEEP = "too-deep"


def level_of(program: Program, origin: Origin, path: Path, *, is_setting: bool) -> Level:
    """An error for someone else's text, a note for the user's own, a warning if that is open."""
    if origin.kind == "environment":
        call = origin.scope.get(origin.id, v.Call)
        key = origin.scope.argument(call, 0) if call else NONE
        name = path[0][1] if path else constant(program, origin.scope, key)
        is_outside = re.search(program.knowledge.load(Flow).outside_variables, str(name))
        return Level.ERROR if is_outside else Level.NOTE
    if origin.kind == "file":
        words = words_in(origin.scope, sources(origin.scope, origin.id))
        is_own = is_setting or re.search(program.knowledge.load(Flow).settings_files, words)
        return Level.NOTE if is_own else Level.WARNING
    if origin.kind == "command-line":
        return Level.NOTE
    return Level.WARNING if origin.kind in ("parameter", "command") else Level.ERROR


def breaks_on_honest_text(
    program: Program, table: Language, origin: Origin, splice: Splice
) -> bool:
    """Whether a splice goes wrong also for someone who means no harm.

    A quote breaks a quoted value, and a space breaks a path that a shell reads.
    """
    if isinstance(table, Sql):
        return splice.is_value if origin.kind == "file" else splice.is_quoted_value
    scope, pattern = splice.scope, program.knowledge.load(Shell).path_names
    names = (scope.last_name(splice.piece), origin.parameter, origin.member)
    is_path = any(re.search(pattern, "_".join(words_of(name))) for name in names)
    if splice.quote:
        return not is_path
    return is_path or origin.scope.last_name(origin.id) == "argv"


def is_meant_as_syntax(table: Language, origin: Origin, splice: Splice) -> bool:
    """Whether whoever supplies the text is meant to write in the language."""
    lead = re.search(table.setting, splice.before)
    is_operators = origin.kind in ("environment", "file", "command-line")
    if is_operators and lead and _SETTING.fullmatch(splice.before[lead.end() :]):
        return True
    if origin.kind == "file":  # its lines are only being put back together
        is_bare = not (splice.before + splice.after).strip(WILDCARD + " \n")
        return is_bare and template_of(splice.scope, splice.builder) == NONE
    if origin.kind == "parameter" and _is_trusted_with_syntax(table, origin, splice):
        return True
    if origin.kind == "parameter" and _changes_a_schema(table, splice):
        return True
    if splice.quote or origin.kind not in ("command-line", "parameter"):
        return False
    name = origin.parameter or origin.member
    keyword = re.search(table.condition_position, splice.before)
    is_own_clause = keyword is not None and keyword[1].lower() in words_of(name)
    if origin.kind == "command-line":
        return is_own_clause
    can_bind = any(other.name.startswith(name + "_") for other in origin.scope.header.parameters)
    entries = entries_in(docstring_of(origin.scope))
    description = " ".join(entry.text for entry in entries if entry.name == name)
    return bool(
        (is_own_clause and can_bind)
        or re.search(table.whole_names, name)
        or re.search(table.described_as_syntax, description)
    )


def _changes_a_schema(table: Language, splice: Splice) -> bool:
    """Whether a piece is a name or a type in a statement that only a migration would make."""
    is_change = isinstance(table, Sql) and re.search(table.migration, splice.before)
    return bool(is_change) and not splice.is_value


def _is_trusted_with_syntax(table: Language, origin: Origin, splice: Splice) -> bool:
    """Whether a parameter's default needs a shell, or its record also gives a whole statement."""
    function, scope = origin.scope, splice.scope
    default = function.outer.literal(function.header.parameters[origin.id].default)
    if isinstance(table, Shell) and isinstance(default, str) and _EXPANSION.search(default):
        return True
    field = scope.get(splice.piece, v.Attr)
    return field is not None and any(
        other.name != field.name and re.search(table.whole_names, other.name)
        for _, other in scope.each(range(splice.piece, splice.builder), v.Attr)
        if scope.path(other.base) == scope.path(field.base)
    )


@query(on_cycle=frozenset())
def statements_for_any_engine(program: Program, method: Scope, number: int) -> frozenset[Place]:
    """What is passed as a method's SQL by calls that may as well run another class's method.

    The parameter itself is among them if there are no other calls.
    """
    name = method.header.parameters[number].name if method.owner else ""
    is_statement = re.search(program.knowledge.load(Sql).whole_names, name)
    sites = shipped_callers(program, method) if is_statement else ()
    shared = [site for site in sites if len(callees(program, site.scope, site.id)) > 1]
    places = [(site.scope, site.match().argument(number)) for site in shared]
    return frozenset([*places, (method, number)] if 0 < len(shared) == len(sites) else places)


def steers_a_task(program: Program, table: Language, origin: Origin, splice: Splice) -> bool:
    """Whether text is a task's option, or a variable with a default that a file of tasks reads."""
    scope, index = origin.scope, origin.scope.module.facts.index
    if origin.kind == "parameter":
        return any(
            name.partition(".")[0] in table.task_runners
            for decorator in scope.header.decorators
            for name in dotted_names(program, scope.outer, decorator)
        )
    if origin.kind != "environment" or scope.module is not splice.scope.module:
        return False
    return any("import:" + runner in index for runner in table.task_runners) and any(
        scope.literal(scope.argument(call, 1, "default"))
        for call_id, call in scope.calls()
        if origin.id in (call_id, *sources(scope, call.func))
    )


def is_confined(table: Language, scope: Scope, sink_id: Id) -> bool:
    """Whether the connection that runs a statement has been told what it may run."""
    sink = scope.values[sink_id]
    assert type(sink) is v.Call
    return any(
        scope.origin(method.base) in map(scope.origin, sources(scope, sink.func))
        for call_id, call in scope.calls()
        if call_id < sink_id and call.args and not scope.get(call.args[0], v.Const)
        for _, method in scope.each([call.func], v.Attr)
        if method.name in table.confining_methods
    )


def is_vetted(program: Program, origin: Origin, steps: Sequence[Step]) -> bool:
    """Whether the project looks at what kind of statement it was sent, and so expects one."""
    vetting = program.knowledge.load(Sql).vetting
    held = [(origin.scope, origin.id)]
    held += [(step.scope, step.id) for step in steps if step.event is Event.ASSIGNED]
    return any(
        re.search(vetting, scope.last_name(call_id) + "(" + _first_text(scope, call))
        and value_id in sources(scope, call_id)
        for scope, value_id in held
        for call_id, call in scope.calls()
    )


def _first_text(scope: Scope, call: v.Call) -> str:
    texts = scope.each(sources(scope, *call.args[:1]), v.Const)
    return words_in(scope, (text for text, _ in texts))


def is_quoted_data(splice: Splice, path: Path) -> bool:
    """Whether a quoted value is one of many in a collection, and so no single setting."""
    return splice.quote == "'" and ITERATED in path


def is_indirect(steps: Sequence[Step]) -> bool:
    """Whether a parameter is kept in an object, as a builder's are, or is handed far down."""
    return _is_kept(steps) or calls_before_splice(steps) > 1


def _is_kept(steps: Sequence[Step]) -> bool:
    return any(step.event is Event.STORED and "." in step.name for step in steps)


def is_unproven(program: Program, splice: Splice, steps: Sequence[Step]) -> bool:
    """Whether a path rests on a field, which all instances share here, or on an unread check."""
    if _is_kept(before_splice(steps)):
        return True
    if splice.is_value:
        return False
    scope = splice.scope
    holders = {at for at, _ in scope.each(sources(scope, splice.piece), v.Bound)}
    holders |= {at for at, _ in scope.each(sources(scope, splice.piece), v.Param)}
    return any(
        not holders.isdisjoint(scope.reaching(read.value))
        for condition in conditions_at(program, scope, scope.values[splice.piece])
        if condition.scope is scope
        for _, call in scope.each(sources(scope, condition.test), v.Call)
        for _, read in scope.each(scope.arguments(call), v.Local)
    )


def is_far_part(origin: Origin, path: Path, steps: Sequence[Step]) -> bool:
    """Whether a parameter is an object or a bag of settings, with the piece deep inside it."""
    if origin.scope.header.parameters[origin.id].kind in VARIADIC and calls_before_splice(steps):
        return True
    stores = (step for step in before_splice(steps) if step.event is Event.STORED)
    members = sum(kind == "attribute" for kind, _ in path)
    has_key = any(kind == "item" and isinstance(key, str) for kind, key in path)
    return sum(step.name.count(".") for step in stores) + members + has_key > 1


def before_splice(steps: Sequence[Step]) -> list[Step]:
    """The steps from an origin up to the first splice."""
    return list(takewhile(lambda step: step.event is not Event.SPLICED, steps))


def calls_before_splice(steps: Sequence[Step]) -> int:
    """How often the text is passed to a function before it is spliced."""
    return sum(step.event is Event.PASSED for step in before_splice(steps))
