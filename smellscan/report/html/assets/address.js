// What the page shows is kept in its address, as `#section?key=value`, so links, Back and reloads work.

const FOCUSABLE = "a, button, input, select, summary, [tabindex]";
const views = [];
let address = readAddress();

function readAddress() {
  const [, section, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  return { ...Object.fromEntries(new URLSearchParams(query)), section };
}

function urlOf({ section, ...values }) {
  const query = new URLSearchParams(Object.entries(values).filter(([, value]) => value)).toString();
  return `${location.href.split("#")[0]}#${section}${query && "?"}${query.replaceAll("%2F", "/")}`;
}

/** Calls `draw` now, and whenever the address changes in one of `keys`. */
function addView(keys, draw) {
  views.push({ keys, draw, drawn: valuesOf(keys) });
  draw();
}

function valuesOf(keys) {
  return JSON.stringify(keys.map((key) => address[key] || ""));
}

function drawViews() {
  for (const view of views.filter(({ keys, drawn }) => drawn !== valuesOf(keys))) {
    view.drawn = valuesOf(view.keys);
    view.draw();
  }
  for (const button of document.querySelectorAll(".back")) {
    const origin = history.state?.origin;
    button.hidden = origin?.target !== button.closest("section").id;
    if (origin) button.textContent = `\u2190 Back to \u201c${byId(origin.section).querySelector("h2").textContent}\u201d`;
  }
}

/** Changes the address to match what the page shows already. Back passes over it. */
function amend(changes) {
  address = { ...address, ...changes };
  history.replaceState(history.state, "", urlOf(address));
  for (const view of views) view.drawn = valuesOf(view.keys);
}

/** One step that Back undoes. Steps of one `series`, such as the keys of a search, count as one. */
function go(changes, series) {
  const { origin, series: lastSeries } = history.state ?? {};
  address = { ...address, ...changes };
  if (series && series === lastSeries) {
    history.replaceState(history.state, "", urlOf(address));
  } else {
    history.replaceState({ ...history.state, focus: focusedPlace() }, "");
    history.pushState({ series, origin: origin && { ...origin, steps: origin.steps + 1 } }, "", urlOf(address));
  }
  drawViews();
}

/** Goes to another section, which then offers the way back. */
function jump(changes) {
  const from = focusedPlace()?.section;
  go(changes);
  history.replaceState({ origin: from && { section: from, target: address.section, steps: 1 } }, "");
  drawViews();
  arrive();
}

/** By position, since the element itself may have been drawn again by the time it is wanted. */
function focusedPlace() {
  const section = document.activeElement?.closest("section");
  return section && { section: section.id, index: [...section.querySelectorAll(FOCUSABLE)].indexOf(document.activeElement) };
}

/** Brings what the address names into view. */
function arrive() {
  const section = [...document.querySelectorAll("section")].find(({ id }) => id === address.section);
  if (!section) return;
  const row = [...section.querySelectorAll("details")].find(({ dataset }) => dataset.id === address[dataset.key]);
  section.scrollIntoView();
  if (row && row.getBoundingClientRect().top > innerHeight / 2) row.scrollIntoView();
  ((row ?? section).querySelector("summary") ?? section).focus({ preventScroll: true });
}

function followAddress() {
  address = readAddress();
  drawViews();
  const { focus } = history.state ?? {};
  if (!history.state) arrive(); // otherwise the reader has been here, and the browser restores the scrolling
  else if (focus) byId(focus.section).querySelectorAll(FOCUSABLE)[focus.index]?.focus({ preventScroll: true });
}

function setUpAddress() {
  addEventListener("popstate", followAddress);
  for (const section of document.querySelectorAll("section")) section.tabIndex = -1;
  for (const anchor of document.querySelectorAll("nav a")) {
    anchor.addEventListener("click", (event) => {
      event.preventDefault();
      go({ section: anchor.hash.slice(1) });
      arrive();
    });
  }
  for (const button of document.querySelectorAll(".back")) {
    button.addEventListener("click", () => history.go(-history.state.origin.steps));
    button.closest("section").addEventListener("keydown", (event) => {
      if (event.key === "Escape" && !button.hidden && !event.target.matches("#search, select")) button.click();
    });
  }
  followAddress();
}
