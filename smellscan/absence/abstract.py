"""Which of the project's classes have instances, and which wait for a subclass."""

from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.names.spellings import spellings
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import known_ancestors, subclasses
from smellscan.program.types.inference import plain_type_of
from smellscan.program.types.members import shows_member
from smellscan.program.types.model import ClassValue, Instance


@query(on_cycle=True)
def awaits_subclass(program: Program, cls: Scope) -> bool:
    """Whether nothing makes a class or any below it, and none of them could stand alone."""
    family = (cls, *subclasses(program, cls))
    return all(_is_incomplete(program, one) and not is_made(program, one) for one in family)


def is_finished_test(program: Program, cls: Scope) -> bool:
    """Whether a class of the tests has chosen its bases, in a module that nothing builds on."""
    module = cls.module
    return (
        module.is_test
        and bool(cls.header.bases)
        and cls.outer.kind == "module"
        and not subclasses(program, cls)
        and not program.project.paths_with("use:" + cls.name)
        and not program.project.paths_with("import:" + module.name.rpartition(".")[2])
    )


def is_made(program: Program, cls: Scope) -> bool:
    """Whether the project is seen to call a class."""
    names = spellings(program, cls.name)
    scopes = [scope for name in names for scope in program.project.scopes_with("call:" + name)]
    scopes += [method for method in cls.children if method.receiver == "class"]
    return any(
        type(callee) is ClassValue and callee.cls is cls
        for scope in scopes
        for _, call in scope.calls()
        if scope.owner is cls or scope.last_name(call.func) in names
        for callee in plain_type_of(program, scope, call.func)
    )


def classes_with(program: Program, name: str) -> list[Scope]:
    """The project's classes that define a method, or set an attribute, of some name."""
    scopes = (one for key in ("def:", "store:") for one in program.project.scopes_with(key + name))
    classes = dict.fromkeys(scope.owner for scope in scopes)
    return [cls for cls in classes if cls and shows_member(program, Instance(cls), name)]


def is_abstract_method(program: Program, method: Scope) -> bool:
    """Whether it is marked as one that a subclass must supply."""
    decorators = method.header.decorators
    return any("abc.abstractmethod" in dotted_names(program, method.outer, d) for d in decorators)


def _is_incomplete(program: Program, cls: Scope) -> bool:
    """Whether it sets up no state, as a mixin does not, or leaves a method to be filled in."""
    ancestors = known_ancestors(program, cls)[:-1]
    if not any(_sets_up_state(ancestor) for ancestor in ancestors):
        return True
    if any(_only_refuses(method) for method in cls.children):
        return True
    bound: set[str] = set()
    for ancestor in ancestors:
        left = (method for method in ancestor.children if method.name not in bound)
        if any(is_abstract_method(program, method) for method in left):
            return True
        bound.update(ancestor.body.bindings)
    return False


def _sets_up_state(cls: Scope) -> bool:
    is_marker = cls.full_name == "abc.ABC"
    has_fields = bool(cls.header.decorators) and any(
        one.kind == "annassign" for one in cls.body.statements
    )
    return (cls.module.is_stub and not is_marker) or "__init__" in cls.body.bindings or has_fields


def _only_refuses(method: Scope) -> bool:
    return method.kind == "function" and method.is_placeholder and not method.body.falls_through
