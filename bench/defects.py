"""How many real defects smellscan finds, beside ty."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click

from bench.field_tables import HELD_OUT, Defect, Revision, read_table
from bench.peers import Error, remembered, ty_errors
from bench.repositories import Field
from bench.scanning import Found, Tool
from bench.tables import print_table


def read_sets(tables: Path, names: Sequence[str], only: str) -> dict[str, list[Defect]]:
    """The defects that `only` matches in the named sets, or in all but the held-out one."""
    files = {file.stem: file for file in sorted((tables / "defects").glob("*.tsv"))}
    if unknown := set(names) - set(files):
        raise click.UsageError(f"there is no set `{min(unknown)}`; there are: {', '.join(files)}")
    if only and HELD_OUT in names:
        raise click.UsageError("--only would show what the held-out set holds")
    sets = {
        name: [
            defect
            for defect in read_table(files[name], Defect)
            if re.search(only, defect.repo) or re.search(only, defect.kind)
        ]
        for name in names or [name for name in files if name != HELD_OUT]
    }
    return {name: defects for name, defects in sets.items() if defects}


@contextmanager
def keeping_unread(set_name: str) -> Iterator[None]:
    """An error may name a file or a commit, so those of the held-out set are not shown."""
    try:
        yield
    except click.ClickException:
        if set_name != HELD_OUT:
            raise
        raise click.ClickException(
            "a held-out defect could not be scored; for the cause, which names its place, "
            "score a copy of the table under another name"
        ) from None


def score_set(field: Field, tool: Tool, name: str, defects: Sequence[Defect]) -> None:
    """Print the misses, the defects found by kind, and how many errors each tool reports."""
    last = {defect.repo: defect for defect in defects}  # where a repository's errors are counted
    found, found_by_ty = Counter[str](), Counter[str]()
    errors = []
    for defect in defects:
        is_counted = defect is last[defect.repo]
        findings = scan_defect(field, tool, defect, with_errors=is_counted)
        if is_counted:
            own = sum(finding.level == "error" for finding in findings)
            errors.append((defect.repo, own, len(_ty_errors(field, defect.buggy))))
        is_hit, is_hit_by_ty = is_found(defect, findings), _is_found_by_ty(field, defect)
        found[defect.kind] += is_hit
        found_by_ty[defect.kind] += is_hit_by_ty
        if not is_hit and name != HELD_OUT:
            print(f"missed {defect}{' (ty finds it)' if is_hit_by_ty else ''}", flush=True)
    kinds = Counter(defect.kind for defect in defects).most_common()
    by_kind = [(kind, count, found[kind], found_by_ty[kind]) for kind, count in kinds]
    if name != HELD_OUT:
        print()
        print_table(["Kind", "Defects", "smellscan", "ty"], by_kind)
        print_table(["Errors in", "smellscan", "ty"], errors)
    print(
        f"{name}: of {len(defects)} defects smellscan finds {found.total()} "
        f"and ty {found_by_ty.total()}; in {len(errors)} repositories smellscan reports "
        f"{sum(row[1] for row in errors):,} errors and ty {sum(row[2] for row in errors):,}\n"
    )


def scan_defect(
    field: Field, tool: Tool, defect: Defect, *, with_errors: bool = False
) -> list[Found]:
    """What the defect's rules find at its commit, and on request the rules that report errors."""
    rules = [
        rule
        for rule, level in tool.default_rules.items()
        if rule in defect.rules.split(",") or (with_errors and level == "error")
    ]
    with field.checkout(defect.buggy) as project:
        if not (project.folder / defect.file).is_file():
            raise click.ClickException(f"the commit has no such file: {defect}")
        return tool.scan_or_fail(project, ["--select", ",".join(rules)]).findings if rules else []


def is_found(defect: Defect, findings: Sequence[Found]) -> bool:
    """Whether an error or warning of one of its rules, or a step of its trace, points at it."""
    return any(
        place and defect.covers(place.path, place.line)
        for finding in findings
        if finding.rule in defect.rules.split(",") and finding.level != "note"
        for place in (finding.location, *(step.location for step in finding.trace))
    )


def _is_found_by_ty(field: Field, defect: Defect) -> bool:
    """Whether the fix removes an error in the defect's lines. Lines move, so match by message."""
    before = _ty_errors(field, defect.buggy, defect.file)
    messages = {error.message for error in before if defect.covers(error.path, error.line)}
    if not messages:
        return False
    gone = Counter(error.message for error in before)
    gone.subtract(error.message for error in _ty_errors(field, defect.fixed, defect.file))
    return any(gone[message] > 0 for message in messages)


def _ty_errors(field: Field, revision: Revision, *paths: str) -> list[Error]:
    def check() -> list[Error]:
        with field.checkout(revision) as project:
            is_there = all((project.folder / path).exists() for path in paths)
            return ty_errors(field.corpus, project, paths) if is_there else []

    environment = field.environment(revision.repo)
    return remembered(field.corpus, "ty", (revision, paths), environment, check)
