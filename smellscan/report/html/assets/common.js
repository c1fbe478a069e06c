// The data, and helpers for building the page. Strings only ever become text nodes or attributes.

const report = JSON.parse(document.getElementById("data").textContent);
const sources = new Map(report.sources);
const LEVELS = ["error", "warning", "note"];
const findingsByPath = groupBy(report.findings.flatMap((finding) => finding.paths.map((path) => ({ path, finding }))),
  ({ path }) => path);

function byId(id) {
  return document.getElementById(id);
}

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat()) {
    if (child || child === 0) element.append(child);
  }
  return element;
}

function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function replace(element, ...children) {
  element.replaceChildren();
  return filled(element, {}, children);
}

function link(text, click) {
  return html("button", { type: "button", class: "link", click }, text);
}

/** A sentence, with what stands between backticks set as code. */
function prose(text) {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? html("code", {}, part) : part));
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

function sum(items, valueOf) {
  return items.reduce((total, item) => total + valueOf(item), 0);
}

function figure(number) {
  return number.toLocaleString("en-US", { maximumFractionDigits: 1 });
}

function counted(count, noun) {
  return `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function tally(findings) {
  const groups = groupBy(findings, (finding) => finding.level);
  const present = LEVELS.filter((level) => groups.has(level));
  return present.map((level) => counted(groups.get(level).length, level)).join(", ") || "no findings";
}

function worstLevel(findings) {
  return LEVELS.find((level) => findings.some((finding) => finding.level === level)) ?? "clean";
}

/** A finding belongs to each file that holds a part of it, such as one copy of a clone. */
function findingsIn(paths) {
  return [...new Set(paths.flatMap((path) => findingsByPath.get(path) ?? []).map(({ finding }) => finding))];
}

function wereRun(rules) {
  return report.files.length > 0 && rules.some((rule) => !report.rulesOff.includes(rule));
}

// A notebook's lines are shown as their cell counts them.
function shownLine(item, line = item.line) {
  return line - (item.cell?.before ?? 0);
}

function placeOf(item) {
  return `${item.path}:${item.cell ? `cell ${item.cell.number}:` : ""}${shownLine(item)}`;
}

function folderOf(path) {
  return path.slice(0, path.lastIndexOf("/") + 1);
}

function sourceLine(path, line) {
  return sources.get(path)?.[line];
}

/** The end of a text, where that is the part that tells it from others. */
function shortened(text, width) {
  return text.length > width ? "\u2026" + text.slice(1 - width) : text;
}

/** Folders and files as a tree. A folder that holds only a folder is merged with it. */
function folderTree(paths) {
  const build = (path, name, members) => {
    const groups = groupBy(members, (member) => member.slice(path.length).match(/^[^/]*\/?/)[0]);
    const children = [...groups].map(([part, group]) =>
      part.endsWith("/") ? build(path + part, part, group) : { path: path + part, name: part, paths: group });
    if (children.length === 1 && children[0].children) {
      return Object.assign(children[0], { name: name + children[0].name });
    }
    const folder = { path, name, children, paths: members };
    for (const child of children) child.parent = folder;
    return folder;
  };
  return build("", "", paths);
}

/** The deepest folder of a tree that holds a path. */
function folderAt(tree, path = "") {
  const inner = tree.children.find((node) => node.children && path.startsWith(node.path));
  return inner ? folderAt(inner, path) : tree;
}

/** A node's folders from the root down, then the node. */
function ancestry(node) {
  return node.parent ? [...ancestry(node.parent), node] : [node];
}

function drawTrail(element, folder, open) {
  const nameOf = (node) => (node.name || "whole project").replace(/\/$/, "");
  const links = ancestry(folder).slice(0, -1).flatMap((node) => [link(nameOf(node), () => open(node)), " / "]);
  replace(element, links, html("b", {}, nameOf(folder)));
}

/** Makes a figure one tab stop: arrow keys move among its buttons, and Escape calls `leave`. */
function enableArrowKeys(container, leave = () => {}) {
  container.addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const items = [...container.querySelectorAll("[tabindex]")];
    const at = items.indexOf(event.target);
    const moves = { ArrowRight: at + 1, ArrowDown: at + 1, ArrowLeft: at - 1, ArrowUp: at - 1, Home: 0, End: -1 };
    if (event.key in moves) items.at(moves[event.key] % items.length).focus();
    else if (event.key === "Enter" || event.key === " ") event.target.dispatchEvent(new Event("click"));
    else if (event.key === "Escape") leave();
    else return;
    event.preventDefault();
  });
  // Chromium makes an SVG element focusable if it has a focus listener itself.
  document.addEventListener("focusin", (event) => {
    if (!container.contains(event.target) || !event.target.hasAttribute("tabindex")) return;
    container.querySelector('[tabindex="0"]')?.setAttribute("tabindex", -1);
    event.target.setAttribute("tabindex", 0);
  });
}

function setTabStop(container, takeFocus) {
  const first = container.querySelector("[tabindex]");
  first?.setAttribute("tabindex", 0);
  if (takeFocus) first?.focus({ preventScroll: true });
}

/**
 * Appends findings a page at a time, so that a report with thousands of them opens at once.
 * The address names, under `key`, the one that was opened last.
 */
function appendRows(container, findings, pageSize, key, bodyOf, startsOpen) {
  const append = (start, end) => {
    const rows = findings.slice(start, end)
      .map((finding) => foldedRow(finding, key, bodyOf, finding.id === address[key] || startsOpen(finding)));
    container.append(...rows);
    if (end < findings.length) {
      const click = (event) => {
        event.target.remove();
        append(end, end + pageSize)[0].querySelector("summary").focus();
      };
      container.append(html("button", { type: "button", class: "more", click }, `Show more (${figure(findings.length - end)} left)`));
    }
    return rows;
  };
  const wanted = Math.max(0, findings.findIndex((finding) => finding.id === address[key]));
  append(0, (Math.floor(wanted / pageSize) + 1) * pageSize);
}

/** A row whose body is built when it is first opened. */
function foldedRow(finding, key, bodyOf, isOpen) {
  const where = [finding.rule, placeOf(finding), finding.symbol].filter(Boolean).join(" \u00b7 ");
  const click = () => {
    if (!row.open) amend({ section: row.closest("section").id, [key]: finding.id });
    else if (address[key] === finding.id) amend({ [key]: "" });
  };
  const row = html("details", { class: finding.level, "data-key": key, "data-id": finding.id },
    html("summary", { click },
      html("span", { class: "level" }, finding.level), " ", prose(finding.message),
      html("span", { class: "where" }, where)));
  const fill = () => row.children.length === 1 && row.append(html("div", { class: "body" }, bodyOf(finding)));
  row.addEventListener("toggle", fill);
  if (isOpen) {
    fill();
    row.open = true;
  }
  return row;
}

function sourceTable(rows, sides = 1) {
  const columns = html("colgroup", {}, Array.from({ length: 2 * sides }, () => html("col")));
  return html("div", { class: "source" }, html("table", { role: "presentation" }, columns, rows));
}

function sourceCells(line, code, style = "") {
  return [html("td", { class: `number ${style}` }, line), html("td", { class: style }, code)];
}
