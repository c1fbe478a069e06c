"""The types of attributes."""

from collections.abc import Sequence

from msgspec.structs import replace

from smellscan.facts.values import NONE, Id
from smellscan.program.names.imports import Importable
from smellscan.program.names.resolution import (
    Binding,
    Symbols,
    Unresolved,
    defined_scopes,
    library_class,
    module_symbols,
    own_symbols,
)
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.actuals import NO_ARGUMENTS, ImpliedArguments
from smellscan.program.types.annotations import ANY, annotation_type, says_nothing, solution_for
from smellscan.program.types.assigned import (
    Receiver,
    keeps_declared_parameter,
    loosened,
    may_be_field,
    old_values,
    reworked_type,
    stored_type,
    stray_field,
)
from smellscan.program.types.classes import (
    Ancestor,
    ancestor_names,
    ancestry,
    is_subclass,
    metaclass,
    subclasses,
)
from smellscan.program.types.decorators import decorator_effect
from smellscan.program.types.descriptors import PROPERTY, Descriptor, descriptor_of, getter_given
from smellscan.program.types.model import (
    NONE_TYPE,
    SELF,
    Atom,
    ClassValue,
    Evaluator,
    Function,
    Instance,
    Modelled,
    NoneValue,
    Super,
    Type,
    Unknown,
    Why,
    is_known,
    join,
    substitute,
    unknown,
)
from smellscan.program.types.models import framework_member, modelled_member
from smellscan.program.types.results import function_result
from smellscan.program.types.stores import (
    AttributeStore,
    is_set_by_methods,
    project_stores,
    self_stores,
)
from smellscan.program.types.symbols import functions, symbols_type

BY_TEST = "<test>"  # starts the name of an Unknown that only a test assigns
_DYNAMIC = unknown(Why.DYNAMIC)
_MISSING = unknown(Why.MISSING)


def attribute_type(evaluator: Evaluator, owner: Type, name: str) -> Type:
    """The type of `owner.name`. None is passed over: a read on it would not get this far."""
    if len(owner) == 1 and type(owner[0]) is not NoneValue:
        found = member_type(evaluator, owner[0], name)
        return _MISSING if found is None else found
    atoms = [atom for atom in owner if type(atom) is not NoneValue]
    if not atoms:
        return unknown(Why.NONE)
    types = (member_type(evaluator, atom, name) for atom in atoms)
    return join(_MISSING if found is None else found for found in types)


def member_type(evaluator: Evaluator, atom: Atom, name: str) -> Type | None:
    """The type of one alternative's attribute; None if nothing shows it. See `absence.proofs`."""
    if type(atom) is Unknown:
        return (Unknown(atom.why, f"{atom.name}.{name}"),) if atom.name else (atom,)
    if type(atom) is Instance and atom.literal is not None:
        atom = replace(atom, literal=None)
    found: Type | None = _member_type(evaluator.root, atom, name)
    return found


def shows_member(program: Program, atom: Atom, name: str) -> bool:
    """Whether an attribute is plainly there. Its type, which can take long, is not worked out."""
    if type(atom) is Importable:
        return bool(module_symbols(program, atom, name))
    return (type(atom) is Instance or type(atom) is ClassValue) and _binds(program, atom.cls, name)


@query(on_cycle=False)
def _binds(program: Program, cls: Scope, name: str) -> bool:
    order = ancestry(program, cls)
    return isinstance(declaring(program, order, name)[0], Scope) or any(
        is_set_by_methods(program, one, name) for one in order if isinstance(one, Scope)
    )


def declaring(
    program: Program, order: Sequence[Ancestor], name: str
) -> tuple[Ancestor | None, Symbols]:
    """The first class in a resolution order whose body binds a name, or that cannot be read."""
    for one in order:
        if type(one) is Unresolved:
            return one, ()
        if name in one.body.bindings and (symbols := own_symbols(program, one, name)):
            return one, symbols
    return None, ()


@query(on_cycle=unknown(Why.RECURSIVE))
def _member_type(evaluator: Evaluator, atom: Atom, name: str) -> Type | None:
    program = evaluator.program
    if type(atom) is Importable:
        symbols = module_symbols(program, atom, name)
        return symbols_type(evaluator, symbols) if symbols else None
    if type(atom) is Instance and name == "__class__":
        return (ClassValue(atom.cls, atom.args, atom.exact, atom.is_self),)
    if isinstance(atom, (Instance, ClassValue)):
        found = framework_member(evaluator, atom, name)
        if found is None:
            found = _in_order(evaluator, atom, ancestry(program, atom.cls), name)
        if found is None and type(atom) is ClassValue:
            return _on_metaclass(evaluator, atom, name)
        if found is None and atom.is_self:
            return _on_hosts(evaluator, atom.cls, name)
        return found
    if type(atom) is Super:
        order = ancestry(program, atom.cls)[1:]
        return _in_order(evaluator, replace(atom.receiver, exact=True), order, name)
    if isinstance(atom, Modelled):
        return atom.member(program, name)
    return None if type(atom) is Function else unknown(Why.OTHER)


def _on_hosts(evaluator: Evaluator, mixin: Scope, name: str) -> Type | None:
    """What a mixin's `self` gets from the project's classes that it is mixed into."""
    hosts = (Instance(one, is_self=False) for one in subclasses(evaluator.program, mixin))
    found = [type_ for host in hosts if (type_ := member_type(evaluator, host, name)) is not None]
    return join(found) if found else None


def _on_metaclass(evaluator: Evaluator, atom: ClassValue, name: str) -> Type | None:
    program = evaluator.program
    meta = metaclass(program, atom.cls) or library_class(program, "abc.ABCMeta")
    if not isinstance(meta, Scope):
        return unknown(Why.UNREADABLE_BASE)
    found = _in_order(evaluator, Instance(meta, exact=True), ancestry(program, meta), name)
    return found if found is None or meta.module.is_stub else _DYNAMIC


def _in_order(
    evaluator: Evaluator, receiver: Receiver, order: Sequence[Ancestor], name: str
) -> Type | None:
    program = evaluator.program
    owner, symbols = declaring(program, order, name)
    if isinstance(owner, Scope) and type(receiver) is Instance and not owner.module.in_project:
        modelled = modelled_member(program, owner, name)
        if modelled is not None:
            return modelled
    defined = defined_scopes(symbols)
    is_function = bool(defined) and all(one.kind == "function" for one in defined)
    for function in defined if is_function else ():
        if (descriptor := descriptor_of(program, function)).is_getter:
            return _property(evaluator, receiver, function, descriptor)
    if len(symbols) == 1 and (getter := getter_given(program, symbols[0])):
        return _property(evaluator, receiver, getter, PROPERTY)
    stores = [
        store
        for one in order
        if isinstance(one, Scope)
        for store in self_stores(program, one, name)
        if not store.is_update
    ]
    if is_function and len(defined) == len(symbols):
        methods = tuple(_bound(program, one, receiver) for one in functions(evaluator, defined))
        return methods + _DYNAMIC if stores else methods
    if type(owner) is Unresolved and not stores:
        return unknown(Why.UNREADABLE_BASE, owner.name and f"{owner.name}.{name}")
    if not symbols and not stores:
        return None
    is_on_class = symbols or any(store.scope.receiver != "instance" for store in stores)
    if type(receiver) is ClassValue and not is_on_class:
        return _DYNAMIC  # if the class has it too, something else has put it there
    return _variable(evaluator, receiver, order, name, symbols, stores)


def _bound(program: Program, function: Function, receiver: Receiver) -> Function:
    last = function.scopes[-1]
    if "staticmethod" in last.decorator_names or last.name == "__new__":
        return function
    if descriptor_of(program, last).receiver == "class" or "classmethod" in last.decorator_names:
        receiver = ClassValue(receiver.cls, receiver.args, receiver.exact, receiver.is_self)
    elif type(receiver) is ClassValue:
        return function
    return replace(function, receiver=receiver, is_bound=True)


def _property(
    evaluator: Evaluator, receiver: Receiver, getter: Scope, descriptor: Descriptor
) -> Type:
    header = getter.header
    if type(receiver) is ClassValue or descriptor.receiver != "instance":
        return _DYNAMIC
    if header.returns == NONE:
        others = (decorator_effect(evaluator, getter.outer, one) for one in header.decorators[1:])
        if not (descriptor.gives_result and all(effect.keeps_result for effect in others)):
            return _DYNAMIC
    return function_result(evaluator, Function((getter,), receiver, True), NO_ARGUMENTS)


def _variable(
    evaluator: Evaluator,
    receiver: Receiver,
    order: Sequence[Ancestor],
    name: str,
    symbols: Symbols,
    stores: list[AttributeStore],
) -> Type:
    """The type of data: as declared, or else all that is assigned to it."""
    program = evaluator.program
    meta = metaclass(program, receiver.cls)
    if meta and symbols and _is_enum_member(evaluator, symbols):
        return (Instance(receiver.cls, exact=True),)
    if not stores and (stray := stray_field(evaluator, receiver, symbols)):
        return stray
    is_doubted = evaluator.doubts_annotations and receiver.cls.module.in_project
    written = _declared(evaluator, receiver, order, name, stores)
    declared = None if is_doubted else written
    if meta and symbols and (declared is None or type(receiver) is ClassValue):
        return _DYNAMIC  # a metaclass may replace what the class body assigns
    if declared is not None:
        return _through_descriptors(evaluator, receiver, declared) if symbols else declared
    is_declared = bool(written) or (is_doubted and any(map(keeps_declared_parameter, stores)))
    return _assigned(evaluator, receiver, name, symbols, stores, is_declared=is_declared)


def _assigned(
    evaluator: Evaluator,
    receiver: Receiver,
    name: str,
    symbols: Symbols,
    stores: list[AttributeStore],
    *,
    is_declared: bool,
) -> Type:
    """All that is assigned to an attribute, by its class and those below it."""
    program = evaluator.program
    if receiver.cls.module.in_project and not receiver.exact:
        for subclass in subclasses(program, receiver.cls):
            symbols += own_symbols(program, subclass, name)
            stores += self_stores(program, subclass, name)
    types = [_through_descriptors(evaluator, receiver, symbols_type(evaluator, symbols))]
    stores = [store for store in stores if store.value != NONE and not store.is_update]
    reworking = {store: reads for store in stores if (reads := old_values(evaluator, store))}
    types += [
        _through_descriptors(evaluator, receiver, stored_type(evaluator, receiver, store))
        if store.scope.receiver == "class"
        else stored_type(evaluator, receiver, store)
        for store in stores
        if store not in reworking
    ]
    types.append(reworked_type(evaluator, join(types), reworking))
    if evaluator.doubts_annotations:
        types += _assigned_from_outside(evaluator, receiver, name, is_declared=is_declared)
        if Unresolved in map(type, ancestry(program, receiver.cls)) and any(
            map(may_be_field, types[0])
        ):
            types.append(unknown(Why.REPLACED))  # by the metaclass of a base that cannot be read
    found = join(types) or ANY
    return found if receiver.cls.module.in_project else loosened(found)


def _is_enum_member(evaluator: Evaluator, symbols: Symbols) -> bool:
    program, first = evaluator.program, symbols[0]
    bound = first.bound if type(first) is Binding and not first.defined else None
    return (
        type(first) is Binding
        and bound is not None
        and bound.value != NONE
        and not bound.name.startswith("_")
        and "enum.Enum" in ancestor_names(program, first.scope)
        and not any(
            _is_no_member(program, atom) for atom in evaluator.type_of(first.scope, bound.value)
        )
    )


def _is_no_member(program: Program, atom: Atom) -> bool:
    """An enum leaves functions and other descriptors alone, and what is marked."""
    if type(atom) is not Instance:
        return type(atom) is Function
    return atom.cls.full_name == "enum.nonmember" or bool(_getters(program, atom.cls))


def _declared(
    evaluator: Evaluator,
    receiver: Receiver,
    order: Sequence[Ancestor],
    name: str,
    stores: list[AttributeStore],
) -> Type | None:
    """The nearest annotation, unless it says nothing."""
    program = evaluator.program
    for one in order:
        if not isinstance(one, Scope):
            break
        places: list[tuple[Scope, Id]] = [
            (one, symbol.bound.annotation)
            for symbol in (own_symbols(program, one, name) if name in one.body.bindings else ())
            if type(symbol) is Binding and symbol.bound and symbol.scope is one
        ]
        places += [(store.scope, store.annotation) for store in stores if store.owner is one]
        types = [annotation_type(program, *place) for place in places if place[1] != NONE]
        if types:
            solution = solution_for(program, receiver, one)
            solution[SELF] = (Instance(receiver.cls, receiver.args),)
            declared = substitute(join(types), solution)
            is_final = all(scope.last_name(at) in ("Final", "ClassVar") for scope, at in places)
            is_own = one.module.in_project and all(scope is not one for scope, _ in places)
            return None if is_final or (is_own and says_nothing(declared)) else declared
    return None


def _through_descriptors(evaluator: Evaluator, receiver: Receiver, type_: Type) -> Type:
    """What reading a class attribute gives."""
    program = evaluator.program
    types: list[Type] = []
    for atom in type_:
        if type(atom) is Function:
            is_method = atom.scopes[-1].owner is not None and atom.receiver is None
            types.append((_bound(program, atom, receiver),) if is_method else _DYNAMIC)
        elif type(atom) is Instance and (getters := _getters(program, atom.cls)):
            instance = (receiver,) if type(receiver) is Instance else NONE_TYPE
            arguments = ImpliedArguments(instance, (ClassValue(receiver.cls),))
            is_declared = all(one.header.returns != NONE for one in getters)
            getter = Function(tuple(getters), atom, True)
            types.append(function_result(evaluator, getter, arguments) if is_declared else _DYNAMIC)
        else:
            types.append((atom,))
    return join(types)


def _getters(program: Program, cls: Scope) -> list[Scope]:
    known = [one for one in ancestry(program, cls) if isinstance(one, Scope)]
    return defined_scopes(declaring(program, known, "__get__")[1])


def _assigned_from_outside(
    evaluator: Evaluator, receiver: Receiver, name: str, *, is_declared: bool
) -> list[Type]:
    """What `obj.name = ...` assigns, wherever `obj` could be the receiver.

    A value that is not known does not outrank a declaration, unless a test puts it there.
    """
    program = evaluator.program
    types = []
    for store in project_stores(program, name):
        if store.owner or store.value == NONE or store.is_update:
            continue
        bases = evaluator.type_of(store.scope, store.base)
        if not is_known(bases) or any(
            isinstance(base, (Instance, ClassValue))
            and (
                is_subclass(program, base.cls, receiver.cls)
                or is_subclass(program, receiver.cls, base.cls)
            )
            for base in bases
        ):
            value = evaluator.type_of(store.scope, store.value)
            if is_known(value):
                types.append(value)
            elif store.scope.module.is_test:
                types.append(unknown(Why.REPLACED, BY_TEST))
            elif not is_declared:
                types.append(unknown(Why.REPLACED))
    return types
