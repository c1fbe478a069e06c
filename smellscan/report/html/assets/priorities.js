// What to fix first.

const PRIORITIES_SHOWN = 7;

function isInTests(path) {
  return /(^|\/)(tests?\/|test_[^/]*$|conftest\.py$)|_test\.py$/.test(path);
}

function drawPriorities() {
  // Among equals the rarest comes first: what is done everywhere is more likely a habit than a slip.
  const groups = [...groupBy(report.findings, (finding) => `${finding.level} ${finding.rule}`).values()]
    .sort((a, b) => a[0].rank - b[0].rank || a.length - b.length);
  const rest = groups.slice(PRIORITIES_SHOWN).flat();
  const verdict = report.limits.length > 0 ? "Nothing is reported, which does not show the code to be sound." : "Nothing to fix.";
  replace(byId("priorities"),
    groups.slice(0, PRIORITIES_SHOWN).map(priorityItem),
    rest.length > 0 && html("li", { class: "clean" }, link(`and ${tally(rest)} more`, () => showFindings({}))),
    groups.length === 0 && html("li", { class: "clean" }, verdict),
    report.limits.map((limit) => html("li", { class: "clean hint" }, limit)));
}

function priorityItem(group) {
  const example = group.find((finding) => !isInTests(finding.path)) ?? group[0];
  const { level, rule } = example;
  const files = new Set(group.map((finding) => finding.path)).size;
  const showAll = () => showFindings({ rule, hide: LEVELS.filter((other) => other !== level).join(" ") });
  return html("li", { class: level },
    html("span", { class: "level" }, level), " ", html("b", {}, rule), " ",
    group.length > 1 && link(`${counted(group.length, "finding")} in ${counted(files, "file")}`, showAll),
    html("p", {}, prose(example.message)),
    html("p", { class: "where" }, link(placeOf(example), () => showFinding(example))));
}
