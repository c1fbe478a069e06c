// Modules stand on a ring in folder order, and imports are bundled along the folder tree.
// Unlike a force layout, this never overlaps and is the same every time.

const RING_RADIUS = 300;
const LABEL_ANGLE = 12 / RING_RADIUS; // what one line of text takes of the ring
const MAX_NAMED_MODULES = 125;
const HUBS_NAMED = 8;
const BUNDLING = 0.82;

const imports = report.graph.edges.map((pair) => pair.map((index) => report.graph.modules[index]));
const cycles = report.graph.cycles.map(markOf);
const managers = report.graph.managers.map(markOf);
const importsFrom = groupBy(imports, ([source]) => source);
const importsOf = groupBy(imports, ([, target]) => target);
const isLinked = (path) => importsFrom.has(path) || importsOf.has(path) || isMarked(managers, [path]);
const moduleTree = folderTree(report.graph.modules.filter(isLinked));
let graphedFolder = moduleTree;
let ring = { stops: [], edges: [] };

function markOf({ finding, modules }) {
  return { finding: report.findings[finding], paths: modules.map((index) => report.graph.modules[index]) };
}

function isMarked(marks, paths) {
  return marks.some((mark) => mark.paths.some((path) => paths.includes(path)));
}

function userCount(path) {
  return importsOf.get(path)?.length ?? 0;
}

function setUpGraph() {
  enableArrowKeys(byId("graph"), () => openGraphFolder(graphedFolder.parent ?? graphedFolder));
  drawMarks();
  addView(["graph"], drawGraph);
}

function openGraphFolder(folder) {
  if (folder !== graphedFolder) go({ section: "modules", graph: folder.parent && folder.path });
  setTabStop(byId("graph"), true);
}

function leavesOf(node) {
  if (!node.children) return [node];
  const [files, folders] = [false, true].map((kind) => node.children.filter((child) => !!child.children === kind));
  return [...files, ...folders.flatMap(leavesOf)];
}

/** The open folder's modules, then one stop for each folder or file outside that they deal with. */
function stopsOf(folder) {
  const inside = new Set(folder.paths);
  const links = [...imports, ...cycles.map(({ paths }) => paths)];
  const neighbours = new Set(links.filter((paths) => paths.some((path) => inside.has(path))).flat());
  const trail = ancestry(folder);
  const outside = trail.slice(0, -1).flatMap((node) => node.children)
    .filter((node) => !trail.includes(node) && node.paths.some((path) => neighbours.has(path)));
  return [...leavesOf(folder).map((node) => ({ node })), ...outside.map((node) => ({ node, isOutside: true }))];
}

function placeStops(stops) {
  const groupOf = (stop) => (stop.isOutside ? null : stop.node.parent);
  const gap = stops.length > MAX_NAMED_MODULES ? 0.5 : 1;
  let slots = 0;
  stops.forEach((stop, index) => {
    slots += groupOf(stop) === groupOf(stops.at(index - 1)) ? 1 : 1 + gap;
    stop.slot = slots;
  });
  const step = (2 * Math.PI) / slots;
  for (const stop of stops) stop.angle = (stop.slot - 1) * step - Math.PI / 2;
  return step;
}

function pointAt(angle, radius) {
  return [radius * Math.cos(angle), radius * Math.sin(angle)];
}

/** For each stop, the points that lead to it from the centre: one for each folder on the way. */
function routeStops(stops) {
  const depth = ancestry(graphedFolder).length;
  const foldersOf = (stop) => (stop.isOutside ? [moduleTree] : ancestry(stop.node).slice(depth, -1));
  const members = groupBy(stops.flatMap((stop) => foldersOf(stop).map((folder, level) => ({ folder, level, stop }))),
    (member) => member.folder);
  const hubs = new Map([...members].map(([folder, group]) => {
    const [first, last] = [group[0].stop.angle, group.at(-1).stop.angle];
    const narrowness = Math.max(0, Math.cos((last - first) / 2));
    return [folder, pointAt((first + last) / 2, RING_RADIUS * narrowness * (1 - 0.42 * 0.7 ** group[0].level))];
  }));
  const centre = [0, 0];
  for (const stop of stops) {
    stop.route = [centre, ...foldersOf(stop).map((folder) => hubs.get(folder)), pointAt(stop.angle, RING_RADIUS - 3)];
  }
}

function curveBetween(from, to) {
  let shared = 0;
  while (from.route[shared] === to.route[shared]) shared++;
  const route = [...from.route.slice(shared - 1).reverse(), ...to.route.slice(shared)];
  const [first, last] = [route[0], route.at(-1)];
  const points = route.map((point, index) => point.map((value, axis) => {
    const straight = first[axis] + ((last[axis] - first[axis]) * index) / (route.length - 1);
    return BUNDLING * value + (1 - BUNDLING) * straight;
  }));
  const bends = points.slice(1, -1).map((point, index) => {
    const next = points[index + 2];
    const end = next === points.at(-1) ? next : point.map((value, axis) => (value + next[axis]) / 2);
    return `Q${point} ${end}`;
  });
  return `M${first}${bends.join("")}`;
}

function edgesAmong(stops) {
  const stopOf = new Map(stops.flatMap((stop) => stop.node.paths.map((path) => [path, stop])));
  const near = cycles.filter((cycle) => isMarked([cycle], graphedFolder.paths));
  const edges = new Map();
  for (const [source, target] of imports) {
    const [from, to] = [stopOf.get(source), stopOf.get(target)];
    if (!from || !to || from === to) continue;
    const key = `${from.slot} ${to.slot}`;
    const inCycle = edges.get(key)?.inCycle || near.some(({ paths }) => paths.includes(source) && paths.includes(target));
    if (inCycle || !(from.isOutside && to.isOutside)) edges.set(key, { from, to, inCycle });
  }
  return [...edges.values()].sort((a, b) => a.inCycle - b.inCycle);
}

function drawGraph() {
  graphedFolder = folderAt(moduleTree, address.graph);
  const graph = byId("graph");
  const stops = stopsOf(graphedFolder);
  const step = placeStops(stops);
  routeStops(stops);
  ring = { stops, edges: edgesAmong(stops), step, labelAngles: [] };
  for (const stop of stops) {
    stop.styles = [isMarked(cycles, stop.node.paths) && "cycle", isMarked(managers, stop.node.paths) && "manager"];
  }
  // Where names cannot all fit, marked modules are named first, then the most imported, then folders.
  const name = (some) => some.forEach((stop) => (stop.isNamed ||= claimLabel(stop.angle)));
  name(stops.filter((stop) => stop.styles.some(Boolean)));
  const isCrowded = step < LABEL_ANGLE;
  const ranked = [...stops].sort((a, b) => userCount(b.node.path) - userCount(a.node.path));
  name(ranked.slice(0, HUBS_NAMED).filter((stop) => userCount(stop.node.path) > 1));
  const bands = bandsOf(graphedFolder, isCrowded);
  name(ranked.filter((stop) => !isCrowded || stop.isOutside || stop.node.parent === graphedFolder));
  graph.style.setProperty("--density", Math.min(0.5, Math.max(0.07, 7 / Math.sqrt(ring.edges.length + 1))));
  replace(graph,
    ring.edges.map((edge) => svg("path", { class: edge.inCycle ? "edge cycle" : "edge", d: curveBetween(edge.from, edge.to) })),
    svg("g", { id: "traced" }), bands, stops.map(moduleStop));
  fitGraph(graph);
  graph.classList.remove("tracing");
  drawTrail(byId("graph-trail"), graphedFolder, openGraphFolder);
  drawMostImported();
  setTabStop(graph);
}

/** Keeps the ring in the middle, with just the room that its labels take. */
function fitGraph(graph) {
  const { x, y, width, height } = graph.getBBox();
  const across = Math.max(RING_RADIUS * 1.5, -x, x + width) + 8;
  const top = Math.min(-RING_RADIUS, y) - 8;
  graph.setAttribute("viewBox", `${-across} ${top} ${2 * across} ${Math.max(RING_RADIUS, y + height) + 8 - top}`);
}

function claimLabel(angle) {
  const isClear = ring.labelAngles.every((taken) => Math.cos(taken - angle) < Math.cos(LABEL_ANGLE * 0.99));
  if (isClear) ring.labelAngles.push(angle);
  return isClear;
}

function radialLabel(text, angle) {
  const isLeft = Math.cos(angle) < 0;
  const transform = `rotate(${(angle * 180) / Math.PI}) translate(${RING_RADIUS + 25}) rotate(${isLeft ? 180 : 0})`;
  return svg("text", { transform, dy: "0.33em", "text-anchor": isLeft ? "end" : "start" }, shortened(text, 25));
}

function nameWithin(folder, node) {
  const path = node.path.startsWith(folder.path) ? node.path.slice(folder.path.length) : node.path;
  return path.replace(/\.py$/, "");
}

/** An arc for each folder. One that takes much of the ring also shows the folders in it. */
function bandsOf(folder, isCrowded, level = 0) {
  return folder.children.filter((node) => node.children).flatMap((node) => {
    const angles = ring.stops.filter((stop) => stop.node.path.startsWith(node.path)).map((stop) => stop.angle);
    const [start, end] = [angles[0] - ring.step * 0.4, angles.at(-1) + ring.step * 0.4];
    const radius = RING_RADIUS + 11 + 7 * level;
    const isWide = isCrowded && end - start > 0.7 && level === 0;
    const middle = (start + end) / 2;
    const spots = [0, 1, -1, 2, -2, 3, -3].map((shift) => middle + shift * LABEL_ANGLE);
    const angle = isCrowded ? spots.find((spot) => spot >= start && spot <= end && claimLabel(spot)) : undefined;
    const title = `${node.path}: ${counted(node.paths.length, "module")}`;
    const d = `M${pointAt(start, radius)}A${radius},${radius} 0 ${+(end - start > Math.PI)} 1 ${pointAt(end, radius)}`;
    const band = svg("g", { class: "band", role: "button", tabindex: -1, click: () => openGraphFolder(node) },
      svg("title", {}, title), svg("path", { d }),
      angle !== undefined && radialLabel(nameWithin(graphedFolder, node), angle));
    return [band, ...(isWide ? bandsOf(node, isCrowded, level + 1) : [])];
  });
}

function moduleStop(stop) {
  const { node, angle, styles } = stop;
  const [inCycle, isManager] = styles;
  const room = ring.step * RING_RADIUS;
  const size = inCycle || isManager ? 4.5 : Math.min(3, room / 2.4);
  const transform = `rotate(${(angle * 180) / Math.PI}) translate(${RING_RADIUS})`;
  const notes = [node.path, inCycle && "in an import cycle", isManager && "has a god manager"];
  const enter = () => trace(stop);
  const followFocus = () => trace(ring.stops.find((one) => one.element?.matches(":focus-visible")) ?? null);
  stop.element = svg("g", {
    class: ["module", ...styles, stop.isOutside && "outside"].filter(Boolean).join(" "),
    role: "button", tabindex: -1, mouseenter: enter, focus: followFocus, mouseleave: followFocus, blur: followFocus,
    click: () => (node.children ? openGraphFolder(node) : showFile(node.path)),
  },
  svg("title", {}, notes.filter(Boolean).join(", ")),
  svg("rect", { class: "target", transform, x: -14, y: -Math.min(room, 20) / 2, width: 20, height: Math.min(room, 20) }),
  isManager
    ? svg("path", { class: "dot", d: `M${pointAt(angle, RING_RADIUS)}m-7,0 7,-7 7,7 -7,7z` })
    : svg("circle", { class: "dot", transform, r: size }),
  stop.isNamed && radialLabel(nameWithin(graphedFolder, node), angle));
  return stop.element;
}

function trace(stop) {
  byId("graph").classList.toggle("tracing", stop !== null);
  replace(byId("traced"), ring.edges.filter((edge) => edge.from === stop || edge.to === stop).map((edge) =>
    svg("path", { class: `edge traced ${edge.from === stop ? "outgoing" : "incoming"}`, d: curveBetween(edge.from, edge.to) })));
  if (stop) drawNeighbours(stop.node);
}

function listed(title, style, items) {
  return [html("h3", { class: style }, title), html("ul", {}, items.map((item) => html("li", {}, item)))];
}

function drawNeighbours(node) {
  const others = (index, end) => [...new Set(node.paths.flatMap((path) => index.get(path) ?? []).map((pair) => pair[end]))]
    .filter((path) => !node.paths.includes(path)).sort();
  const [targets, users] = [others(importsFrom, 1), others(importsOf, 0)];
  replace(byId("graph-detail"),
    html("h3", {}, node.path), html("p", { class: "hint" }, tally(findingsIn(node.paths))),
    listed(`Imports ${targets.length}`, "key outgoing", targets),
    listed(`Imported by ${users.length}`, "key incoming", users));
}

function drawMostImported() {
  const top = graphedFolder.paths.filter(userCount).sort((a, b) => userCount(b) - userCount(a)).slice(0, HUBS_NAMED);
  replace(byId("graph-detail"),
    top.length > 0 && listed("Most imported", "", top.map((path) => `${path} (${userCount(path)})`)));
}

function drawMarks() {
  const alone = report.graph.modules.length - moduleTree.paths.length;
  const fileName = (path) => path.split("/").slice(-2).join("/").replace(/\.py$/, "");
  const entry = (label) => (mark) => link(label(mark), () => showFinding(mark.finding));
  const members = ({ paths }) =>
    paths.slice(0, 3).map(fileName).join(", ") + (paths.length > 3 ? ` and ${paths.length - 3} more` : "");
  const manager = ({ finding }) => `${finding.marked[1]} in ${fileName(finding.path)}`;
  const heading = (marks, rule) =>
    (wereRun([rule]) ? `${counted(marks.length, rule.replace("-", " "))} reported` : `${rule} did not run`);
  replace(byId("graph-marks"),
    html("p", {}, `${counted(report.graph.modules.length, "module")}, ${counted(imports.length, "import")} among them.`,
      alone > 0 && ` Not drawn: ${figure(alone)} with no import either way.`),
    listed(heading(cycles, "import-cycle"), "key cycle", cycles.map(entry(members))),
    listed(heading(managers, "god-manager"), "key manager", managers.map(entry(manager))));
}
