"""What is lost when the code under a handler fails."""

from collections.abc import Iterator

from smellscan.conventions.docstrings import summary_of
from smellscan.conventions.lexicon import lexicon
from smellscan.conventions.words import says
from smellscan.dataflow.effects import IO, OUTPUT, Effect, Effects, Kind, action_of, effects
from smellscan.dataflow.exceptions import Handler, hiding_handler
from smellscan.dataflow.reach import Region, steps_in
from smellscan.dataflow.slices import sources, words_in
from smellscan.dataflow.writes.plain import Write, plain_writes
from smellscan.facts import values as v
from smellscan.facts.model import Statement, Within
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.mutations import MUTATORS
from smellscan.program.store.scope import Scope
from smellscan.program.types.inference import plain_type_of
from smellscan.program.types.model import Unknown, without_none
from smellscan.rules.reliability._fallbacks import answer_after, is_empty, substitutes

REMOTE = IO - {Kind.FILES, Kind.PROCESS}
_FILES = frozenset({Kind.FILES})
_IN_MEMORY = MUTATORS - {"put", "put_nowait", "write", "writelines"}  # no container has these
_MAKING_FOLDERS = ("mkdir", "makedirs")
_SETTERS = ("set_", "setattr")
_PRESENCE = ("exists", "is_file", "isfile")
_DEPTH = 3


def loses_write(program: Program, catch: Handler) -> bool:
    """Whether a write is lost, a failed check lets all pass, or a file is overwritten next."""
    found = list(_io(program, catch))
    read = {_file_of(effect) for effect in found if effect.kind is Kind.FILES} - {""}
    rest = Region(catch.scope, range(catch.body.values.stop, len(catch.scope.values)))
    later = effects(program, rest, _FILES, depth=0) if read else ()
    lets_pass = catch.falls_through or catch.scope.literal(answer_after(catch)) is True
    return (
        any(effect.action.access == "write" and _is_the_job(catch, effect) for effect in found)
        or (lets_pass and _loses_check(catch))
        or any(effect.action.access == "write" and _file_of(effect) in read for effect in later)
    )


def loses_work(program: Program, catch: Handler) -> bool:
    """Whether something is left undone: a check, a write, or a call made for its effect."""
    scope, dropped = catch.scope, _dropped(catch)
    return (
        _loses_check(catch)
        or loses_write(program, catch)
        or any(effect.action.access == "write" for effect in _io(program, catch))
        or any(
            call_id in dropped and not scope.last_name(call_id).startswith(_SETTERS)
            for call_id, _ in _working_calls(program, catch)
        )
    )


def hides_outage(program: Program, catch: Handler) -> bool:
    """Whether it waits for a service, or for a collaborator that may be the client of one."""
    scope = catch.scope
    waits = scope.each(catch.covered.values, v.Await)
    return (
        any(_is_caught_by(program, catch, wait) for wait, _ in waits)
        or any(
            _is_to_collaborator(program, scope, call) for _, call in _working_calls(program, catch)
        )
        or any(effect.kind in REMOTE for effect in _io(program, catch))
    )


def loses_data(program: Program, catch: Handler) -> bool:
    """Whether an item drops out of the results, or what was asked for is taken for absent."""
    scope = catch.scope
    writes = [write for write in lasting_writes(catch) if _is_caught_by(program, catch, write.at)]
    empties = any(is_empty(program, scope, value) for value in substitutes(catch))
    if scope.loops(catch.clause):
        # A loop that keeps only some items is a search, in which a failure is one more miss.
        outside = set(scope.tests(catch.clause))
        return empties or any(
            outside.issuperset(scope.tests(scope.values[write.at])) for write in writes
        )
    appends = [scope.values[write.at] for write in writes if write.method == "append"]
    if appends and any(steps_in(program, catch.covered)):
        return True
    if any(scope.loops(call) for call in appends) and any(_working_calls(program, catch)):
        return True
    answer = answer_after(catch)
    is_usual = scope.get(answer, v.Const) is not None and bool(_same_answers(scope, answer))
    if empties and not is_usual and any(call.args for _, call in _working_calls(program, catch)):
        return True
    reads_file = any(effect.kind is Kind.FILES for effect in _io(program, catch))
    return reads_file and (empties or len(writes) > 1)


def is_tally(program: Program, function: Scope, answer: Id) -> bool:
    """Whether a zero says how much a function has written, which after a failure is true."""
    return function.literal(answer) == 0 and any(
        effect.action.access == "write" for effect in effects(program, function, IO, _DEPTH)
    )


def is_optional_file(program: Program, catch: Handler, answer: Id) -> bool:
    """Whether only a file is read, and the function gives the same answer when that is absent."""
    scope = catch.scope
    tests = (
        test
        for result in _same_answers(scope, answer)
        for test, _ in scope.tests(scope.values[result])
    )
    is_tested = any(scope.last_name(part) in _PRESENCE for part in sources(scope, *tests))
    return is_tested and not hides_outage(program, catch) and not loses_write(program, catch)


def is_left_to_inner_handler(program: Program, catch: Handler) -> bool:
    """Whether the covered code only parses, and an inner broad handler takes what may fail."""
    return (
        not all(_is_caught_by(program, catch, call_id) for call_id, _ in catch.covered.calls())
        and not any(_working_calls(program, catch))
        and not any(effects(program, catch.covered, IO, _DEPTH))
    )


def loses_only_a_notice(program: Program, catch: Handler) -> bool:
    """Whether the covered code only reads, to say that a newer version is available."""
    text = f"{summary_of(catch.scope)} {words_in(catch.scope, catch.covered.values)}"
    return says(text, lexicon(program).failures.notice) and not any(
        effect.kind is Kind.PROCESS or effect.action.access == "write"
        for effect in _io(program, catch)
    )


def lasting_writes(catch: Handler) -> list[Write]:
    """The covered code's changes to objects that it has not made itself."""
    scope, covered = catch.scope, catch.covered.values
    return [
        write
        for write in plain_writes(scope)
        if write.at in covered
        and not (scope.get(write.holder, v.Local) and scope.origin(write.holder) in covered)
    ]


def _dropped(catch: Handler) -> set[Id]:
    """The covered values that are statements of their own."""
    statements = catch.covered.each_statement()
    dropped = {statement.operands[0] for statement in statements if statement.kind == "expr"}
    return dropped | {waited.value for _, waited in catch.scope.each(list(dropped), v.Await)}


def _is_the_job(catch: Handler, effect: Effect) -> bool:
    """A getter may write in passing, and an inner `try` deals with the failures it expects."""
    scope = catch.scope
    return (not effect.chain or effect.start in _dropped(catch)) and not any(
        context.kind is Within.TRY
        and context.statement > catch.opening
        and bool(scope.block(context.statement, "clauses"))
        for context in scope.contexts(scope.values[effect.start])
    )


def _same_answers(scope: Scope, answer: Id) -> list[Id]:
    """The other results of a function that are spelled as one is."""
    others = (result for result in scope.body.returns if result not in (NONE, answer))
    return [at for at in others if answer != NONE and scope.source(at) == scope.source(answer)]


def _loses_check(catch: Handler) -> bool:
    return any(_is_lost_check(catch, statement) for statement in catch.covered.each_statement())


def _is_lost_check(catch: Handler, statement: Statement) -> bool:
    """A `raise` with nothing to say is only a jump, if the handler has an answer of its own."""
    if statement.kind != "raise":
        return statement.kind == "assert"
    scope, raised = catch.scope, statement.operands[0]
    made = scope.get(raised, v.Call)
    is_mute = not (made.args or made.keywords) if made else scope.get(raised, v.Outer) is not None
    answers = (scope.get(at, v.Const) for at in substitutes(catch) if at in catch.body.values)
    return not (is_mute and any(not const or const.value is not True for const in answers))


def _io(program: Program, catch: Handler) -> Iterator[Effect]:
    """A helper that gives a folder also makes it, which is left out."""
    for effect in effects(program, catch.covered, IO, _DEPTH):
        is_incidental = effect.chain and effect.scope.last_name(effect.id) in _MAKING_FOLDERS
        if not is_incidental and _is_caught_by(program, catch, effect.start):
            yield effect


def _working_calls(program: Program, catch: Handler) -> Iterator[tuple[Id, v.Call]]:
    """Those that do more than convert, parse, collect or show a value."""
    scope, table = catch.scope, program.knowledge.load(Effects)
    for call_id, call in catch.covered.calls():
        name = scope.last_name(call_id)
        if name in table.conversions or name in table.parsers or name in _IN_MEMORY:
            continue
        if _is_caught_by(program, catch, call_id) and not action_of(
            program, scope, call_id, OUTPUT
        ):
            yield call_id, call


def _is_caught_by(program: Program, catch: Handler, value_id: Id) -> bool:
    """What an inner broad handler covers is judged with that."""
    scope = catch.scope
    return hiding_handler(program, scope, scope.values[value_id]) in (None, catch.clause)


def _is_to_collaborator(program: Program, scope: Scope, call: v.Call) -> bool:
    """Whether it gives a job to an argument or a field of unknown type."""
    method = scope.get(call.func, v.Attr)
    if method is None or not call.args:
        lookup = scope.get(scope.origin(call.func), v.Call)
        return bool(call.args and lookup and scope.last_name(lookup.func) == "getattr")
    receiver = scope.values[scope.origin(method.base)]
    is_field = type(receiver) is v.Attr and scope.method_of_self(receiver.base) is not None
    return (is_field or type(receiver) is v.Param) and all(
        type(atom) is Unknown for atom in without_none(plain_type_of(program, scope, method.base))
    )


def _file_of(effect: Effect) -> str:
    """The `path` of `open(path)` or of `path.read_text()`."""
    scope, call = effect.scope, effect.item
    assert type(call) is v.Call
    method = scope.get(call.func, v.Attr)
    return scope.path(method.base if method else scope.argument(call, 0))
