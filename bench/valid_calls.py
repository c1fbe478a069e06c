"""Tests `bad-call` against the truth: no call that a real signature binds may be refused."""

import json
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from bench.truth import library_program, packages, type_at
from smellscan.program.program import Program
from smellscan.program.types.inference import evaluators
from smellscan.program.types.members import attribute_type
from smellscan.program.types.model import Type
from smellscan.rules.api._calls.binding import Shape
from smellscan.rules.api._calls.verdicts import shape_problem


def compare_with_signatures(environment: Path, only: Sequence[str] = ()) -> int:
    """Print each valid call that is refused, and the totals. Returns how many there were."""
    totals: Counter[str] = Counter()
    with library_program(environment) as program:
        scratch = str(program.project.snapshot.root)
        for package in packages(program, only):
            for path, count, keywords in _valid_calls(program, package, scratch):
                callee = _callee(program, path)
                valid, invented = (
                    [
                        shape_problem(program, atom, Shape(count, (*keywords, *more)))
                        for atom in callee
                    ]
                    for more in ((), ("frobnicate",))
                )
                totals["valid calls"] += 1
                totals["refused with an invented keyword"] += bool(invented) and all(invented)
                if valid and all(valid) and valid[0]:
                    totals["valid calls refused"] += 1
                    print(f"refused: {path} {valid[0].fault.name} {valid[0].names}", flush=True)
    for label, count in sorted(totals.items()):
        print(f"{count:>9,}  {label}")
    return totals["valid calls refused"]


def _valid_calls(program: Program, package: str, cwd: str) -> list[tuple[str, int, list[str]]]:
    interpreter = program.libraries.environment.interpreter or sys.executable
    script = Path(__file__).with_name("runtime_signatures.py")
    command = [str(interpreter), "-I", "-B", str(script), package]
    done = subprocess.run(
        command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
    if done.returncode:
        print(f"{package}: could not be listed", file=sys.stderr)
        return []
    return [(path, count, keywords) for path, count, keywords in json.loads(done.stdout)]


def _callee(program: Program, path: str) -> Type:
    module, name, *method = path.split(":")
    owner = type_at(program, f"{module}:{name}" if method else module, is_instance=True)
    return attribute_type(evaluators(program)[0], owner, (name, *method)[-1]) if owner else ()
