"""The other names under which the project may refer to something, for searches by name."""

from smellscan.facts import values as v
from smellscan.program.program import Program
from smellscan.program.store.tracking import query


@query(on_cycle=())
def spellings(program: Program, name: str) -> tuple[str, ...]:
    """A name, and all that `import ... as` and `alias = name` turn it into."""
    found = [name]
    for spelling in found:
        for scope in program.project.scopes_with("alias:" + spelling):
            for alias, bindings in scope.bare_body.bindings.items():
                originals = (
                    scope.values[bound.value] for _, bound in scope.each(bindings, v.Bound)
                )
                if alias not in found and any(
                    getattr(original, "name", "") == spelling for original in originals
                ):
                    found.append(alias)
    return tuple(found)
