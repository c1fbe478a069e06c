"""What the structure rules tell the reader to do: parts, groups and imports to cut."""

import json

import pytest
from support import (
    REPOSITORY,
    build_program,
    read_project,
    run_smellscan,
    scan_project,
    write_project,
)

from smellscan.program.store.masks import file_mask
from smellscan.rules.structure.god_manager import GodManager, GodManagerOptions

FIXTURES = REPOSITORY / "fixtures" / "structure"


def long_method(folder, source, limit):
    settings = f"[rules.long-method]\nmax-statements = {limit}\n"
    write_project(folder, {"smellscan.toml": settings, "example.py": source})
    [finding] = scan_project(folder, ["long-method"]).findings
    return [step.text for step in finding.evidence]


def test_parts_have_their_inputs_and_outputs(tmp_path):
    source = """\
        def invoice(order, rates):
            net = 0
            for line in order.lines:
                price = line.price * line.count
                if line.count >= 10:
                    price = price * 9 // 10
                net += price

            rate = rates.get(order.country, 0)
            if order.is_exempt:
                rate = 0
            tax = net * rate // 100
            order.total = net + tax
    """
    assert long_method(tmp_path, source, 10) == [
        "lines 2-7 (6 statements) take `order`, and give `net`",
        "lines 9-13 (5 statements) take `order`, `rates` and `net`, and give nothing",
    ]


def test_part_inside_a_loop_carries_its_state_and_leaves_jumps_behind(tmp_path):
    source = """\
        def smooth(readings, out):
            last = 0
            for reading in readings:
                if reading is None:
                    continue
                step = reading - last
                step = min(step, 5)
                step = max(step, -5)
                last = last + step
                out.append(last)
    """
    assert long_method(tmp_path, source, 8) == [
        "lines 6-10 (5 statements) take `out`, `last` and `reading`, and give `last`"
    ]


def test_last_step_of_a_loop_returns_where_it_continued(tmp_path):
    source = """\
        def ship(orders, out):
            out.clear()
            out.open()
            for order in orders:
                out.count(order)

                if order.is_held:
                    continue
                label = order.label()
                if not label:
                    continue
                out.append(label)
    """
    assert long_method(tmp_path, source, 8) == [
        "lines 7-12 (6 statements) take `out` and `order`, "
        "return in place of `continue` at lines 8 and 11, and give nothing"
    ]


def test_parts_end_where_comments_begin_stages(tmp_path):
    stages = (f"    # Stage {n}\n" + "    out.pop()\n" * size for n, size in enumerate([23, 9, 17]))
    parts = long_method(tmp_path, "def work(out):\n" + "".join(stages), 30)
    assert [part.split()[1] for part in parts] == ["3-25", "27-35", "37-53"]


def test_part_that_returns_on_one_path_gives_its_outputs_on_the_other(tmp_path):
    source = """\
        def fee(order, log):
            weight = order.grams // 100
            if weight > 300:
                return None
            price = weight * 3

            global LAST
            LAST = price
            log.append(price)
    """
    assert long_method(tmp_path, source, 6) == [
        "lines 2-5 (4 statements) take `order`, may end the function at line 4, "
        "and otherwise give `price`"
    ]


def test_asking_whether_one_name_is_set_pins_only_that_name(tmp_path):
    source = """\
        def send(order, log):
            try:
                weight = order.grams // 100
                price = weight * 3
                log.append(price)
                label = order.label()
            except KeyError:
                log.append(label if "label" in locals() else "")
    """
    assert long_method(tmp_path, source, 5) == [
        "lines 3-5 (3 statements) take `order` and `log`, and give nothing"
    ]


def test_tail_of_an_elif_chain_is_no_part(tmp_path):
    arms = "".join(
        f"    elif key == {number}:\n        if out:\n            out.pop()\n"
        for number in range(9)
    )
    source = f"def press(key, out):\n    if key < 0:\n        out.clear()\n{arms}"
    assert long_method(tmp_path, source, 10) == []


@pytest.mark.parametrize(("count", "is_offered"), [(6, True), (7, False)])
def test_part_takes_at_most_six_values(count, is_offered, tmp_path):
    names = ", ".join(f"arg_{number}" for number in range(count))
    source = f"def work({names}):\n" + f"    max({names})\n" * 12
    assert bool(long_method(tmp_path, source, 10)) == is_offered


def test_groups_are_whole_in_text_and_in_json(tmp_path):
    source = """\
        from abc import ABC, abstractmethod


        class Store(ABC):
            def __init__(self):
                self.log = []

            @abstractmethod
            def put(self, row): ...

            @abstractmethod
            def health(self): ...


        class Memory(Store):
            def __init__(self):
                self.rows, self.tags, self.sent = [], {}, []
            def put(self, row):
                self.rows.append(row)
            def health(self):
                return len(self.sent)
            def delete_by_tag(self, tag):
                self.tags.pop(tag)
            def delete_by_tags(self, tags):
                self.sent.append(tags)
            def retag(self, row):
                self.tags[row] = self.put(row)
            def version(self):
                return 1
    """ + "".join(
        f"        def mail_{word}(self):\n                return self.sent, self.mail_all()\n    "
        for word in ["all", "a", "b", "c", "d", "e", "f", "g"]
    )
    settings = "[rules.god-manager]\nmin-methods=5\nmin-statements=5\nmin-statements-per-method=1\n"
    write_project(tmp_path, {"smellscan.toml": settings, "store.py": source})
    done = run_smellscan("check", "--select=god-manager", "--format=json", cwd=tmp_path)
    [finding] = json.loads(done.stdout)["findings"]
    names = [[method["name"] for method in group["methods"]] for group in finding["groups"]]
    assert sum(map(len, names)) == 15
    for step, some in zip(finding["evidence"], names, strict=True):
        assert all(f"`{name}`" in step["text"] for name in some)
    tagging = finding["groups"][names.index(["delete_by_tag", "delete_by_tags", "retag"])]
    assert (tagging["fields"], tagging["shared_fields"]) == (["tags"], ["sent"])
    assert tagging["calls"] == [{"caller": "retag", "callee": "put"}]
    kept = finding["groups"][-1]
    assert (kept["stays"], kept["required"]) == (True, ["put", "health"])
    assert {"__init__", "put", "health", "version"} <= set(names[-1])
    assert sum(group["statements"] for group in finding["groups"]) == finding["size"] == 15


def test_an_agent_is_told_every_group(tmp_path):
    words = ["mail", "stock", "price", "label", "route", "audit"]
    names = [f"{word}_{'x' * 150}{end}" for word in words for end in ("", "_once", "_twice")]
    methods = (f"    def {name}(self):\n        return self.{name[:4]}\n" for name in names)
    settings = "[rules.god-manager]\nmin-statements = 5\nmin-statements-per-method = 1\n"
    source = "class Hub:\n" + "".join(methods)
    write_project(tmp_path, {"smellscan.toml": settings, "hub.py": source})
    report = run_smellscan("check", "--select=god-manager", "--format=agent", cwd=tmp_path).stdout
    assert report.count("a group of 3 methods") == 6
    assert all(f"`{name}`" in report for name in names)


def test_each_concern_is_a_group(tmp_path):
    write_project(tmp_path, read_project(FIXTURES / "god-manager" / "concerns_injected"))
    [finding] = scan_project(tmp_path, ["god-manager"]).findings
    assert sum(not group.stays for group in finding.groups) >= 4


def test_verdict_on_a_plain_class_outlasts_edits_of_its_users(tmp_path):
    methods = "".join(f"    def get_{n}(self):\n        return {n}\n" for n in range(9))
    users = {f"user_{n}.py": "from plain import Plain\n" for n in range(4)}
    program = build_program(tmp_path, {"plain.py": "class Plain:\n" + methods, **users})
    with program.tracker.recording() as consulted:
        module = program.project.module("plain.py")
        assert not list(GodManager(GodManagerOptions()).check(module, program))
    assert consulted.mask & file_mask("plain.py")
    assert not any(consulted.mask & file_mask(path) for path in users)


def test_groups_follow_calls_and_fields(tmp_path):
    source = """\
        class Desk:
            def enrol(self, name):
                self.people.append(self.tidy(name))
            def tidy(self, name):
                return name.strip()
            def roster(self):
                return sorted(self.people)
            def charge(self, cents):
                self.ledger.append(cents)
            def balance(self):
                return sum(self.ledger)
    """
    settings = "[rules.god-manager]\nmin-methods=5\nmin-statements=5\nmin-statements-per-method=1\n"
    write_project(tmp_path, {"smellscan.toml": settings, "desk.py": source})
    [finding] = scan_project(tmp_path, ["god-manager"]).findings
    assert [step.text.partition(": ")[2] for step in finding.evidence] == [
        "`enrol`, `tidy` and `roster`; it owns `people`",
        "`charge` and `balance`; it owns `ledger`",
    ]


def test_cut_is_the_import_that_breaks_every_cycle(tmp_path):
    files = {
        "a.py": "import b\nimport c\n",
        "b.py": "import d\n",
        "c.py": "import d\n",
        "d.py": "import a\n\ndef run():\n    return a\n",
    }
    [finding] = scan_project(write_project(tmp_path, files), ["import-cycle"]).findings
    assert str(finding.location) == "d.py:1"
    assert finding.message.endswith("d -> a -> b -> d; 4 modules are tangled in all")


def test_every_import_to_cut_is_named(tmp_path):
    files = {
        "hub.py": "import left\nimport right\n\nPARTS = [left, right]\n",
        "left.py": "import hub\n\n\ndef run(hub: 'hub.Part'):\n    return hub\n",
        "right.py": "import hub\n\n\ndef run():\n    return hub.PARTS\n",
    }
    [finding] = scan_project(write_project(tmp_path, files), ["import-cycle"]).findings
    assert finding.location.path == "left.py"
    assert finding.help.endswith("under `TYPE_CHECKING`; with 1 more cut, no cycle is left")
    assert finding.evidence[-1].location.path == "right.py"
    assert finding.evidence[-1].text.startswith("cut this import too: 1 function needs `hub`")


def test_duplicates_give_each_block_and_what_varies(tmp_path):
    write_project(tmp_path, read_project(FIXTURES / "duplicate-logic" / "top_level_of_scripts"))
    [finding] = scan_project(tmp_path, ["duplicate-logic"]).findings
    [copy] = finding.evidence
    extents = [(one.path, one.line, one.end_line) for one in (finding.extent, copy.extent)]
    assert extents == [("by_city.py", 4, 10), ("by_shop.py", 4, 10)]
    assert finding.help.endswith("what varies is `'city'`")


def test_cut_spares_an_import_that_is_used_on_load(tmp_path):
    files = {
        "base.py": "import left\nimport right\n\nPARTS = [left, right]\n",
        "left.py": "import base\n\n\ndef run():\n    return base.PARTS\n",
        "right.py": "import hub\n\nHUB = hub\n",
        "hub.py": "import base\n\nBASE = base\n",
    }
    write_project(tmp_path, files)
    [finding] = scan_project(tmp_path, ["import-cycle"]).findings
    assert finding.location.path == "left.py"


def test_inherited_method_is_no_field_of_a_group(tmp_path):
    settings = "min-methods = 2\nmin-statements = 2\nmin-statements-per-method = 1\n"
    source = """\
        class Base:
            def __init__(self):
                self.rows = []

            def clean(self, row):
                return row


        class Sheet(Base):
            def add_row(self, row):
                self.rows.append(self.clean(row))

            def drop_row(self, row):
                self.rows.remove(self.clean(row))


        class Other(Base):
            pass
    """
    files = {"smellscan.toml": "[rules.god-manager]\n" + settings, "sheet.py": source}
    write_project(tmp_path, files)
    findings = scan_project(tmp_path, ["god-manager"]).findings
    [sheet] = (one for one in findings if "`Sheet`" in one.message)
    assert sheet.evidence[0].text.endswith("it owns `rows`; it would call out to `clean`")


@pytest.mark.parametrize(("action", "is_exact"), [("send", True), ("store", False)])
def test_copies_whose_closures_differ_are_not_exact(tmp_path, action, is_exact):
    function = """
def {}(client, name):
    def attempt():
        return client.{}(name)

    session = client.open(name)
    for delay in session.delays():
        result = session.retry(attempt, delay)
        if result.is_done():
            session.record(result)
            return result.value()
"""
    source = function.format("first", "send") + function.format("second", action)
    write_project(tmp_path, {"jobs.py": source})
    [finding] = scan_project(tmp_path, ["duplicate-logic"]).findings
    assert ("small differences" not in finding.message) == is_exact
