"""Checks what a template reads against what its callers give."""

from collections.abc import Iterator

from msgspec import Struct

from smellscan.core.finding import Evidence
from smellscan.core.patterns import regex
from smellscan.dataflow.evaluate import WILDCARD, overlap
from smellscan.frameworks.templates.ambient import ambient_names, may_be_added
from smellscan.frameworks.templates.callers import callers, target
from smellscan.frameworks.templates.engines import Engine
from smellscan.frameworks.templates.files import template_at, text_of
from smellscan.frameworks.templates.given import Lack, lack, variables
from smellscan.frameworks.templates.model import Chain, Read, Site, Unsure, Use
from smellscan.frameworks.templates.renders import Render, names_of
from smellscan.frameworks.templates.search import find
from smellscan.frameworks.wiring import Doubted, Miswiring, Verdict
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

_MAX_FILES = 200  # that one page is made of, counting repeats
_CODE = regex(r"\{%.*?%\}|\{\{.*?\}\}")
_IN_ATTRIBUTE = regex(r"""([\w-]+)=(?:"[^"]*|'[^']*)\{\{[^{}]*$""")


class Reached(Struct, frozen=True):
    """A read, in terms of the variables that the page is given."""

    read: Read
    chain: Chain  # empty where an includer gives something that is not known
    tests: tuple[Chain, ...]
    is_included: bool  # it is in a part that is written for more than this page


class Page(Struct):
    """A template with all that it extends and includes."""

    reads: list[Reached] = []
    assigned: set[str] = set()
    is_whole: bool = True  # else a part that cannot be read may set variables
    files: int = 0


def check_context(program: Program, render: Render) -> Iterator[Verdict]:
    """What the templates of a render read, and no render gives."""
    if render.scope.kind != "class" and variables(program, render) is None:
        return
    seen: set[object] = set()
    for reached in _reads(program, render):
        found = (
            _lack(program, render, reached.chain) if reached.read.use is not Use.OPTIONAL else None
        )
        if found is None or found.left >= len(reached.read.chain):
            continue  # the break is before what is written here, and has a read of its own
        broken = reached.chain[: len(reached.chain) - found.left]
        key = (str(reached.read.location), broken) if found.kind == "attribute" else broken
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
                yield from (each for each in page.reads if page.assigned.isdisjoint(each.chain[:1]))


def _lack(program: Program, render: Render, chain: Chain) -> Lack | None:
    found = lack(program, render, chain) if chain else None
    is_ambient = (
        found and found.kind == "variable" and chain[0] in ambient_names(program, render.engine)
    )
    return None if is_ambient else found


def _is_guarded(
    program: Program, render: Render, reached: Reached, found: Lack, broken: Chain
) -> bool:
    """A variable that is tested is optional. A page's own dict or object has a part, or not."""
    is_optional = found.kind == "variable" or reached.is_included
    if reached.read.use is Use.TESTED and (is_optional or found.kind == "key"):
        return True
    return any(
        _lack(program, render, test)
        for test in reached.tests
        if is_optional or test[: len(broken)] != broken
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
    if found.kind == "variable" and _may_be_blank(program, reached):
        yield Doubted(Unsure.MAY_BE_BLANK, read.location)
        return
    others = callers(program, engine, read.location.path)
    speaker = None
    for other in others or ():
        kinds = _kinds_of_lack(program, other, read)
        if None in kinds or (found.kind == "variable" and kinds != {"variable"}):
            others = None
            break
        speaker = speaker or (other if found.kind in kinds else None)
    if others is None:
        yield Doubted(Unsure.OTHER_CALLER, read.location)
    elif speaker in (render, None):  # one of the callers speaks for them all
        yield _miswiring(render, read, found, broken[-1])


def _may_be_blank(program: Program, reached: Reached) -> bool:
    """Whether it fills an HTML attribute that is as good empty, or a parameter of a component."""
    at = reached.read.location
    text = text_of(program, at.path)
    offset = text.starts[at.line - 1] + at.column - 1
    start = text.source.rfind("<", 0, offset)
    attribute = _IN_ATTRIBUTE.search(_CODE.sub("", text.source[max(start, 0) : offset]))
    if attribute is None:
        return text.source.startswith("<textarea", start)
    element = text.source[start : text.source.find(">", offset)]
    is_field = attribute[1] == "value" and element.startswith("<input") and "hidden" not in element
    return reached.is_included or is_field or attribute[1] in ("class", "style", "placeholder")


def _kinds_of_lack(program: Program, render: Render, read: Read) -> set[str | None]:
    """What a render lacks each time that it comes to a read; None where that is not proven."""
    meetings = (each for each in _reads(program, render) if each.read.location == read.location)
    lacks = [_lack(program, render, each.chain) for each in meetings]
    return {each.kind if each else None for each in lacks} or {None}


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
    _add(program, engine, page, path, None, frozenset())
    return page


def _add(
    program: Program,
    engine: Engine,
    page: Page,
    path: str,
    includer: Site | None,
    filled: frozenset[str],
) -> dict[str, Site]:
    """Add a file, but for the blocks that its heirs have `filled`. Gives those that it shows."""
    template = template_at(program, path, engine.language)
    page.files += 1
    if template is None or page.files > _MAX_FILES:
        page.is_whole = False
        return {}
    page.assigned |= template.assigned
    parent = next((each for each in template.references if each.tag == "extends"), None)
    shown: dict[str, Site] = {}
    if parent and (above := target(program, engine, path, parent)):
        shown = _add(program, engine, page, above, includer, filled.union(template.blocks))
    elif parent:
        page.is_whole = False

    def placed(site: Site) -> Site | None:
        """An heir's block stands where its parent has it, among the names that are bound there."""
        holders = [shown[name] for name in site.blocks if name in shown] if parent else [includer]
        is_shown = holders and filled.isdisjoint(site.blocks)
        return site.within(holders[0] or Site()) if is_shown else None

    for read in template.reads:
        if (site := placed(read.site)) and ((chain := site.resolved(read.chain)) or includer):
            page.reads.append(Reached(read, chain, site.tests, includer is not None))
    for reference in template.references:
        site = placed(reference.site) if reference.tag == "include" else None
        inner = target(program, engine, path, reference) if site else None
        if inner == path:
            page.assigned.update(reference.site.names)
        elif inner and not inner.startswith("/"):
            _add(program, engine, page, inner, site, frozenset())
    own = {name: site for name, written in template.blocks.items() if (site := placed(written))}
    return shown | own
