"""Follows a value back through a call: into the project's functions, or past a library's."""

import re
from collections.abc import Iterator

from smellscan.dataflow.constants import can_run, constant
from smellscan.dataflow.effects_table import spelled_name
from smellscan.facts import values as v
from smellscan.facts.model import ParameterKind
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callees, dotted_names
from smellscan.program.calls.callsites import CallSite
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.inference import plain_type_of, type_of
from smellscan.program.types.model import ClassValue, Function, is_known
from smellscan.rules.security._taint.model import (
    ANY_ITEM,
    ENCODED,
    ITERATED,
    Event,
    Move,
    Path,
    Step,
    attribute,
    first_attribute,
    item,
    may_be_same,
    unindexed,
    wants_script,
)
from smellscan.rules.security._taint.objects import field_moves, project_classes, record_moves
from smellscan.rules.security._taint.patterns import finds_all_syntax, pattern_and_subject
from smellscan.rules.security._taint.sources import converts
from smellscan.rules.security._taint.tables import Cleaning, Flow
from smellscan.rules.security._taint.writes import entry_parts

_LOOKUPS = (
    "get",
    "pop",
    "setdefault",
    "getlist",
    "get_all",
    "getone",
    "getall",
    "popleft",
    "get_nowait",
)
_SEQUENCES = ("list", "tuple", "set", "frozenset", "sorted", "reversed", "iter", "deque")
_MODEL_READERS = ("model_validate", "model_validate_json", "parse_obj", "parse_raw")
_MAX_NAMESAKES = 3


def is_sanitizer(program: Program, cleaning: type[Cleaning], scope: Scope, value_id: Id) -> bool:
    """Whether a call, or a function that is named, makes a value safe."""
    table, name = program.knowledge.load(cleaning), scope.last_name(value_id)
    if re.search(table.sanitizer_words, name):
        sites = own_targets(program, scope, value_id)
        return not sites or not all(_only_tidies(site.callee) for site in sites)
    return name in _last_names(program, table.sanitizers) and not table.sanitizers.isdisjoint(
        dotted_names(program, scope, value_id)
    )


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
    call = scope.get(call_id, v.Call)
    if call is None or not _may_be_own(program, scope, call):
        return []
    sites = callees(program, scope, call_id)
    func = scope.get(call.func, v.Attr)
    if sites or func is None or not is_distinctive(func.name):
        return [site for site in sites if site.callee.module.in_project]
    if is_known(type_of(program, scope, func.base)) or dotted_names(program, scope, call_id):
        return []
    methods = [one for one in program.project.scopes_with("def:" + func.name) if one.receiver]
    sites = [CallSite(scope, call_id, one, 1) for one in methods if not one.module.is_test]
    return [site for site in sites if site.match().fits] if len(sites) <= _MAX_NAMESAKES else []


def _may_be_own(program: Program, scope: Scope, call: v.Call) -> bool:
    """Whether a call is worth resolving, which for a library's means reading the library."""
    func = scope.values[call.func]
    if type(func) is v.Local:
        return True
    name = spelled_name(scope, call)
    return bool(name and program.project.paths_with("def:" + name))


def is_distinctive(method: str) -> bool:
    """Whether a method's name has several words, so that a namesake is unlikely to be chance."""
    return bool(re.search("[a-z][_A-Z][a-z]", method))


def result_moves(program: Program, site: CallSite, path: Path) -> Iterator[Move]:
    """What a function returns or yields."""
    callee = site.callee
    step = Step(Event.RETURNED, site.scope, site.id, callee.name)
    for result in callee.body.returns:
        if result != NONE and can_run(program, callee, result):
            yield Move(callee, result, path, step, site=site)
    is_manager = any(name.endswith("contextmanager") for name in callee.decorator_names)
    for _, given in callee.each(callee.body.yields, v.Yield):
        if given.value != NONE:
            part = path if given.delegates or is_manager else path[1:]
            yield Move(callee, given.value, part, step, site=site)


def argument_moves(site: CallSite, number: int, path: Path) -> Iterator[Move]:
    """What a call, a property's read or a `map` gives to a part of a parameter."""
    scope, value, callee = site.scope, site.scope.values[site.id], site.callee
    if type(value) is not v.Call:
        if type(value) is v.Attr and callee.owner and number == 0:
            yield Move(scope, value.base, path)
        return
    if scope.path(value.func) == "map" and callee.name != "map":
        yield from (Move(scope, one, (ITERATED, *path)) for one in value.args[1:])
    elif number < site.implicit:
        func = scope.get(value.func, v.Attr)
        if func and callee.name != "__init__":
            yield Move(scope, 0 if scope.last_name(func.base) == "super" else func.base, path)
    else:
        name = callee.owner.name if callee.owner and callee.name == "__init__" else callee.name
        for holder, argument, part in _passed(site, number, path):
            step = Step(Event.PASSED, scope, argument, name) if holder is scope else None
            yield Move(holder, argument, part, step)


def _passed(site: CallSite, number: int, path: Path) -> Iterator[tuple[Scope, Id, Path]]:
    scope, parameter, match = site.scope, site.callee.header.parameters[number], site.match()
    given = [argument for position, argument in match.passed if position == number]
    stars = [star.value for _, star in scope.each(site.call.args, v.Starred)]
    spreads = [word.value for _, word in scope.each(site.call.keywords, v.Keyword) if not word.name]
    if parameter.kind is ParameterKind.VAR_KEYWORD:
        for _, word in scope.each(match.collected, v.Keyword):
            parts = entry_parts(word.name, NONE, word.value, path)
            yield from ((scope, one, part) for one, part in parts if one != NONE)
        yield from ((scope, one, path) for one in spreads)
    elif parameter.kind is ParameterKind.VAR_POSITIONAL:
        wanted = path[0][1] if path and path[0][0] == "item" else ...
        for position, argument in enumerate(given):
            if may_be_same(wanted, position) or may_be_same(wanted, position - len(given)):
                yield scope, argument, path[1:]
        yield from ((scope, one, unindexed(path) if given else path) for one in stars)
    elif given:
        yield scope, given[0], path
    else:
        position = number - site.implicit - (len(site.call.args) - len(stars))
        yield from ((scope, one, (item(position), *path)) for one in stars[:1])
        yield from ((scope, one, (item(parameter.name), *path)) for one in spreads)
        if parameter.default != NONE:
            yield site.callee.outer, parameter.default, path


def call_moves(
    program: Program, cleaning: type[Cleaning], scope: Scope, call_id: Id, path: Path
) -> Iterator[Move]:
    """Where a part of a call's result may come from. What is not known to carry text does not."""
    call = scope.values[call_id]
    assert type(call) is v.Call
    sites = own_targets(program, scope, call_id)
    may_make = first_attribute(path) and _may_be_own(program, scope, call)
    made = [
        atom.cls
        for atom in (plain_type_of(program, scope, call.func) if may_make else ())
        if type(atom) is ClassValue and atom.cls.module.in_project
    ]
    for cls in made:
        yield from field_moves(program, cls, path, sites[0] if sites else None, exact=True)
        if not sites:
            yield from record_moves(program, scope, call_id, cls, path)
    for site in () if sites and _runs_one_of_many(program, scope, call) else sites:
        if site.callee.name != "__init__":
            yield from result_moves(program, site, path)
    if sites or made or wants_script(path) or converts(program, scope, call):
        return
    if scope.path(call.func) == "map" and len(call.args) > 1:
        yield from _mapped(program, cleaning, scope, call_id, path)
    else:
        for value_id, part in _carried(program, scope, call_id, path):
            if value_id != NONE:
                yield Move(scope, value_id, part)


def _runs_one_of_many(program: Program, scope: Scope, call: v.Call) -> bool:
    """Whether a helper calls what it is given, and each caller gives it something else.

    Following them all would hand the result of one caller's function to another caller.
    """
    is_given = scope.get(scope.origin(call.func), v.Param) or (
        scope.parent
        and scope.outer.kind == "function"
        and scope.get(call.func, v.Outer)
        and any(one.name == scope.path(call.func) for one in scope.outer.header.parameters)
    )
    return bool(is_given) and len(type_of(program, scope, call.func)) > 1


def _mapped(
    program: Program, cleaning: type[Cleaning], scope: Scope, call_id: Id, path: Path
) -> Iterator[Move]:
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


def _carried(program: Program, scope: Scope, call_id: Id, path: Path) -> Iterator[tuple[Id, Path]]:
    call, name = scope.values[call_id], scope.last_name(call_id)
    assert type(call) is v.Call
    table, func = program.knowledge.load(Flow), scope.get(call.func, v.Attr)
    first = call.args[0] if call.args else NONE
    if name in _last_names(program, table.carriers) and not table.carriers.isdisjoint(
        dotted_names(program, scope, call_id)
    ):
        yield from ((one, path if name.endswith("copy") else ()) for one in call.args)
    elif name in table.codecs.values():
        yield first, (ENCODED,)
    elif name in table.codecs:
        yield first if path == (ENCODED,) else NONE, ()
    elif name in ("sub", "subn"):
        pattern, subject = pattern_and_subject(program, scope, call, 1)
        yield NONE if finds_all_syntax(pattern) else subject, ()
    elif func is None or name in ("deque", "OrderedDict", "cast"):
        yield from _by_builtin(program, scope, call, name, path)
    elif name in _MODEL_READERS and project_classes(program, scope, func.base):
        yield first, (item(first_attribute(path)), *path[1:]) if first_attribute(path) else path
    else:
        yield from _by_method(program, scope, call, func, path)


def _by_builtin(
    program: Program, scope: Scope, call: v.Call, name: str, path: Path
) -> Iterator[tuple[Id, Path]]:
    first, last = (call.args[0], call.args[-1]) if call.args else (NONE, NONE)
    if name in _SEQUENCES:
        yield first, (ITERATED, *path[1:])
    elif name in ("filter", "cast"):
        is_checked = name == "filter" and not scope.get(first, v.Const)
        yield NONE if is_checked else last, unindexed(path)
    elif name in ("next", "min", "max") and len(call.args) == 1 + (
        name == "next" and first != last
    ):
        yield first, (ITERATED, *path)
    elif name in ("dict", "OrderedDict"):
        is_pairs = scope.last_name(first) in ("zip", "items") or scope.get(first, v.Comprehension)
        side = item(int(path[:1] != (ITERATED,)))
        yield first, (ITERATED, side, *path[1:]) if is_pairs and path else path
        for _, word in scope.each(call.keywords, v.Keyword):
            yield from entry_parts(word.name or ..., NONE, word.value, path)
    elif name in ("enumerate", "zip"):
        wanted = path[1][1] if len(path) > 1 and path[1][0] == "item" else ...
        columns = [NONE, first] if name == "enumerate" else call.args
        for position, column in enumerate(columns):
            if may_be_same(wanted, position):
                yield column, (ITERATED, *path[2:])
    elif name == "getattr" and len(call.args) > 1:
        member = constant(program, scope, call.args[1])
        if isinstance(member, str):
            yield first, (attribute(member), *path)
        yield from ((one, path) for one in call.args[2:])


def _by_method(
    program: Program, scope: Scope, call: v.Call, func: v.Attr, path: Path
) -> Iterator[tuple[Id, Path]]:
    table, name = program.knowledge.load(Flow), func.name
    if name in _LOOKUPS:
        keys = [item(constant(program, scope, one)) for one in call.args[:2]] or [ANY_ITEM]
        has_sections = scope.last_name(scope.origin(func.base)).endswith("ConfigParser")
        yield func.base, (*keys[: 1 + has_sections], *path)
        yield scope.argument(call, None if has_sections else 1, "default"), path
    elif name == "values":
        yield func.base, (ANY_ITEM, *path[1:])
    elif name == "keys":
        yield func.base, (ITERATED, *path[1:])
    elif name == "items":
        wanted = path[1][1] if len(path) > 1 and path[1][0] == "item" else ...
        for position, side in enumerate((ITERATED, ANY_ITEM)):
            if may_be_same(wanted, position):
                yield func.base, (side, *path[2:])
    elif name in ("copy", "to_dict"):
        yield func.base, path
    elif name in ("model_dump", "dict") and project_classes(program, scope, func.base):
        if path and path[0] != ITERATED:  # its keys are the model's own field names
            key = path[0][1]
            yield func.base, (attribute(key), *path[1:]) if isinstance(key, str) else ()
    elif name in table.requests.members and name not in ("read", "text"):
        yield func.base, (attribute(name), *path)
    elif name in ("encode", "decode") and call.args and not scope.get(call.args[0], v.Const):
        return  # a codec's own function, such as `jwt.decode(token)`
    elif name in table.carrying_methods:
        yield func.base, path if path == (ENCODED,) else ()


@query(on_cycle=frozenset())
def _last_names(program: Program, dotted: frozenset[str]) -> frozenset[str]:
    return frozenset(name.rpartition(".")[2] for name in dotted)
