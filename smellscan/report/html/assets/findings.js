// The list of findings, with its search and filters.

const FINDINGS_PER_PAGE = 40;
const ruleSummaries = new Map(report.rules);
const searchTexts = new Map(report.findings.map((finding) => [finding, searchText(finding)]));
const NO_FILTERS = { search: "", rule: "", hide: "", finding: "", file: "", package: "", open: "" };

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
  const filter = (changes, series) => go({ section: "findings", open: "", ...changes }, series);
  filled(byId("filters"), {
    input: ({ target }) => filter({
      search: byId("search").value,
      rule: byId("rule").value,
      hide: LEVELS.filter((level) => !byId("filters").elements[level].checked).join(" "),
    }, target.id),
    submit: (event) => event.preventDefault(),
    reset: (event) => {
      event.preventDefault();
      filter(NO_FILTERS);
    },
  }, []);
  byId("place").addEventListener("click", () => {
    filter({ finding: "", file: "", package: "" });
    byId("search").focus();
  });
  addView(Object.keys(NO_FILTERS), drawFindings);
}

/** Jumps to the list, showing only some findings. */
function showFindings(filters) {
  jump({ section: "findings", ...NO_FILTERS, ...filters });
}

function showFinding(finding) {
  showFindings({ finding: finding.id });
}

function showFile(path) {
  showFindings({ file: path });
}

/** The filter that was set from a figure, if there is one. */
function narrowing() {
  if (address.finding) {
    const wanted = report.findings.find(({ id }) => id === address.finding);
    return { label: wanted ? placeOf(wanted) : "a finding that this report lacks", accepts: (finding) => finding === wanted };
  }
  if (address.file) return { label: address.file, accepts: ({ paths }) => paths.includes(address.file) };
  return address.package
    && { label: address.package, accepts: ({ paths }) => paths.some((path) => packageOf(path) === address.package) };
}

function drawFindings() {
  const { search = "", rule = "", hide = "" } = address;
  const levels = LEVELS.filter((level) => !hide.includes(level));
  if (byId("search").value !== search) byId("search").value = search;
  if (![...byId("rule").options].some(({ value }) => value === rule)) byId("rule").append(html("option", { value: rule }, `${rule} (0)`));
  byId("rule").value = rule;
  for (const level of LEVELS) byId("filters").elements[level].checked = levels.includes(level);
  const words = search.toLowerCase().split(/\s+/);
  const only = narrowing();
  const shown = report.findings.filter((finding) =>
    levels.includes(finding.level) && (!rule || finding.rule === rule) && (!only || only.accepts(finding))
    && words.every((word) => searchTexts.get(finding).includes(word)));
  byId("place").hidden = !only;
  byId("place").textContent = only ? `Only ${only.label} \u00d7` : "";
  byId("shown").textContent = `${figure(shown.length)} of ${counted(report.findings.length, "finding")}`;
  const clear = () => {
    byId("filters").reset();
    byId("search").focus();
  };
  const list = replace(byId("finding-list"), shown.length === 0 && html("p", {},
    report.findings.length > 0 ? ["Nothing matches. ", link("Show all findings", clear)] : "None reported."));
  appendRows(list, shown, FINDINGS_PER_PAGE, "open", findingBody, () => shown.length <= 3);
}

function findingBody(finding) {
  const labelled = (label, content) => html("p", {}, html("b", {}, `${label}: `), content);
  const steps = (title, tag, list) => (list.length ? [html("h3", {}, title), html(tag, {}, list.map(stepItem))] : []);
  return [
    finding.copies.length > 0 && html("p", {}, link("Compare the copies", () => showComparison(finding))),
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
    .filter((line) => sourceLine(finding.path, line) !== undefined)
    .filter((line) => !finding.cell || (shownLine(finding, line) >= 1 && shownLine(finding, line) <= finding.cell.length));
  return sourceTable(lines.map((line) => html("tr", {}, sourceCells(shownLine(finding, line),
    line === finding.line ? [before, html("mark", {}, marked), after] : sourceLine(finding.path, line)))));
}

function stepItem(step) {
  const code = sourceLine(step.path, step.line)?.trim();
  return html("li", {}, prose(step.text),
    step.path && html("span", { class: "where" }, ` ${placeOf(step)}`),
    code && sourceTable(html("tr", {}, sourceCells(shownLine(step), code))));
}
