"""The HTML report, in headless Chromium."""

import sys

import pytest
from hosts import require
from msgspec.structs import replace
from notebooks import notebook
from playwright.sync_api import expect, sync_playwright
from support import run_smellscan, scan_project, write_project

from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.location import Location
from smellscan.core.result import Graph, ScanResult
from smellscan.core.rule_info import RuleInfo
from smellscan.report.html import data, render

MARKUP = "</script><!-- <img src=x onerror=\"document.title='ran'\"> &amp; $data"
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]
SOURCES = {
    "app/db.py": ["import app.web", "name = input()", "run('é😀' + name)", *[""] * 297],
    "app/web.py": ["import app.db", "class Manager:", "    a = load(1)", "    save(a)", *[""] * 96],
    "jobs/copy.py": ["b = load(1)", "audit()", "save(b)", *[""] * 97],
    "jobs/<b>.py": [f"x = '''{MARKUP}\u202e'''", *[""] * 99],
}


def at(path, line, column=1, end_line=None, end_column=2):
    return Location(path, line, column, end_line or line, end_column)


def finding(rule, level, message, location, **details):
    return Finding(rule=rule, level=Level(level), message=message, location=location, **details)


FINDINGS = (
    finding(
        "import-cycle",
        "note",
        "Two modules import each other",
        at("app/db.py", 1),
        evidence=(Evidence("and back", at("app/web.py", 1)),),
    ),
    finding(
        "string-built-sql",
        "error",
        "`name` reaches a query",
        at("app/db.py", 3, 12, end_column=16),
        trace=(Evidence("typed by the user", at("app/db.py", 2)),),
        help="pass it as a parameter",
    ),
    finding("god-manager", "warning", "Does too much", at("app/web.py", 2, 7, end_column=14)),
    finding(
        "diverged-copies",
        "note",
        "The copies differ",
        at("app/web.py", 3),
        extent=at("app/web.py", 3, end_line=4),
        evidence=(Evidence("a copy", at("jobs/copy.py", 1), at("jobs/copy.py", 1, end_line=3)),),
    ),
    finding("unknown-key", "warning", MARKUP, at("jobs/<b>.py", 1), help=f"`{MARKUP}`"),
)
GRAPH = Graph(
    {"app.db": "app/db.py", "app.web": "app/web.py", "jobs.copy": "jobs/copy.py", "os": ""},
    (("app.db", "app.web"), ("app.web", "app.db"), ("jobs.copy", "app.db"), ("app.db", "os")),
)


def result(root, findings=FINDINGS, sources=SOURCES, graph=GRAPH, rules=(), **fields):
    return ScanResult(
        root=root,
        findings=findings,
        rules=rules,
        environment="Python <i>3</i>",
        line_counts={path: len(lines) for path, lines in sources.items()},
        source_lines=sources.__getitem__,
        import_graph=graph,
        **fields,
    )


@pytest.fixture(scope="module")
def browser():
    executable = require("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report. A script error, a blocked resource or a request fails the test."""
    page = browser.new_page(viewport={"width": 1400, "height": 900}, offline=True)
    file = tmp_path / "report.html"
    problems = []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda sent: sent.url == file.as_uri() or problems.append(sent.url))

    def show(text=None, address=""):
        file.write_text(text or render(result(tmp_path)), encoding="utf-8")
        page.goto("about:blank")
        page.goto(file.as_uri() + address)
        return page

    yield show
    page.close()
    assert problems == []


def rows(page):
    return page.locator("#finding-list summary")


def test_scanned_text_stays_text(show, tmp_path):
    page = show(render(result(tmp_path / "<u>name")))
    page.get_by_role("button", name="jobs/<b>.py: 100 lines").click()
    expect(rows(page)).to_contain_text(MARKUP)
    expect(page.locator("#finding-list .source")).to_contain_text(MARKUP + "\\u202e")
    assert page.locator("img, i, u").count() == 0
    assert page.title() == "<u>name: smellscan report"


def test_first_fix_leads_to_its_source_and_trace(show):
    page = show()
    first = page.locator("#priorities li").first
    expect(first).to_contain_text("string-built-sql")
    first.get_by_role("button").click()
    body = page.locator("#finding-list .body")
    expect(body.locator("mark")).to_have_text("name")
    expect(body.locator("ol li")).to_contain_text("typed by the user app/db.py:22name = input()")
    expect(body).to_contain_text("pass it as a parameter")


def test_findings_are_filtered_and_searched(show):
    page = show()
    expect(rows(page)).to_have_count(5)
    page.keyboard.press("/")
    page.keyboard.type("WEB.py differ")
    expect(rows(page)).to_contain_text(["The copies differ"])
    expect(rows(page)).to_have_count(1)
    page.get_by_role("button", name="Clear").click()
    page.get_by_label("notes", exact=True).uncheck()
    expect(rows(page)).to_have_count(3)
    page.get_by_label("Rule", exact=True).select_option("god-manager")
    expect(page.locator("#shown")).to_have_text("1 of 5 findings")


def test_treemap_shows_size_and_worst_level_and_works_by_keyboard(show):
    page = show()
    large, small = (page.locator(f'#treemap [title^="app/{name}.py"]') for name in ("db", "web"))
    areas = [box["width"] * box["height"] for box in (large.bounding_box(), small.bounding_box())]
    assert areas[0] / areas[1] == pytest.approx(3, rel=0.01)
    expect(large).to_have_class("tile error")
    expect(small).to_have_class("tile warning")
    page.locator("#priorities button").last.focus()
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#map-trail")).to_have_text("whole project / app")
    for key in ("Escape", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#place")).to_contain_text("Only app/db.py")
    expect(rows(page).first).to_be_focused()


def test_graph_marks_cycles_and_managers_and_traces_imports(show):
    page = show()
    expect(page.locator("#graph .module.cycle text")).to_have_text(["app/db", "app/web"])
    expect(page.locator("#graph .module.manager text")).to_have_text(["app/web"])
    expect(page.locator("#graph .edge")).to_have_count(3)
    expect(page.locator("#graph .edge.cycle")).to_have_count(2)
    page.locator("#graph-marks button").first.focus()
    for key in ("Shift+Tab", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.locator("#graph-detail")).to_contain_text("Imported by 2app/web.pyjobs/copy.py")
    expect(page.locator("#graph .traced.incoming")).to_have_count(2)


def test_graph_of_500_modules_names_its_folders_and_opens_them(show, tmp_path):
    paths = [f"big/part{number // 25:02}/m{number:03}.py" for number in range(500)]
    edges = tuple((path, paths[(number * 7 + 1) % 500]) for number, path in enumerate(paths))
    graph = Graph({path: path for path in paths}, edges)
    page = show(render(result(tmp_path, (), dict.fromkeys(paths, ("",)), graph)))
    expect(page.locator("#graph .module")).to_have_count(500)
    expect(page.locator("#graph text")).to_have_text([f"part{n:02}/" for n in range(20)])
    page.locator("#graph text", has_text="part05/").click()
    names = page.locator("#graph .module:not(.outside) text")
    expect(names).to_have_text([f"m{n}" for n in range(125, 150)])


def test_clones_are_aligned_with_their_differences_marked(show):
    lines = show().locator("#clone-list tr")
    assert [line.locator("td").all_text_contents() for line in lines.all()] == [
        ["3", "a = load(1)", "1", "b = load(1)"],
        ["", "", "2", "audit()"],
        ["4", "save(a)", "3", "save(b)"],
    ]
    expect(lines.locator("mark")).to_have_text(["a", "b", "a", "b"])


def test_packages_are_plotted_by_size_and_findings(show):
    page = show()
    app, jobs = (page.locator("#plot circle", has_text=name) for name in ("app:", "jobs:"))
    assert app.bounding_box()["x"] > jobs.bounding_box()["x"]
    assert app.bounding_box()["y"] < jobs.bounding_box()["y"]
    expect(page.locator("#package-table tr").nth(1).locator("td")).to_have_text(
        ["app", "400", "4", "10.0"]
    )
    jobs.click()
    expect(rows(page)).to_have_count(2)  # its own, and the clone that it holds a copy of


def test_theme_follows_the_system_until_switched(show):
    page = show()
    light, dark = "rgb(245, 246, 248)", "rgb(17, 20, 25)"
    expect(page.locator("body")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", dark)
    page.get_by_role("button", name="Switch theme").press("Enter")
    expect(page.locator("body")).to_have_css("background-color", light)


def test_long_list_comes_a_page_at_a_time(show, tmp_path):
    many = tuple(finding("r", "note", "m", at("app/db.py", line)) for line in range(1, 51))
    page = show(render(result(tmp_path, many)))
    expect(rows(page)).to_have_count(40)
    page.get_by_role("button", name="Show more (10 left)").press("Enter")
    expect(rows(page).nth(40)).to_be_focused()


def test_only_a_whole_scan_says_that_there_is_nothing_to_fix(show, tmp_path):
    page = show(render(result(tmp_path, ())))
    expect(page.locator("#priorities")).to_have_text("Nothing to fix.")
    expect(page.locator("#clone-list")).to_have_text("None reported.")


@pytest.mark.parametrize(
    ("fields", "limit"),
    [
        ({"sources": {}, "graph": None}, "No file was checked."),
        ({"rules_off": ("bad-call",)}, "Not run: bad-call."),
        ({"baselined": 2}, "2 findings already known"),
        ({"hidden": 1, "min_level": "error"}, "1 finding below error level"),
        ({"failures": ("a rule crashed",)}, "incomplete"),
    ],
)
def test_a_partial_scan_says_what_it_lacks(show, tmp_path, fields, limit):
    priorities = show(render(result(tmp_path, (), **fields))).locator("#priorities")
    expect(priorities).to_contain_text(limit)
    expect(priorities).not_to_contain_text("Nothing to fix")


def test_a_real_scan_with_select_does_not_pass_for_a_whole_one(show, tmp_path):
    write_project(tmp_path, {"a.py": "import json\njson.nothing\n"})
    page = show(run_smellscan("--format", "html", "--select", "long-method", cwd=tmp_path).stdout)
    expect(page.locator("#priorities")).to_contain_text("Only these rules ran: long-method")
    expect(page.locator("#priorities")).not_to_contain_text("Nothing to fix")
    expect(page.locator("#clone-list")).to_have_text("Not looked for in this scan.")
    expect(page.locator("#graph-marks")).to_contain_text("import-cycle did not run")


def test_fix_first_goes_by_harm_and_knows_no_rule_by_name(show, tmp_path):
    ranked = [
        ("error", "structure", 1),
        ("warning", "security", 1),
        ("warning", "wiring", 2),
        ("warning", "reliability", 1),
        ("warning", "reliability", 9),
        ("warning", "house", 3),
        ("warning", "structure", 30),
        ("note", "security", 40),
    ]
    rules, findings = [], []
    for index, (level, family, count) in reversed(list(enumerate(ranked))):
        rules.append(RuleInfo(name=f"r{index}", family=family, level=Level(level)))
        findings += [finding(f"r{index}", level, "m", at("app/db.py", 1))] * count
    page = show(render(result(tmp_path, findings, rules=rules)))
    expect(page.locator("#priorities b")).to_have_text([f"r{index}" for index in range(7)])


def clone(root, *copies):
    """The report of one clone, whose copies are whole files."""
    sources = {f"copy{index}.py": lines for index, lines in enumerate(copies)}
    first, *others = (at(path, 1, end_line=len(lines)) for path, lines in sources.items())
    steps = tuple(Evidence("a copy", place, place) for place in others)
    found = finding("duplicate-logic", "warning", "Repeated", first, extent=first, evidence=steps)
    return render(result(root, (found,), sources, None))


def differences(page):
    return page.locator("#clone-list .differs:not(.number)").all_text_contents()


@pytest.mark.parametrize("length", [200, data.MAX_BLOCK_LINES + 50])
def test_long_copies_differ_only_where_they_do(show, tmp_path, length):
    body = [f"v{number} = f{number}()" for number in range(length)]
    page = show(clone(tmp_path, ["start", *body], ["start", "# one", "# two", *body]))
    assert differences(page) == ["# one", "# two"]
    is_cut = length > data.MAX_BLOCK_LINES
    expect(page.get_by_text("Only the start of these copies")).to_have_count(int(is_cut))
    if not is_cut:
        page.get_by_role("button", name="Show 192 equal lines").click()
        expect(page.locator("#clone-list tr")).to_have_count(length + 3)


def test_operand_order_and_indentation_are_marked(show, tmp_path):
    left = ["if due:", "    left = paid - owed", "    send()"]
    right = ["    if due:", "        left = owed - paid", "    send()"]
    lines = show(clone(tmp_path, left, right)).locator("#clone-list tr")
    marks = [line.locator("mark").all_text_contents() for line in lines.all()]
    assert marks[0] == [] and marks[2] == ["    "]
    assert len(marks[1]) == 4 and "left" not in marks[1]


def test_text_of_a_string_is_no_difference_of_indentation(show, tmp_path):
    copies = ([f"{margin}run('''", "text", f"{margin}''')"] for margin in ("    ", " " * 8))
    assert differences(show(clone(tmp_path, *copies))) == []


def test_the_map_counts_a_clone_in_the_file_of_each_copy(show, tmp_path):
    page = show(clone(tmp_path, *[["a()", "b()"]] * (data.MAX_COPIES + 1)))
    expect(page.locator("#treemap .tile.warning")).to_have_count(data.MAX_COPIES + 1)
    page.locator(f'#treemap [title^="copy{data.MAX_COPIES}.py"]').click()
    expect(rows(page)).to_contain_text(["Repeated"])


def test_a_duplicate_leads_to_its_comparison_and_back(show, tmp_path):
    small = FINDINGS[3]
    larger = [replace(small, message="Larger", extent=at("app/db.py", 1, end_line=9))] * 20
    page = show(render(result(tmp_path, (*larger, small))))
    rows(page).last.click()
    page.get_by_role("button", name="Compare the copies").click()
    opened = page.locator("#clone-list details[open]")
    expect(opened.locator("summary")).to_contain_text("The copies differ")
    expect(opened.locator("summary")).to_be_focused()
    expect(opened.locator(".comparison")).to_be_in_viewport()
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Compare the copies")).to_be_focused()


def test_filters_are_in_the_address_and_back_undoes_them(show):
    page = show()
    page.get_by_label("notes", exact=True).uncheck()
    page.get_by_label("Search findings").press_sequentially("too much")
    assert page.url.endswith("#findings?search=too+much&hide=note")
    page.reload()
    expect(page.get_by_label("Search findings")).to_have_value("too much")
    expect(rows(page)).to_have_count(1)
    expect(rows(page)).to_be_in_viewport()
    page.go_back()
    expect(rows(page)).to_have_count(3)
    page.go_back()
    expect(rows(page)).to_have_count(5)
    expect(page.get_by_label("notes", exact=True)).to_be_checked()


def test_folders_are_in_the_address(show):
    page = show()
    page.locator('#treemap [title^="jobs/:"]').click()
    page.locator("#graph .band", has_text="app/").press("Enter")
    page.get_by_role("link", name="Packages").click()
    page = show(address=page.url[page.url.index("#") :])
    expect(page.locator("#map-trail")).to_have_text("whole project / jobs")
    expect(page.locator("#graph-trail")).to_have_text("whole project / app")
    expect(page.locator("#packages h2")).to_be_in_viewport()
    page.locator("#map-trail button").click()
    page.go_back()
    expect(page.locator("#map-trail")).to_have_text("whole project / jobs")


def test_a_link_to_an_open_finding_holds_in_a_later_report(show, tmp_path):
    many = [
        finding("r", "note", f"m{n}", at("app/db.py", n), fingerprint=f"f{n}") for n in range(1, 60)
    ]
    page = show(render(result(tmp_path, many[20:])))
    rows(page).filter(has_text="m55").click()
    page = show(render(result(tmp_path, many)), page.url[page.url.index("#") :])
    opened = page.locator("#finding-list details[open] summary")
    expect(opened).to_contain_text("m55")
    expect(opened).to_be_in_viewport()


def test_the_chosen_copy_is_in_the_address(show, tmp_path):
    page = show(clone(tmp_path, ["a()"], ["b()"], ["c()"]))
    page.get_by_label("Copy to compare with").select_option(index=1)
    page.reload()
    assert differences(page) == ["a()", "c()"]


@pytest.mark.parametrize("key", ["finding", "file", "package", "rule", "search"])
def test_an_address_that_fits_nothing_says_so(show, key):
    page = show(
        address=f"#findings?{key}=<img src=y>%zz&map=gone/&graph=gone/&clone=gone&__proto__=1"
    )
    expect(page.locator("#finding-list")).to_contain_text("Nothing matches")
    assert page.locator("img").count() == 0
    page.get_by_role("button", name="Show all findings").click()
    expect(rows(page)).to_have_count(5)


def test_one_key_leads_back_from_a_finding(show):
    page = show()
    origin = page.locator("#priorities button").nth(1)
    origin.press("Enter")
    expect(rows(page)).to_be_focused()
    page.keyboard.press("Escape")
    expect(origin).to_be_focused()
    expect(origin).to_be_in_viewport()
    origin.press("Enter")
    page.get_by_role("button", name="Clear").click()
    page.get_by_role("button", name="Back to \u201cFix first").click()
    expect(origin).to_be_focused()


@pytest.mark.parametrize("width", [1400, 390])
def test_the_filters_stay_put_as_the_list_shrinks(show, tmp_path, width):
    many = [finding("r", "note", "m", at("app/db.py", line)) for line in range(1, 51)]
    page = show(render(result(tmp_path, many)))
    page.set_viewport_size({"width": width, "height": 900})
    page.get_by_role("link", name="Findings").click()
    search = page.get_by_label("Search findings")
    before = search.bounding_box()
    search.fill("no such words")
    expect(page.locator("#finding-list")).to_contain_text("Nothing matches")
    assert search.bounding_box() == before


def test_a_cycle_stays_whole_and_bright_in_an_open_folder(show, tmp_path):
    loop = ["a/one.py", "b/two.py", "c/three.py", "d/four.py"]
    edges = (*zip(loop, [*loop[1:], loop[0]], strict=True), ("a/aside.py", "b/two.py"))
    sources = dict.fromkeys([*loop, "a/aside.py"], ("",))
    steps = tuple(Evidence("then", at(path, 1)) for path in loop[1:])
    cycle = finding("import-cycle", "note", "A loop", at(loop[0], 1), evidence=steps)
    page = show(render(result(tmp_path, (cycle,), sources, Graph({p: p for p in sources}, edges))))
    page.locator("#graph .band", has_text="a/").press("Enter")
    expect(page.locator("#graph-trail")).to_have_text("whole project / a")
    expect(page.locator("#graph .edge.traced")).to_have_count(1)
    expect(page.locator("#graph .edge.cycle")).to_have_count(4)
    for edge in page.locator("#graph .edge.cycle").all():
        expect(edge).to_have_css("stroke-opacity", "0.9")


def test_a_phone_needs_no_sideways_scrolling_and_reads_clones_in_one_column(show, tmp_path):
    name = "unbroken_" * 12
    sources = {f"{name}/{name}{n}.py": ["same()", f"{name}({n})"] for n in range(3)}
    first, *others = (at(path, 1, end_line=2) for path in sources)
    steps = tuple(Evidence(name, place, place) for place in others)
    found = [
        finding("duplicate-logic", "warning", name, first, extent=first, evidence=steps),
        finding(name, "note", f"`{name}`", first, help=name),
    ]
    graph = Graph({path: path for path in sources}, ((first.path, others[0].path),))
    page = show()
    page.set_viewport_size({"width": 390, "height": 844})
    show(
        render(result(tmp_path / name, found, sources, graph, notices=(name,))),
        f"#findings?file={first.path}",
    )
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    code = page.locator("#clone-list td:not(.number):visible")
    expect(code).to_have_text(["same()", f"{name}(0)", f"{name}(1)"])
    assert all(cell.bounding_box()["width"] > 280 for cell in code.all())


def test_command_reports_a_real_scan(show, tmp_path):
    files = {
        "pyproject.toml": "",
        "first.py": f"import json\nimport second\njson.nothing('''{MARKUP}''')\n",
        "second.py": "import first\n",
    }
    write_project(tmp_path, files)
    options = ["--format", "html", "--preview", "--python", sys.executable]  # for so mild a cycle
    page = show(run_smellscan(*options, cwd=tmp_path).stdout)
    expect(page.locator("#graph .module.cycle text")).to_have_text(["first", "second"])
    expect(page.locator("#finding-list .source").first).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0


def test_a_notebook_shows_its_cell_with_the_cell_s_line_numbers(show, tmp_path):
    data = notebook("import json", "!ls\njson.parse(1)", "print(1)")
    page = show(render(scan_project(write_project(tmp_path / "p", {"n.ipynb": data}))))
    expect(page.locator("#priorities li").first).to_contain_text("n.ipynb:cell 2:2")
    page.locator("#priorities li").first.get_by_role("button").click()
    expect(page.locator("#finding-list .source tr")).to_have_text(["1!ls", "2json.parse(1)"])
