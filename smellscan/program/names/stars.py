"""What `from module import *` takes, and which of a module's star imports may give a name."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from smellscan.core.patterns import regex
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.names.imports import Importable, entries, files_of, imported_module
from smellscan.program.names.version_tests import is_live
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

Star = tuple[Id, Importable | None]
_STAR_IMPORT = regex(rb"import[\s\\]*\*")
_FEW_STARS = 8  # trying each costs less than an index, and consults fewer files


class _StarIndex(NamedTuple):
    """An *origin* is a module that one of the star imports reaches, itself or through others."""

    stars: dict[Importable | None, list[Star]]  # by origin
    origins: dict[str, list[Importable]]  # those of the project, by each name that they may give
    unlisted: list[Importable | None]  # the other origins


@query(on_cycle=None)
def exported_names(program: Program, module: Module) -> frozenset[str] | None:
    """A module's `__all__`, if it has one that is all literals."""
    scope = module.scope
    parts = [
        bound.value for _, bound in scope.each(scope.body.bindings.get("__all__", ()), v.Bound)
    ]
    if not parts or "global:*" in module.facts.index:
        return None
    for _, call in scope.calls():
        if scope.path(call.func) in ("__all__.extend", "__all__.append"):
            parts += call.args
    names = set()
    while parts:
        value = scope.get(parts.pop(), v.Value)
        if type(value) is v.Const:
            names.add(str(value.value))
        elif type(value) is v.Display:
            parts += value.items
        elif type(value) is v.Binary and value.op == "+":
            parts += [value.left, value.right]
        elif not (type(value) is v.Local and value.name == "__all__"):
            return None
    return frozenset(names)


@query(on_cycle=())
def star_imports(program: Program, scope: Scope) -> tuple[Star, ...]:
    """Each `from module import *` that runs, last first, with the module if it resolves."""
    return tuple(
        (number, imported_module(program, scope.module, value))
        for number, value in scope.each(scope.body.imports[::-1], v.Imported)
        if value.name == "*" and is_live(program, scope, value)
    )


def stars_giving(program: Program, scope: Scope, name: str) -> Iterator[Star]:
    """`star_imports`, without those that plainly lack a name."""
    stars: Sequence[Star] = star_imports(program, scope)
    if len(stars) > _FEW_STARS and (index := _star_index(program, scope)):
        unlisted = (origin for origin in index.unlisted if not _cannot_give(program, origin, name))
        origins = (*index.origins.get(name, ()), *unlisted)
        stars = sorted({star for origin in origins for star in index.stars[origin]}, reverse=True)
    return (star for star in stars if not _cannot_give(program, star[1], name))


@query(on_cycle=None)
def _star_index(program: Program, scope: Scope) -> _StarIndex | None:
    index = _StarIndex({}, {}, [])
    for star in star_imports(program, scope):
        for origin in _origins(program, star[1]):
            index.stars.setdefault(origin, []).append(star)
    for origin in index.stars:
        module = _project_module(program, origin)
        if origin is None or module is None:
            index.unlisted.append(origin)
            continue
        names = exported_names(program, module) or {
            *module.scope.body.bindings,
            *(key.removeprefix("global:") for key in module.keys_starting("global:")),
            *(entries(program, origin) if origin.is_package else ()),
        }
        for name in names:
            index.origins.setdefault(name, []).append(origin)
    return index


def _origins(program: Program, source: Importable | None) -> list[Importable | None]:
    origins, seen = [source], {source}
    for origin in origins:
        module = _project_module(program, origin)
        if module and exported_names(program, module) is None:
            for _, inner in star_imports(program, module.scope):
                if inner not in seen:
                    origins.append(inner)
                    seen.add(inner)
    return origins


def _project_module(program: Program, source: Importable | None) -> Module | None:
    is_read = source and source.in_project and not source.is_compiled
    return next(iter(files_of(program, source)), None) if source and is_read else None


def exports_by_call(module: Module) -> bool:
    """Whether a module leaves its `__all__` to atpublic, which can also bind names in it."""
    return "module:public" in module.facts.index


def _cannot_give(program: Program, source: Importable | None, name: str) -> bool:
    """Whether a library module's text rules out that `import *` gets a name, sparing a parse."""
    if source is None or source.in_project or source.is_package or not name.isascii():
        return False
    path = source.stub_path or ("" if source.is_compiled else source.source_path)
    if not path:
        return False
    text = program.libraries.text(Path(path))
    return name.encode() not in text and not _STAR_IMPORT.search(text)
