"""Who names a module or a definition, by the index. Any mention counts, so none is missed."""

import sys
from collections.abc import Iterator
from itertools import chain
from posixpath import basename, dirname, join

from smellscan.facts import values as v
from smellscan.program.program import Program
from smellscan.program.store.layout import is_inside
from smellscan.program.store.masks import FILE_LIST, key_mask
from smellscan.program.store.module import Module
from smellscan.program.store.project import Project
from smellscan.program.store.scope import Scope
from smellscan.program.store.summaries import summary
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import subclasses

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
    project = program.project
    for path in _importing_paths(project, module):
        if path != module.path and (found := project.module(path)):
            yield found


def _importing_paths(project: Project, module: Module) -> Iterator[str]:
    parts = path_parts(module)
    naming = set(project.paths_with("import:" + parts[-1]))
    if not naming:
        return

    def spelling(prefix: str, names: list[str]) -> Iterator[str]:
        """`from a.b import c` and `import a.b`, then `from a import b`."""
        yield from project.paths_with(prefix + ".".join(names))
        yield from filter(naming.__contains__, project.paths_with(prefix + ".".join(names[:-1])))

    for start in range(len(parts)):
        folder, names = "/".join(parts[:start]), parts[start:]
        if names[0] not in sys.stdlib_module_names or not project.layout.is_package(folder):
            yield from spelling("module:", names)
        below = (path.count("/") - start for path in naming if is_inside(path, folder))
        for depth in sorted(set(below)):
            for path in spelling("relative:" + "." * (depth + 1), names):
                if path.count("/") - start == depth and is_inside(path, folder):
                    yield path
    yield from spelling("module:", [project.layout.root_name, *parts])


def modules_in(program: Program, folder: str, *, deep: bool) -> Iterator[Module]:
    """The modules and packages in a folder, or all that are below it. Tests are left out."""
    project = program.project
    project.tracker.consult(key_mask("stem:" + basename(folder)) if folder else FILE_LIST)
    for name in sorted(project.layout.entries.get(folder, ())):
        stem = join(folder, name)
        is_folder = stem in project.layout.entries
        path = join(stem, "__init__.py") if is_folder and not deep else stem + ".py"
        if (module := project.module(path)) and not module.is_test:
            yield module
        if is_folder and deep:
            yield from modules_in(program, stem, deep=True)


def members(program: Program, module: Module) -> Iterator[Module]:
    """A module and, if it is a package, all that is in it but tests."""
    yield module
    if module.is_package:
        inner = modules_in(program, dirname(module.path), deep=True)
        yield from (member for member in inner if member is not module)


def outside_importers(program: Program, module: Module, *, tests: bool = False) -> Iterator[Module]:
    """Those of any of its `members`, other than these: the tests, or else all the others."""
    for member in members(program, module):
        for importer in importers(program, member):
            is_member = module.is_package and is_inside(importer.path, dirname(module.path))
            if importer.is_test == tests and (tests or not is_member):
                yield importer


def is_mixed_into_tests(program: Program, scope: Scope) -> bool:
    """Whether a class of tests derives from a definition, which is then no subject of theirs."""
    heirs = subclasses(program, scope) if scope.kind == "class" else ()
    methods = (method for heir in heirs if heir.module.is_test for method in heir.children)
    return any(method.name.startswith("test") for method in methods)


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


@summary
def is_passed_on(program: Program, path: str, name: str, owner: str) -> bool:
    """Whether a module does more with `name`, or `owner.name`, than to take attributes of it."""
    module = program.project.module(path)
    assert module is not None
    keys = ("use:" + name, "import:" + name, "alias:" + name)
    scopes = dict.fromkeys([module.scope, *chain(*map(module.scopes_with, keys))])
    return any((owner, name) in _passed_on(program, scope) for scope in scopes)


@query(on_cycle=frozenset())
def _passed_on(program: Program, scope: Scope) -> frozenset[tuple[str, str]]:
    """Each name with no owner, and each attribute also with its own."""
    bases = {value.base for value in scope.values if type(value) is v.Attr}
    whole = [at for at in references(scope) if at not in bases]
    owned = ((scope.last_name(read.base), read.name) for _, read in scope.each(whole, v.Attr))
    return frozenset(chain((("", scope.last_name(at)) for at in whole), owned))


def references(scope: Scope) -> Iterator[int]:
    """The values of a scope that read a name or an attribute."""
    kinds = (v.Local, v.Outer, v.Attr)
    return (at for at, value in enumerate(scope.values) if type(value) in kinds)


def bound_as(importer: Module, name: str, home: str = "") -> Iterator[str]:
    """The names under which a module imports another, or a variable of the module `home`."""
    for scope in importer.scopes_with("import:" + name):
        for alias, bindings in scope.body.bindings.items():
            for _, bound in scope.each(bindings, v.Bound):
                source = scope.get(bound.value, v.Imported)
                last = source.module.rpartition(".")[2] if source else ""
                if source and (source.name or last) == name and (not home or last in (home, "")):
                    yield name if source.binds_root else alias
