"""The settings file and the choice of rules."""

import pytest
from support import make_scanner, places, scan_project, write_project

from smellscan import UsageError
from smellscan.engine.run.configuration import load_settings

pytestmark = pytest.mark.usefixtures("sample_rules")


def active(folder, settings):
    write_project(folder, {"smellscan.toml": settings, "a.py": ""})
    return {info.name for info in scan_project(folder).rules if info.family == "sample"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_settings_as_editors_save_them(tmp_path, encoding, newline):
    text = f"[tool.smellscan]{newline}exclude = ['é']{newline}fail-on = 'note'"
    settings = load_settings(write_project(tmp_path, {"pyproject.toml": text.encode(encoding)}))
    assert (settings.exclude, settings.fail_on) == (("é",), "note")


def test_which_file_wins_and_how_options_merge(tmp_path, monkeypatch):
    files = {
        "pyproject.toml": "[tool.smellscan]\nselect = ['a']",
        "smellscan.toml": "select = ['b']\nignore = ['x']\npython = 'env'",
        "ci/strict.toml": "select = ['c']\nbaseline = 'known.json'",
    }
    write_project(tmp_path, files)
    monkeypatch.chdir(tmp_path / "ci")
    assert load_settings(tmp_path).python == str(tmp_path / "env")
    given = load_settings(tmp_path, None, {"select": ["d"], "ignore": ["y"], "python": "env"})
    assert (given.select, given.ignore) == (("d",), ("x", "y"))
    assert given.python == str(tmp_path / "ci/env")
    chosen = load_settings(tmp_path, tmp_path / "ci/strict.toml")
    assert (chosen.select, chosen.baseline) == (("c",), str(tmp_path / "ci/known.json"))


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ("selct = []", r"smellscan\.toml: unknown setting 'selct'; did you mean 'select'\?"),
        ("fail_on = 'note'", "did you mean 'fail-on'"),
        ("fail-on = 'fatal'", "'fail-on'.*'fatal'; use error, warning, note or never"),
        ("select = 'meta'", "setting 'select': expected `array`, got `str`"),
        ("select = [", r"smellscan\.toml: not valid TOML"),
        ("select = ['sintax-error']", "did you mean 'syntax-error'"),
        ("ignore = ['metta']", "did you mean 'meta'"),
        ("[per-path-ignores]\n'a' = ['nope']", "per-path-ignores: unknown rule or family 'nope'"),
        ("[rules.sample-prnt]", "did you mean 'sample-print'"),
        ("[rules.sample-print]\nfunctoin = 'x'", "rules.sample-print: .*did you mean 'function'"),
        ("[rules.sample-print]\nfunction = 3", "'function': expected `str`, got `int`"),
        ("[knowledge.distribution]", "did you mean 'distributions'"),
        ("exclude = ['a\\']", "not a valid glob"),
    ],
)
def test_a_wrong_setting_is_one_line_with_the_cause(tmp_path, settings, complaint):
    write_project(tmp_path, {"smellscan.toml": settings, "a.py": ""})
    with pytest.raises(UsageError, match=complaint) as raised:
        scan_project(tmp_path)
    assert "\n" not in str(raised.value)


def test_choosing_rules(tmp_path):
    default = active(tmp_path, "")
    assert "sample-print" in default
    assert "sample-crash" not in default
    assert active(tmp_path, "select = ['sample']") == default
    assert active(tmp_path, "select = ['sample']\npreview = true") == {*default, "sample-crash"}
    assert active(tmp_path, "select = ['sample-crash']") == {"sample-crash"}
    assert active(tmp_path, "ignore = ['sample-print']") == default - {"sample-print"}
    assert active(tmp_path, "select = ['sample-print']\nignore = ['sample']") == {"sample-print"}


def test_options_and_per_path_ignores(tmp_path):
    settings = """
        [rules.sample-print]
        function = "show"
        [per-path-ignores]
        "scripts/" = ["sample-print"]
        "test_*.py" = ["sample"]
    """
    names = ["a.py", "scripts/b.py", "deep/test_c.py"]
    write_project(
        tmp_path, dict.fromkeys(names, "print()\nshow()\n") | {"smellscan.toml": settings}
    )
    assert places(scan_project(tmp_path, ["sample-print"])) == [("a.py", 2, "sample-print")]


def test_a_file_that_does_not_parse_is_mentioned_whatever_is_selected(tmp_path):
    result = scan_project(write_project(tmp_path, {"a.py": "A = 1\n)"}), ["sample"])
    assert [gap.message for gap in result.findings] == [
        "`a.py` is not checked: syntax error on line 2"
    ]


def test_a_crash_names_the_rule_and_file_and_keeps_the_rest(tmp_path, monkeypatch):
    monkeypatch.delenv("SMELLSCAN_TRACEBACK")
    write_project(tmp_path, {"a.py": "print()\ncrash()\n", "b.py": "print()\n"})
    for _ in range(2):
        result = make_scanner(tmp_path, ["sample-crash", "sample-print"]).scan()
        assert result.failures == ("rule sample-crash failed on a.py: KeyError: 'crash'",)
        assert places(result) == [("a.py", 1, "sample-print"), ("b.py", 1, "sample-print")]
