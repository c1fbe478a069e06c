"""Histories of migrations, whichever tool runs them, and what makes their graphs unusable."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct

from smellscan.core.exemption import Reason
from smellscan.core.finding import Evidence
from smellscan.core.location import Location
from smellscan.frameworks.schema import Table
from smellscan.frameworks.sql.catalog import Change
from smellscan.frameworks.wiring import Doubted, Miswiring, Verdict
from smellscan.program.framework import Model, models_in_use
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query


class Spared(Reason):
    """Why a graph that looks broken may be whole."""

    OPEN_GRAPH = "open-graph"
    LABELLED_BRANCH = "labelled-branch"


class Link(Struct, frozen=True):
    """One migration's mention of another."""

    name: str
    location: Location


class Migration(Struct, frozen=True, kw_only=True):
    """One node of a graph."""

    name: str
    scope: Scope
    location: Location  # of its name
    parents_location: Location
    parents: tuple[Link, ...]
    needs: tuple[Link, ...] = ()  # these must exist and run first, but stay heads
    labels: tuple[str, ...] = ()  # of the branch that it starts


class History(Struct, frozen=True, kw_only=True):
    """The migrations that must come to one head."""

    migrations: tuple[Migration, ...]
    merge_command: str
    outside: frozenset[str] = frozenset()  # the names in other histories that `needs` may have
    is_open: bool = False  # it has migrations or links that cannot be read


class Migrator(Model):
    """A tool that runs migrations."""

    def histories(self, program: Program) -> Sequence[History]:
        """The project's."""
        return ()

    def changes(self, program: Program) -> Iterable[Iterable[Change]]:
        """For each database, what migrating an empty one does, in order."""
        return ()

    def is_in_charge(self, program: Program, table: Table) -> bool | None:
        """Whether a model's table is left to its migrations. None if that does not show."""
        return None


def migrators(program: Program) -> Iterator[Migrator]:
    """Those that the project uses."""
    return (model for model in models_in_use(program) if isinstance(model, Migrator))


def in_order(migrations: Iterable[Migration]) -> list[Migration]:
    """Each after all that it names. A cycle is cut anywhere."""
    waiting = {migration.name: migration for migration in migrations}
    ordered: list[Migration] = []

    stack: list[tuple[str, Migration | None]] = [(name, None) for name in reversed(waiting)]
    while stack:
        name, ready = stack.pop()
        if ready:
            ordered.append(ready)
        elif migration := waiting.pop(name, None):
            stack.append((name, migration))
            stack += [(link.name, None) for link in (*migration.parents, *migration.needs)]
    return ordered


def heads(history: History) -> list[Migration]:
    """Those that nothing follows."""
    followed = {link.name for migration in history.migrations for link in migration.parents}
    return [migration for migration in history.migrations if migration.name not in followed]


@query(on_cycle=())
def graph_faults(program: Program) -> tuple[Verdict, ...]:
    """Those of all the project's histories."""
    histories = (history for tool in migrators(program) for history in tool.histories(program))
    return tuple(fault for history in histories for fault in _faults(history))


def _faults(history: History) -> Iterator[Verdict]:
    """The first kind of fault that it has. Each of them causes the later ones."""
    named = {migration.name: migration for migration in reversed(history.migrations)}
    if duplicates := list(_duplicates(history, named)):
        yield from duplicates
        return
    faults = [*_unknown(history, named)] or [*_cycles(history)] or [*_extra_heads(history, named)]
    for fault in faults:
        yield Doubted(Spared.OPEN_GRAPH, fault.location) if history.is_open else fault


def _duplicates(history: History, named: Mapping[str, Migration]) -> Iterator[Verdict]:
    for migration in history.migrations:
        if (first := named[migration.name]) is not migration:
            yield Miswiring(
                message=f"two migrations have the revision `{migration.name}`",
                location=migration.location,
                subject=f"duplicate {migration.name}",
                evidence=(Evidence("the other one", first.location),),
                help="give this one a revision of its own",
            )


def _unknown(history: History, named: Mapping[str, Migration]) -> Iterator[Verdict]:
    labels = (label for migration in history.migrations for label in migration.labels)
    known = {*named, *labels, *history.outside}
    for migration in history.migrations:
        for link in (*migration.parents, *migration.needs):
            if link.name not in known:
                yield Miswiring(
                    message=f"`{migration.name}` follows `{link.name}`, and no migration is that",
                    location=link.location,
                    subject=f"{migration.name} after {link.name}",
                    evidence=tuple(
                        Evidence(f"the file of that name is `{other.name}`", other.location)
                        for other in history.migrations
                        if other.location.path.endswith(f"/{link.name}.py")
                    ),
                    name=link.name,
                    choices=tuple(sorted(known - {migration.name})),
                    help="name the migration that comes before it, or restore the missing one",
                )


def _cycles(history: History) -> Iterator[Verdict]:
    rank = {migration.name: at for at, migration in enumerate(in_order(history.migrations))}
    for migration in history.migrations:
        for link in migration.parents:
            if rank.get(link.name, -1) >= rank[migration.name]:
                yield Miswiring(
                    message=f"`{migration.name}` follows `{link.name}`, which leads back to it",
                    location=link.location,
                    subject=f"cycle {migration.name}",
                    help="name the migration that comes before it",
                )


def _extra_heads(history: History, named: Mapping[str, Migration]) -> Iterator[Verdict]:
    """The longest line is taken for the trunk, and each other is reported where it leaves that."""
    ends = heads(history)
    lines = [_lineage(head, named) for head in ends] if len(ends) > 1 else []
    trunks: dict[frozenset[str], list[Migration]] = {}
    for line in sorted(lines, key=len, reverse=True):
        labels = frozenset(label for migration in line for label in migration.labels)
        trunk = trunks.setdefault(labels, line)
        if trunk is line:
            if len(trunks) > 1:
                yield Doubted(Spared.LABELLED_BRANCH, line[0].parents_location)
            continue
        shared = {migration.name for migration in trunk}
        fork = in_order(migration for migration in line if migration.name not in shared)[0]
        cause = f"branches off at `{fork.parents[0].name}`" if fork.parents else "is a second base"
        yield Miswiring(
            message=f"`{fork.name}` {cause}, so the migrations have more than one head",
            location=fork.parents_location,
            subject=f"head {fork.name}",
            evidence=tuple(
                Evidence(f"`{head.name}` is a head", head.location) for head in (trunk[0], line[0])
            ),
            help=f"make one line follow the other, or join them with `{history.merge_command}`",
        )


def _lineage(head: Migration, named: Mapping[str, Migration]) -> list[Migration]:
    line, seen = [head], {head.name}
    for migration in line:
        for link in migration.parents:
            if link.name in named and link.name not in seen:
                seen.add(link.name)
                line.append(named[link.name])
    return line
