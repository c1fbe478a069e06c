"""A default rule's weaker findings are shown just when a preview rule would run."""

import json

import pytest
from support import LIBRARIES, install_plugin, run_smellscan, write_project

PLUGIN = """
import ast
from smellscan.plugin import FileRule
from smellscan.rules.base import ProgramRule

class NoGlobal(FileRule):
    "A function rebinds a variable."
    name = "no-global"
    nodes = (ast.Global,)

    def visit(self, node, file):
        finding = self.finding(f"`{node.names[0]}` is rebound", file.location(node))
        yield self.tentative(finding) if node.names == ["weak"] else finding

class Vague(ProgramRule):
    "A function has a vague name."
    name, family, level = "vague", "plugin", NoGlobal.level

    def check_scope(self, scope, program):
        if scope.name == "stuff":
            yield self.tentative(self.finding("`stuff` is vague", scope.name_location))
"""
CODE = "def stuff():\n    global weak\n    global sure\n"
SURE, WEAK, VAGUE = (3, "warning"), (2, "note"), (1, "note")


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    return install_plugin(tmp_path_factory.mktemp("plugin"), PLUGIN)


@pytest.fixture
def run(tmp_path, plugin):
    def with_code(code, *options):
        write_project(tmp_path, {"a.py": code, "smellscan.toml": ""})
        done = run_smellscan(*options, "--python", LIBRARIES, cwd=tmp_path, env=plugin)
        assert done.returncode in (0, 1), done.stderr
        return done

    return with_code


def shown(run, code, *options):
    findings = json.loads(run(code, "check", "--format", "json", *options).stdout)["findings"]
    return [(one["location"]["line"], one["level"]) for one in findings]


def test_the_cache_keeps_the_two_apart(run):
    assert shown(run, CODE) == [SURE]
    assert shown(run, CODE, "--preview") == [VAGUE, WEAK, SURE]
    assert shown(run, CODE, "--select", "no-global,vague") == [VAGUE, WEAK, SURE]
    assert shown(run, CODE, "--select", "plugin") == [SURE]
    assert shown(run, CODE, "--select", "plugin,vague") == [VAGUE, SURE]
    assert shown(run, CODE) == [SURE]


def test_stats_count_what_is_withheld(run):
    done = run(CODE, "check", "--stats")
    assert "no-global: preview" in done.stdout + done.stderr


def test_a_comment_is_unused_only_if_preview_does_not_need_it(run):
    comment = "  # smellscan: ignore[no-global]"
    code = CODE.replace("weak", "weak" + comment).replace("global sure", "pass" + comment)
    assert shown(run, code) == [(3, "note")]
    assert shown(run, code, "--preview") == [VAGUE, (3, "note")]


@pytest.mark.parametrize("options", [["--prune"], []])
def test_a_default_scan_keeps_their_baseline_entries(run, tmp_path, options):
    run(CODE, "baseline", "--preview")
    mended = CODE.replace("global sure", "pass")
    run(mended, "baseline", *options)
    (baseline,) = tmp_path.glob("*baseline*")
    assert shown(run, CODE, "--preview", "--baseline", baseline) == [SURE]
