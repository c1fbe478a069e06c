// The list of findings, with its search and filters.

const FINDINGS_PER_PAGE = 40;
const ruleSummaries = new Map(report.rules);
const searchTexts = new Map(report.findings.map((finding) => [finding, searchText(finding)]));
let narrowing = null; // a filter set from a figure: { label, accepts }

function searchText(finding) {
  const steps = [...finding.trace, ...finding.evidence].map((step) => `${step.text} ${step.path ?? ""}`);
  const own = [finding.rule, finding.message, placeOf(finding), finding.symbol, finding.marked.join("")];
  return [...own, ...steps].join("\n").toLowerCase();
}

function setUpFindings() {
  const byRule = groupBy(report.findings, (finding) => finding.rule);
  replace(byId("rule"), html("option", { value: "" }, "All rules"),
    [...byRule.keys()].sort().map((rule) => html("option", { value: rule }, `${rule} (${byRule.get(rule).length})`)));
  replace(byId("levels"), LEVELS.map((level) =>
    html("label", {}, html("input", { type: "checkbox", name: level, checked: "" }), ` ${level}s`)));
  filled(byId("filters"), {
    input: drawFindings,
    submit: (event) => event.preventDefault(),
    reset: (event) => {
      event.preventDefault();
      setFilters({});
    },
  }, []);
  byId("place").addEventListener("click", () => {
    narrowing = null;
    drawFindings();
    byId("search").focus();
  });
  drawFindings();
}

function setFilters({ rule = "", only = null }) {
  byId("search").value = "";
  byId("rule").value = rule;
  for (const level of LEVELS) byId("filters").elements[level].checked = true;
  narrowing = only;
  drawFindings();
}

/** Jumps to the list, showing only some findings. */
function showFindings(filters) {
  setFilters(filters);
  byId("findings").scrollIntoView();
  (byId("finding-list").querySelector("summary") ?? byId("search")).focus({ preventScroll: true });
}

function showFinding(wanted) {
  showFindings({ only: { label: placeOf(wanted), accepts: (finding) => finding === wanted } });
}

function showFile(path) {
  showFindings({ only: { label: path, accepts: (finding) => finding.path === path } });
}

function drawFindings() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const rule = byId("rule").value;
  const levels = LEVELS.filter((level) => byId("filters").elements[level].checked);
  const shown = report.findings.filter((finding) =>
    levels.includes(finding.level) && (!rule || finding.rule === rule)
    && (!narrowing || narrowing.accepts(finding))
    && words.every((word) => searchTexts.get(finding).includes(word)));
  byId("place").hidden = !narrowing;
  byId("place").textContent = narrowing ? `Only ${narrowing.label} \u00d7` : "";
  byId("shown").textContent = `${figure(shown.length)} of ${counted(report.findings.length, "finding")}`;
  appendPaged(replace(byId("finding-list")), shown, FINDINGS_PER_PAGE,
    (finding) => foldedRow(finding, findingBody, shown.length <= 3));
}

function findingBody(finding) {
  const labelled = (label, content) => html("p", {}, html("b", {}, `${label}: `), content);
  const steps = (title, tag, list) => (list.length ? [html("h3", {}, title), html(tag, {}, list.map(stepItem))] : []);
  return [
    excerpt(finding),
    ...steps("Trace", "ol", finding.trace),
    ...steps("Evidence", "ul", finding.evidence),
    finding.help && labelled("Help", prose(finding.help)),
    finding.fix && labelled("Fix", prose(finding.fix)),
    finding.reproduce && labelled(finding.confirmed ? "Reproduced" : "Reproduce", html("code", {}, finding.reproduce)),
    html("p", { class: "hint" }, prose(ruleSummaries.get(finding.rule) ?? "")),
  ];
}

function excerpt(finding) {
  const [before, marked, after] = finding.marked;
  const lines = [-2, -1, 0, 1, 2].map((step) => finding.line + step)
    .filter((line) => sourceLine(finding.path, line) !== undefined);
  return sourceTable(lines.map((line) => html("tr", {}, sourceCells(line,
    line === finding.line ? [before, html("mark", {}, marked), after] : sourceLine(finding.path, line)))));
}

function stepItem(step) {
  const code = sourceLine(step.path, step.line)?.trim();
  return html("li", {}, prose(step.text),
    step.path && html("span", { class: "where" }, ` ${placeOf(step)}`),
    code && sourceTable(html("tr", {}, sourceCells(step.line, code))));
}
