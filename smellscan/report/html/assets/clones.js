// Copies of the same logic, side by side, or line under line on a narrow screen.

const CLONES_PER_PAGE = 8;
const TOKEN = /\w+|\s+|[^\w\s]/g;
const LONGEST_UNFOLDED = 16; // equal lines in a row
const FOLD_CONTEXT = 4;

function drawClones() {
  const bulk = (finding) => sum(finding.copies, (copy) => copy.last - copy.line + 1);
  const clones = report.findings.filter((finding) => finding.copies.length > 0).sort((a, b) => bulk(b) - bulk(a));
  const hint = clones.length
    ? `${counted(clones.length, "group")}, largest first. What differs between two copies is highlighted.`
    : wereRun(report.cloneRules) ? "None reported." : "Not looked for in this scan.";
  const list = replace(byId("clone-list"), html("p", { class: "hint" }, hint));
  appendRows(list, clones, CLONES_PER_PAGE, "clone", cloneBody, (finding) => !address.clone && finding === clones[0]);
}

function showComparison(finding) {
  jump({ section: "clones", clone: finding.id, copy: "" });
}

function cloneBody(finding) {
  const [first, ...others] = finding.copies;
  const label = (copy) => `${placeOf(copy)}\u2013${copy.last}`;
  const chosen = (address.clone === finding.id && others.find((copy) => placeOf(copy) === address.copy)) || others[0];
  const view = html("div", {}, comparison(first, chosen));
  const change = (event) => {
    const copy = others[event.target.selectedIndex];
    replace(view, comparison(first, copy));
    amend({ section: "clones", clone: finding.id, copy: placeOf(copy) });
  };
  const option = (copy) => html("option", copy === chosen ? { selected: "" } : {}, label(copy));
  const choice = others.length === 1
    ? html("b", {}, label(chosen))
    : html("select", { "aria-label": "Copy to compare with", change }, others.map(option));
  return [
    finding.help && html("p", {}, html("b", {}, "Help: "), prose(finding.help)),
    html("div", { class: "sides" }, html("div", { class: "left" }, html("b", {}, label(first))), html("div", { class: "right" }, choice)),
    view,
  ];
}

/** The lines of a copy that the report holds. Indentation counts from that of the first. */
function linesOfCopy(copy) {
  const lines = [];
  const margin = Math.max(0, sourceLine(copy.path, copy.line)?.search(/\S/) ?? 0);
  for (let line = copy.line; line <= copy.last && sourceLine(copy.path, line) !== undefined; line++) {
    const text = sourceLine(copy.path, line).trim();
    const column = Math.max(0, sourceLine(copy.path, line).search(/\S/));
    const parts = text.match(TOKEN) ?? [];
    const tokens = parts.map((token, at) => ({ token, at })).filter(({ token }) => token.trim());
    const words = new Set(tokens.map(({ token }) => token));
    lines.push({ line, text, column, indent: text ? column - margin : 0, parts, tokens, words });
  }
  return lines;
}

function likeness(left, right) {
  if (!left.text || !right.text) return left.text === right.text ? 0.3 : 0;
  if (left.text === right.text) return 1.25; // above any line of the same words in another order
  return sum(left.tokens, ({ token }) => right.words.has(token)) / Math.max(left.tokens.length, right.tokens.length);
}

/** Pairs, in order and with the highest total score. An item with no counterpart is paired with null. */
function aligned(left, right, score) {
  const best = Array.from({ length: left.length + 1 }, () => new Float64Array(right.length + 1));
  const paired = (i, j) => best[i + 1][j + 1] + score(left[i], right[j]);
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

/** A line left of its copy's margin is inside a string, which does not move with the code. */
function isIndentedAlike(a, b) {
  return a.indent === b.indent || (Math.min(a.indent, b.indent) < 0 && a.column === b.column);
}

function isSame([a, b]) {
  return a && b ? a.text === b.text && isIndentedAlike(a, b) : !(a ?? b).text;
}

/** The positions, in each of two lines, of the tokens that the other lacks there. */
function changedTokens(a, b) {
  const changed = aligned(a.tokens, b.tokens, (x, y) => +(x.token === y.token)).filter(([x, y]) => x?.token !== y?.token);
  return [0, 1].map((side) => new Set(changed.map((pair) => pair[side]?.at)));
}

function comparedRow(pair) {
  const same = isSame(pair);
  const changed = !same && pair.every(Boolean) ? changedTokens(...pair) : [];
  const mark = (text) => html("mark", { class: "warning" }, text);
  const cells = pair.flatMap((own, side) => {
    if (!own) return sourceCells("", "", "absent");
    const other = pair[1 - side];
    const depth = Math.max(0, own.indent);
    const deeper = other && !isIndentedAlike(own, other) ? Math.max(0, depth - Math.max(0, other.indent)) : 0;
    const code = [html("span", { class: "indent" }, " ".repeat(depth - deeper), deeper > 0 && mark(" ".repeat(deeper))),
      ...own.parts.map((part, at) => (changed[side]?.has(at) ? mark(part) : part))];
    const [number, text] = sourceCells(own.line, code, `${side ? "right" : "left"}${same ? "" : " differs"}`);
    text.style.setProperty("--depth", depth);
    return [number, text];
  });
  return html("tr", { class: same ? "same" : "" }, cells);
}

/** The rows, with the middle of each long run of equal lines behind a button. */
function comparedRows(pairs) {
  const runs = [];
  for (const pair of pairs) {
    if (runs.length > 0 && isSame(pair) && isSame(runs.at(-1)[0])) runs.at(-1).push(pair);
    else runs.push([pair]);
  }
  return runs.flatMap((run) => {
    if (run.length <= LONGEST_UNFOLDED) return run.map(comparedRow);
    const middle = run.slice(FOLD_CONTEXT, -FOLD_CONTEXT);
    const unfold = () => {
      const rows = middle.map(comparedRow);
      fold.replaceWith(...rows);
      filled(rows[0], { tabindex: -1 }, []).focus({ preventScroll: true });
    };
    const fold = html("tr", { class: "fold" }, html("td", { colspan: 4 }, link(`Show ${middle.length} equal lines`, unfold)));
    return [...run.slice(0, FOLD_CONTEXT).map(comparedRow), fold, ...run.slice(-FOLD_CONTEXT).map(comparedRow)];
  });
}

function comparison(first, second) {
  const [left, right] = [first, second].map(linesOfCopy);
  const isCut = (left.at(-1)?.line ?? 0) < first.last || (right.at(-1)?.line ?? 0) < second.last;
  const pairs = aligned(left, right, likeness);
  // Past the last lines that agree, a counterpart may lie in the part that is missing.
  if (isCut) pairs.length = pairs.findLastIndex((pair) => pair.every((line) => line?.text) && isSame(pair)) + 1;
  return [
    html("div", { class: "comparison" }, sourceTable(comparedRows(pairs), 2)),
    isCut && html("p", { class: "hint" }, "Only the start of these copies is compared."),
  ];
}
