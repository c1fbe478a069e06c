"""Which assignments each read of a local may get its value from."""

from collections.abc import Iterator

from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.store.scope import Scope


def local_flows(scope: Scope) -> Iterator[tuple[str, Id, Id]]:
    """Each local's name, a Param or Bound of it, and a read that this may reach."""
    known: dict[Id, list[Id]] = {}
    for read, value in enumerate(scope.values):
        if type(value) is v.Local:
            if value.value not in known:
                reaching = scope.reaching(value.value)
                known[value.value] = [one for one in reaching if not scope.get(one, v.Opaque)]
            for assignment in known[value.value]:
                yield value.name, assignment, read
