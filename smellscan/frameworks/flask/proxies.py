"""What Flask's `g` holds, and whom Flask-Login's `current_user` stands for."""

from smellscan.facts.values import NONE
from smellscan.program.calls.callgraph import import_paths
from smellscan.program.framework import Model
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.annotations import instance_of
from smellscan.program.types.classes import ancestor_names, classes_at
from smellscan.program.types.members import shows_member
from smellscan.program.types.model import (
    ClassValue,
    Evaluator,
    Instance,
    Type,
    Why,
    join,
    unknown,
    without_none,
)
from smellscan.program.types.stores import project_stores

GLOBALS = "flask.ctx._AppCtxGlobals"
_USER, _ANONYMOUS = "flask_login.UserMixin", "flask_login.AnonymousUserMixin"
_OF_PROXY = ("_get_current_object", "__wrapped__")
_DYNAMIC = unknown(Why.DYNAMIC)


class Proxies(Model):
    """The objects of the request that is being served."""

    def variable(self, program: Program, module: str, name: str) -> Type | None:
        """`g`, which Flask 1 does not declare, and `current_user`."""
        if (module, name) == ("flask.globals", "g"):
            return instance_of(program, GLOBALS)
        is_user = (module, name) == ("flask_login.utils", "current_user")
        return current_user(program) if is_user else None

    def member(self, types: Evaluator, owner: Instance | ClassValue, name: str) -> Type | None:
        """What is stored on `g`, and what `current_user` has that a user has not."""
        program = types.program
        if type(owner) is not Instance:
            return None
        if owner.cls.full_name == GLOBALS:
            if shows_member(program, owner, name):
                return None
            is_open = shows_member(program, owner, "__getattr__")  # as it says from version 2 on
            return _stored_on_g(types, name) or (None if is_open else _DYNAMIC)
        if _USER not in ancestor_names(program, owner.cls) or shows_member(program, owner, name):
            return None
        is_lent = name in _OF_PROXY or any(
            shows_member(program, Instance(cls), name) for cls in _anonymous(program) or ()
        )
        return _DYNAMIC if is_lent else None


def _stored_on_g(types: Evaluator, name: str) -> Type:
    """Only rows and the like count: plain values are placeholders, and tests bring doubles."""
    program = types.program
    held = without_none(
        join(
            types.type_of(store.scope, store.value)
            for store in project_stores(program, name)
            if store.value != NONE and not store.scope.module.is_test
            if "flask.g" in import_paths(program, store.scope, store.base)
        )
    )
    is_own = held and all(type(atom) is Instance and atom.cls.module.in_project for atom in held)
    return held if is_own else ()


@query(on_cycle=())
def current_user(program: Program) -> Type:
    """The classes that derive from `UserMixin`; none if some other class may be logged in."""
    scopes_with, guests = program.project.scopes_with, _anonymous(program)
    answering = (
        method.owner
        for name in ("is_authenticated", "is_anonymous")
        for method in scopes_with("def:" + name)
    )
    classes = [
        cls
        for cls in dict.fromkeys((*scopes_with("base:UserMixin"), *answering))
        if cls and not cls.module.is_test and cls not in (guests or ())
    ]
    is_plain = guests is not None and all(_USER in ancestor_names(program, cls) for cls in classes)
    return tuple(map(Instance, classes)) if is_plain else ()


@query(on_cycle=None)
def _anonymous(program: Program) -> tuple[Scope, ...] | None:
    """The classes that a login manager is given for visitors; None if one cannot be read."""
    given = [
        classes_at(program, store.scope, store.value)
        for store in project_stores(program, "anonymous_user")
        if store.value != NONE
    ]
    classes = [cls for found in given for cls in found if isinstance(cls, Scope)]
    derived = program.project.scopes_with("base:" + _ANONYMOUS.rpartition(".")[2])
    return (*classes, *derived) if len(classes) == len(given) else None


MODEL = Proxies()
