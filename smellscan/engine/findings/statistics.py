"""Adds up how much of the code was really checked."""

from collections import Counter
from collections.abc import Callable, Iterable

from smellscan.absence.coverage import coverage
from smellscan.core.result import Coverage
from smellscan.engine.run.incremental import Analysis
from smellscan.engine.run.workers import run_all

_FILES_PER_WORKER = 20


def total_coverage(
    analyses: Iterable[Analysis], is_shown: Callable[[str], bool]
) -> dict[str, Coverage]:
    """By kind of use, with the commonest reason first."""
    checked: Counter[str] = Counter()
    reasons: dict[str, Counter[str]] = {}
    for kinds in (kinds for analysis in analyses for kinds in _by_file(analysis, is_shown)):
        for kind, one in kinds.items():
            checked[kind] += one.checked
            reasons.setdefault(kind, Counter()).update(one.unchecked)
    return {
        kind: Coverage(checked[kind], dict(sorted(counts.items(), key=lambda at: (-at[1], at[0]))))
        for kind, counts in sorted(reasons.items())
    }


def _by_file(analysis: Analysis, is_shown: Callable[[str], bool]) -> Iterable[dict[str, Coverage]]:
    program = analysis.program()
    paths = [
        path
        for path, record in analysis.state.files.items()
        if record.is_reported and is_shown(path) and not path.endswith(".pyi")
    ]

    def measure(path: str) -> dict[str, Coverage]:
        module = program.project.module(path)
        return coverage(program, module) if module else {}

    jobs = min(analysis.context.jobs, len(paths) // _FILES_PER_WORKER)
    return run_all(measure, paths, dict[str, Coverage], jobs=jobs)
