"""Witness paths, against what Python does with every input of random functions."""

import itertools
import random

import pytest
from support import scan_project, write_project

TESTS = ("a", "not a", "b", "a and b", "a or c", "not b or c", "flag", "not flag", "c is None")
INPUTS = list(itertools.product((False, True), (False, True), (None, 0, 1)))


def block(rng, depth, pad):
    for _ in range(rng.randint(1, 2)):
        if depth and rng.random() < 0.7:
            yield f"{pad}if {rng.choice(TESTS)}:"
            yield from block(rng, depth - 1, pad + "    ")
            if rng.random() < 0.4:
                yield f"{pad}else:"
                yield from block(rng, depth - 1, pad + "    ")
        else:
            yield pad + rng.choice(("x = 1", "x = 1", "flag = True", "flag = b", "return 0"))


def function(rng, start):
    lines = ["def f(a, b, c):", "    flag = False", f"    {start}", *block(rng, 2, "    ")]
    return "\n".join([*lines, f"    if {rng.choice(TESTS)}:", "        return x.real + 1", ""])


def outcomes(source):
    names = {}
    exec(source, names)
    for arguments in INPUTS:
        try:
            yield "passes" if names["f"](*arguments) == 2 else "elsewhere"
        except (NameError, AttributeError):
            yield "fails"


@pytest.mark.parametrize(
    ("rule", "start"), [("maybe-unbound", "pass"), ("none-access", "x = None")]
)
def test_a_witness_is_a_run_that_fails(tmp_path, rule, start):
    rng = random.Random(15)
    sources = {f"m{number}.py": function(rng, start) for number in range(200)}
    result = scan_project(write_project(tmp_path, sources), [rule, "undefined-name"])
    levels = {finding.location.path: finding.level for finding in result.findings}
    own = [finding.location.path for finding in result.findings if finding.rule == rule]
    spared = {exemption.location.path for exemption in result.exemptions}
    assert len(own) > 30
    assert len(levels) == len(result.findings)
    for path, source in sources.items():
        seen = set(outcomes(source))
        if path in own:
            assert "fails" in seen, source
            assert (levels[path] == "error") == ("passes" not in seen), source
        elif "fails" in seen:
            assert path in levels or path in spared, source
