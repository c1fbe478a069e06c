"""The applications that the settings install."""

from pathlib import PurePosixPath

from msgspec import Struct

from smellscan.dataflow.evaluate import WILDCARD, constant
from smellscan.dataflow.writes.parts import ITERATED, Path
from smellscan.facts import values as v
from smellscan.frameworks.django.settings import setting, setting_strings, settings_homes
from smellscan.program.names.imports import Importable, files_of, follow, submodule
from smellscan.program.names.resolution import defined_scopes, module_symbols, source_twins
from smellscan.program.program import Program
from smellscan.program.store.layout import is_inside
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import ancestor_names, known_ancestors


class App(Struct, frozen=True):
    """One application, of the project or of a library."""

    label: str
    package: Importable
    config: Scope | None = None


class Apps(Struct, frozen=True):
    """Those of any of the project's settings."""

    known: tuple[App, ...] = ()
    is_open: bool = True  # there may be others, which are computed or not installed here
    absent: tuple[str, ...] = ()  # their names, with a `WILDCARD` where computed


@query(on_cycle=Apps())
def installed_apps(program: Program) -> Apps:
    """`INSTALLED_APPS`, by name."""
    names = setting_strings(program, "INSTALLED_APPS", (ITERATED,))
    apps = [None if WILDCARD in name else _app(program, name, holder) for name, holder in names]
    absent = tuple(name for (name, _), app in zip(names, apps, strict=True) if app is None)
    if not names or setting(program, "INSTALLED_APPS", (ITERATED,)).is_open:
        absent += (WILDCARD,)
    return Apps(tuple(dict.fromkeys(filter(None, apps))), bool(absent), absent)


def app_of(program: Program, module: Module) -> App | None:
    """The innermost installed application that holds a module."""
    holders = [app for app in installed_apps(program).known if _holds(app.package, module)]
    return max(holders, key=lambda app: len(app.package.name), default=None)


def _holds(package: Importable, module: Module) -> bool:
    if module.in_project and package.folders:  # another project may have one of the same name
        return any(is_inside(module.path, folder) for folder in package.folders)
    return f"{module.name}.".startswith(f"{package.name}.")


def setting_modules(program: Program, name: str, path: Path) -> list[Importable | None]:
    """The modules that a setting names. None stands for one that is computed, or not here."""
    found = [named_module(program, *each) for each in setting_strings(program, name, path)]
    return [*dict.fromkeys(found), *[None] * setting(program, name, path).is_open]


def named_module(program: Program, dotted: str, holder: Module) -> Importable | None:
    """The module that a string imports, on the path of the nearest `manage.py` or settings."""
    folders = set(PurePosixPath(holder.path).parents)
    scripts = (program.project.module(str(folder / "manage.py")) for folder in sorted(folders))
    for home in sorted(
        (*filter(None, scripts), *settings_homes(program)),
        key=lambda home: -len(folders.intersection(PurePosixPath(home.path).parents)),
    ):
        found, missing = follow(program, home, 0, dotted)
        if found and not missing and not found.is_forbidden:
            return found
    return None


def _app(program: Program, name: str, holder: Module) -> App | None:
    package, config = named_module(program, name, holder), None
    if package is None:
        home, _, last = name.rpartition(".")
        module = named_module(program, home, holder) if home else None
        config = (
            next(iter(defined_scopes(module_symbols(program, module, last))), None)
            if module
            else None
        )
        if config:
            package = named_module(program, _option(program, config, "name"), holder)
    elif apps := submodule(program, package, "apps"):
        config = next(
            (cls for cls in _configs(program, apps) if _option(program, cls, "name") == name), None
        )
    if package is None:
        return None
    label = _option(program, config, "label") if config else ""
    return App(label or package.name.rpartition(".")[2], package, config)


def _configs(program: Program, apps: Importable) -> list[Scope]:
    classes = (cls for module in files_of(program, apps) for cls in module.scope.children)
    return [
        cls
        for cls in classes
        if cls.kind == "class" and "django.AppConfig" in ancestor_names(program, cls)
    ]


def _option(program: Program, config: Scope, name: str) -> str:
    """A stub declares the attribute, and only the source gives its value."""
    for cls in known_ancestors(program, config):
        for source in source_twins(program, cls) or (cls,):
            for _, bound in source.each(source.body.bindings.get(name, ()), v.Bound):
                text = constant(program, source, bound.value)
                return text if isinstance(text, str) else ""
    return ""
