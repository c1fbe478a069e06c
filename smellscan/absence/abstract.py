"""Which of the project's classes have instances, and which wait for a subclass."""

from smellscan.facts import values as v
from smellscan.program.calls.callgraph import callers, dotted_names
from smellscan.program.calls.graphs import possible_importers
from smellscan.program.names.resolution import defined_scopes, reference_symbols, source_twins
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
    heirs = subclasses(program, cls)  # one in a test may fill in only what that test needs
    family = (cls, *(heir for heir in heirs if heir.module.is_test <= cls.module.is_test))
    return all(
        _is_incomplete(program, member)
        and not (is_made(program, member) or _is_configured(program, member))
        for member in family
    )


def _is_configured(program: Program, cls: Scope) -> bool:
    """Whether shipped code lists its dotted path, as settings do for a framework to make it."""
    return any(
        scope.literal(item) == cls.full_name
        for scope in program.project.scopes_with("text:" + cls.name)
        if not scope.module.is_test
        for value in scope.values
        if isinstance(value, (v.Display, v.DictDisplay))
        for item in value.items
    )


def runs_on_named_class(program: Program, method: Scope) -> bool:
    """Whether a class method is called on a class by name, directly or through `cls`."""
    pending = [method]
    for callee in pending:
        for site in callers(program, callee) if callee.receiver == "class" else ():
            scope, read = site.scope, site.scope.get(site.call.func, v.Attr)
            if read is None:
                continue
            if caller := scope.method_of_self(read.base):
                pending += [caller] * (caller not in pending)
            elif defined_scopes(reference_symbols(program, scope, read.base)):
                return True
    return False


def lacks_everywhere(program: Program, scope: Scope, read: v.Attr) -> bool:
    """Whether a name that `self` lacks here is one that no other environment could give it."""
    method = scope.method_of_self(read.base)
    if method is None:
        return False
    ancestors = known_ancestors(program, method.outer)[:-1]
    return all(_has_fixed_bases(program, cls) for cls in ancestors) and not any(
        read.name in cls.body.bindings
        or any(setter.owner is cls for setter in cls.module.scopes_with("store:" + read.name))
        for cls in (*ancestors, *subclasses(program, method.outer))
    )


def _has_fixed_bases(program: Program, cls: Scope) -> bool:
    """Whether it is the project's, and each base is one class, named or imported in one way."""
    top = cls.module.scope
    for base in cls.header.bases if cls.module.in_project else ():
        symbols = reference_symbols(program, cls.outer, base)
        bindings = top.body.bindings.get(cls.outer.path(base).partition(".")[0], ())
        classes = defined_scopes(symbols)
        if len(symbols) != 1 or len(classes) != 1 or len(bindings) > 1:
            return False
        homes = classes[0].outer.body.bindings.get(classes[0].name, ())
        if len(homes) > 1 or any(top.values[binding].context for binding in bindings):
            return False
    return cls.module.in_project or cls.full_name == "abc.ABC"


def is_finished_test(program: Program, cls: Scope) -> bool:
    """Whether a class of the tests has chosen its bases, in a module that nothing builds on."""
    module = cls.module
    return (
        module.is_test
        and bool(cls.header.bases)
        and cls.outer.kind == "module"
        and not subclasses(program, cls)
        and not program.project.paths_with("use:" + cls.name)
        and not possible_importers(program, module.name)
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
    sources = (source for base in ancestors for source in source_twins(program, base) or (base,))
    return not any(map(_sets_up_state, sources)) or leaves_method_open(program, cls)


def leaves_method_open(program: Program, cls: Scope) -> bool:
    """Whether a method of a class is abstract, or one of its own only raises."""
    if any(_only_refuses(method) for method in cls.children):
        return True
    bound: set[str] = set()
    for ancestor in known_ancestors(program, cls)[:-1]:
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
    has_constructor = "__init__" in cls.body.bindings and not _expects_base(cls)
    return (cls.module.is_stub and not is_marker) or has_constructor or has_fields


def _expects_base(cls: Scope) -> bool:
    """Whether it has no base, and yet passes its arguments on to the constructor of one."""
    return not cls.header.bases and any(
        (call.args or call.keywords) and method.last_name(read.base) == "super"
        for method in cls.children
        if method.name == "__init__"
        for _, call in method.calls_named("__init__")
        if (read := method.get(call.func, v.Attr))
    )


def _only_refuses(method: Scope) -> bool:
    return method.kind == "function" and method.is_placeholder and not method.body.falls_through
