"""Checks the names of templates, in Python and in other templates."""

from collections.abc import Iterator

from msgspec.structs import replace

from smellscan.core.finding import Evidence
from smellscan.core.location import Location
from smellscan.core.patterns import regex
from smellscan.dataflow.conditions import conditions_at, tests_around
from smellscan.dataflow.evaluate import WILDCARD, overlap, texts, texts_inside
from smellscan.dataflow.slices import sources
from smellscan.facts import values as v
from smellscan.frameworks.templates.callers import is_rendered, target, written_names
from smellscan.frameworks.templates.engines import Engine, engines_holding, with_blueprints
from smellscan.frameworks.templates.files import template_at
from smellscan.frameworks.templates.model import DJANGO, JINJA, Unsure
from smellscan.frameworks.templates.renders import Render, names_of
from smellscan.frameworks.templates.search import doubt, find, find_in_library, is_proven, own_names
from smellscan.frameworks.templates.views import model_of
from smellscan.frameworks.wiring import Doubted, Miswiring, Verdict
from smellscan.program.program import Program
from smellscan.program.types.classes import ancestor_names

_NAMED = regex(rb"""\{%[-+]?\s*(?:extends|include|import|from)\s*[\[(]?\s*["']([^"']*)""")
_PROBES = ("exists", "is_file", "isfile", "list_templates")
_NOT_FOUND = {
    DJANGO: ("django.template.exceptions.TemplateDoesNotExist",),
    JINJA: ("jinja2.exceptions.TemplateNotFound", "jinja2.exceptions.TemplatesNotFound"),
}
_FOLDERS_SHOWN = 3


def check_render(program: Program, render: Render) -> Iterator[Verdict]:
    """The names that one call or class may ask for, and that are not there."""
    engine, (names, is_choice) = render.engine, names_of(program, render)
    missing = [
        (name.place, pattern)
        for name in names
        for pattern in sorted(name.patterns)
        if pattern and WILDCARD not in pattern and not _loads(program, engine, pattern)
        if not _is_ruled_out(program, render, pattern)
    ]
    if is_choice:
        missing = missing[:1] if len(missing) == sum(len(it.patterns) for it in names) else []
    for (scope, at), pattern in missing if missing and not _has_fallback(program, render) else ():
        verdict = _missing(program, engine, pattern, scope.head(at), in_template=False)
        if isinstance(verdict, Miswiring):
            is_chosen = len(names) > 1 and not is_choice and scope.kind != "function"
            is_direct = (scope, at) == (render.scope, render.name)
            loaded = Evidence("it is loaded here", render.scope.head(render.id))
            verdict = replace(
                verdict,
                use=(render.scope, render.scope.values[render.id]),
                raises=_NOT_FOUND[DJANGO if engine.framework == DJANGO else JINJA],
                evidence=(*[loaded] * (not is_direct), *verdict.evidence),
                is_certain=verdict.is_certain and render.is_certain and not is_chosen,
            )
        yield verdict


def check_references(program: Program, path: str) -> Iterator[Verdict]:
    """What a template extends, includes or imports, and none of its engines finds."""
    holders = list(engines_holding(program, path))
    written = _NAMED.findall(program.project.read(path) or b"") if holders else []
    # Most templates need no parsing for this.
    if all(
        any(find(program, engine, name.decode(errors="replace"), path) for engine, _ in holders)
        for name in written
    ):
        return
    engine, holder = max(holders, key=lambda each: (each[0].is_open, each[0].is_web))
    template = template_at(program, path, engine.language)
    for reference in template.references if template else ():
        names = written_names(engine, holder, reference)
        is_loaded = any(target(program, other, path, reference) for other, _ in holders) or any(
            find_in_library(program, engine, name) for name in names
        )
        if not names or reference.is_optional or is_loaded:
            continue
        verdict = _missing(program, engine, names[0], reference.location, in_template=True)
        if isinstance(verdict, Miswiring) and not is_rendered(program, path):
            verdict = Doubted(Unsure.NOT_RENDERED, reference.location)
        yield verdict


def _loads(program: Program, engine: Engine, name: str) -> bool:
    return bool(find(program, engine, name)) or find_in_library(program, engine, name)


def _is_ruled_out(program: Program, render: Render, name: str) -> bool:
    """Whether a test on the way to a render keeps one of the values of its variable away."""
    scope, local = render.scope, render.scope.get(render.name, v.Local)
    if local is None:
        return False
    for condition in conditions_at(program, scope, local):
        test = scope.get(condition.test, v.Compare) if condition.scope is scope else None
        if test is None or test.ops not in (["=="], ["!="], ["in"], ["not in"]):
            continue
        is_equality = test.ops[0] in ("==", "!=")
        for subject, other in (test.operands, test.operands[::-1])[: 1 + is_equality]:
            tested = scope.get(subject, v.Local)
            if tested and scope.reaching(tested.value) == scope.reaching(local.value):
                named = (texts if is_equality else texts_inside)(program, scope, other)
                if condition.holds == (test.ops[0] in ("==", "in")):
                    if not overlap([name], named):
                        return True
                elif name in named:
                    return True
    return False


def _has_fallback(program: Program, render: Render) -> bool:
    """Whether the code first looks for the file, or a list view goes on to its model's own."""
    scope = render.scope
    if scope.kind == "class" and "django.ListView" in ancestor_names(program, scope):
        model = model_of(program, scope)
        default = f"/{model.name.lower() if model else ''}_list.html"
        return any(name.endswith(default) for name in own_names(program, render.engine))
    return any(
        inner.last_name(part) in _PROBES
        for inner, test, _ in tests_around(scope, scope.values[render.id])
        for part in sources(inner, test)
        if render.engine.framework != DJANGO
    )


def _missing(
    program: Program, engine: Engine, name: str, location: Location, *, in_template: bool
) -> Verdict:
    engine = with_blueprints(program, engine)
    if reason := doubt(program, engine, name, in_template=in_template):
        return Doubted(reason, location)
    is_certain = is_proven(program, engine, in_template=in_template)
    choices = tuple(own_names(program, engine))
    used = [
        at or "."
        for at in engine.folders
        if any(own_names(program, replace(engine, folders=(at,))))
    ]
    shown = ", ".join(f"`{folder}`" for folder in used[:_FOLDERS_SHOWN])
    more = ", ..." * (len(used) > _FOLDERS_SHOWN)
    return Miswiring(
        message=f"no file of the project is the template `{name}`"
        if not is_certain
        else f"no search folder holds the template `{name}`",
        location=location,
        subject=name,
        evidence=(
            Evidence(
                f"templates are looked for in {shown or 'installed packages'}{more}", engine.origin
            ),
        ),
        name=name,
        choices=choices,
        help="add the template, or name one that exists",
        is_certain=is_certain,
    )
