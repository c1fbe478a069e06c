// Each package's size against its findings.

const PLOT = { width: Math.min(860, Math.max(320, byId("plot").clientWidth)), height: 420, left: 52, right: 30, top: 20, bottom: 44 };
const PACKAGES_LISTED = 12;

function packageOf(path) {
  return folderOf(path) || "./";
}

function drawPackages() {
  const top = folderTree([...lineCounts.keys()]).path;
  const packages = [...groupBy(lineCounts.keys(), packageOf)].map(([folder, paths]) => ({
    folder, name: folderOf(paths[0]).slice(top.length, -1) || "(top level)", lines: linesIn({ paths }), findings: findingsIn(paths),
  })).filter((one) => one.lines > 0);
  const rate = sum(packages, (one) => one.findings.length) / (sum(packages, (one) => one.lines) || 1);
  packages.sort((a, b) => b.findings.length - a.findings.length || b.lines - a.lines);
  drawPlot(packages, rate);
  drawPackageTable(packages.filter((one) => one.findings.length > 0).slice(0, PACKAGES_LISTED));
}

function showPackage(one) {
  showFindings({ package: one.folder });
}

/** Round values up to `most` that lie well apart on a square-root scale. */
function ticksUpTo(most, room = 12) {
  const ticks = [0];
  for (let power = 1; power <= most; power *= 10) {
    for (const tick of [power, 2 * power, 5 * power]) {
      if (tick <= most && Math.sqrt(tick) - Math.sqrt(ticks.at(-1)) > Math.sqrt(most) / room) ticks.push(tick);
    }
  }
  return ticks;
}

function drawPlot(packages, rate) {
  const { width, height, left, right, top, bottom } = PLOT;
  const mostLines = Math.max(1, ...packages.map((one) => one.lines));
  const mostFindings = Math.max(1, rate * mostLines, ...packages.map((one) => one.findings.length));
  const x = (lines) => left + Math.sqrt(lines / mostLines) * (width - left - right);
  const y = (count) => height - bottom - Math.sqrt(count / mostFindings) * (height - top - bottom);
  const axisText = (attributes, text) => svg("text", { class: "axis", "text-anchor": "middle", ...attributes }, text);
  const dots = packages.map((one) => ({ one, x: x(one.lines), y: y(one.findings.length) }));
  const plot = replace(byId("plot"),
    ticksUpTo(mostLines, width / 70).flatMap((tick) => [
      svg("line", { class: "grid", x1: x(tick), x2: x(tick), y1: top, y2: y(0) }),
      axisText({ x: x(tick), y: y(0) + 18 }, figure(tick))]),
    ticksUpTo(mostFindings).flatMap((tick) => [
      svg("line", { class: "grid", x1: left, x2: width - right, y1: y(tick), y2: y(tick) }),
      axisText({ x: left - 8, y: y(tick) + 4, "text-anchor": "end" }, figure(tick))]),
    axisText({ x: width / 2, y: height - 6 },
      `Lines. Dashed: the average, ${figure(rate * 1000)} findings per 1,000`),
    axisText({ transform: `translate(12 ${height / 2}) rotate(-90)` }, "Findings"),
    svg("line", { class: "average", x1: x(0), y1: y(0), x2: x(mostLines), y2: y(rate * mostLines) }),
    dots.map(packageDot), dotLabels(dots));
  plot.setAttribute("viewBox", `0 0 ${width} ${height}`);
  enableArrowKeys(plot);
  setTabStop(plot);
}

function packageDot({ one, x, y }) {
  const attributes = { class: worstLevel(one.findings), cx: x, cy: y, r: 5, role: "button", tabindex: -1 };
  return svg("circle", { ...attributes, click: () => showPackage(one) },
    svg("title", {}, `${one.name}: ${counted(one.lines, "line")}, ${tally(one.findings)}`));
}

/** Names for the dots that have room for one. */
function dotLabels(dots) {
  const taken = dots.map(({ x, y }) => ({ from: x - 5, to: x + 5, y }));
  const isFree = (box) => box.from > PLOT.left && box.to < PLOT.width
    && taken.every((other) => other.to < box.from || box.to < other.from || Math.abs(other.y - box.y) > 10);
  return dots.flatMap(({ one, x, y }) => {
    const text = shortened(one.name, 26);
    const width = text.length * 6.2;
    const box = [{ from: x + 8, to: x + 8 + width, y }, { from: x - 8 - width, to: x - 8, y }].find(isFree);
    if (!box) return [];
    taken.push(box);
    const isAfter = box.from > x;
    return svg("text", { x: isAfter ? box.from : box.to, y: y + 4, "text-anchor": isAfter ? "start" : "end" }, text);
  });
}

function drawPackageTable(packages) {
  const row = (tag, cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell)));
  replace(byId("package-table"), packages.length > 0 && html("table", {},
    row("th", ["Package", "Lines", "Findings", "Per 1,000"]),
    packages.map((one) => row("td", [
      link(one.name, () => showPackage(one)),
      figure(one.lines), figure(one.findings.length), ((1000 * one.findings.length) / one.lines).toFixed(1)]))));
}
