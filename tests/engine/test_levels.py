"""A team's own gate: a level for each rule, and the lowest level that is shown."""

import json

import pytest
from support import (
    LIBRARIES,
    commit_all,
    install_plugin,
    make_scanner,
    places,
    run_smellscan,
    scan_project,
    write_project,
)

import smellscan

FAULT = "import json\n\njson.parse('1')\n"
NOTE = "x = 1  # smellscan: ignore[unknown-member]\n"
LOWERED = "rules.unknown-member.level = 'note'\n"


@pytest.fixture
def project(tmp_path):
    settings = "select = ['unknown-member', 'meta']\n"

    def with_settings(text="", **modules):
        files = {f"{name}.py": source for name, source in modules.items()}
        return write_project(tmp_path / "project", {"smellscan.toml": settings + text} | files)

    return with_settings


def run(folder, *options, **more):
    return run_smellscan(*options, "--python", LIBRARIES, cwd=folder, **more)


def levels(folder, **request):
    return [(found.rule, found.level) for found in scan_project(folder, **request).findings]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("text", "note[unknown-member]"),
        ("concise", "note[unknown-member]"),
        ("agent", "note[unknown-member]"),
        ("json", '"level": "note"'),
        ("sarif", '"level": "note"'),
        ("github", "::notice "),
        ("gitlab", '"severity": "info"'),
        ("markdown", "#### Notes"),
        ("html", '"level":"note"'),
    ],
)
def test_a_level_holds_in_every_format_and_the_exit_code(project, name, words):
    done = run(project(LOWERED, a=FAULT), "--format", name)
    assert done.returncode == 0 and words in done.stdout


def test_a_raised_level_fails_and_follows_the_settings(project):
    assert run(project(a=NOTE)).returncode == 0
    assert run(project("rules.unused-suppression.level = 'error'")).returncode == 1


def test_code_scanning_ranks_a_lowered_security_rule_lower(project):
    folder = project("rules.string-built-sql.level = 'note'", a="")
    log = json.loads(run(folder, "--select", "string-built-sql", "--format", "sarif").stdout)
    rules = {rule["id"]: rule for rule in log["runs"][0]["tool"]["driver"]["rules"]}
    assert rules["string-built-sql"]["defaultConfiguration"] == {"level": "note"}
    assert rules["string-built-sql"]["properties"]["security-severity"] == "3.9"


def test_a_plugin_takes_a_level_unless_it_has_an_option_of_that_name(tmp_path):
    source = """
        import ast
        from smellscan.plugin import FileRule, Level, RuleOptions

        class NoPass(FileRule):
            name, family, level, nodes = "no-pass", "house", Level.NOTE, (ast.Pass,)

            def visit(self, node, file):
                yield self.finding(getattr(self.options, "level", "pass"), file.location(node))

        class LogOptions(RuleOptions):
            level: str = "info"

        class NoLog(NoPass):
            name, options_type = "no-log", LogOptions
    """
    env = install_plugin(tmp_path, source)
    settings = "[rules]\nno-pass.level = 'error'\nno-log.level = 'debug'"
    folder = write_project(tmp_path / "project", {"smellscan.toml": settings, "a.py": "pass"})
    done = run(folder, "--select", "house", "--format", "concise", env=env)
    assert done.stdout == "a.py:1:1: note[no-log]: debug\na.py:1:1: error[no-pass]: pass\n"
    assert done.returncode == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "rules.bad-call.level = 'warn'",
            "rules.bad-call: setting 'level': unknown value 'warn'; use error,",
        ),
        ("rules.bad-call.level = 'off'", "name the rule in `ignore`"),
        ("rules.bad-call.level = ['note']", "unknown value ['note']"),
        ("rules.bad-call.levl = 'note'", "unknown setting 'levl'; did you mean 'level'?"),
        ("rules.bad-cal.level = 'note'", "unknown rule 'bad-cal'"),
        (
            "min-level = 'never'",
            "smellscan.toml: setting 'min-level': unknown value 'never'; use error,",
        ),
    ],
)
def test_a_bad_value_is_named(project, text, cause):
    with pytest.raises(smellscan.UsageError) as error:
        scan_project(project(text, a=""))
    assert cause in str(error.value)


def test_the_minimum_hides_the_rest_and_counts_them(project):
    folder = project("min-level = 'warning'\nfail-on = 'note'", a=NOTE)
    done = run(folder)
    assert done.returncode == 0 and "besides 1 below warning level" in done.stdout
    assert json.loads(run(folder, "--format", "json").stdout)["hidden"] == 1
    assert run(folder, "--min-level", "note").returncode == 1
    assert len(smellscan.scan(folder, python=LIBRARIES, min_level="note").findings) == 1


def test_a_baseline_knows_nothing_of_levels(project):
    path = make_scanner(project(a=FAULT, b=NOTE)).write_baseline().path
    written = path.read_bytes()
    for prune in (True, False):
        update = make_scanner(project(LOWERED + "min-level = 'error'")).write_baseline(prune=prune)
        assert (update.entries, path.read_bytes()) == (2, written)
    assert scan_project(project()).findings == ()


@pytest.mark.parametrize(
    ("text", "modules"),
    [("", {"big": "#" * 6_000_000}), ("rules.syntax-error.level = 'note'", {"a": "def ("})],
)
def test_the_minimum_does_not_hide_unchecked_code(project, text, modules):
    done = run(project(text, **modules), "--min-level", "error")
    assert done.returncode == 1 and "warning[unchecked-code]" in done.stdout


def test_unchecked_code_takes_a_level_and_is_still_shown(project):
    folder = project("min-level = 'error'\nrules.unchecked-code.level = 'note'", a="#" * 6_000_000)
    assert levels(folder) == [("unchecked-code", "note")]


@pytest.mark.parametrize(
    ("before", "after", "means"),
    [
        ("", LOWERED, "(`rules.unknown-member.level`)"),
        (
            "min-level = 'warning'\n",
            "min-level = 'warning'\n" + LOWERED,
            "(`rules.unknown-member.level`)",
        ),
        (
            "rules.unknown-member.level = 'warning'\n",
            "rules.unknown-member.level = 'warning'\nmin-level = 'error'",
            "(`min-level`)",
        ),
    ],
)
def test_a_change_cannot_lower_the_gate_for_itself_unseen(project, before, after, means):
    commit_all(project(before, old=FAULT.replace("parse", "old")))
    result = scan_project(project(after, new=FAULT), diff="HEAD")
    (note,) = (found for found in result.findings if found.rule == "loosened-gate")
    assert (note.location.path, result.evasions) == ("new.py", {note.fingerprint})
    assert means in note.message


def test_a_change_of_level_alone_makes_nothing_new(project):
    commit_all(project(LOWERED + "min-level = 'error'", old=FAULT))
    assert places(scan_project(project(), diff="HEAD")) == []


def test_the_change_cannot_lower_the_level_of_loosened_gate(project):
    commit_all(project("rules.loosened-gate.level = 'error'", a=""))
    folder = project(LOWERED + "rules.loosened-gate.level = 'note'\nmin-level = 'error'", a=FAULT)
    assert levels(folder, diff="HEAD") == [("loosened-gate", "error")]
    assert run(folder, "--diff", "HEAD").returncode == 1


def test_the_hook_goes_by_the_levels_that_it_found(project):
    def reason(folder, conversation, *options):
        event = {"hook_event_name": "Stop", "cwd": str(folder), "session_id": conversation}
        done = run(folder, "hook", "codex", *options, input=json.dumps(event))
        return json.loads(done.stdout).get("reason", "")

    commit_all(project(LOWERED + "rules.unused-suppression.level = 'warning'"))
    folder = project(LOWERED + "rules.unused-suppression.level = 'warning'", a=FAULT, b=NOTE)
    told = reason(folder, "one")
    assert "warning[unused-suppression]" in told and "unknown-member]:" not in told
    assert reason(folder, "two", "--min-level", "error") == ""
    assert "loosened-gate" in reason(project(LOWERED), "three")
