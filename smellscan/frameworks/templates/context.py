"""Checks what a template reads against what its callers give."""

from collections.abc import Iterator

from msgspec import Struct

from smellscan.core.finding import Evidence
from smellscan.dataflow.evaluate import WILDCARD, overlap
from smellscan.frameworks.templates.ambient import ambient_names, may_be_added
from smellscan.frameworks.templates.callers import callers, target
from smellscan.frameworks.templates.engines import Engine
from smellscan.frameworks.templates.files import template_at
from smellscan.frameworks.templates.given import Lack, lack, variables
from smellscan.frameworks.templates.model import Chain, Read, Site, Unsure, Use
from smellscan.frameworks.templates.renders import Render, names_of
from smellscan.frameworks.templates.search import find
from smellscan.frameworks.wiring import Doubted, Miswiring, Verdict
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

_MAX_FILES = 200  # that one page is made of, counting repeats


class Reached(Struct, frozen=True):
    """A read, in terms of the variables that the page is given."""

    read: Read
    chain: Chain
    tests: tuple[Chain, ...]


class Page(Struct):
    """A template with all that it extends and includes."""

    reads: list[Reached] = []
    assigned: set[str] = set()
    is_whole: bool = True  # else a part that cannot be read may set variables
    files: int = 0


def check_context(program: Program, render: Render) -> Iterator[Verdict]:
    """What the templates of a render read, and no render gives."""
    if variables(program, render) is None:
        return
    seen: set[object] = set()
    for reached in _reads(program, render):
        found = (
            _lack(program, render, reached.chain) if reached.read.use is not Use.OPTIONAL else None
        )
        if found is None or found.left >= len(reached.read.chain):
            continue  # the break is before what is written here, and has a read of its own
        broken = reached.chain[: len(reached.chain) - found.left]
        key = reached.read.location if found.kind == "attribute" else broken
        if key in seen:
            continue
        if _is_guarded(program, render, reached, found, broken):
            yield Doubted(Unsure.GUARDED, reached.read.location)
            continue
        seen.add(key)
        yield from _verdict(program, render, reached, found, broken)


def _reads(program: Program, render: Render) -> Iterator[Reached]:
    for name in names_of(program, render)[0]:
        for pattern in sorted(name.patterns):
            path = None if WILDCARD in pattern else find(program, render.engine, pattern)
            page = _page(program, render.engine, path) if path else Page()
            if page.is_whole:
                yield from (each for each in page.reads if each.chain[0] not in page.assigned)


def _lack(program: Program, render: Render, chain: Chain) -> Lack | None:
    found = lack(program, render, chain)
    is_ambient = (
        found and found.kind == "variable" and chain[0] in ambient_names(program, render.engine)
    )
    return None if is_ambient else found


def _is_guarded(
    program: Program, render: Render, reached: Reached, found: Lack, broken: Chain
) -> bool:
    """A variable that is tested is optional. A dict or an object has its parts, or never has."""
    if reached.read.use is Use.TESTED and found.kind != "attribute":
        return True
    return any(
        _lack(program, render, test)
        for test in reached.tests
        if found.kind == "variable" or test[: len(broken)] != broken
    )


def _verdict(
    program: Program, render: Render, reached: Reached, found: Lack, broken: Chain
) -> Iterator[Verdict]:
    engine, read = render.engine, reached.read
    if found.kind == "variable" and (
        overlap(broken, ambient_names(program, engine)) or may_be_added(program, engine, broken[0])
    ):
        yield Doubted(Unsure.OPEN_CONTEXT, read.location)
        return
    others = callers(program, engine, read.location.path)
    if others is None or not all(_lacks_too(program, other, read) for other in others):
        yield Doubted(Unsure.OTHER_CALLER, read.location)
        return
    # One of the callers speaks for them all.
    if render == next((it for it in others if _meetings(program, it, read)), render):
        yield _miswiring(render, read, found, broken[-1])


def _meetings(program: Program, render: Render, read: Read) -> list[Reached]:
    return [each for each in _reads(program, render) if each.read is read]


def _lacks_too(program: Program, render: Render, read: Read) -> bool:
    meetings = _meetings(program, render, read)
    return bool(meetings) and all(_lack(program, render, each.chain) for each in meetings)


def _miswiring(render: Render, read: Read, found: Lack, name: str) -> Miswiring:
    file = read.location.path.rpartition("/")[2]
    is_read = Evidence(f"`{'.'.join(read.chain)}` is read here", read.location)
    is_given = Evidence("the template is rendered here", render.scope.head(render.name))
    if isinstance(found.owner, Scope):
        message, location = f"`{found.owner.name}` has no attribute `{name}`", read.location
        defined = Evidence(f"`{found.owner.name}` is defined here", found.owner.name_location)
        evidence, advice = [is_given, defined], "read an attribute that it has"
    elif found.kind == "key":
        message = f"`{file}` reads the key `{name}`, which this dict never has"
        location, evidence = found.owner[0].head(found.owner[1]), [is_read, is_given]
        advice = "add the key, or take it out of the template"
    else:
        message = f"`{file}` reads `{name}`, which no caller gives it"
        location, evidence = render.scope.head(render.name), [is_read]
        advice = "add it to the context, or take it out of the template"
    return Miswiring(
        message=message,
        location=location,
        subject=f"{file} {name}",
        use=(render.scope, render.scope.values[render.id]),
        evidence=tuple(evidence),
        name=name,
        choices=found.choices,
        help=advice,
        is_certain=False,
    )


@query(on_cycle=Page(is_whole=False))
def _page(program: Program, engine: Engine, path: str) -> Page:
    page = Page()
    _add(program, engine, page, path, Site(), frozenset())
    return page


def _add(
    program: Program, engine: Engine, page: Page, path: str, outer: Site, filled: frozenset[str]
) -> frozenset[str]:
    """Add a file, but for the blocks that its heirs have `filled`. Gives those that it shows."""
    template = template_at(program, path, engine.language)
    page.files += 1
    if template is None or page.files > _MAX_FILES:
        page.is_whole = False
        return frozenset()
    page.assigned |= template.assigned
    parent = next((each for each in template.references if each.tag == "extends"), None)
    shown: frozenset[str] = frozenset()
    if parent and (above := target(program, engine, path, parent)):
        shown = _add(program, engine, page, above, outer, filled | template.blocks)
    elif parent:
        page.is_whole = False

    def is_shown(site: Site) -> bool:
        return filled.isdisjoint(site.blocks) and not (parent and shown.isdisjoint(site.blocks))

    def tests(site: Site) -> tuple[Chain, ...]:
        return (*outer.tests, *filter(None, map(outer.resolved, site.tests)))

    for read in template.reads:
        if is_shown(read.site) and (chain := outer.resolved(read.site.resolved(read.chain))):
            page.reads.append(Reached(read, chain, tests(read.site)))
    for reference in template.references:
        site = reference.site
        is_followed = reference.tag == "include" and is_shown(site) and not site.is_opaque
        inner = target(program, engine, path, reference) if is_followed else None
        if inner and inner != path and not inner.startswith("/"):
            names = {name: outer.resolved(chain) for name, chain in site.names.items()}
            names = outer.names | names if reference.has_context else names
            is_sealed = outer.is_sealed or not reference.has_context
            _add(
                program,
                engine,
                page,
                inner,
                Site(names, tests(site), is_sealed=is_sealed),
                frozenset(),
            )
    return shown | template.blocks
