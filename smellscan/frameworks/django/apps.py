"""The applications that the settings install."""

from msgspec import Struct

from smellscan.dataflow.evaluate import WILDCARD, constant
from smellscan.dataflow.writes.parts import ITERATED
from smellscan.facts import values as v
from smellscan.frameworks.django.settings import setting_texts, settings_homes
from smellscan.program.names.imports import Importable, files_of, follow, submodule
from smellscan.program.names.resolution import defined_scopes, module_symbols, source_twins
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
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
    names = sorted(setting_texts(program, "INSTALLED_APPS", (ITERATED,)))
    apps = [None if WILDCARD in name else _app(program, name) for name in names]
    absent = tuple(name for name, app in zip(names, apps, strict=True) if app is None)
    absent = absent if names else (WILDCARD,)
    return Apps(tuple(dict.fromkeys(filter(None, apps))), bool(absent), absent)


def app_of(program: Program, module: Module) -> App | None:
    """The innermost installed application that holds a module."""
    holders = [
        app
        for app in installed_apps(program).known
        if f"{module.name}.".startswith(f"{app.package.name}.")
        or module.path.startswith(tuple(f"{folder}/" for folder in app.package.folders))
    ]
    return max(holders, key=lambda app: len(app.package.name), default=None)


def named_module(program: Program, dotted: str) -> Importable | None:
    """The module that a string of the settings, or of a URL list, imports."""
    for home in settings_homes(program):
        found, missing = follow(program, home, 0, dotted)
        if found and not missing and not found.is_forbidden:
            return found
    return None


def _app(program: Program, name: str) -> App | None:
    package, config = named_module(program, name), None
    if package is None:
        home, _, last = name.rpartition(".")
        module = named_module(program, home) if home else None
        config = (
            next(iter(defined_scopes(module_symbols(program, module, last))), None)
            if module
            else None
        )
        package = named_module(program, _option(program, config, "name")) if config else None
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
