// Draws the page.

byId("theme").addEventListener("click", () => {
  const { dataset } = document.documentElement;
  const current = dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  dataset.theme = current === "dark" ? "light" : "dark";
});

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== byId("search") && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    byId("search").focus();
  }
});

replace(byId("notices"), report.notices.map((notice) => html("li", {}, prose(notice))));
setUpFindings();
drawPriorities();
setUpTreemap();
setUpGraph();
drawPackages();
addView(["clone", "copy"], drawClones);
setUpAddress();
