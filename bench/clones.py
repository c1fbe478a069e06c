"""Shows that finding copies is near-linear: `python -m bench.clones`.

Scans a project of near-identical functions and one of different functions, each with empty caches.
"""

import random
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import click

from bench.tables import print_table
from smellscan.engine.run.catalogue import rule_infos
from smellscan.engine.scanner import Scanner

_RULES = ("duplicate-logic", "reinvented-helper", "diverged-copies")
_FUNCTION = """\
def load_{n}(source, limit):
    {rows} = source.{0}({n})
    {rows}.{1}(key=str)
    kept = []
    for row in {rows}:
        text = row.{2}().strip()
        if len(text) > limit + {n}:
            text = text.{3}()[:limit]
        kept.append(text.{4}())
    total = sum(map(len, kept))
    if not total:
        raise ValueError(source.{5}())
    mean = total / source.{6}(kept)
    source.{7}("mean-{n}", mean)
    return source.{8}(kept, mean)
"""
_CALLS = ("fetch", "sort", "label", "lower", "title", "describe", "count", "record", "finish")
_TOP_LEVEL_LINES = (2, 3, 4, 9, 10, 12, 13, 14)


def near_identical_functions(count: int, per_file: int) -> dict[str, str]:
    """Copies with other names and literals. Every second one has a statement of its own."""
    rng = random.Random(0)

    def function(number: int) -> str:
        lines = _FUNCTION.format(*_CALLS, n=number, rows=f"rows_{number}").splitlines(True)
        if number % 2:
            lines.insert(rng.choice(_TOP_LEVEL_LINES), f"    source.note_{number}()\n")
        return "".join(lines)

    return dict(_files(function, count, per_file))


def different_functions(count: int, per_file: int) -> dict[str, str]:
    """Functions of the same size and shape, each calling methods of its own."""

    def function(number: int) -> str:
        calls = (f"{name}_{number}" for name in _CALLS)
        return _FUNCTION.format(*calls, n=number, rows="rows")

    return dict(_files(function, count, per_file))


def _files(function: Callable[[int], str], count: int, per_file: int) -> Iterator[tuple[str, str]]:
    yield "app/__init__.py", ""
    for first in range(0, count, per_file):
        numbers = range(first, min(first + per_file, count))
        yield f"app/part_{first:05}.py", "\n\n".join(map(function, numbers))


def _measure(files: dict[str, str], runs: int) -> tuple[int, float]:
    """The number of findings, and the median CPU seconds of a scan in one process."""
    with tempfile.TemporaryDirectory(prefix="smellscan-bench-") as folder:
        root = Path(folder).resolve()
        (root / "app").mkdir()
        for path, text in files.items():
            (root / path).write_text(text, encoding="utf-8")
        # By family, since naming a rule also brings its preview findings.
        family = (rule.name for rule in rule_infos() if rule.family == "structure")
        settings = {"select": ["structure"], "ignore": [it for it in family if it not in _RULES]}
        seconds = []
        for _ in range(runs):
            start = time.process_time()
            result = Scanner(root, overrides=settings, jobs=1, use_cache=False).scan()
            seconds.append(time.process_time() - start)
    if result.failures:
        raise click.ClickException(result.failures[0])
    return len(result.findings), statistics.median(seconds)


@click.command()
@click.option("--functions", type=click.IntRange(min=4), default=2000, show_default=True)
@click.option("--per-file", type=click.IntRange(min=1), default=10, show_default=True)
@click.option("--runs", type=click.IntRange(min=1), default=3, show_default=True)
def main(functions: int, per_file: int, runs: int) -> None:
    """CPU time of the rules for copies, on near-identical and on different functions."""
    rows = []
    for count in (functions // 4, functions):
        found, alike = _measure(near_identical_functions(count, per_file), runs)
        false, unlike = _measure(different_functions(count, per_file), runs)
        rows.append((count, found, alike, false, unlike, alike / unlike))
    header = ("Functions", "Near-identical: findings", "s", "Different: findings", "s", "Ratio")
    print_table(header, rows)


if __name__ == "__main__":
    main()
