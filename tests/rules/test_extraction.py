"""long-method's parts, extracted exactly as stated, leave code that compiles and does the same."""

import ast
import json
import random
import subprocess
import sys
import sysconfig
from contextlib import suppress
from itertools import product
from pathlib import Path

from extraction import FUNCTIONS, extracted, unbound_names
from support import LIBRARIES, REPOSITORY, read_project, run_smellscan, write_project

VARIABLES = "abcde"


def advice(folder, files, limit):
    """The findings of the installed command, by file."""
    settings = f"[rules.long-method]\nmax-statements = {limit}\n"
    write_project(folder, {"smellscan.toml": settings, **files})
    done = run_smellscan("check", "--select=long-method", "--format=json", "--jobs=1", cwd=folder)
    report = json.loads(done.stdout)
    assert not report["failures"]
    by_file = {}
    for finding in report["findings"]:
        by_file.setdefault(finding["location"]["path"], []).append(finding)
    return by_file


def parts_in(by_file):
    return [part for found in by_file.values() for finding in found for part in finding["parts"]]


def long_functions(root, count):
    """The text of some functions, each by itself, from files drawn at random."""
    paths = sorted(path for path in root.rglob("*.py") if "test" not in str(path.relative_to(root)))
    paths = [path for path in paths if "site-packages" not in path.relative_to(root).parts]
    random.Random(16).shuffle(paths)
    found = []
    for path in (path for path in paths if 8_000 < path.stat().st_size < 80_000):
        text = path.read_text(errors="replace")
        lines = text.split("\n")
        for top in ast.parse(text).body:
            for node in top.body if isinstance(top, ast.ClassDef) else [top]:
                is_long = isinstance(node, FUNCTIONS) and node.end_lineno - node.lineno > 45
                if is_long and sum(isinstance(it, ast.stmt) for it in ast.walk(node)) > 35:
                    head = [] if node is top else ["class Owner:"]
                    found.append("\n".join([*head, *lines[node.lineno - 1 : node.end_lineno], ""]))
        if len(found) >= count:
            break
    return found


def test_parts_of_real_functions_leave_no_name_unbound(tmp_path):
    roots = Path(sysconfig.get_path("stdlib")), next(LIBRARIES.glob("**/site-packages"))
    sources = [source for root in roots for source in long_functions(root, 40)]
    files = {f"sample_{number}.py": source.encode() for number, source in enumerate(sources)}
    by_file = advice(tmp_path, files, 30)
    for path, findings in by_file.items():
        source = files[path].decode()
        before = unbound_names(ast.parse(source))
        for finding in findings:
            assert unbound_names(extracted(source, [finding])) <= before, (finding, source)
    parts = parts_in(by_file)
    assert len(parts) > 1.75 * len(by_file) >= 120
    assert {part["returns"] for part in parts} == {"never", "sometimes", "always"}


def test_a_forgotten_name_is_noticed(tmp_path):
    source = (REPOSITORY / "fixtures/extraction/orders.py").read_text()
    before = unbound_names(ast.parse(source))
    findings = advice(tmp_path, {"orders.py": source}, 8)["orders.py"]
    pairs = ((finding, part) for finding in findings for part in finding["parts"])
    finding, part = next(pair for pair in pairs if pair[1]["inputs"] and pair[1]["outputs"])
    for side in ("inputs", "outputs"):
        careless = finding | {"parts": [part | {side: []}]}
        assert unbound_names(extracted(source, [careless])) - before


def test_tests_pass_after_the_advice_is_followed(tmp_path):
    files = read_project(REPOSITORY / "fixtures" / "extraction")
    by_file = advice(tmp_path, files, 8)
    findings, parts = by_file["orders.py"], parts_in(by_file)
    assert len(findings) == 6
    assert all(finding["parts"] for finding in findings)
    assert all(any(part[key] for part in parts) for key in ("awaits", "yields", "imports", "exits"))
    (tmp_path / "orders.py").write_text(ast.unparse(extracted(files["orders.py"], findings)))
    done = subprocess.run([sys.executable, "-m", "unittest"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert b"Ran 5 tests" in done.stderr


def random_block(chance, depth, in_loop):
    lines = []
    for _ in range(chance.randint(1, 3) if depth else 9):
        x, y, z = chance.choices(VARIABLES, k=3)
        simple = [f"{x} = {y} + {chance.randint(1, 9)}", f"{x} = {chance.randint(0, 9)}"] * 4
        simple += [
            f"log.append({x})",
            f"{x} += 6 // ({y} % 3)",
            f"{x} = sum([{y} for {y} in (1, {z})])",
        ]
        simple += [f"{x} % 2 and ({y} := {z})", f"later.append(lambda: {x})", f"log.append({x})"]
        simple += [f"if {x} % 5 == 0: return {y}", f"{x} = 1; {y} = 2"]
        simple += [f"if {x} % 2: break", f"if {x} % 3: continue"] * in_loop
        headers = chance.choice(
            [
                [f"if {x} % 2:"],
                [f"if {x} % 2:", "else:"],
                [f"if {x} > 4 and ({z} := {y}):", f"elif {y} % 2:", "else:"],
                [f"for {x} in range({y} % 3):"],
                [f"for _ in range({y} % 3):", "else:"],
                [f"while len(log) < 9 and not log.append({x}):"],
                ["try:", "except ZeroDivisionError:"],
                ["try:", "except ZeroDivisionError:", "else:", "finally:"],
                ["with suppress(ZeroDivisionError):"],
            ]
        )
        if depth > 1 or chance.random() < 0.6:
            lines.append(chance.choice(simple))
            continue
        for header in headers:
            loops = in_loop or header.startswith(("for", "while"))
            lines += [header, *("    " + line for line in random_block(chance, depth + 1, loops))]
    return lines


def outcomes(tree):
    namespace, results = {"suppress": suppress}, []
    exec(compile(tree, "example.py", "exec"), namespace)
    for a, b in product(range(4), repeat=2):
        log, later = [], []
        try:
            result = namespace["work"](a, b, log, later), [read() for read in later]
        except (ZeroDivisionError, NameError) as error:
            result = isinstance(error, NameError)
        results.append((result, log))
    return results


def test_random_functions_do_the_same_after_the_advice_is_followed(tmp_path):
    chance, files = random.Random(16), {}
    for number in range(200):
        body = ["c = a + b", "d = 1", "e = 2" if number % 4 else "if a: e = 2"]
        body += random_block(chance, 0, False)
        body.append(f"return {', '.join(chance.sample(VARIABLES, 2))}")
        files[f"random_{number}.py"] = "\n    ".join(["def work(a, b, log, later):", *body]) + "\n"
    by_file = advice(tmp_path, files, 8)
    assert len(parts_in(by_file)) > 150
    assert any(part["continues"] for part in parts_in(by_file))
    for path, findings in by_file.items():
        before, after = outcomes(ast.parse(files[path])), outcomes(extracted(files[path], findings))
        # A run that reads an unset name is broken already, and may fail at another point.
        pairs = [pair for pair in zip(before, after, strict=True) if pair[0][0] is not True]
        assert all(old == new for old, new in pairs), (files[path], findings[0]["evidence"])
