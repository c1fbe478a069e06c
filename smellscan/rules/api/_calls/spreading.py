"""Arguments not written in a call: spread from a dict, held for a later call, or copied."""

from collections.abc import Iterator

from msgspec.structs import replace

from smellscan.dataflow.evaluate.names import only_binding
from smellscan.dataflow.records import spread_keywords
from smellscan.dataflow.writes.local import always_precedes
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.names.spellings import spellings
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import known_ancestors, subclasses
from smellscan.program.types.fields import record_decorator
from smellscan.program.types.inference import observed_type_of, type_of
from smellscan.program.types.model import ClassValue, Instance, Type, without_none
from smellscan.rules.api._calls.binding import Shape, shape_of
from smellscan.rules.api._calls.knowledge import CallsTable
from smellscan.rules.api._calls.records import is_named_tuple

_COPIERS = frozenset({"dataclasses.replace", "attr.evolve", "attrs.evolve"})
_COPYING = ("replace", "evolve")


def deferred_call(program: Program, scope: Scope, call: v.Call) -> tuple[v.Call, Shape] | None:
    """For `partial(f, ...)`, the call `f(...)` and its shape, to which anything may be added."""
    is_spelled_so = scope.last_name(call.func) in spellings(program, "partial")
    if not is_spelled_so or scope.argument(call, 0) == NONE:
        return None
    if "functools.partial" not in dotted_names(program, scope, call.func):
        return None
    inner = replace(call, func=call.args[0], args=call.args[1:])
    return inner, replace(shape_of(scope, inner), has_star=True, has_double_star=True)


def scheduled_calls(program: Program, scope: Scope) -> Iterator[tuple[Id, v.Call, Type]]:
    """For `to_thread(f, x)`, `Thread(target=f, args=(x,))` and their like, the call `f(x)`."""
    table = program.knowledge.load(CallsTable)
    for call_id, call in scope.calls_named(*_scheduler_names(program)):
        names, inner = dotted_names(program, scope, call.func), None
        if known := sorted(names & table.schedulers.keys()):
            position = table.schedulers[known[0]]
            if (function := scope.argument(call, position)) != NONE:
                inner = replace(call, func=function, args=call.args[position + 1 :])
        elif not names.isdisjoint(table.workers):
            inner = _target_call(scope, call)
        if inner:
            yield call_id, inner, type_of(program, scope, inner.func)


@query(on_cycle=frozenset())
def _scheduler_names(program: Program) -> frozenset[str]:
    table = program.knowledge.load(CallsTable)
    return frozenset(name.rpartition(".")[2] for name in (*table.schedulers, *table.workers))


def _target_call(scope: Scope, call: v.Call) -> v.Call | None:
    """What a thread or a process is made to run, if all its arguments are written out."""
    given = {word.name: word.value for _, word in scope.each(call.keywords, v.Keyword)}
    if call.args or "target" not in given or not given.keys().isdisjoint(("kwargs", "")):
        return None
    written = scope.get(given.get("args", NONE), v.Display)
    if "args" in given and written is None:
        return None
    return replace(call, func=given["target"], args=written.items if written else [], keywords=[])


def completed_call(
    program: Program, scope: Scope, call: v.Call
) -> tuple[Scope, v.Call, Shape] | None:
    """For a call of a `partial` object, the call that it defers, and the shape of the two."""
    binding = only_binding(program, scope, call.func)
    holder, made = (binding.scope, binding.id) if binding else (scope, call.func)
    making = holder.get(holder.origin(made), v.Call)
    deferred = deferred_call(program, holder, making) if making else None
    if deferred is None:
        return None
    first, last = shape_of(holder, deferred[0]), shape_of(scope, call)
    whole = Shape(
        first.count + last.count,
        tuple(dict.fromkeys(first.keywords + last.keywords)),
        first.has_star or last.has_star,
        first.has_double_star or last.has_double_star,
    )
    return holder, deferred[0], whole


def copied_call(
    program: Program, scope: Scope, call_id: Id, call: v.Call
) -> tuple[Type, Shape] | None:
    """For a copy with changed fields, the classes that may make it, and what they are given."""
    name = scope.last_name(call.func) if call.keywords else ""
    method, original = scope.get(call.func, v.Attr), NONE
    if method and name == "_replace" and not call.args:
        original = method.base
    elif (
        len(call.args) == 1
        and name in _COPYING
        and _COPIERS & dotted_names(program, scope, call_id)
    ):
        original = scope.argument(call, 0)
    atoms = without_none(type_of(program, scope, original)) if original != NONE else ()
    if not atoms or any(type(atom) is not Instance for atom in atoms):
        return None
    seen = (*atoms, *observed_type_of(program, scope, original))
    classes = dict.fromkeys(
        cls
        for atom in seen
        if type(atom) is Instance
        for cls in (atom.cls, *(() if atom.exact else subclasses(program, atom.cls)))
    )
    is_record = is_named_tuple if name == "_replace" else record_decorator
    for cls in classes:
        order = known_ancestors(program, cls)
        if not any(is_record(program, base) for base in order) or any(
            not base.module.is_stub and base.body.bindings.keys() & {"_replace", "__new__"}
            for base in order
        ):
            return None
    shape = Shape(0, shape_of(scope, call).keywords, has_double_star=True)
    return tuple(map(ClassValue, classes)), shape


def spread_shape(
    program: Program, scope: Scope, call_id: Id, call: v.Call
) -> tuple[Shape, dict[str, Id]] | None:
    """A call with its `**` arguments written out, and the entries that only some paths add.

    A key is left out if something may remove it, or if a test of the call's own may exclude it.
    """
    spreads = [word.value for _, word in scope.each(call.keywords, v.Keyword) if not word.name]
    is_local = spreads and not any(scope.get(scope.origin(each), v.Param) for each in spreads)
    content = spread_keywords(program, scope, call) if is_local else None
    if content is None:
        return None
    keys, occasional = [], {}
    for key, places in content.values.items():
        added = [at for holder, at in places if holder is scope and _reaches(scope, at, call_id)]
        if isinstance(key, str) and key not in content.removed:
            if key in content.required or any(always_precedes(scope, at, call_id) for at in added):
                keys.append(key)
            elif added:
                occasional[key] = added[0]
    shape = shape_of(scope, call)
    keywords = tuple(dict.fromkeys((*shape.keywords, *keys, *occasional)))
    is_open = len(keys) < len(content.values)
    return replace(shape, keywords=keywords, has_double_star=is_open), occasional


def _reaches(scope: Scope, entry: Id, call: Id) -> bool:
    """Whether every test that guards a call, once an entry is made, guards the entry too."""
    return entry < call and {*scope.tests(scope.values[call])} <= {
        *scope.tests(scope.values[entry])
    }
