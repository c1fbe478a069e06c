"""What one library call does, going by `rules/knowledge/effects.toml`."""

import re
from collections.abc import Iterator
from enum import StrEnum
from typing import ClassVar, Literal

from msgspec import Struct

from smellscan.core.knowledge import Entry, Regex, Table
from smellscan.core.patterns import regex
from smellscan.dataflow.strings import text_of
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.framework import Model, models_in_use
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import Unknown

READ_METHODS = frozenset({"GET", "HEAD", "OPTIONS"})
HTTP_METHODS = READ_METHODS | {"POST", "PUT", "PATCH", "DELETE"}
_SQL_WRITE = regex(r"\s*(insert|update|delete|replace|merge|create|drop|alter)\b", re.I)
_SQL_READ = regex(r"\s*(select|show|explain)\b", re.IGNORECASE)


class Kind(StrEnum):
    """Something that code does, besides computing."""

    NETWORK = "network"
    DATABASE = "database"
    FILES = "files"
    MAIL = "mail"
    PROCESS = "process"
    QUEUE = "queue"
    CACHE = "cache"
    TEMPLATE = "template"
    IMAGE = "image"
    LOG = "log"
    PRINT = "print"
    RAISE = "raise"
    EXIT = "exit"
    ASSERT = "assert"
    SLEEP = "sleep"
    RANDOM = "random"


class KnownCalls(Entry, frozen=True):
    """Calls that do one kind of thing."""

    kind: Kind
    names: tuple[str, ...]
    owners: tuple[str, ...] = ()
    but: tuple[str, ...] = ()
    receivers: Regex | None = None
    access: Literal["", "read", "write"] = ""
    verb: Literal["", "name", "method", "body", "mode", "sql"] = ""
    method: str = ""
    payment: bool = False


class Effects(Table, frozen=True):
    """See `rules/knowledge/effects.toml`."""

    table_name: ClassVar[str] = "effects"

    url_names: Regex
    http_keywords: frozenset[str]
    conversions: frozenset[str]
    parsers: frozenset[str]
    calls: list[KnownCalls]


class CallGuesser(Model):
    """A model that reads names, which this layer does not. What it finds is marked as a guess."""

    def resembles(self, program: Program, scope: Scope, call: v.Call, entry: KnownCalls) -> bool:
        """Whether a call that cannot be resolved looks like one of an entry's."""
        raise NotImplementedError


class Action(Struct, frozen=True):
    """What a call, or a `raise` or `assert` statement, does."""

    kind: Kind
    access: str = ""  # "read", "write", or empty if it is not known
    method: str = ""  # the HTTP method, if it is known
    is_payment: bool = False
    is_guess: bool = False  # from the receiver's name, its type being unknown


def action_of(program: Program, scope: Scope, call_id: Id, kinds: frozenset[Kind]) -> Action | None:
    """What a call itself does, if that is one of some kinds. Project callees are not followed."""
    call = scope.values[call_id]
    assert type(call) is v.Call
    name = spelled_name(scope, call)
    for entry in _entries_named(program, name):
        if entry.kind in kinds and (match := _match(program, scope, call, name, entry)):
            access, method = _access(program, scope, call, name, entry)
            return Action(entry.kind, access, method, entry.payment, match == "guess")
    return None


def spelled_name(scope: Scope, call: v.Call) -> str:
    """The last name of what is called, with `import ... as` undone."""
    callee = scope.values[call.func]
    if type(callee) is v.Attr:
        return callee.name
    if type(callee) is not v.Outer and type(callee) is not v.Local:
        return ""
    holder = scope
    while callee.name not in holder.body.bindings and holder.parent:
        holder = holder.parent
    for binding in holder.body.bindings.get(callee.name, ()):
        bound = holder.values[binding]
        if type(bound) is v.Bound and (imported := holder.get(bound.value, v.Imported)):
            return imported.name or callee.name
    return callee.name


@query(on_cycle=None)
def spellings_of(
    program: Program, kinds: frozenset[Kind]
) -> tuple[frozenset[str], tuple[str, ...]]:
    """The names, and the starts of names, of the calls that may be of some kinds."""
    entries = [one for one in program.knowledge.load(Effects).calls if one.kind in kinds]
    names = [name for entry in entries for name in entry.names]
    return frozenset(names), tuple(name[:-1] for name in names if name.endswith("*"))


@query(on_cycle=())
def _entries_named(program: Program, name: str) -> tuple[KnownCalls, ...]:
    exact, prefixed = _index(program)
    found = exact.get(name, []) + [one for starts, one in prefixed if name.startswith(starts)]
    return tuple(one for one in found if name not in one.but)


@query(on_cycle=None)
def _index(
    program: Program,
) -> tuple[dict[str, list[KnownCalls]], list[tuple[tuple[str, ...], KnownCalls]]]:
    exact: dict[str, list[KnownCalls]] = {}
    prefixed = []
    for entry in program.knowledge.load(Effects).calls:
        for name in entry.names:
            exact.setdefault(name, []).append(entry)
        if starts := tuple(name[:-1] for name in entry.names if name.endswith("*")):
            prefixed.append((starts, entry))
    return exact, prefixed


@query(on_cycle=False)
def _is_imported(program: Program, owners: tuple[str, ...]) -> bool:
    """Whether the project imports one of the packages. If not, no call need be resolved."""
    packages = [owner.partition(".")[0].rstrip("*") for owner in owners]
    packages += [one + "2" for one in packages if one == "psycopg"]
    return any(one == "builtins" or program.project.paths_with("import:" + one) for one in packages)


def _match(program: Program, scope: Scope, call: v.Call, name: str, entry: KnownCalls) -> str:
    if "*" in entry.owners:
        return "known"
    if name == "get" and entry.verb == "name" and _is_key_lookup(scope, call):
        return ""
    if _is_imported(program, entry.owners):
        for owner in _owners(program, scope, call, name):
            if any(
                owner.startswith(one[:-1]) if one[-1] == "*" else owner == one
                for one in entry.owners
            ):
                return "known"
    is_guessed = entry.receivers is not None and any(
        isinstance(model, CallGuesser) and model.resembles(program, scope, call, entry)
        for model in models_in_use(program)
    )
    return "guess" if is_guessed else ""


def _owners(program: Program, scope: Scope, call: v.Call, name: str) -> Iterator[str]:
    # What is not installed also goes by a short name, which would make "requests.get" of
    # "requests.get.json.get".
    traced = [one.name for one in type_of(program, scope, call.func) if type(one) is Unknown]
    is_derived = any(one.count(".") > 1 for one in traced)
    for dotted in dotted_names(program, scope, call.func):
        owner, _, last = dotted.rpartition(".")
        if last == name and ("." in owner or not is_derived):
            yield owner
    if method := scope.get(call.func, v.Attr):
        for model in models_in_use(program):
            yield from model.receiver_names(program, scope, method.base)


def _is_key_lookup(scope: Scope, call: v.Call) -> bool:
    """`row.get("name")` or `row.get(key, 0)`: by far the commonest, and not worth resolving."""
    if call.keywords or not call.args:
        return False
    key, last = scope.values[call.args[0]], scope.values[call.args[-1]]
    if type(key) is v.Const:
        return "/" not in str(key.value)
    return len(call.args) > 1 and type(last) in (v.Const, v.Display)


def _access(
    program: Program, scope: Scope, call: v.Call, name: str, entry: KnownCalls
) -> tuple[str, str]:
    if entry.verb == "mode":
        return _file_access(scope, call), ""
    if entry.verb == "sql":
        return _sql_access(program, scope, scope.argument(call, 0)), ""
    method = ""
    if entry.verb == "name":
        method = name.upper()
    elif entry.verb == "method":
        method = text_of(program, scope, scope.argument(call, 0, "method")).upper()
    elif entry.verb == "body":
        method = _urllib_method(program, scope, call) if name == "urlopen" else "GET"
    if method not in HTTP_METHODS:
        return entry.access, entry.method
    return "read" if method in READ_METHODS else "write", method


def _file_access(scope: Scope, call: v.Call) -> str:
    candidates = (scope.argument(call, 1, "mode"), scope.argument(call, 0))
    for position, argument in enumerate(candidates):
        mode = scope.literal(argument)
        if isinstance(mode, str) and re.fullmatch(r"[rwaxbt+]{1,3}(?:[:|]\w*)?", mode):
            return "write" if re.match(r"[rbt]*[wax+]", mode) else "read"
        if position == 0 and argument != NONE:
            return ""
    return "read"


def _sql_access(program: Program, scope: Scope, statement: Id) -> str:
    text = text_of(program, scope, statement)
    if text == "{}":
        text = _builder(scope, statement)
    return "write" if _SQL_WRITE.match(text) else "read" if _SQL_READ.match(text) else ""


def _builder(scope: Scope, statement: Id) -> str:
    """The `select` of `select(User).where(...)`."""
    call = scope.get(scope.origin(statement), v.Call)
    method = scope.get(call.func, v.Attr) if call else None
    if method and scope.get(method.base, v.Call):
        return _builder(scope, method.base)
    return spelled_name(scope, call) if call and not method else ""


def _urllib_method(program: Program, scope: Scope, call: v.Call) -> str:
    if scope.argument(call, 1, "data") != NONE:
        return "POST"
    target = scope.origin(scope.argument(call, 0, "url"))
    request = scope.get(target, v.Call)
    if request is None or scope.last_name(target) != "Request":
        return "GET"
    method = scope.argument(request, None, "method")
    if method != NONE:
        return text_of(program, scope, method).upper()
    return "POST" if scope.argument(request, 1, "data") != NONE else "GET"
