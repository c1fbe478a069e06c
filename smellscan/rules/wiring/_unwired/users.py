"""Who names a module or a definition, by the index. Any mention counts, so none is missed."""

from collections.abc import Iterator
from itertools import chain
from posixpath import dirname

from smellscan.facts import values as v
from smellscan.program.program import Program
from smellscan.program.store import roles
from smellscan.program.store.layout import is_inside
from smellscan.program.store.scope import Module, Scope
from smellscan.program.store.tracking import key_mask

User = tuple[Module, int]  # a scope by its number, which spares decoding it
CODE_KEYS = ("call:", "use:", "import:")


def path_parts(module: Module) -> list[str]:
    """The folders above a module, and its own name."""
    return module.path.rpartition(".")[0].removesuffix("/__init__").split("/")


def modules_with(program: Program, *keys: str) -> Iterator[Module]:
    """The modules outside the tests that have one of some index keys."""
    project = program.project
    for path in dict.fromkeys(path for key in keys for path in project.paths_with(key)):
        if (module := project.module(path)) and not module.is_test:
            yield module


def importers(program: Program, module: Module) -> Iterator[Module]:
    """The other modules that may import one, whatever `sys.path` is. Tests are among them."""
    project, parts = program.project, path_parts(module)
    paths = [
        path
        for start in range(len(parts))
        for path in project.paths_with("module:" + ".".join(parts[start:]))
    ]
    naming = set(project.paths_with("import:" + parts[-1]))
    for start in range(len(parts) - 1):
        paths += sorted(
            naming.intersection(project.paths_with("module:" + ".".join(parts[start:-1])))
        )
    yield from (found for path in paths if (found := project.module(path)) and found is not module)
    for found in roles.importers(project, module, with_tests=True):
        if found is not module and found.path not in paths:
            yield found


def members(program: Program, module: Module) -> list[Module]:
    """A module and, if it is a package, all that is in it but tests."""
    if not module.is_package:
        return [module]
    project, folder = program.project, dirname(module.path)
    project.tracker.consult(key_mask("stem:" + path_parts(module)[-1]))
    paths = sorted(at for at in project.layout.files if is_inside(at, folder) and at[-3:] == ".py")
    inner = filter(None, map(project.module, paths))
    return [module, *(found for found in inner if found is not module and not found.is_test)]


def outside_importers(program: Program, module: Module, *, tests: bool = False) -> Iterator[Module]:
    """Those of any of its `members`, other than these: the tests, or else all the others."""

    def of(member: Module) -> Iterator[Module]:
        for importer in importers(program, member):
            is_member = module.is_package and is_inside(importer.path, dirname(module.path))
            if importer.is_test == tests and (tests or not is_member):
                yield importer

    yield from of(module)
    for member in members(program, module)[1:]:
        yield from of(member)


def is_within(module: Module, number: int, outer: int) -> bool:
    """Whether one scope of a module is another, or is nested in it."""
    while number > outer:
        number = module.facts.parents[number]
    return number == outer


def users(
    program: Program, module: Module, number: int, name: str, keys: tuple[str, ...] = CODE_KEYS
) -> Iterator[User]:
    """The scopes that may name a definition, its own module's first. Tests are among them."""
    project = program.project
    for key in keys:
        for user in module.facts.index.get(key + name, ()):
            if not is_within(module, user, number):
                yield module, user
    for key in keys:
        for path in project.paths_with(key + name):
            other = project.module(path)
            if other and other is not module and not _means_its_own(other, module, number, name):
                yield from ((other, user) for user in other.facts.index[key + name])


def _means_its_own(other: Module, module: Module, number: int, name: str) -> bool:
    """Whether two modules each define a name at the top, and the other has no way to this one's."""
    index = other.facts.index
    return (
        module.facts.parents[number] == 0
        and any(other.facts.parents[own] == 0 for own in index.get("def:" + name, ()))
        and not any("import:" + part in index for part in (name, path_parts(module)[-1]))
    )


def is_passed_on(module: Module, name: str, owner: str = "") -> bool:
    """Whether a module does more with `name`, or `owner.name`, than to take attributes of it."""
    keys = ("use:" + name, "import:" + name, "alias:" + name)
    for scope in dict.fromkeys([module.scope, *chain(*map(module.scopes_with, keys))]):
        bases = {value.base for value in scope.values if type(value) is v.Attr}
        for at in references(scope):
            if at not in bases and scope.last_name(at) == name:
                attribute = scope.get(at, v.Attr)
                if not owner or (attribute and scope.last_name(attribute.base) == owner):
                    return True
    return False


def references(scope: Scope) -> Iterator[int]:
    """The values of a scope that read a name or an attribute."""
    kinds = (v.Local, v.Outer, v.Attr)
    return (at for at, value in enumerate(scope.values) if type(value) in kinds)


def bound_as(importer: Module, name: str) -> Iterator[str]:
    """The names under which a module imports another, or one of its variables."""
    for scope in importer.scopes_with("import:" + name):
        for alias, bindings in scope.body.bindings.items():
            for _, bound in scope.each(bindings, v.Bound):
                source = scope.get(bound.value, v.Imported)
                if source and (source.name or source.module.rpartition(".")[2]) == name:
                    yield name if source.binds_root else alias
