"""Dotted paths, in the settings or in `include`, that lead nowhere."""

from collections.abc import Iterator

from smellscan.absence.doubts import Wanted
from smellscan.absence.modules import module_doubt
from smellscan.dataflow.writes.parts import ANY_ITEM, ITERATED, Path, item
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.frameworks.django.settings import setting, settings_homes
from smellscan.frameworks.wiring import Miswiring
from smellscan.program.names.imports import entries, files_of, follow
from smellscan.program.names.resolution import module_symbols
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope

_RENAMED = {"django.db.backends.postgresql_psycopg2": "django.db.backends.postgresql"}
_EACH: Path = (ITERATED,)
_REST_LISTS = ("RENDERER", "PARSER", "AUTHENTICATION", "PERMISSION", "THROTTLE")
_REST_SINGLES = ("PAGINATION", "SCHEMA", "VERSIONING", "METADATA", "CONTENT_NEGOTIATION")
_IMPORTED: tuple[tuple[str, Path], ...] = (
    *(
        (name, _EACH)
        for name in (
            *("INSTALLED_APPS", "MIDDLEWARE", "AUTHENTICATION_BACKENDS", "PASSWORD_HASHERS"),
            *("DATABASE_ROUTERS", "STATICFILES_FINDERS", "FILE_UPLOAD_HANDLERS"),
        )
    ),
    *(
        (name, ())
        for name in (
            "ROOT_URLCONF",
            "EMAIL_BACKEND",
            "SESSION_ENGINE",
            "MESSAGE_STORAGE",
            "TEST_RUNNER",
        )
    ),
    *((name, (ANY_ITEM, item("BACKEND"))) for name in ("TEMPLATES", "CACHES", "STORAGES")),
    ("DATABASES", (ANY_ITEM, item("ENGINE"))),
    ("AUTH_PASSWORD_VALIDATORS", (ANY_ITEM, item("NAME"))),
    *(
        ("TEMPLATES", (ANY_ITEM, item("OPTIONS"), item(key), ITERATED))
        for key in ("context_processors", "builtins")
    ),
    *(("REST_FRAMEWORK", (item(f"DEFAULT_{it}_CLASSES"), ITERATED)) for it in _REST_LISTS),
    *(("REST_FRAMEWORK", (item(f"DEFAULT_{it}_CLASS"),)) for it in _REST_SINGLES),
    ("REST_FRAMEWORK", (item("DEFAULT_FILTER_BACKENDS"), ITERATED)),
    ("REST_FRAMEWORK", (item("EXCEPTION_HANDLER"),)),
)


def check_settings(program: Program, module: Module) -> Iterator[Miswiring]:
    """The paths that one of the settings' modules gives Django to import."""
    for name, path in _IMPORTED if module in settings_homes(program) else ():
        for scope, value_id in setting(program, name, path).places:
            if scope.module is module:
                yield from check_dotted(program, scope, value_id)


def check_dotted(program: Program, scope: Scope, value_id: Id) -> Iterator[Miswiring]:
    """One path. That its first package is not installed says nothing about the code."""
    literal = scope.get(value_id, v.Const)
    dotted = literal.value if literal else None
    if not isinstance(dotted, str) or not all(map(str.isidentifier, dotted.split("."))):
        return
    found, missing = follow(program, scope.module, 0, _RENAMED.get(dotted, dotted))
    if not (found and missing) or found.is_forbidden or found.is_guess:
        return
    if module_symbols(program, found, missing) or module_doubt(program, found, Wanted(missing)):
        return
    names = [name for module in files_of(program, found) for name in module.scope.body.bindings]
    yield Miswiring(
        message=f"`{dotted}` leads nowhere: `{found.name}` has no `{missing}`",
        location=scope.location(value_id),
        subject=dotted,
        use=(scope, scope.values[value_id]),
        raises=("ImportError",),
        name=missing,
        choices=(*entries(program, found), *names),
        help="correct the path, or remove it",
    )
