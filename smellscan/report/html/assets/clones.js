// Copies of the same logic, side by side.

const CLONES_PER_PAGE = 8;
const WORD = /(\w+|[^\w\s])/;

function drawClones() {
  const bulk = (finding) => sum(finding.copies, (copy) => copy.last - copy.line + 1);
  const clones = report.findings.filter((finding) => finding.copies.length > 0).sort((a, b) => bulk(b) - bulk(a));
  const hint = clones.length
    ? `${counted(clones.length, "group")}, largest first. What differs between two copies is highlighted.`
    : "None reported.";
  const list = replace(byId("clone-list"), html("p", { class: "hint" }, hint));
  appendPaged(list, clones, CLONES_PER_PAGE, (finding) => foldedRow(finding, cloneBody, finding === clones[0]));
}

function cloneBody(finding) {
  const [first, ...others] = finding.copies;
  const label = (copy) => `${placeOf(copy)}\u2013${copy.last}`;
  const view = html("div", {}, comparison(first, others[0]));
  const change = (event) => replace(view, comparison(first, others[event.target.selectedIndex]));
  const choice = others.length === 1
    ? html("b", {}, label(others[0]))
    : html("select", { "aria-label": "Copy to compare with", change }, others.map((copy) => html("option", {}, label(copy))));
  return [
    finding.help && html("p", {}, html("b", {}, "Help: "), prose(finding.help)),
    html("div", { class: "sides" }, html("b", {}, label(first)), choice),
    view,
  ];
}

/** The lines of a copy that the report holds, without their common indentation. */
function linesOfCopy(copy) {
  const lines = [];
  for (let line = copy.line; line <= copy.last && sourceLine(copy.path, line) !== undefined; line++) {
    lines.push({ line, code: sourceLine(copy.path, line) });
  }
  const indent = Math.min(...lines.map(({ code }) => code.search(/\S/)).filter((width) => width >= 0));
  return lines.map(({ line, code }) => {
    const tokens = code.split(WORD).filter((token) => token.trim());
    return { line, code: code.slice(indent), tokens, words: new Set(tokens) };
  });
}

function likeness(left, right) {
  const shared = left.tokens.filter((token) => right.words.has(token)).length;
  const longest = Math.max(left.tokens.length, right.tokens.length);
  return longest ? shared / longest : 0.3;
}

/** Pairs of lines, in order and as alike as can be. A line with no counterpart is paired with null. */
function aligned(left, right) {
  const best = Array.from({ length: left.length + 1 }, () => new Float64Array(right.length + 1));
  const paired = (i, j) => best[i + 1][j + 1] + likeness(left[i], right[j]);
  for (let i = left.length - 1; i >= 0; i--) {
    for (let j = right.length - 1; j >= 0; j--) best[i][j] = Math.max(paired(i, j), best[i + 1][j], best[i][j + 1]);
  }
  const pairs = [];
  for (let i = 0, j = 0; i < left.length || j < right.length;) {
    if (i < left.length && j < right.length && best[i][j] === paired(i, j)) pairs.push([left[i++], right[j++]]);
    else if (i < left.length && best[i][j] === best[i + 1][j]) pairs.push([left[i++], null]);
    else pairs.push([null, right[j++]]);
  }
  return pairs;
}

function sideOf(own, other) {
  if (!own) return sourceCells("", "");
  if (own.code.trim() === (other?.code.trim() ?? "")) return sourceCells(own.line, own.code);
  const parts = own.code.split(WORD).map((part) =>
    (other && part.trim() && !other.words.has(part) ? html("mark", { class: "warning" }, part) : part));
  return sourceCells(own.line, parts, "differs");
}

function comparison(first, second) {
  const [left, right] = [first, second].map(linesOfCopy);
  const isCut = left.at(-1)?.line < first.last || right.at(-1)?.line < second.last;
  return [
    sourceTable(aligned(left, right).map(([a, b]) => html("tr", {}, sideOf(a, b), sideOf(b, a)))),
    isCut && html("p", { class: "hint" }, "Only the start of these copies is shown."),
  ];
}
