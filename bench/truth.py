"""Tests the resolver against the truth: no name that exists at run time may be proven absent."""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from smellscan.absence.attributes import Outcome, Verdict, judge
from smellscan.core.knowledge import Knowledge
from smellscan.core.stack import deep_recursion
from smellscan.engine.cache.entries import cache_folder
from smellscan.engine.sources.listing import list_files
from smellscan.engine.sources.snapshots import DiskSnapshot
from smellscan.environment.discovery import find_environment
from smellscan.environment.libraries import Libraries
from smellscan.facts.model import FileFacts
from smellscan.frameworks import FRAMEWORKS
from smellscan.program.names.imports import find_library
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.project import Project
from smellscan.program.types.inference import evaluators
from smellscan.program.types.members import attribute_type
from smellscan.program.types.model import ClassValue, Instance, Type, is_known

# Importing these opens a browser or a window, prints, or runs a test suite.
_LEFT_OUT = {"antigravity", "this", "idlelib", "turtledemo", "test", "pip", "setuptools"}
_INVENTED = "frobnicate_everything"
_READER = Module("reader", "reader.py", FileFacts(), list, in_project=True)


@contextmanager
def library_program(environment: Path) -> Iterator[Program]:
    """An empty project, in a scratch folder, that can import all of an environment."""
    with tempfile.TemporaryDirectory() as scratch, deep_recursion():
        root = Path(scratch)
        libraries = Libraries(find_environment(str(environment), root, {}), cache_folder())
        project = Project(DiskSnapshot(root, list_files(root), {}), {}, lambda _: True)
        yield Program(project, libraries, Knowledge({}), FRAMEWORKS)


def packages(program: Program, only: Sequence[str]) -> list[str]:
    """The public top-level names that are safe to import."""
    names = only or [one for one in program.libraries.submodules("") if one[0] != "_"]
    return [one for one in names if one not in _LEFT_OUT]


def compare_with_run_time(environment: Path, only: Sequence[str] = ()) -> int:
    """Print each false "absent" and the totals. Returns how many there were."""
    totals: Counter[str] = Counter()
    with library_program(environment) as program:
        root = program.project.snapshot.root
        for package in packages(program, only):
            for kind, path, name, verdict in _verdicts(program, package, root):
                is_absent = verdict is Outcome.ABSENT
                if name == _INVENTED:
                    totals[kind] += 1
                    totals[f"{kind} that are closed"] += is_absent
                    continue
                totals["names"] += 1
                totals["names found"] += verdict is Outcome.FOUND
                totals["names falsely absent"] += is_absent
                if is_absent:
                    print(f"falsely absent from {kind}: {path}.{name}", flush=True)
    for label, count in sorted(totals.items()):
        print(f"{count:>9,}  {label}")
    return totals["names falsely absent"]


def _verdicts(program: Program, package: str, cwd: Path) -> Iterator[tuple[str, str, str, Verdict]]:
    """For each real name, and for an invented one that shows whether a proof was possible."""
    interpreter = program.libraries.environment.interpreter or sys.executable
    script = Path(__file__).with_name("runtime_names.py")
    done = subprocess.run(
        [interpreter, "-I", "-B", script, package],
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    if done.returncode:
        print(f"{package}: could not be listed", file=sys.stderr)
        return
    for kind, owners in json.loads(done.stdout).items():
        for path, names in owners.items():
            owner = type_at(program, path, is_instance=kind == "instances")
            if not owner and kind == "modules":
                yield kind, path, "<the module itself>", Outcome.ABSENT
            for name in (*names, _INVENTED) if owner else ():
                yield kind, path, name, judge(program, _READER, owner, name)


def type_at(program: Program, path: str, *, is_instance: bool) -> Type:
    """The module, class or instance at "module" or "module:Class"; empty if it is not known."""
    module_name, _, class_name = path.partition(":")
    module = find_library(program, module_name)
    if module is None or not class_name:
        return (module,) if module else ()
    found = attribute_type(evaluators(program)[0], (module,), class_name)
    classes = [atom for atom in found if isinstance(atom, ClassValue)] if is_known(found) else []
    return tuple(Instance(one.cls, exact=True) if is_instance else one for one in classes)
