"""Names that code adds to a module or an object without spelling them as a target."""

from collections.abc import Collection, Iterator

from msgspec import Struct

from smellscan.dataflow.conditions import conditions_at
from smellscan.dataflow.evaluate import ANYTHING, WILDCARD, Patterns, constant, texts, texts_inside
from smellscan.dataflow.evaluate.names import is_loaded_module, is_namespace
from smellscan.dataflow.slices import sources
from smellscan.dataflow.writes.plain import Action, Write, plain_writes
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.calls.callsites import sites_of_call
from smellscan.program.names.imports import Importable, files_of
from smellscan.program.names.resolution import Binding, reference_symbols
from smellscan.program.names.stars import star_imports
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.annotations import ANY
from smellscan.program.types.classes import is_subclass
from smellscan.program.types.inference import evaluators, plain_type_of
from smellscan.program.types.model import ClassValue, Function, Instance, Super, Unknown, Why

_WRITING_BUILTINS = frozenset({"builtins.exec", "builtins.dict.update"})
_PLAIN_DATA = ("builtins.int", "builtins.float", "builtins.bool", "builtins.str", "builtins.bytes")
_MODULE_HOOKS = ("__getattr__", "__dir__")
_COPYING_BUILTINS = frozenset({"builtins.list", "builtins.tuple", "builtins.sorted"})


class ComputedStore(Struct, frozen=True):
    """`setattr(target, key, ...)`, or a write to `target.__dict__`."""

    scope: Scope
    target: Id
    key: Id  # the name, or a dict of them
    names: Patterns
    is_new: bool = False  # `hasattr` has just shown that the name is not there
    value: Id = NONE  # what `setattr` is given
    is_checked: bool = False  # it goes through the class's own `__setattr__`

    @property
    def method(self) -> Scope | None:
        """The method that does this to its own `self` or `cls`."""
        scope = self.scope
        return scope if self.target == 0 and scope.receiver else scope.method_of_self(self.target)

    def sets_plain_data(self, program: Program) -> bool:
        """Whether what it stores is a number or a text, which cannot be called."""
        atoms = plain_type_of(program, self.scope, self.value) if self.value != NONE else ()
        return bool(atoms) and all(
            type(atom) is Instance and atom.cls.full_name in _PLAIN_DATA for atom in atoms
        )

    def sets_given_data(self, program: Program) -> bool:
        """Whether it stores a parameter, or an entry of one, that is declared as `Any`."""
        scope, at = self.scope, self.scope.origin(self.value)
        if at == NONE or plain_type_of(program, scope, at) != ANY:
            return False
        pair = scope.get(at, v.Unpacked)
        drawn = scope.get(scope.origin(pair.value), v.Element) if pair else None
        call = scope.get(drawn.iterable, v.Call) if drawn else None
        items = scope.get(call.func, v.Attr) if call else None
        return scope.get(scope.origin(items.base) if items else at, v.Param) is not None

    def only_copies(self, program: Program, cls: Scope) -> bool:
        """Whether the names come from the `__dict__` of an object that is of this class already."""
        scope = self.scope
        owners = (_dict_owner(scope, source) for source in sources(scope, self.key))
        return any(
            is_subclass(program, cls, copied.cls)
            for owner in owners
            if owner != NONE and scope.path(owner) != scope.path(self.target)
            for copied in plain_type_of(program, scope, owner)[:1]
            if type(copied) is Instance and copied.cls.full_name != "builtins.object"
        )


@query(on_cycle=ANYTHING)
def computed_globals(program: Program, module: Module) -> Patterns:
    """The names that a module may give itself through `globals()` and the like."""
    names: set[str] = set()
    if "global:*" in module.facts.index:
        for scope in _scopes_with(module, "global:*", "store:*"):
            # What a `__getattr__` stores is only what it has just supplied.
            if scope.name not in _MODULE_HOOKS:
                names.update(*_namespace_writes(program, scope))
    return frozenset(names.union(*_writes_by_helpers(program, module.scope)))


@query(on_cycle=())
def computed_stores(program: Program, module: Module) -> tuple[ComputedStore, ...]:
    """Every computed attribute store in a module."""
    scopes = _scopes_with(module, "store:*", "store:__dict__")
    return tuple(store for scope in scopes for store in attribute_writes(program, scope))


def changes_import_system(module: Module) -> bool:
    """Whether a module may make importable what no file shows."""
    if "__path__" in module.scope.body.bindings:
        return True
    if not module.in_project:  # an outline has no keys for what it reads
        return any(
            "sys.meta_path" in line
            or "__path__." in line
            or ("sys.modules" in line and any(map(line.__contains__, ("] =", ".update", ".setd"))))
            for line in module.lines
        )
    return "use:meta_path" in module.facts.index or any(
        any(is_loaded_module(scope, store.target) for store in scope.body.stores)
        or any(
            scope.path(call.func).startswith(("__path__.", "sys.modules.update", "sys.modules.set"))
            for _, call in scope.calls()
        )
        for scope in _scopes_with(module, "use:modules", "use:__path__")
    )


def is_builtin_call(program: Program, scope: Scope, call: v.Call) -> bool:
    """Whether a call is to a builtin, or its method, that only reads or keeps its arguments."""
    homes = {
        atom.scopes[-1].module.name
        if type(atom) is Function
        else atom.cls.module.name
        if type(atom) is ClassValue
        else ""
        for atom in plain_type_of(program, scope, call.func)
    }
    return homes == {"builtins"} and not _WRITING_BUILTINS & dotted_names(program, scope, call.func)


def keys_written(program: Program, scope: Scope, containers: Collection[Id]) -> Patterns:
    """The keys that a scope adds to the dicts which have some origins."""
    writes = (write for write in plain_writes(scope) if scope.origin(write.holder) in containers)
    return frozenset(key for write in writes for key in _keys_added(program, write))


def attribute_writes(program: Program, scope: Scope) -> Iterator[ComputedStore]:
    """The computed attribute stores of one scope."""
    for write in plain_writes(scope):
        target = scope.get(write.at, v.Attr)
        if target and target.name == "__dict__":
            # A copy brings no new names.
            if write.value != NONE and "__dict__" not in scope.source(write.value):
                yield ComputedStore(scope, target.base, write.value, ANYTHING)
        elif (owner := _dict_owner(scope, write.holder)) != NONE:
            key = write.value if write.key == NONE else write.key
            yield ComputedStore(scope, owner, key, _keys_added(program, write))
    for _, call in scope.calls():
        if setting := _setting(program, scope, call):
            exists = _is_known_to_exist(program, scope, call, *setting)
            if not exists:
                names = _names_of(program, scope, setting[1])
                given = call.args[min(len(call.args), 3) - 1]
                is_checked = scope.last_name(call.func) == "setattr"
                yield ComputedStore(scope, *setting, names, exists is False, given, is_checked)


def _keys_added(program: Program, write: Write) -> Patterns:
    if write.action is Action.SPREADS:
        return texts_inside(program, write.scope, write.value)
    if write.action is not Action.ADDS or write.key in (NONE, write.at):
        return frozenset()
    keyword = write.scope.get(write.key, v.Keyword)
    return frozenset({keyword.name}) if keyword else _names_of(program, write.scope, write.key)


def _names_of(program: Program, scope: Scope, key: Id) -> Patterns:
    return _standard_names(program, scope, key) or texts(program, scope, key)


def _scopes_with(module: Module, *keys: str) -> list[Scope]:
    """With their closures, which in an outline have no keys of their own."""
    holders = [one for key in keys for one in module.scopes_with(key)]
    nested = (one.walk() if one.kind == "function" else (one,) for one in holders)
    return list(dict.fromkeys(scope for scopes in nested for scope in scopes))


def _setting(program: Program, scope: Scope, call: v.Call) -> tuple[Id, Id] | None:
    """The object and the name, if a call is a `setattr` that may create an attribute."""
    name, method = scope.last_name(call.func), scope.get(call.func, v.Attr)
    if method and name == "__setattr__" and len(call.args) == 2:
        is_super = Super in map(type, plain_type_of(program, scope, method.base))
        return 0 if is_super else method.base, call.args[0]
    if name not in ("setattr", "__setattr__") or len(call.args) < 3:
        return None
    if name == "setattr" and "builtins.setattr" not in dotted_names(program, scope, call.func):
        # pytest's `monkeypatch.setattr` refuses a new name, unless told otherwise.
        raising = scope.argument(call, 3, "raising")
        if raising == NONE or constant(program, scope, raising) is True:
            return None
    return call.args[0], call.args[1]


def _is_known_to_exist(
    program: Program, scope: Scope, store: v.Call, target: Id, key: Id
) -> bool | None:
    """What `hasattr`, or a loop over the target's own names, says of that very attribute."""
    if scope.path(target) and scope.path(_listed_owner(program, scope, key)) == scope.path(target):
        return True
    spelled = ["hasattr", scope.path(target), scope.path(key)]
    for condition in conditions_at(program, scope, store) if store.context and all(spelled) else ():
        probe = scope.get(condition.test, v.Call) if condition.scope is scope else None
        if probe and spelled == [*map(scope.path, (probe.func, *probe.args))]:
            return condition.holds
    return None


def _listed_owner(program: Program, scope: Scope, key: Id) -> Id:
    """The `x` of a name that a loop draws from `dir(x)`, `vars(x)` or `x.__dict__`."""
    pair = scope.get(scope.origin(key), v.Unpacked)
    drawn = scope.get(scope.origin(pair.value if pair and pair.index == 0 else key), v.Element)
    listing = drawn.iterable if drawn else NONE
    while call := scope.get(scope.origin(listing), v.Call):
        names, method = dotted_names(program, scope, call.func), scope.get(call.func, v.Attr)
        if "builtins.dir" in names:
            return scope.argument(call, 0)
        if names & _COPYING_BUILTINS:
            listing = scope.argument(call, 0)
        elif method and method.name in ("keys", "items", "copy"):
            listing = method.base
        else:
            break
    return NONE if listing == NONE else _dict_owner(scope, listing)


def _standard_names(program: Program, scope: Scope, key: Id) -> Patterns:
    """For a name drawn from those of a standard module, all that it binds on any platform."""
    owner = _listed_owner(program, scope, key)
    atoms = plain_type_of(program, scope, owner) if owner != NONE else ()
    modules = [atom for atom in atoms if type(atom) is Importable and atom.is_stdlib]
    if not modules or len(modules) < len(atoms):
        return frozenset()
    files = [file for module in modules for file in files_of(program, module)]
    for file in files:
        starred = filter(None, (source for _, source in star_imports(program, file.scope)))
        files += [
            new for source in starred for new in files_of(program, source) if new not in files
        ]
    # Stubs leave out private names.
    return frozenset({"_" + WILDCARD}).union(*(file.scope.body.bindings for file in files))


def _namespace_writes(program: Program, scope: Scope) -> Iterator[Patterns]:
    for write in plain_writes(scope):
        target = scope.get(write.at, v.Attr)
        if is_namespace(scope, write.holder):
            yield _keys_added(program, write)
        elif write.action is Action.REMOVES:
            continue
        elif target and is_loaded_module(scope, target.base):
            yield ANYTHING if target.name == "__class__" else frozenset({target.name})
        elif is_loaded_module(scope, write.at) and scope.path(write.key) == "__name__":
            yield ANYTHING
    for call_id, call in scope.calls():
        if setting := _setting(program, scope, call):
            if _may_be_module(program, scope, setting[0]):
                yield _names_of(program, scope, setting[1])
        elif (
            scope.kind == "module" and len(call.args) == 1 and scope.path(call.func) == "exec"
        ) or _hands_over_namespace(program, scope, call_id, call):
            yield ANYTHING


def _writes_by_helpers(program: Program, top: Scope) -> Iterator[Patterns]:
    """What a function puts into the module that calls it, found by its name or on the stack."""
    for call_id, call in top.calls():
        is_told = "__name__" in map(top.path, top.arguments(call))
        if not is_told and top.body.statements[top.statement_of(call_id)].kind not in (
            "expr",
            "if",
        ):
            continue
        helpers = (site.callee for site in sites_of_call(evaluators(program)[0], top, call_id))
        for helper in (helper for helper in helpers if not helper.module.is_stub):
            frames = [at for at, read in helper.every(v.Attr) if read.name == "f_globals"]
            if frames or is_told:
                yield keys_written(program, helper, frames)
                yield from _namespace_writes(program, helper)


def _may_be_module(program: Program, scope: Scope, value_id: Id) -> bool:
    """Whether it is an entry of `sys.modules`, or may be one in a module that looks them up."""
    symbols = reference_symbols(program, scope, value_id)
    origins = [(one.scope, one.id) for one in symbols if type(one) is Binding]
    if any(is_loaded_module(*origin) for origin in (*origins, (scope, value_id))):
        return True
    return any(
        (type(atom) is Instance and atom.cls.full_name == "types.ModuleType")
        or (type(atom) is Unknown and atom.why is not Why.PARAMETER and scope.kind == "module")
        for atom in plain_type_of(program, scope, value_id)
    )


def _hands_over_namespace(program: Program, scope: Scope, call_id: Id, call: v.Call) -> bool:
    named = [one.value for _, one in scope.each(call.keywords, v.Keyword) if one.name]
    handed = [one for one in (*call.args, *named) if is_namespace(scope, one)]
    if not handed or is_builtin_call(program, scope, call):
        return False
    sites = sites_of_call(evaluators(program)[0], scope, call_id)
    return not sites or any(
        site.callee.module.is_stub or _may_write_to(program, site.callee, number)
        for site in sites
        for number, argument in site.match().passed
        if argument in handed
    )


def _may_write_to(program: Program, function: Scope, parameter: int) -> bool:
    name = function.header.parameters[parameter].name
    for scope in function.walk():
        reads = {number for number in range(len(scope.values)) if scope.path(number) == name}
        if keys_written(program, scope, set(map(scope.origin, reads))) or any(
            not reads.isdisjoint(call.args) and not is_builtin_call(program, scope, call)
            for _, call in scope.calls()
        ):
            return True
    return False


def _dict_owner(scope: Scope, value_id: Id) -> Id:
    """The `x` of `x.__dict__` or `vars(x)`."""
    local = scope.get(value_id, v.Local)
    origins = map(scope.origin, scope.reaching(local.value) if local else [value_id])
    for source in (arm for origin in origins for arm in scope.reaching(origin)):
        value = scope.values[source]
        if type(value) is v.Attr and value.name == "__dict__":
            return value.base
        if type(value) is v.Call and scope.path(value.func) == "vars" and value.args:
            return value.args[0]
    return NONE
