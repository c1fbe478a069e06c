"""The classes that `self` may have, as a search goes from one method of an object to another."""

from smellscan.facts import values as v
from smellscan.program.calls.callsites import CallSite
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import known_ancestors, subclasses

Classes = frozenset[Scope] | None  # None for the class of the code at hand, and all its heirs


def member_of_self(site: CallSite) -> str | None:
    """The name by which a call finds a method of its own object; None if it is on another.

    Empty where overriding that name would not change the callee, as with `super()`.
    """
    scope = site.scope
    call = scope.get(site.id, v.Call)
    member = scope.get(call.func if call else site.id, v.Attr)
    if member is None or not site.callee.receiver:
        return None
    if scope.method_of_self(member.base):
        return member.name if member.name == site.callee.name else ""
    return "" if scope.last_name(member.base) == "super" else None


@query(on_cycle=None)
def narrowed(
    program: Program, known: Classes, start: Scope, end: Scope, callee: Scope | None
) -> Classes:
    """The classes that can run both scopes, with no override of `callee`. Empty if none can."""
    here, there = known or _heirs(program, start), _heirs(program, end)
    if here is None or there is None:
        return here
    left = frozenset(cls for cls in here & there if not callee or _finds(program, cls, callee))
    return None if left == there else left


@query(on_cycle=None)
def _heirs(program: Program, scope: Scope) -> Classes:
    cls = scope if scope.kind == "class" else scope.owner
    return frozenset((cls, *subclasses(program, cls))) if cls else None


def _finds(program: Program, cls: Scope, method: Scope) -> bool:
    owners = (one for one in known_ancestors(program, cls) if _defines(one, method.name))
    return next(owners, method.owner) is method.owner


def _defines(cls: Scope, name: str) -> bool:
    return name in cls.body.bindings and any(child.name == name for child in cls.children)
