"""What a name from outside the function refers to, and whether it keeps what it was given."""

from collections.abc import Iterator

from smellscan.dataflow.writes.plain import Action, entry_of, mentioning, plain_writes
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.names.resolution import Binding, Symbols, imported_symbols, reference_symbols
from smellscan.program.names.spellings import spellings
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import ancestry, is_protocol, is_subclass, subclasses
from smellscan.program.types.inference import plain_type_of
from smellscan.program.types.members import declaring
from smellscan.program.types.model import ClassValue, Instance
from smellscan.program.types.stores import AttributeStore, module_stores, project_stores


def global_symbols(program: Program, scope: Scope, value_id: Id) -> Symbols:
    """What an import, a name from outside the function, or an attribute of either refers to."""
    root = scope.values[value_id]
    if type(root) is v.Imported:
        return imported_symbols(program, scope.module, root)
    while type(root) is v.Attr:
        root = scope.values[root.base]
    if type(root) is v.Local and scope.kind == "function":
        root = scope.values[scope.origin(root.value)]
    is_global = isinstance(root, (v.Local, v.Outer, v.Imported, v.Defined))
    return reference_symbols(program, scope, value_id) if is_global else ()


def named_symbols(program: Program, scope: Scope, value_id: Id) -> Symbols:
    """`global_symbols`; for `self.name`, what the project's class and its subclasses bind."""
    member = scope.get(value_id, v.Attr)
    method = scope.method_of_self(member.base) if member else None
    if not (member and method and method.owner):
        return global_symbols(program, scope, value_id)
    cls = method.owner
    if not cls.module.in_project:
        return ()
    symbols = declaring(program, ancestry(program, cls), member.name)[1]
    is_plain = all(type(symbol) is Binding and not symbol.defined for symbol in symbols)
    if not symbols or not is_plain:
        return ()
    is_overridden = any(member.name in below.body.bindings for below in subclasses(program, cls))
    return () if is_overridden else symbols


def only_binding(program: Program, scope: Scope, value_id: Id) -> Binding | None:
    """The one assignment in the project behind a global, or a module's or class's attribute."""
    symbols = named_symbols(program, scope, value_id)
    binding = symbols[0] if len(symbols) == 1 else None
    if type(binding) is not Binding or not binding.scope.module.in_project or not binding.bound:
        return None
    is_open = is_field(binding) or is_reassigned(program, binding.scope, binding.name)
    return None if is_open else binding


def is_field(binding: Binding) -> bool:
    """Whether a decorator or a base may make a class's attribute the default of a field."""
    cls, bound = binding.scope, binding.bound
    if not (may_be_configured(binding) and cls.kind == "class" and bound):
        return False
    generic = cls.get(bound.annotation, v.Subscript)
    form = cls.last_name(generic.base if generic else bound.annotation)
    return bound.annotation != NONE and form not in ("ClassVar", "Final")


def may_be_configured(binding: Binding) -> bool:
    """Whether code that is not searched may set it: a library's own, or a class's machinery."""
    scope = binding.scope
    has_machinery = scope.kind == "class" and bool(scope.header.decorators or scope.header.bases)
    return has_machinery or not scope.module.in_project


@query(on_cycle=True)
def is_reassigned(program: Program, holder: Scope, name: str, by_tests: bool = True) -> bool:
    """Whether some `x.name = ...` may set the attribute of this module or class."""
    if holder.kind not in ("module", "class"):
        return False
    stores = [*named_stores(program, name)]
    if not holder.module.in_project:
        stores += module_stores(holder.module, name)
    return any(
        not _is_of_other_class(program, store.scope, store.base, holder)
        for store in stores
        if by_tests or not store.scope.module.is_test
    )


def named_stores(program: Program, name: str) -> Iterator[AttributeStore]:
    """The project's `x.name = ...` and `setattr(x, "name", ...)`."""
    yield from project_stores(program, name)
    for scope in program.project.scopes_with("text:" + name):
        for call_id, call in scope.calls():
            is_named = len(call.args) == 3 and scope.literal(call.args[1]) == name
            if is_named and "builtins.setattr" in dotted_names(program, scope, call_id):
                yield AttributeStore(scope, call_id, call.args[0], call.args[2], NONE)


@query(on_cycle=True)
def may_grow(program: Program, holder: Scope, name: str) -> bool:
    """Whether items may be put into a named container, or into one that it holds."""
    is_local = holder.kind in ("function", "lambda")
    names = [name] if is_local else spellings(program, name)
    is_indexed = holder.module.in_project and not is_local
    top = holder if is_local else holder.module.scope
    scopes = [top, holder] if is_indexed else [*mentioning(top, name)]
    for spelling in () if is_local else names:
        scopes += program.project.scopes_with("use:" + spelling)
    return any(
        scope.last_name(read) in names and _may_read(program, scope, read, holder)
        for scope in dict.fromkeys(scopes)
        for write in plain_writes(scope)
        if write.action in (Action.ADDS, Action.SPREADS) and not write.is_in_place
        if write.key != write.at  # `x.name = ...` puts no item in
        for read in _containers(scope, write.holder)
    )


def _containers(scope: Scope, value_id: Id) -> Iterator[Id]:
    """A value, what a local name for it was given, and each that it is an item of."""
    yield value_id
    yield (origin := scope.origin(value_id))
    if entry := entry_of(scope, origin):
        yield from _containers(scope, entry[0])


def _may_read(program: Program, scope: Scope, read: Id, holder: Scope) -> bool:
    """Whether a name or an attribute may be the one of a scope."""
    value = scope.values[read]
    if type(value) is v.Local and scope is holder:
        return True
    symbols = global_symbols(program, scope, read)
    if symbols and all(type(symbol) is Binding for symbol in symbols):
        # By its name, since a library's scope may be known from its stub or from its source.
        return any(type(at) is Binding and at.scope.full_name == holder.full_name for at in symbols)
    if holder.kind in ("function", "lambda"):
        return type(value) is v.Outer
    if type(value) is v.Attr:
        return not _is_of_other_class(program, scope, value.base, holder)
    return bool(symbols) or bool(scope.get(scope.origin(read), v.Param))


def _is_of_other_class(program: Program, scope: Scope, value_id: Id, holder: Scope) -> bool:
    """Whether a value belongs to a class that shares no attributes with a module or class."""
    method = scope.method_of_self(value_id)
    classes = (
        [method.owner]
        if method
        else [
            atom.cls
            if isinstance(atom, (Instance, ClassValue)) and atom.cls.module.in_project
            else None
            for atom in plain_type_of(program, scope, value_id)
        ]
    )
    return bool(classes) and all(
        cls
        and not is_protocol(program, cls)
        and not (holder.kind == "class" and _share_instances(program, cls, holder))
        for cls in classes
    )


def is_namespace(scope: Scope, value_id: Id) -> bool:
    """Whether a value is the module's own dict of names."""
    value = scope.get(scope.origin(value_id), v.Value)
    if type(value) is v.Call and not value.args:
        name = scope.path(value.func)
        return name == "globals" or (name in ("locals", "vars") and scope.kind == "module")
    if type(value) is v.Call:
        return scope.path(value.func) == "vars" and is_loaded_module(scope, value.args[0])
    is_dict = type(value) is v.Attr and value.name == "__dict__"
    return type(value) is v.Attr and is_dict and is_loaded_module(scope, value.base)


def is_loaded_module(scope: Scope, value_id: Id) -> bool:
    """Whether a value is `sys.modules[...]`."""
    entry = scope.get(scope.origin(value_id), v.Subscript)
    return entry is not None and scope.last_name(entry.base) == "modules"


def _share_instances(program: Program, first: Scope, second: Scope) -> bool:
    classes = (first, *subclasses(program, first))
    return is_subclass(program, second, first) or any(
        is_subclass(program, cls, second) for cls in classes
    )
