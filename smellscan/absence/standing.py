"""Weighs an annotation of the project against a read that does not fit it."""

import sys
from collections.abc import Iterator
from enum import Enum, auto

from smellscan.absence.abstract import classes_with
from smellscan.absence.declared import Declared, called_for, declared_at, names_read
from smellscan.absence.doubts import MembersTable, is_interface
from smellscan.absence.judging import Outcome, first_look, imported_packages, judge
from smellscan.absence.library_search import has_method_in
from smellscan.core.finding import Evidence
from smellscan.dataflow.keys.declared import declared_layout
from smellscan.dataflow.trace.moves import Flows
from smellscan.dataflow.trace.origins import origins
from smellscan.facts import values as v
from smellscan.program.calls.graphs import may_be_linked
from smellscan.program.names.imports import follow
from smellscan.program.names.resolution import defined_scopes, own_symbols
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.annotations import instance_of
from smellscan.program.types.classes import ancestor_names, is_subclass
from smellscan.program.types.inference import observed_type_of, type_of
from smellscan.program.types.members import shows_member
from smellscan.program.types.model import Instance, Type, is_known, without_none

NOT_BORNE_OUT = Evidence("only an annotation says so, and no other code settles that it is right")
_PLAIN = tuple("builtins." + name for name in ("str", "bytes", "int", "list", "set", "dict"))
_SEVERAL = 3  # so many missing names, and none that is there, cast doubt on any declared class
_MANY = 5  # nobody invents so many members of one thing, and hardly uses a real one


class Standing(Enum):
    """How far the type of a value can be trusted."""

    FIRM = auto()  # it is observed or enforced, or other code bears its annotation out
    UNCONFIRMED = auto()
    DOUBTFUL = auto()  # the annotation is more likely at fault than the read
    CONTRADICTED = auto()


def standing_of(program: Program, scope: Scope, read: v.Attr) -> Standing:
    """That of the base of a read, whose type lacks the name."""
    owners = without_none(type_of(program, scope, read.base))
    is_made = all(type(atom) is Instance and atom.exact for atom in owners)  # no annotation is so
    if is_made or _is_seen(program, scope, read.base):
        return Standing.FIRM
    standing = _standing_of_declared(program, scope, read, owners)
    # A test puts doubles in the place of declared classes in more ways than can be followed.
    may_be_double = scope.module.is_test and all(
        type(atom) is Instance and not atom.is_self and atom.cls.module.name != "builtins"
        for atom in owners
    )
    return Standing.UNCONFIRMED if may_be_double and standing is Standing.FIRM else standing


def standing_of_receiver(program: Program, scope: Scope, method: v.Attr) -> Standing:
    """That of the object of a call which its method refuses. Many classes have a `count`."""
    owners = without_none(type_of(program, scope, method.base))
    instances = [atom for atom in owners if type(atom) is Instance and not atom.exact]
    declared = declared_at(program, scope, method.base) if instances else None
    if not declared or _is_seen(program, scope, method.base):
        return Standing.FIRM
    if _is_given(program, declared, instances):
        return Standing.FIRM
    fits, misfits = _sorted_names(program, scope, owners, declared.names - {method.name})
    if len(misfits) > len(fits):
        return Standing.CONTRADICTED
    is_result = called_for(program, scope, method.base) is not None
    return Standing.UNCONFIRMED if is_result and _is_builtin(owners) and not fits else Standing.FIRM


def _sorted_names(
    program: Program, scope: Scope, owners: Type, names: frozenset[str]
) -> tuple[set[str], set[str]]:
    """Those that a type has, and those that it is proven to lack."""
    verdicts = {name: judge(program, scope.module, owners, name) for name in sorted(names)}
    return (
        {name for name in names if verdicts[name] is Outcome.FOUND and name[:2] != "__"},
        {name for name in names if verdicts[name] is Outcome.ABSENT},
    )


def _is_builtin(owners: Type) -> bool:
    return all(atom.cls.module.name == "builtins" for atom in owners if type(atom) is Instance)


def _standing_of_declared(program: Program, scope: Scope, read: v.Attr, owners: Type) -> Standing:
    declared = declared_at(program, scope, read.base)
    instances = [atom for atom in owners if type(atom) is Instance]
    if any(not atom.exact and is_interface(program, atom.cls) for atom in instances):
        return Standing.UNCONFIRMED
    names = declared.names if declared else names_read(scope, read.base)
    fits, misfits = _sorted_names(program, scope, owners, names)
    misfits.add(read.name)
    if declared is None or not instances:
        return Standing.UNCONFIRMED if len(misfits) >= _SEVERAL and not fits else Standing.FIRM
    if _is_given(program, declared, instances) or _is_known_mistake(program, instances, read.name):
        return Standing.FIRM
    if any(
        shows_member(program, atom, read.name)
        for giver, at in declared.given
        if giver.module.is_test <= scope.module.is_test
        for atom in type_of(program, giver, at)
    ):
        return Standing.CONTRADICTED
    if _is_other_result(program, scope, read, fits, misfits):
        return Standing.CONTRADICTED
    if _is_declared_key(program, scope, read):
        return Standing.FIRM if fits else Standing.UNCONFIRMED
    return _by_names(program, scope, read, fits, misfits)


def _is_other_result(
    program: Program, scope: Scope, read: v.Attr, fits: set[str], misfits: set[str]
) -> bool:
    """Whether callers agree on using, as another thing, a result that its body does not show."""
    function = called_for(program, scope, read.base)
    if function is None or function.header.returns == v.NONE or function.is_placeholder:
        return False
    if len(misfits) > max(len(fits), 1):
        return True
    # Any iterable gets declared as a `list`.
    owners = without_none(type_of(program, scope, read.base))
    is_list = all(type(it) is Instance and it.cls.full_name == "builtins.list" for it in owners)
    packages = imported_packages(program, function.module) if is_list else ()
    return any(
        not library.is_stdlib and has_method_in(program, library.name, read.name)
        for library in filter(None, map(program.libraries.find, packages))
    )


def _by_names(
    program: Program, scope: Scope, read: v.Attr, fits: set[str], misfits: set[str]
) -> Standing:
    """Where nothing is seen to give a value, what is read from it is all there is to go by."""
    if len(misfits) >= _MANY and len(misfits) > 2 * len(fits):
        return Standing.CONTRADICTED
    owners, names = type_of(program, scope, read.base), fits | misfits
    plain = tuple(atom for name in _PLAIN for atom in instance_of(program, name))
    if _is_builtin(owners):
        # To take one built-in type for another is a common slip, and no sign of a third class.
        foreign = (name for name in sorted(misfits) if not first_look(program, plain, name))
        if len(misfits) > len(fits) and any(
            any(_rivals(program, scope, read, name)) for name in foreign
        ):
            return Standing.CONTRADICTED
        if not fits and _is_real_elsewhere(program, scope, plain, read.name):
            return Standing.DOUBTFUL
    elif fits and any(all(shows_member(program, it, name) for name in names) for it in plain):
        return Standing.DOUBTFUL
    elif len(misfits) > 1 and any(
        all(shows_member(program, rival, name) for name in names)
        for rival in _rivals(program, scope, read, read.name)
    ):
        return Standing.UNCONFIRMED if fits else Standing.CONTRADICTED
    return Standing.FIRM if fits else Standing.UNCONFIRMED


def _is_real_elsewhere(program: Program, scope: Scope, plain: Type, name: str) -> bool:
    """Whether another built-in type, or a package that the file imports, may have a name."""
    imported = (
        follow(program, scope.module, 0, package)[0]
        for package in imported_packages(program, scope.module)
    )
    return first_look(program, plain, name) is Outcome.FOUND or any(
        package is None
        or (
            not (package.is_stdlib or package.in_project)
            and has_method_in(program, package.name, name)
        )
        for package in imported
    )


@query(on_cycle=False)
def _is_seen(program: Program, scope: Scope, value_id: v.Id) -> bool:
    """Whether no annotation is taken on trust. A None that waits for the value shows nothing."""
    observed = without_none(observed_type_of(program, scope, value_id))
    if not (observed and is_known(observed)):
        return False
    declared = declared_at(program, scope, value_id) or Declared()
    return not declared.is_open and (
        not declared.given or any(_is_seen(program, *place) for place in declared.given)
    )


def _is_given(program: Program, declared: Declared, owners: list[Instance]) -> bool:
    """Whether some code is seen to supply each declared class, other than as an empty default."""
    given = [
        atom.cls
        for scope, at in declared.given
        if getattr(scope.values[at], "items", None) != [] and scope.literal(at) != ""
        if _is_seen(program, scope, at)
        for atom in observed_type_of(program, scope, at)
        if type(atom) is Instance
    ]
    return all(any(is_subclass(program, cls, owner.cls) for cls in given) for owner in owners)


def _is_declared_key(program: Program, scope: Scope, read: v.Attr) -> bool:
    """Whether a parameter's `TypedDict` has the name as a key, so that no other class is meant."""
    param = scope.get(scope.origin(read.base), v.Param)
    annotation = scope.header.parameters[param.index].annotation if param else v.NONE
    layout = declared_layout(program, scope.outer, annotation, ()) if param else None
    return layout is not None and read.name in layout.entries


def _is_known_mistake(program: Program, owners: list[Instance], name: str) -> bool:
    table = program.knowledge.load(MembersTable)
    return any(table.lists_as_mistake(ancestor_names(program, atom.cls), name) for atom in owners)


def _rivals(program: Program, scope: Scope, read: v.Attr, name: str) -> Iterator[Instance]:
    """The classes with a name that imports link to the value's files, or that these import."""
    route = origins(Flows(program), scope, read.base, into_callers=True).route
    homes = dict.fromkeys((scope.module, *(move.scope.module for move in route)))
    for cls in _own_classes(program, name):
        if not cls.module.is_test and may_be_linked(program, cls.module, homes.__contains__):
            yield Instance(cls)
    for module in homes:
        top = module.scope
        for bound in top.body.bindings if module.in_project and not module.is_test else ():
            for cls in defined_scopes(own_symbols(program, top, bound)):
                is_standard = cls.module.name.partition(".")[0] in sys.stdlib_module_names
                is_rival = cls.kind == "class" and not is_standard
                if is_rival and shows_member(program, Instance(cls), name):
                    yield Instance(cls)


@query(on_cycle=())
def _own_classes(program: Program, name: str) -> tuple[Scope, ...]:
    """The index has no key for a field, so the files that bind its name are searched."""
    project = program.project
    modules = filter(None, map(project.module, project.paths_with("import:*")))
    declaring = (
        cls
        for module in modules
        if f" {name} " in f" {module.facts.bound_names} "
        for cls in module.scope.children
        if cls.kind == "class" and name in cls.body.bindings
    )
    return (*classes_with(program, name), *declaring)
