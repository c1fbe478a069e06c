"""The functions, classes and methods that nothing names, and what may reach one all the same."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from smellscan.dataflow.evaluate import WILDCARD, texts
from smellscan.facts import values as v
from smellscan.frameworks.audience import is_library
from smellscan.frameworks.listed import EntryPoints
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import ancestry, metaclass, public_names, subclasses
from smellscan.rules.wiring._unwired.modules import loader_of
from smellscan.rules.wiring._unwired.outside import SETTINGS, TEMPLATES, is_written
from smellscan.rules.wiring._unwired.reasons import Spared
from smellscan.rules.wiring._unwired.users import (
    CODE_KEYS,
    User,
    bound_as,
    is_mixed_into_tests,
    is_passed_on,
    is_within,
    members,
    modules_with,
    outside_importers,
    path_parts,
    references,
    users,
)

_NEUTRAL_BASES = frozenset({"builtins.object", "abc.ABC"})
_LISTING = ("call:getmembers", "call:dir", "call:methodcaller")
# The index keys of a module that lets text, or someone at a prompt, use any of its names.
_OPENING = (
    ("global:*",),
    ("call:eval",),
    ("module:IPython", "call:embed"),
    ("module:code", "call:interact"),
)
_SHARED_BY_TESTS = 3  # files; a test's subject is seldom in so many
_TWIN_SHARE = 0.75


def unnamed(program: Program, module: Module) -> Iterator[Scope]:
    """The top-level definitions and the methods that no code outside the tests names."""
    parents = module.facts.parents
    for key in module.keys_starting("def:"):
        name = key.removeprefix("def:")
        for number in () if name.endswith("__") else module.facts.index[key]:
            is_near_top = parents[number] == 0 or parents[parents[number]] == 0
            if is_near_top and not _is_used(program, module, number, name):
                scope = module.numbered(number)
                if (scope.owner or scope.outer is module.scope) and not _is_read_beside(
                    program, scope
                ):
                    yield scope


def _is_used(program: Program, module: Module, number: int, name: str) -> bool:
    return any(not user.is_test for user, _ in users(program, module, number, name))


def _is_read_beside(program: Program, scope: Scope) -> bool:
    """The index leaves out a read of a local name that has several bindings, or is narrowed."""
    outer, name = scope.outer, scope.name
    return len(outer.body.bindings.get(name, ())) != 1 or name in _locals_read(program, outer)


@query(on_cycle=frozenset())
def _locals_read(program: Program, scope: Scope) -> frozenset[str]:
    return frozenset(value.name for value in scope.values if type(value) is v.Local)


def tests_of(program: Program, scope: Scope) -> list[User]:
    """The first scope of each test file that names a definition."""
    found = users(program, scope.module, scope.number, scope.name)
    return list({user[0]: user for user in reversed(list(found)) if user[0].is_test}.values())


def island_of(program: Program, head: Scope) -> list[Scope]:
    """A definition, and those of its module that only it leads to."""
    module, island = head.module, [head]
    index, homes = module.facts.index, (0, head.owner.number) if head.owner else (0,)
    for member in island:
        names = {scope.last_name(at) for scope in member.walk() for at in references(scope)}
        named = sorted(number for name in names for number in index.get("def:" + name, ()))
        beside = (at for home in homes for at in named if module.facts.parents[at] == home)
        for other in map(module.numbered, beside):
            if other not in (*island, head.owner):
                found = users(program, module, other.number, other.name, (*CODE_KEYS, "text:"))
                if not is_registered(program, other) and all(
                    user.is_test
                    or (user is module and any(is_within(user, at, it.number) for it in island))
                    for user, at in found
                ):
                    island.append(other)
    return island


def twin_of(program: Program, function: Scope) -> Scope | None:
    """The one function in use beside another that takes the same and calls much the same."""

    def signature(scope: Scope) -> list[str]:
        return [parameter.name for parameter in scope.header.parameters]

    def callees(scope: Scope) -> set[str]:
        return {scope.last_name(call) for call in scope.body.calls}

    own = callees(function)
    if len(own) <= 1 or len(signature(function)) <= bool(function.receiver):
        return None
    twins = [
        other
        for other in function.outer.children
        if other is not function and signature(other) == signature(function)
        if len(own & callees(other)) >= _TWIN_SHARE * len(own | callees(other))
    ]
    is_sole = len(twins) == 1 and _is_used(program, function.module, twins[0].number, twins[0].name)
    return twins[0] if is_sole else None


def is_registered(program: Program, scope: Scope) -> bool:
    """Whether it has a decorator that is not known merely to wrap it."""
    wrappers = program.knowledge.load(EntryPoints).wrappers
    return any(
        name not in wrappers or _is_defined_at_top(program, name) for name in scope.decorator_names
    )


@query(on_cycle=False)
def _is_defined_at_top(program: Program, name: str) -> bool:
    return any(
        module.facts.parents[number] == 0
        for module in modules_with(program, "def:" + name)
        for number in module.facts.index["def:" + name]
    )


def way_in(program: Program, scope: Scope) -> Spared | None:
    """How a definition may be reached without being named in the project's code. Cheapest first."""
    module, name = scope.module, scope.name
    quoting = users(program, module, scope.number, name, ("text:",))
    if any(not user.is_test for user, _ in quoting):
        return Spared.STRING
    is_public = not name.startswith("_")
    if is_public and is_library(program, module):
        return Spared.PUBLIC
    if is_public and not scope.owner and (reason := loader_of(program, module)):
        return reason
    warning = module.facts.index.get("use:DeprecationWarning", ())
    if any(is_within(module, number, scope.number) for number in warning):
        return Spared.DEPRECATED
    tests = tests_of(program, scope)
    is_shared = len(tests) >= _SHARED_BY_TESTS or is_mixed_into_tests(program, scope)
    if is_shared or any(at.path.endswith("conftest.py") for at, _ in tests):
        return Spared.TEST_SUPPORT
    if any(fnmatchcase(name, glob) for _, glob in _computed_names(program) if glob.strip("*_")):
        return Spared.COMPUTED
    if scope.owner:
        return _way_to_method(program, scope.owner, name)
    if name in program.knowledge.load(EntryPoints).functions["main"]:
        return Spared.ENTRY_POINT
    if scope.kind == "class" and _is_collected(program, scope):
        return Spared.REGISTERED
    if _is_searched(program, module):
        return Spared.COMPUTED
    stem = path_parts(module)[-1]
    is_named = is_written(program, SETTINGS, name, rf"\b{name}\b", rf"\b{stem}\b|\bimport\b")
    return Spared.FILE if is_named else None


def _is_collected(program: Program, cls: Scope) -> bool:
    """Whether a base or a metaclass may keep a list of the classes below it."""
    table = program.knowledge.load(EntryPoints)
    for base in ancestry(program, cls)[1:]:
        if not isinstance(base, Scope) or not base.module.in_project:
            names = public_names(base)
            if any(fnmatchcase(name, glob) for name in names for glob in table.passive_bases):
                return False
            if _NEUTRAL_BASES.isdisjoint(names):
                return True
        elif "__init_subclass__" in base.body.bindings or any(
            prefix + base.name in module.facts.index
            for module in modules_with(program, "call:__subclasses__", "call:issubclass")
            for prefix in ("use:", "def:")
        ):
            return True
    return metaclass(program, cls) is not None


def _is_searched(program: Program, module: Module) -> bool:
    """Whether code has the module itself as a value, and so may take any name from it."""
    if any(all(key in module.facts.index for key in keys) for keys in _OPENING):
        return True
    return any(
        is_passed_on(program, importer.path, alias, "")
        for importer in outside_importers(program, module)
        for alias in bound_as(importer, path_parts(module)[-1])
        if alias not in module.scope.body.bindings
    )


def is_handed_over(program: Program, module: Module, variable: str) -> bool:
    """Whether shipped code may do more with a top-level variable than to call its methods."""
    inner = members(program, module)
    if any(is_passed_on(program, member.path, variable, "") for member in inner):
        return True
    stem = path_parts(module)[-1]
    if any(
        is_passed_on(program, user.path, variable, stem)
        for user in modules_with(program, "use:" + stem)
    ):
        return True
    for importer in outside_importers(program, module):
        aliases = list(bound_as(importer, variable, stem))
        if (
            (aliases and importer.is_package)  # exported, to who knows where
            or _imports_all(importer, stem)
            or any(is_passed_on(program, importer.path, alias, "") for alias in aliases)
            or any(
                is_passed_on(program, importer.path, variable, alias)
                for alias in bound_as(importer, stem)
            )
            or any(_is_imported_on(program, importer, alias) for alias in aliases)
        ):
            return True
    return _is_searched(program, module)


def _imports_all(importer: Module, stem: str) -> bool:
    imports = importer.scope.each(importer.scope.body.imports, v.Imported)
    return any(it.name == "*" and it.module.rpartition(".")[2] == stem for _, it in imports)


def _is_imported_on(program: Program, module: Module, name: str) -> bool:
    stem = path_parts(module)[-1]
    return any(any(bound_as(other, name, stem)) for other in outside_importers(program, module))


def _way_to_method(program: Program, cls: Scope, name: str) -> Spared | None:
    family = {base for kin in (cls, *subclasses(program, cls)) for base in ancestry(program, kin)}
    own = [base for base in family if isinstance(base, Scope) and base.module.in_project]
    foreign = (public_names(base) for base in family.difference(own))
    if any(map(_NEUTRAL_BASES.isdisjoint, foreign)) or any(
        base is not cls and name in base.body.bindings for base in own if not base.module.is_test
    ):
        return Spared.INTERFACE
    if not name.startswith("_") and any(modules_with(program, "text:" + cls.name)):
        return Spared.STRING  # as middleware is, whose hooks its framework looks for
    if is_registered(program, cls) or metaclass(program, cls):
        return Spared.REGISTERED
    public = [child for child in cls.children if child.owner and not child.name.startswith("_")]
    used = [it for it in public if _is_used(program, cls.module, it.number, it.name)]
    if not name.startswith("_") and not used:
        return Spared.INTERFACE  # whoever is handed its instances calls them
    searching = {module for module, glob in _computed_names(program) if not glob.strip("*_")}
    searching.update(modules_with(program, *_LISTING))
    keys = [prefix + base.name for base in own for prefix in ("def:", "import:")]
    if any(key in module.facts.index for module in searching for key in keys):
        return Spared.COMPUTED
    is_named = is_written(program, (*SETTINGS, *TEMPLATES), name, rf"\b{name}\b")
    return Spared.FILE if is_named else None


@query(on_cycle=())
def _computed_names(program: Program) -> tuple[tuple[Module, str], ...]:
    """Each module that takes an attribute by a name that is not written out, with a glob for it."""
    return tuple(
        dict.fromkeys(
            (module, name.replace(WILDCARD, "*"))
            for module in modules_with(program, "use:*")
            for scope in module.scopes_with("use:*")
            for _, call in scope.calls_named("getattr")
            for given in call.args[1:2]
            if scope.literal(given) is None
            for name in sorted(texts(program, scope, given))
        )
    )
