"""A package that a change adds to the project's dependency lists."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from smellscan.core.finding import Evidence, Finding, Level
from smellscan.environment.manifests.model import Requirement
from smellscan.program.dependencies import (
    Distributions,
    by_name,
    declarations,
    own_names,
    popular_packages,
    script_declaration,
)
from smellscan.program.program import Program
from smellscan.rules.base import Change, ChangeRule

_KINDS = {"main": "dependency", "extra": "optional dependency", "dev": "development dependency"}
_MANY = 10
_SHORTEST_LOOKALIKE = 4  # shorter names are often one edit apart by chance


class NewDependency(ChangeRule):
    """Compares the names in all lists together, so moving or respelling one is no change."""

    name = "new-dependency"
    family = "change"
    level = Level.NOTE
    tables = (Distributions,)

    def compare(self, change: Change) -> Iterable[Finding]:
        """Report each name that no list had before."""
        # What a damaged list named is unknown, so mending it adds nothing.
        mended = {manifest.path for manifest in declarations(change.before) if manifest.damage}
        before = by_name(_requirements(change.before, change))
        after = by_name(_requirements(change.after, change))
        frozen = _frozen_lists(change, [one for name, one in after.items() if name not in before])
        written = by_name(
            one
            for one in _requirements(change.after, change)
            if not one.is_generated and one.path not in frozen
        )
        # A compiled list repeats its source and adds what that requires, which nobody chose.
        has_source = any(one.kind == "main" for one in written.values())
        compiled = {name: one for name, one in after.items() if one.kind == "main"}
        chosen = written if has_source else compiled | written
        for name, requirement in chosen.items():
            is_new = name not in before and requirement.path not in mended
            if is_new and name not in own_names(change.after):
                kept = {other: one for other, one in chosen.items() if other in before}
                yield self._finding(requirement, kept, change.after)

    def _finding(
        self, new: Requirement, kept: Mapping[str, Requirement], program: Program
    ) -> Finding:
        message = f"`{new.spelling}` is a new {_KINDS[new.kind]}"
        advice = "check that the package is needed, and that it is the one that was meant"
        other: str | None
        if other := _lookalike(new.name, kept, program):
            state = "declared" if other in kept else "installed"
            message += f", and its name is one edit from `{other}`, which is {state}"
            advice = (
                "check the name before installing it: misspelt names are used to spread malware"
            )
        elif rival := _rival(new.name, kept, program):
            other, job = rival
            message += f", though `{other}` is already declared for {job}"
            advice = f"use `{other}`, or replace it everywhere"
        known = kept.get(other or "")
        evidence = [Evidence(f"`{other}` is declared", known.location)] if known else []
        return self.finding(message, new.location, evidence=evidence, help=advice, subject=new.name)


def _requirements(program: Program, change: Change) -> Iterator[Requirement]:
    scripts = (script_declaration(program, path) for path in change.paths if path.endswith(".py"))
    for declaration in (*declarations(program), *filter(None, scripts)):
        yield from declaration.requirements


def _frozen_lists(change: Change, added: list[Requirement]) -> set[str]:
    """Lists that gain many names at once and pin every one, as `pip freeze` writes them."""
    frozen = set()
    for path, count in Counter(one.path for one in added).items():
        lines = (change.after.project.read(path) or b"").splitlines()
        named = [line for line in lines if line[:1].isalnum()]
        if count >= _MANY and all(b"==" in line for line in named):
            frozen.add(path)
    return frozen


def _lookalike(name: str, kept: Mapping[str, Requirement], program: Program) -> str | None:
    if len(name) < _SHORTEST_LOOKALIKE or name in popular_packages(program):
        return None
    others = (*kept, *program.libraries.distributions())
    return next((other for other in others if _is_one_edit(name, other)), None)


def _rival(name: str, kept: Mapping[str, Requirement], program: Program) -> tuple[str, str] | None:
    jobs = program.knowledge.load(Distributions).alternatives.items()
    rivals = ((other, job) for job, names in jobs if name in names for other in names)
    return next((rival for rival in rivals if rival[0] in kept), None)


def _is_one_edit(first: str, second: str) -> bool:
    """One character added, dropped or replaced, or two neighbours swapped."""
    if first == second:
        return False
    while first and second and first[0] == second[0]:
        first, second = first[1:], second[1:]
    is_swap = first[:2] == second[:2][::-1] and first[2:] == second[2:]
    return is_swap or first[1:] in (second, second[1:]) or first == second[1:]
