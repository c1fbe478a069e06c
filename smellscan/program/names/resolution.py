"""Resolves names to the definitions and assignments behind them, through imports and aliases."""

from collections.abc import Iterable, Sequence
from typing import final

from msgspec import Struct

from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.program.names.imports import (
    Importable,
    absolute_name,
    files_of,
    find_library,
    follow,
    imported_module,
    load,
    submodule,
)
from smellscan.program.names.loading import early_submodule
from smellscan.program.names.stars import exported_names, exports_by_call, stars_giving
from smellscan.program.names.version_tests import is_live
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query


@final
class Binding(Struct, frozen=True, cache_hash=True):
    """A Bound or Param that is not an import."""

    scope: Scope
    id: Id

    @property
    def name(self) -> str:
        """The name that is bound."""
        return str(getattr(self.scope.values[self.id], "name", ""))

    @property
    def bound(self) -> v.Bound | None:
        """The assignment; None for a parameter."""
        value = self.scope.values[self.id]
        return value if type(value) is v.Bound else None

    @property
    def defined(self) -> Scope | None:
        """The function or class, if this is its `def` or `class` statement."""
        values = self.scope.values
        bound = values[self.id]
        value = values[bound.value] if type(bound) is v.Bound and bound.value != NONE else None
        child = self.scope.children[value.index] if type(value) is v.Defined else None
        return child if child and child.kind != "lambda" else None


@final
class Unresolved(Struct, frozen=True):
    """A name that leads somewhere that cannot be read. `name` is its dotted path, if it has one."""

    name: str = ""


Symbol = Binding | Importable | Unresolved
Symbols = tuple[Symbol, ...]
_CYCLIC: Symbols = (Unresolved(),)
_MAX_ALIASES = 8


@query(on_cycle=_CYCLIC)
def module_symbols(program: Program, importable: Importable, name: str) -> Symbols:
    """What `module.name` is. Empty if no file of the module shows it."""
    unreadable: Symbols = ()
    for module in files_of(program, importable):
        found = () if is_private_import(module, name) else own_symbols(program, module.scope, name)
        if len(found) > 1 and (last := _redefinition(module, name)) and last in found:
            return found[found.index(last) :]
        if any(one != Unresolved() for one in found):
            return found
        # A stub lists what its source gets by `import *` from compiled code.
        if module.is_stub or not importable.stub_path:
            unreadable = unreadable or found
        if module.is_stub and (inner := submodule(program, importable, name)):
            return (inner,)
    inner = submodule(program, importable, name)
    return (inner,) if inner else unreadable


def _redefinition(module: Module, name: str) -> Binding | None:
    """A plain `def` or `class` that always comes last, so that importers see nothing before it."""
    bindings = None if module.is_stub else module.scope.body.bindings.get(name)
    last = Binding(module.scope, bindings[-1]) if bindings else None
    if last is None or last.defined is None or last.defined.header.decorators:
        return None
    is_overloaded = any(
        child.name == name and "overload" in child.decorator_names
        for child in module.scope.children
    )
    return None if is_overloaded or module.scope.values[last.id].context else last


def is_private_import(module: Module, name: str) -> bool:
    """Whether a stub binds a name only by importing it for its own use."""
    scope = module.scope
    bindings = scope.body.bindings.get(name) if module.is_stub else None
    if not bindings or name.startswith("__"):
        return False
    for _, bound in scope.each(bindings, v.Bound):
        value = scope.get(bound.value, v.Imported)
        spelled = value and (value.name or value.module)
        if value is None or (spelled == name and value.end_col - value.col > len(name)):
            return False  # defined here, or `import name as name`
    return not any(type(one) is v.Const and one.value == name for one in scope.values)


@query(on_cycle=_CYCLIC)
def own_symbols(program: Program, scope: Scope, name: str) -> Symbols:
    """Everything that a scope may bind to a name, wherever in the scope that happens."""
    values = scope.values
    ids = [one for one in scope.body.bindings.get(name, ()) if is_live(program, scope, values[one])]
    found = [symbol for one in ids for symbol in follow_binding(program, scope, one)]
    if scope.kind == "module":
        last = NONE if scope.module.is_notebook else max(ids, default=NONE)
        found += _starred(program, scope, name, after=last)
    if "global:" + name in scope.module.facts.index and scope.kind != "class":
        for writer in scope.module.scopes_with("global:" + name):
            if (name in writer.body.declared_global) == (scope.kind == "module"):
                for one in writer.body.outer_writes.get(name, ()):
                    found += follow_binding(program, writer, one)
    return tuple(dict.fromkeys(found))


def outer_symbols(program: Program, scope: Scope, name: str) -> Symbols:
    """What a name that a scope does not bind refers to. Empty if nothing."""
    enclosing = scope.parent or scope
    if name in scope.body.declared_global:
        enclosing = scope.module.scope
    while enclosing.parent and (enclosing.kind == "class" or name not in enclosing.body.bindings):
        enclosing = enclosing.parent
    return _visible(program, enclosing, name)


def annotation_symbols(program: Program, scope: Scope, name: str) -> Symbols:
    """What a name in an annotation refers to, which may be bound further down."""
    if name in scope.body.bindings and scope.parent:
        found = own_symbols(program, scope, name)
        if scope.kind != "class" or all(map(_can_be_type, found)):
            return found
    return outer_symbols(program, scope, name)


def follow_binding(program: Program, scope: Scope, binding: Id) -> Symbols:
    """A Bound or Param itself, or for an import what it imports."""
    bound = scope.values[binding]
    value = scope.get(bound.value, v.Value) if type(bound) is v.Bound else None
    if type(value) is v.Imported:
        return imported_symbols(program, scope.module, value)
    if (
        type(value) is v.Outer
        and scope.parent is None
        and value.name == Binding(scope, binding).name
    ):
        return builtin_symbols(program, value.name) or (Binding(scope, binding),)  # `str = str`
    return (Binding(scope, binding),)


def imported_symbols(program: Program, importer: Module, value: v.Imported) -> Symbols:
    """What one name of an import statement binds."""
    if value.binds_root:
        root = value.module.partition(".")[0]
        return (follow(program, importer, 0, root)[0] or Unresolved(root),)
    source = imported_module(program, importer, value)
    dotted = ".".join(filter(None, (absolute_name(importer, value), value.name)))
    if source is None or not value.name:
        return (source or Unresolved(dotted),)
    if importer.is_package and source.name == importer.name:
        return (submodule(program, source, value.name) or Unresolved(dotted),)
    if source.source_path == importer.path and "def:" + value.name in importer.facts.index:
        top = importer.scope  # a script's own demonstration imports what the script defines
        own = (Binding(top, one) for one in top.body.bindings.get(value.name, ()))
        return _named(tuple(binding for binding in own if binding.defined), dotted)
    found = _named(module_symbols(program, source, value.name), dotted)
    early = early_submodule(program, importer, source, value)
    return (early, *found) if early and early not in found else found


def reference_symbols(
    program: Program,
    scope: Scope,
    value_id: Id,
    values: Sequence[v.AnyValue] | None = None,
    aliases: int = 0,
) -> Symbols:
    """What a name, or a chain of attributes of modules and classes, refers to; else empty.

    `values` replaces the scope's own table, for an annotation that was written as a string.
    `aliases` counts those followed so far, since `node = node.parent` has no end.
    """
    value = (values or scope.values)[value_id]
    if type(value) is v.Outer:
        context = scope.body.contexts[0 if values else value.context]
        if values or context.kind is Within.ANNOTATION:
            return annotation_symbols(program, scope, value.name)
        if _is_hidden_later(scope, value.name) and (
            builtin := builtin_symbols(program, value.name)
        ):
            return builtin
        return outer_symbols(program, scope, value.name)
    if type(value) is v.Local:
        return local_symbols(program, scope, value)
    if type(value) is not v.Attr:
        return ()
    base = reference_symbols(program, scope, value.base, values, aliases)
    owners = without_aliases(program, base, aliases)
    return tuple(symbol for owner in owners for symbol in _attribute(program, owner, value.name))


def _is_hidden_later(scope: Scope, name: str) -> bool:
    """For a name that no binding reaches, whether the module's own body binds it further down."""
    module = scope.module
    is_run = scope.parent is None and not (module.is_stub or module.is_notebook)
    return is_run and name in scope.body.bindings


def local_symbols(program: Program, scope: Scope, read: v.Local) -> Symbols:
    """The bindings that reach a read of a local name."""
    found: list[Symbol] = []
    for one in scope.reaching(read.value):
        if type(scope.values[one]) is v.Opaque:
            if scope.kind in ("module", "class"):
                found += _fallback(program, scope, read.name)
        elif is_live(program, scope, scope.values[one]):
            found += follow_binding(program, scope, one)
    return tuple(dict.fromkeys(found))


def without_aliases(program: Program, symbols: Symbols, depth: int = 0) -> Symbols:
    """Follow each `name = other.name` to its end."""
    found: list[Symbol] = []
    for symbol in symbols:
        bound = symbol.bound if type(symbol) is Binding else None
        target: Symbols = ()
        deeper = depth + len(symbols)  # so that many alternatives cannot multiply for long
        if type(symbol) is Binding and bound and bound.value != NONE and depth < _MAX_ALIASES:
            target = reference_symbols(program, symbol.scope, bound.value, None, deeper)
        found += without_aliases(program, target, deeper) if target else [symbol]
    return tuple(dict.fromkeys(found))


def library_symbols(program: Program, dotted: str) -> Symbols:
    """What a full name outside the project, such as "typing.Coroutine", refers to."""
    top, *rest = dotted.split(".")
    root = find_library(program, top)
    found: Symbols = (root,) if root else ()
    for name in rest:
        owners = without_aliases(program, found)
        found = tuple(symbol for owner in owners for symbol in _attribute(program, owner, name))
    return without_aliases(program, found)


def library_class(program: Program, dotted: str) -> Scope | None:
    """The class with a full name outside the project."""
    known = program.library_classes
    if dotted not in known:
        definitions = defined_scopes(library_symbols(program, dotted))
        known[dotted] = next((one for one in definitions if one.kind == "class"), None)
    return known[dotted]


def defined_scopes(symbols: Iterable[Symbol]) -> list[Scope]:
    """The functions and classes among some symbols."""
    return [one for symbol in symbols if type(symbol) is Binding and (one := symbol.defined)]


@query(on_cycle=())
def source_twins(program: Program, scope: Scope) -> tuple[Scope, ...]:
    """For a class or function in a stub, its definitions in the source, where that can be read."""
    importable = None if scope.module.in_project else find_library(program, scope.module.name)
    if not scope.module.is_stub or importable is None or scope.parent is None:
        return ()
    if scope.parent.parent:
        owners: Sequence[Scope] = source_twins(program, scope.parent)
    else:
        source = load(program, importable.source_path, importable)
        owners = [source.scope] if source else []
    symbols = tuple(one for owner in owners for one in own_symbols(program, owner, scope.name))
    found = defined_scopes(without_aliases(program, symbols))
    return tuple(one for one in found if one.kind == scope.kind and not one.module.is_stub)


@query(on_cycle=_CYCLIC)
def _visible(program: Program, scope: Scope, name: str) -> Symbols:
    found = own_symbols(program, scope, name)
    if scope.parent is None and all(one == Unresolved() for one in found):
        return builtin_symbols(program, name) or found
    if scope.parent is None and scope.module.is_notebook:  # what hides one may not have run
        return found + builtin_symbols(program, name)
    return found


def _fallback(program: Program, scope: Scope, name: str) -> Symbols:
    """Where a module or class has not bound a name yet, Python looks further out."""
    if scope.parent or scope.module.is_notebook:
        return outer_symbols(program, scope, name)
    return _starred(program, scope, name, after=NONE) or builtin_symbols(program, name)


@query(on_cycle=())
def builtin_symbols(program: Program, name: str) -> Symbols:
    """What a name means where no module binds it."""
    builtins = find_library(program, "builtins")
    stub = load(program, builtins.stub_path, builtins) if builtins else None
    if stub is None or (name.startswith("_") and not name.endswith("__")):
        return ()
    found = own_symbols(program, stub.scope, name)
    return tuple(one for one in found if type(one) is Binding and one.scope is stub.scope)


def _starred(program: Program, scope: Scope, name: str, after: Id) -> Symbols:
    found: list[Symbol] = []
    for number, source in stars_giving(program, scope, name):
        if number < after:
            break
        if source is None or (source.is_compiled and not source.stub_path):
            found.append(Unresolved())
            continue
        first = next(iter(files_of(program, source)), None)
        exported = exported_names(program, first) if first else None
        if exported is None and first:
            is_hidden = name.startswith("_") or is_private_import(first, name)
            symbols = () if is_hidden else own_symbols(program, first.scope, name)
            if not symbols and source.is_package and not first.is_stub:
                # Once imported, a submodule is one of its package's names.
                symbols = tuple(filter(None, [submodule(program, source, name)]))
        elif exported and name in exported:
            symbols = module_symbols(program, source, name) or _CYCLIC
        else:
            continue
        found += symbols
        is_sure = not scope.values[number].context and not (first and exports_by_call(first))
        if symbols and symbols != _CYCLIC and is_sure:
            break
    return tuple(found)


def _attribute(program: Program, owner: Symbol, name: str) -> Symbols:
    if type(owner) is Unresolved:
        return (Unresolved(owner.name and f"{owner.name}.{name}"),)
    if type(owner) is Importable:
        return _named(module_symbols(program, owner, name), f"{owner.name}.{name}")
    defined = owner.defined
    return own_symbols(program, defined, name) if defined and defined.kind == "class" else ()


def _named(symbols: Symbols, dotted: str) -> Symbols:
    return (Unresolved(dotted),) if not symbols or symbols == _CYCLIC else symbols


def _can_be_type(symbol: Symbol) -> bool:
    """Methods and fields often share a name with the type in their annotation."""
    if type(symbol) is not Binding:
        return True
    defined, bound = symbol.defined, symbol.bound
    if defined or bound is None:
        return defined is not None and defined.kind == "class"
    return bound.annotation == NONE or symbol.scope.last_name(bound.annotation) == "TypeAlias"
