"""The unit analysis: depth, recursion, conversions, settings and the table of APIs."""

import json
import random
import subprocess
from itertools import permutations

import pytest
from support import (
    LIBRARIES,
    REPOSITORY,
    make_scanner,
    places,
    run_smellscan,
    scan_project,
    write_project,
)

from smellscan.conventions.units.scales import Unit
from smellscan.engine.request import Request

RULE = "unit-mismatch"
DEPTH = 50
TABLE = REPOSITORY / "rules" / "knowledge" / "unit-apis.toml"


def findings(folder, source, **others):
    return scan_project(write_project(folder, {"app.py": source, **others}), [RULE]).findings


def trace_lines(finding):
    return [step.location.line for step in finding.trace]


def test_an_argument_is_followed_down_fifty_calls(tmp_path):
    lines = ["import time", "def main(wait_ms): f1(wait_ms)"]
    lines += [f"def f{n}(x): f{n + 1}(x)" for n in range(1, DEPTH)]
    lines += [f"def f{DEPTH}(x): time.sleep(x)"]

    [finding] = findings(tmp_path, "\n".join(lines))

    assert finding.message == "`wait_ms` is in milliseconds, but `f1` takes seconds"
    assert trace_lines(finding) == [*range(2, DEPTH + 3), DEPTH + 2]


def test_a_result_is_followed_up_fifty_files(tmp_path):
    files = {"m0.py": "def f0(config):\n    return config.wait_ms"}
    for n in range(1, DEPTH):
        files[f"m{n}.py"] = f"from m{n - 1} import f{n - 1}\ndef f{n}(c): return f{n - 1}(c)"
    source = f"import time\nfrom m{DEPTH - 1} import f{DEPTH - 1} as f\ndef g(c): time.sleep(f(c))"

    [finding] = findings(tmp_path, source, **files)

    paths = [step.location.path for step in finding.trace]
    assert paths == ["m0.py", *files, "app.py"]


def test_mutual_recursion_in_both_directions(tmp_path):
    passed, returned = findings(
        tmp_path,
        """
        import time
        def ping(n, gap):
            pong(n - 1, gap) if n else None
        def pong(n, gap):
            ping(n, gap)
            time.sleep(gap)
        def even(n, config):
            return odd(n - 1, config)
        def odd(n, config):
            if n:
                return even(n - 1, config)
            return config.gap_ms
        def main(gap_ms, config):
            ping(3, gap_ms)
            time.sleep(even(4, config))
        """,
    )

    assert (passed.location.line, trace_lines(passed)) == (14, [13, 2, 4, 6])
    assert (returned.location.line, trace_lines(returned)) == (15, [12, 9, 7, 15])


def test_the_evidence_names_the_source_of_each_side(tmp_path):
    [finding] = findings(
        tmp_path,
        '''
        import os
        def fits(path, limit):
            """:param limit: the most to accept, in megabytes"""
            return os.path.getsize(path) / 1024 <= limit
        ''',
    )

    assert [one.text for one in finding.evidence] == [
        "`os.path.getsize(path)` is known to be in bytes",
        "`os.path.getsize(path) / 1024` converts it to kilobytes",
        "the documentation of `limit` says megabytes",
    ]
    assert finding.help.startswith("write `os.path.getsize(path) / 1024**2`")


def test_the_repair_converts_between_any_two_units(tmp_path):
    """Each mended function is run, and must give what the units' definitions do."""
    names = {unit: unit.replace("basis points", "fee_bps") for unit in Unit}
    names = {unit: "x_" + name for unit, name in names.items() if unit is not Unit.POUNDS}
    pairs = [
        (source, target)
        for source, target in permutations(names, 2)
        if source.dimension == target.dimension != "temperature" and source.scale != target.scale
        if Unit.PERCENT not in (source, target)  # a name alone does not say percent
    ]
    sample = [*random.Random(1).sample(pairs, 40), (Unit.DEGREES, Unit.RADIANS)]
    cases = [(source, target, 7 * source.scale / target.scale) for source, target in sample]
    cases += [(Unit.CELSIUS, Unit.FAHRENHEIT, 44.6), (Unit.FAHRENHEIT, Unit.KELVIN, 259.2611111)]
    source = "".join(
        f"def f{n}({names[a]}):\n    {names[b]} = {names[a]}\n    return {names[b]}\n"
        for n, (a, b, _) in enumerate(cases)
    )
    write_project(tmp_path, {"app.py": source})
    options = [tmp_path, "--select", RULE, "--python", LIBRARIES, "--fix"]

    assert run_smellscan(*options).returncode == 1
    assert (tmp_path / "app.py").read_text() == source
    assert run_smellscan(*options, "--unsafe-fixes").returncode == 0

    mended = {}
    exec((tmp_path / "app.py").read_text(), mended)
    results = [mended[f"f{n}"](7) for n in range(len(cases))]
    assert results == pytest.approx([expected for *_, expected in cases])


def test_settings_add_suffixes_and_apis(tmp_path):
    source = """
        import time
        from acme import Motor
        def run(pause_ticks, pause_s):
            time.sleep(pause_ticks)
            Motor().spin(pause_s)
        """
    settings = """
        [tool.smellscan.knowledge.units.suffixes]
        ticks = "milliseconds"

        [[tool.smellscan.knowledge.unit-apis.calls]]
        owners = ["acme.Motor"]
        names = ["spin"]
        takes = { "duration@0" = "milliseconds" }
        """

    assert not findings(tmp_path, source)
    found = findings(tmp_path, source, **{"pyproject.toml": settings})
    assert [one.location.line for one in found] == [4, 5]


def test_an_unknown_unit_in_the_settings_is_an_error(tmp_path):
    settings = '[knowledge.units.suffixes]\nticks = "jiffies"'
    write_project(tmp_path, {"app.py": "x = 1", "smellscan.toml": settings})

    done = run_smellscan(tmp_path, "--select", RULE, "--python", LIBRARIES)

    assert done.returncode == 2
    assert "knowledge.units" in done.stderr and "jiffies" in done.stderr


def test_an_edit_on_either_side_of_a_carried_unit_is_seen(tmp_path):
    use = "import time\nfrom config import GAP\ndef run():\n    time.sleep(GAP)"
    write_project(tmp_path, {"config.py": "GAP_MS = 5\nGAP = GAP_MS", "app.py": "import time"})

    def scan(files):
        write_project(tmp_path, files)
        return places(make_scanner(tmp_path, [RULE]).scan(Request()))

    assert scan({}) == []
    assert scan({"app.py": use}) == [("app.py", 4, RULE)]
    assert scan({"config.py": "GAP_MS = 5\nGAP = GAP_MS / 1000"}) == []


def probe(table):
    script = REPOSITORY / "tests" / "unit_api_probe.py"
    command = [LIBRARIES / "bin" / "python", "-I", script, table]
    done = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_the_table_names_real_callables_and_parameters(tmp_path):
    mistakes = """
[[calls]]
owners = ["asyncio"]
names = ["snooze", "wait_for"]
takes = { "timeout@0" = "seconds" }
"""
    table = tmp_path / "table.toml"
    table.write_text(TABLE.read_text(encoding="utf-8") + mistakes, encoding="utf-8")

    result = probe(table)

    assert result["problems"] == [
        "asyncio has no snooze",
        "asyncio.wait_for does not take timeout@0",
    ]
    assert result["checked"] > 150
