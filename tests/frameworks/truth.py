"""Compares what is reported of some one-line uses with what happens when they run."""

import subprocess

from support import scan_project

RULES = ["unknown-member", "unknown-key", "bad-call"]
RUNNER = """
import importlib, sys
for name, use in vars(importlib.import_module(sys.argv[1])).items():
    if name.startswith("use_"):
        try:
            use()
        except (AttributeError, KeyError, TypeError, ValueError):
            print(name.removeprefix("use_"))
"""


def assert_agrees(path, head, uses, environment):
    """Put each use in a function of its own, after `head`, and both scan and run them."""
    path.write_text(head + "".join(f"def use_{at}():\n    {use}\n" for at, use in enumerate(uses)))
    command = [environment / "bin" / "python", "-B", "-c", RUNNER, path.stem]
    ran = subprocess.run(command, cwd=path.parent, capture_output=True, text=True, check=True)
    failing = {uses[int(number)] for number in ran.stdout.split()}
    findings = scan_project(path.parent, RULES, python=environment).findings
    lines = path.read_text().splitlines()
    assert 0 < len(failing) < len(uses)
    assert {lines[finding.location.line - 1].strip() for finding in findings} == failing
