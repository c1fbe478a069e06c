"""What is lost when the code under a handler fails."""

from collections.abc import Iterator

from msgspec import Struct

from smellscan.conventions.lexicon import lexicon
from smellscan.conventions.words import first_word
from smellscan.core.patterns import regex
from smellscan.dataflow.effects import IO, Effect, Kind, effects
from smellscan.dataflow.exceptions import Handler, hiding_handler
from smellscan.dataflow.slices import sources
from smellscan.dataflow.writes.plain import Write, plain_writes
from smellscan.facts import values as v
from smellscan.facts.model import Statement, Within
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.mutations import MUTATORS
from smellscan.program.store.roles import Role

_SERVICES = frozenset({Kind.NETWORK, Kind.DATABASE})
_STORES = IO - {Kind.CACHE, Kind.PROCESS}
# These put no content into a file.
_HOUSEKEEPING = frozenset(
    {"mkdir", "makedirs", "mkdtemp", "mkstemp", "NamedTemporaryFile", "touch", "chmod"}
    | {"unlink", "remove", "rmdir", "rmtree"}
)
_SCHEMA = regex(r"(?i)\s*(?:create|alter|drop|pragma|vacuum|analyze)\s")
_DEPTH = 3
_ITEM_STATEMENTS = 8  # fewer read one field, or try one conversion
_BLANKET_STATEMENTS = 15


class Loss(Struct, frozen=True):
    """What a failure leaves undone."""

    consequence: str
    at: Id  # the call that matters; NONE if no one does
    is_stored_data: bool = False  # seen to be a write to a database
    is_one_file: bool = False


def loss_under(program: Program, catch: Handler) -> Loss | None:
    """The gravest thing that a failure leaves undone."""
    work = _lost_work(program, catch)
    return work if work and not work.is_one_file else _lost_job(program, catch) or work


def _lost_work(program: Program, catch: Handler) -> Loss | None:
    """A write that the covered code is there to make."""
    scope = catch.scope
    found = [
        effect
        for effect in effects(program, catch.covered, _STORES, _DEPTH)
        if _is_left_to(program, catch, effect.start)
    ]
    if any(map(_changes_schema, found)):
        return None  # it is expected to fail on every run but the first
    writes = [effect for effect in found if _is_the_job(catch, effect)]
    # One file is mostly a cache or a dump. Of several, a failure leaves some out of step.
    files = {effect.start for effect in writes if effect.kind is Kind.FILES}
    sure = [effect.start for effect in writes if effect.kind is not Kind.FILES or len(files) > 1]
    stored = [effect.start for effect in writes if effect.kind is Kind.DATABASE]
    stored += _bulk_writes(catch, found)
    known = {effect.start for effect in found}
    sure += (at for at in _saving_calls(program, catch) if at not in known)
    for at in (*stored, *sure, *files):
        consequence = f"nobody learns when `{scope.last_name(at)}` fails"
        return Loss(consequence, at, at in stored, is_one_file=not (stored or sure))
    return None


def _lost_job(program: Program, catch: Handler) -> Loss | None:
    """The making of a loop's item, or a long job that rests on a query or a request."""
    scope, covered = catch.scope, catch.covered
    if scope.module.role is not Role.SHIPPED or len(covered.statements) < _ITEM_STATEMENTS:
        return None
    own = [call_id for call_id, _ in covered.calls() if _is_left_to(program, catch, call_id)]
    for write in plain_writes(scope):
        if write.method == "append" and write.at in own and _is_for_each_item(catch, write):
            return Loss(
                f"an item drops out of `{scope.quote(write.holder, 40)}` unnoticed", write.at
            )
    # Nested handlers take the failures, and leave this one little to hide.
    bare = [each for each in covered.each_statement() if not _is_under_inner_try(catch, each)]
    if len(bare) >= _BLANKET_STATEMENTS and any(
        effect.start in own for effect in effects(program, covered, _SERVICES, _DEPTH)
    ):
        return Loss("a bug anywhere in them goes unnoticed", NONE)
    return None


def _is_for_each_item(catch: Handler, write: Write) -> bool:
    """A loop that keeps only some items is a search, in which a failure is one more miss."""
    scope = catch.scope
    around = scope.contexts(scope.values[write.at])
    inside = {context.kind for context in around if context.statement > catch.opening}
    is_own = scope.get(write.holder, v.Local) and scope.origin(write.holder) in catch.covered.values
    return (
        bool(scope.loops(catch.clause)) and not is_own and not inside & {Within.TEST, Within.LOOP}
    )


def _bulk_writes(catch: Handler, found: list[Effect]) -> list[Id]:
    """The `update` and `delete` that are called on a query."""
    scope = catch.scope
    queries = {effect.id for effect in found if effect.kind is Kind.DATABASE and not effect.chain}
    return [
        call_id
        for call_id, call in catch.covered.calls()
        if (method := scope.get(call.func, v.Attr))
        and method.name in ("update", "delete")
        and method.base in queries
    ]


def _is_the_job(catch: Handler, effect: Effect) -> bool:
    """A getter may write in passing, and a file that is added to is a log."""
    scope = effect.scope
    if effect.action.access != "write" or (effect.chain and effect.start not in _dropped(catch)):
        return False
    if effect.kind is not Kind.FILES:
        return True
    texts = (str(const.value) for _, const in scope.each(sources(scope, effect.id), v.Const))
    is_log = any(text in ("a", "ab", "a+", "at") for text in texts)
    return not is_log and scope.last_name(effect.id) not in _HOUSEKEEPING


def _changes_schema(effect: Effect) -> bool:
    scope = effect.scope
    return effect.kind is Kind.DATABASE and any(
        _SCHEMA.match(str(const.value))
        for _, const in scope.each(sources(scope, effect.id), v.Const)
    )


def _saving_calls(program: Program, catch: Handler) -> Iterator[Id]:
    """Calls made for their effect, of which only the name tells that it lasts."""
    scope, verbs, dropped = catch.scope, lexicon(program).failures.saving, _dropped(catch)
    for call_id, _ in catch.covered.calls():
        name = scope.last_name(call_id)
        is_saving = call_id in dropped and name not in MUTATORS and first_word(name) in verbs
        if is_saving and _is_left_to(program, catch, call_id):
            yield call_id


def _dropped(catch: Handler) -> set[Id]:
    """The covered values that are statements of their own."""
    statements = catch.covered.each_statement()
    dropped = {statement.operands[0] for statement in statements if statement.kind == "expr"}
    return dropped | {waited.value for _, waited in catch.scope.each(list(dropped), v.Await)}


def _is_left_to(program: Program, catch: Handler, value_id: Id) -> bool:
    """What an inner handler covers is judged with that, which takes the failures it expects."""
    scope, value = catch.scope, catch.scope.values[value_id]
    is_first = hiding_handler(program, scope, value) in (None, catch.clause)
    return is_first and not _is_under_inner_try(catch, value)


def _is_under_inner_try(catch: Handler, item: v.Value | Statement) -> bool:
    return any(
        context.kind in (Within.TRY, Within.HANDLER)
        and context.statement > catch.opening
        and (
            context.kind is Within.HANDLER or bool(catch.scope.block(context.statement, "clauses"))
        )
        for context in catch.scope.contexts(item)
    )
