"""What is lost when the code under a handler fails."""

from smellscan.conventions.docstrings import (
    summary_of,
)
from smellscan.conventions.lexicon import lexicon
from smellscan.conventions.words import has_word, says
from smellscan.dataflow.effects import IO, Effect, Kind, action_of, effects
from smellscan.dataflow.exceptions import Handler, handlers
from smellscan.dataflow.reach import Region
from smellscan.dataflow.slices import GROWING
from smellscan.facts import values as v
from smellscan.facts.model import Statement
from smellscan.facts.values import Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.inference import plain_type_of
from smellscan.program.types.model import Unknown, without_none
from smellscan.rules.reliability._code import loops_around

# Calls that only look at, convert or collect what is already in memory.
LOOKING = GROWING | (
    {"callable", "type", "cast", "len", "any", "all", "enumerate", "sorted", "str", "repr", "bool"}
    | {"list", "dict", "tuple", "set", "get", "items", "keys", "values"}
    | {"lower", "upper", "strip", "startswith", "endswith", "join"}
)
UNSURE = frozenset({"hasattr", "getattr", "isinstance"})
# Calls that get a value out of text, or the text out of a file.
_PARSING = frozenset(
    {"int", "float", "round", "min", "max", "split", "rsplit", "splitlines", "partition", "replace"}
    | {"lstrip", "rstrip", "format", "search", "match", "fullmatch", "findall", "group", "groups"}
    | {"loads", "safe_load", "decode", "encode", "fromisoformat", "strptime", "timestamp", "pop"}
    | {"total_seconds", "urlparse", "urlsplit", "parse_qs", "isdigit", "Path", "exists", "is_file"}
    | {"open", "read", "read_text", "read_bytes", "readline", "count", "fileno", "isatty"}
)
_PARSERS = frozenset({"json", "yaml", "toml", "tomli", "tomllib", "tomlkit"})
_LOGS = frozenset({Kind.LOG})
_FILES = frozenset({Kind.FILES})
_DEPTH = 3


def acts(program: Program, catch: Handler) -> bool:
    """Whether the covered code calls a method for its effect, not for a result or a log line."""
    scope = catch.scope
    return any(
        scope.get(call.func, v.Attr)
        and scope.last_name(call.func) not in GROWING
        and not action_of(program, scope, call_id, _LOGS)
        for call_id, call in scope.each(_dropped_results(catch), v.Call)
    )


def reaches_out(program: Program, catch: Handler) -> bool:
    """Whether a failure may be an outage or a lost write, not just an unreadable value."""
    scope, covered = catch.scope, catch.covered
    return (
        any(scope.each(covered.values, v.Await))
        or acts(program, catch)
        or _asks_a_stranger(program, catch)
        or not all(map(_is_local_read, effects(program, covered, IO, _DEPTH)))
    )


def overwrites(program: Program, catch: Handler) -> bool:
    """Whether a file that could not be read is written next, so that what it held is gone."""
    scope = catch.scope
    read = {_file_of(one) for one in effects(program, catch.covered, _FILES, depth=0)}
    rest = Region(scope, range(catch.body.values.stop, len(scope.values)))
    return bool(read) and any(
        one.action.access == "write" and _file_of(one) in read - {""}
        for one in effects(program, rest, _FILES, depth=0)
    )


def drops_items(catch: Handler) -> bool:
    """Whether a failure leaves an item out of what a loop gathers."""
    scope = catch.scope
    return any(
        _changes_something(scope, one) and loops_around(scope, scope.values[one.operands[-1]])
        for one in catch.covered.each_statement()
    ) and bool(_working_statements(catch) or _parses(catch))


def is_one_look_up(catch: Handler) -> bool:
    """Whether it is a one-line probe, spelled out: at most one step, and one value kept."""
    scope = catch.scope
    changed = {
        scope.source(one.operands[-1])
        for one in catch.covered.each_statement()
        if _changes_something(scope, one)
    }
    is_guard = any(one.kind in ("raise", "assert") for one in catch.covered.each_statement())
    return len(_working_statements(catch)) <= 1 and len(changed) <= 1 and not is_guard


def only_parses(catch: Handler) -> bool:
    """Whether no call does more than look at or parse a value."""
    return not _working_statements(catch)


def only_feeds_a_log(program: Program, catch: Handler) -> bool:
    """Whether the covered code writes a log line, and nothing else comes of it."""
    scope, covered = catch.scope, catch.covered
    if not any(effects(program, covered, _LOGS, depth=0)):
        return False
    if any(one.kind in ("return", "raise") for one in covered.each_statement()):
        return False
    made = {one.name for _, one in scope.each(covered.values, v.Bound)}
    for one in covered.each_statement():
        if _changes_something(scope, one) and _root(scope, one.operands[-1]) not in made:
            return False
    later = scope.each(range(covered.values.stop, len(scope.values)), v.Local)
    return scope.kind == "function" and not any(
        binding in covered.values for _, one in later for binding in scope.reaching(one.value)
    )


def is_left_to_inner_handler(program: Program, catch: Handler, spare: int = 1) -> bool:
    """Whether all but `spare` steps are under an inner broad handler, judged by itself."""
    inner = [
        one.covered.statements
        for one in handlers(program, catch.scope)
        if one.is_broad and one.opening in catch.covered.statements
    ]
    own = [one for one in _working_statements(catch) if not any(one in run for run in inner)]
    return len(own) <= spare and any(len(run) >= 3 for run in inner)


def only_styles(program: Program, catch: Handler) -> bool:
    """Whether the covered code does nothing but set fonts, colours and the like."""
    scope = catch.scope
    for one in catch.covered.each_statement():
        if one.kind in ("if", "for"):
            continue
        target = scope.get(one.operands[-1], v.Attr) if one.kind == "assign" else None
        names = f"{scope.last_name(target.base)} {target.name}" if target else ""
        if not has_word(names, lexicon(program).failures.styling):
            return False
    return True


def only_announces_a_release(program: Program, catch: Handler) -> bool:
    """Whether all that is lost is a notice that a newer version is available."""
    scope = catch.scope
    texts = [str(one.value) for _, one in scope.each(catch.covered.values, v.Const)]
    if not says(" ".join([summary_of(scope), *texts]), lexicon(program).failures.new_release):
        return False
    found = effects(program, catch.covered, IO, depth=1)
    return not any(one.kind is Kind.PROCESS or one.action.access == "write" for one in found)


def _asks_a_stranger(program: Program, catch: Handler) -> bool:
    """Whether it gives a job to a collaborator of unknown type, which may be a client."""
    scope = catch.scope
    for _, call in catch.covered.calls():
        method = scope.get(call.func, v.Attr)
        if not call.args or not _is_work(scope, call):
            continue
        if method is None:
            if scope.last_name(scope.origin(call.func)) == "getattr":
                return True
            continue
        held = scope.get(scope.origin(method.base), v.Attr)
        is_given = scope.get(scope.origin(method.base), v.Param) is not None
        if is_given or (held and scope.method_of_self(held.base)):
            receiver = without_none(plain_type_of(program, scope, method.base))
            if all(type(one) is Unknown for one in receiver):
                return True
    return False


def _dropped_results(catch: Handler) -> list[Id]:
    calls = [one.operands[0] for one in catch.covered.each_statement() if one.kind == "expr"]
    return [waited.value if (waited := catch.scope.get(one, v.Await)) else one for one in calls]


def _file_of(effect: Effect) -> str:
    """The `path` of `open(path)` or of `path.read_text()`."""
    scope, call = effect.scope, effect.item
    assert type(call) is v.Call
    method = scope.get(call.func, v.Attr)
    if method and scope.last_name(call.func).startswith(("open", "read_", "write_")):
        return scope.path(method.base)
    return scope.path(call.args[0]) if call.args and not method else ""


def _is_local_read(effect: Effect) -> bool:
    """A file that is read, or a command that is run for its output."""
    if effect.chain and effect.scope.last_name(effect.id) in ("mkdir", "makedirs", "chmod"):
        return True  # a helper that gives a folder makes sure that it is there
    if effect.kind is not Kind.PROCESS:
        return effect.kind is Kind.FILES and effect.action.access != "write"
    scope = effect.scope
    return scope.last_name(effect.id) == "check_output" or any(
        one.name == "stdout" and effect.id in map(scope.origin, _bindings(scope, one.base))
        for _, one in scope.each(scope.body.reads, v.Attr)
    )


def _bindings(scope: Scope, value_id: Id) -> list[Id]:
    local = scope.get(value_id, v.Local)
    return scope.reaching(local.value) if local else [value_id]


def _working_statements(catch: Handler) -> set[int]:
    """Those with a call that does more than look at or parse a value."""
    scope = catch.scope
    return {
        scope.statement_of(call_id)
        for call_id, call in catch.covered.calls()
        if _is_work(scope, call)
    }


def _is_work(scope: Scope, call: v.Call) -> bool:
    name = scope.last_name(call.func)
    return not (name in LOOKING or name in UNSURE or _is_parsing(scope, call))


def _parses(catch: Handler) -> bool:
    return any(_is_parsing(catch.scope, call) for _, call in catch.covered.calls())


def _is_parsing(scope: Scope, call: v.Call) -> bool:
    method = scope.get(call.func, v.Attr)
    return scope.last_name(call.func) in _PARSING or (
        method is not None and scope.last_name(method.base) in _PARSERS
    )


def _changes_something(scope: Scope, statement: Statement) -> bool:
    """Whether it stores an attribute or an item, adds to a total, or grows a container."""
    if statement.kind == "expr":
        return scope.last_name(statement.operands[0]) in GROWING
    return statement.kind == "augassign" or (
        statement.kind in ("assign", "annassign") and not scope.get(statement.operands[-1], v.Bound)
    )


def _root(scope: Scope, value_id: Id) -> str:
    """The variable whose part, or whose method's result, a value is."""
    value = scope.values[value_id]
    while isinstance(value, (v.Attr, v.Subscript, v.Call)):
        value = scope.values[value.func if type(value) is v.Call else value.base]
    return getattr(value, "name", "")
