"""What calls do to text: which clean it, and which hand it on."""

import re
from collections.abc import Iterator

from smellscan.conventions.words import words_of
from smellscan.dataflow.evaluate import constant
from smellscan.dataflow.sinks import Cleaning, Language
from smellscan.dataflow.trace.calls import result_moves
from smellscan.dataflow.trace.model import Move
from smellscan.dataflow.writes.parts import (
    ANY_ITEM,
    ITERATED,
    Path,
    attribute,
    first_attribute,
    item,
)
from smellscan.dataflow.writes.sharing import own_callees, project_classes
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callees, dotted_names
from smellscan.program.calls.callsites import CallSite
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.inference import plain_type_of, type_of
from smellscan.program.types.model import Function, is_known
from smellscan.rules.security._taint.model import ENCODED
from smellscan.rules.security._taint.patterns import finds_all_syntax, pattern_and_subject
from smellscan.rules.security._taint.tables import Flow

_MULTIPLE_LOOKUPS = ("getlist", "get_all", "getone", "getall")
_MODEL_READERS = ("model_validate", "model_validate_json", "parse_obj", "parse_raw")
_MAX_NAMESAKES = 3


def is_sanitizer(program: Program, cleaning: type[Cleaning], scope: Scope, value_id: Id) -> bool:
    """Whether a call, or a function that is named, makes a value safe."""
    table, name = program.knowledge.load(cleaning), scope.last_name(value_id)
    if re.search(table.sanitizer_words, name):
        sites = own_targets(program, scope, value_id)
        return not sites or not all(_only_tidies(site.callee) for site in sites)
    return is_among(program, scope, value_id, table.sanitizers)


def _only_tidies(function: Scope) -> bool:
    """Whether a plain function does too little to live up to its name."""
    return function.owner is None and all(
        function.last_name(call_id) in ("str", "strip", "lower", "upper", "format")
        or (function.last_name(call_id) == "replace" and _spares_quotes(function, call))
        for call_id, call in function.calls()
    )


def _spares_quotes(scope: Scope, replacing: v.Call) -> bool:
    old = scope.literal(scope.argument(replacing, 0))
    return isinstance(old, str) and not re.search("['\"`]", old)


def own_targets(program: Program, scope: Scope, call_id: Id) -> list[CallSite]:
    """The project's functions that a call may run. An unknown object's method goes by its name."""
    sites, call = own_callees(program, scope, call_id), scope.get(call_id, v.Call)
    func = scope.get(call.func, v.Attr) if call else None
    if sites or func is None or not is_distinctive(func.name):
        return sites
    if not program.project.paths_with("def:" + func.name) or callees(program, scope, call_id):
        return []
    if is_known(type_of(program, scope, func.base)) or dotted_names(program, scope, call_id):
        return []
    methods = [found for found in program.project.scopes_with("def:" + func.name) if found.receiver]
    sites = [CallSite(scope, call_id, method, 1) for method in methods if not method.module.is_test]
    return [site for site in sites if site.match().fits] if len(sites) <= _MAX_NAMESAKES else []


def handed_out(
    program: Program, table: Language, scope: Scope, call_id: Id, path: Path
) -> tuple[Move, ...]:
    """The parameter of no known class whose method gives the records that a piece is taken from."""
    call = scope.get(call_id, v.Call)
    method = scope.get(call.func, v.Attr) if call and path and not first_attribute(path) else None
    if method is None or not scope.get(scope.origin(method.base), v.Param):
        return ()
    is_database = re.search(table.receivers, scope.last_name(method.base) + ".execute") or any(
        method.name in sink.methods for sink in table.sinks
    )
    is_container = hasattr(dict, method.name) or hasattr(str, method.name)
    if is_database or is_container or is_known(type_of(program, scope, method.base)):
        return ()
    return (Move(scope, method.base),)


def is_distinctive(method: str) -> bool:
    """Whether a method's name has several words, so that a namesake is unlikely to be chance."""
    return len(words_of(method)) > 1


def mapped(
    program: Program, cleaning: type[Cleaning], scope: Scope, call_id: Id, path: Path
) -> Iterator[Move]:
    """Where the items of `map(function, items)` get their text."""
    call = scope.values[call_id]
    assert type(call) is v.Call
    function, name = call.args[0], scope.last_name(call.args[0])
    if is_sanitizer(program, cleaning, scope, function):
        return
    if name in ("str", "repr", "format") or name in program.knowledge.load(Flow).carrying_methods:
        yield Move(scope, call.args[1], (ITERATED,))
    for atom in plain_type_of(program, scope, function):
        if type(atom) is Function and atom.scopes[-1].module.in_project:
            site = CallSite(scope, call_id, atom.scopes[-1], int(atom.is_bound))
            yield from result_moves(program, site, path[1:])


def carried(
    program: Program, scope: Scope, call_id: Id, call: v.Call, path: Path
) -> list[tuple[Id, Path]] | None:
    """The values whose text a library's call hands on; None to treat it as any other value."""
    name, table = scope.last_name(call_id), program.knowledge.load(Flow)
    func, first = scope.get(call.func, v.Attr), call.args[0] if call.args else NONE
    if is_among(program, scope, call_id, table.carriers):
        return [(argument, path if name.endswith("copy") else ()) for argument in call.args]
    if name in table.codecs.values():
        return [(first, (ENCODED,))]
    if name in table.codecs:
        return [(first, ())] if path == (ENCODED,) else []
    if name in ("sub", "subn"):
        pattern, subject = pattern_and_subject(program, scope, call, 1)
        return [] if finds_all_syntax(pattern) else [(subject, ())]
    if func is None:
        return [] if name == "filter" and not scope.get(first, v.Const) else None
    if name in _MODEL_READERS and project_classes(program, scope, func.base):
        return [
            (first, (item(first_attribute(path)), *path[1:]) if first_attribute(path) else path)
        ]
    return _by_method(program, scope, call, func, path)


def _by_method(
    program: Program, scope: Scope, call: v.Call, func: v.Attr, path: Path
) -> list[tuple[Id, Path]] | None:
    table, name = program.knowledge.load(Flow), func.name
    has_sections = name == "get" and scope.last_name(scope.origin(func.base)).endswith(
        "ConfigParser"
    )
    if has_sections or name in _MULTIPLE_LOOKUPS:
        keys = [item(constant(program, scope, key)) for key in call.args[: 1 + has_sections]]
        return [(func.base, (*(keys or [ANY_ITEM]), *path))]
    if name == "to_dict":
        return [(func.base, path)]
    if name in ("model_dump", "dict") and project_classes(program, scope, func.base):
        if not path or path[0] == ITERATED:  # its keys are the model's own field names
            return []
        key = path[0][1]
        return [(func.base, (attribute(key), *path[1:]) if isinstance(key, str) else ())]
    if name in table.requests.members and name not in ("read", "text", "values"):
        return [(func.base, (attribute(name), *path))]
    if name in ("encode", "decode") and call.args and not scope.get(call.args[0], v.Const):
        return []  # a codec's own function, such as `jwt.decode(token)`
    if name in table.carrying_methods:
        return [(func.base, path if path == (ENCODED,) else ())]
    return None


def is_among(program: Program, scope: Scope, value_id: Id, dotted: frozenset[str]) -> bool:
    """Whether a call or a reference is to one of some functions. Its last name rules out most."""
    is_candidate = scope.last_name(value_id) in _last_names(program, dotted)
    return is_candidate and not dotted.isdisjoint(dotted_names(program, scope, value_id))


@query(on_cycle=frozenset())
def _last_names(program: Program, dotted: frozenset[str]) -> frozenset[str]:
    return frozenset(name.rpartition(".")[2] for name in dotted)
