// What to fix first. The findings arrive most urgent first.

const PRIORITIES_SHOWN = 7;

function isInTests(path) {
  return /(^|\/)(tests?\/|test_[^/]*$|conftest\.py$)|_test\.py$/.test(path);
}

function drawPriorities() {
  const urgency = (group) => LEVELS.indexOf(group[0].level);
  const isSecurity = (group) => report.securityRules.includes(group[0].rule);
  const groups = [...groupBy(report.findings, (finding) => `${finding.level} ${finding.rule}`).values()]
    .sort((a, b) => urgency(a) - urgency(b) || isSecurity(b) - isSecurity(a) || b.length - a.length);
  const rest = groups.slice(PRIORITIES_SHOWN).flat();
  replace(byId("priorities"),
    groups.slice(0, PRIORITIES_SHOWN).map(priorityItem),
    rest.length > 0 && html("li", { class: "clean" }, link(`and ${tally(rest)} more`, () => showFindings({}))),
    groups.length === 0 && html("li", { class: "clean" }, "Nothing to fix."));
}

function priorityItem(group) {
  const example = group.find((finding) => !isInTests(finding.path)) ?? group[0];
  const { level, rule } = example;
  const files = new Set(group.map((finding) => finding.path)).size;
  const showAll = () => showFindings({ rule, only: { label: `${level}s`, accepts: (one) => one.level === level } });
  return html("li", { class: level },
    html("span", { class: "level" }, level), " ", html("b", {}, rule), " ",
    group.length > 1 && link(`${counted(group.length, "finding")} in ${counted(files, "file")}`, showAll),
    html("p", {}, prose(example.message)),
    html("p", { class: "where" }, link(placeOf(example), () => showFinding(example))));
}
