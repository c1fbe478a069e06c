// The code as nested rectangles.

const lineCounts = new Map(report.files);
const FOLDER_TITLE_HEIGHT = 16;
const fileTree = folderTree(report.files.filter(([, lines]) => lines > 0).map(([path]) => path));
let mappedFolder = fileTree;

function linesIn(node) {
  return (node.lines ??= sum(node.paths, (path) => lineCounts.get(path)));
}

function setUpTreemap() {
  enableArrowKeys(byId("treemap"), () => openMapFolder(mappedFolder.parent ?? mappedFolder));
  addView(["map"], () => drawTreemap());
  new ResizeObserver(() => drawTreemap(byId("treemap").contains(document.activeElement))).observe(byId("treemap"));
}

function openMapFolder(folder) {
  if (folder !== mappedFolder) go({ section: "map", map: folder.parent && folder.path });
  setTabStop(byId("treemap"), true);
}

function drawTreemap(takeFocus) {
  mappedFolder = folderAt(fileTree, address.map);
  drawTrail(byId("map-trail"), mappedFolder, openMapFolder);
  const map = byId("treemap");
  replace(map, tilesOf(mappedFolder, { x: 0, y: 0, width: map.clientWidth, height: map.clientHeight }));
  setTabStop(map, takeFocus);
}

function tilesOf(folder, area) {
  const nodes = [...folder.children].sort((a, b) => linesIn(b) - linesIn(a));
  return squarify(nodes.map(linesIn), area).flatMap((box, index) => {
    const node = nodes[index];
    if (!node.children || box.width < 50 || box.height < 44) return [tile(node, box)];
    const inside = {
      x: box.x + 3, y: box.y + FOLDER_TITLE_HEIGHT, width: box.width - 6, height: box.height - FOLDER_TITLE_HEIGHT - 3,
    };
    const title = mapButton(node, { ...box, height: FOLDER_TITLE_HEIGHT }, "folder", html("span", {}, node.name));
    return [placed(html("div", { class: "frame" }), box), title, ...tilesOf(node, inside)];
  });
}

function tile(node, box) {
  const findings = findingsIn(node.paths);
  const hasName = box.width >= 42 && box.height >= 15;
  const hasCount = findings.length > 0 && box.width >= 18 && box.height >= (hasName ? 29 : 15);
  return mapButton(node, box, `tile ${worstLevel(findings)}`,
    hasName && html("span", {}, node.name.replace(/\.py$/, "")), hasCount && html("b", {}, findings.length));
}

function mapButton(node, box, style, ...content) {
  const title = `${node.path}: ${counted(linesIn(node), "line")}, ${tally(findingsIn(node.paths))}`;
  const click = () => (node.children ? openMapFolder(node) : showFile(node.path));
  return placed(html("button", { type: "button", class: style, title, "aria-label": title, tabindex: -1, click }, content), box);
}

function placed(element, { x, y, width, height }) {
  Object.assign(element.style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });
  return element;
}

/** Boxes for sizes in falling order, laid in strips that keep them as nearly square as they can be. */
function squarify(sizes, area) {
  const scale = (area.width * area.height) / sum(sizes, (size) => size);
  const areas = sizes.map((size) => size * scale);
  const boxes = [];
  const free = { ...area };
  while (boxes.length < areas.length) {
    const [along, length, across, depth] =
      free.width >= free.height ? ["y", "height", "x", "width"] : ["x", "width", "y", "height"];
    const strip = nextStrip(areas, boxes.length, free[length]);
    const thickness = sum(strip, (size) => size) / free[length];
    let offset = free[along];
    for (const size of strip) {
      boxes.push({ [along]: offset, [length]: size / thickness, [across]: free[across], [depth]: thickness });
      offset += size / thickness;
    }
    free[across] += thickness;
    free[depth] -= thickness;
  }
  return boxes;
}

function nextStrip(areas, start, length) {
  const worstRatio = (total, last) => {
    const square = (total / length) ** 2;
    return Math.max(areas[start] / square, square / last);
  };
  let end = start + 1;
  let total = areas[start];
  while (end < areas.length && worstRatio(total + areas[end], areas[end]) <= worstRatio(total, areas[end - 1])) {
    total += areas[end++];
  }
  return areas.slice(start, end);
}
