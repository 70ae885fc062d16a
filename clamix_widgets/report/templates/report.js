// Displays the report as one page per cluster. Without this script, all pages are visible.
"use strict";

/** @type {(selector: string, root?: ParentNode) => HTMLElement[]} */
const queryAll = (selector, root = document) => /** @type {HTMLElement[]} */ ([...root.querySelectorAll(selector)]);
/** @type {(event: Event, selector: string) => HTMLElement | null} */
const findClosest = (event, selector) => (event.target instanceof Element ? event.target.closest(selector) : null);

const pages = queryAll(".page");
const [tooltip] = queryAll("#tooltip");

/** Display the page and the variable in the URL fragment: "#cluster-3" or "#cluster-3/12". */
function showCurrentPage() {
  const [id, variable] = location.hash.slice(1).split("/");
  const page = pages.find((candidate) => candidate.id === id) ?? pages[0];
  if (!page.classList.contains("current")) requestAnimationFrame(() => scrollTo(0, 0));
  for (const candidate of pages) candidate.classList.toggle("current", candidate === page);
  for (const link of queryAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#${page.id}` ? "page" : null;
  }
  tooltip.hidden = true;
  if (page !== pages[0]) selectVariable(page, variable);
}

/**
 * Display the distribution of `variable` nextPage to the specificity chart, before the most specific variables.
 * @param {HTMLElement} page
 * @param {string | undefined} variable
 */
function selectVariable(page, variable) {
  const figures = queryAll("[data-variable-index]", page);
  const selectedFigure = figures.find((figure) => figure.dataset.variableIndex === variable) ?? figures[0];
  const visibleFigures = [...new Set([selectedFigure, ...figures])].slice(
    0,
    Number(selectedFigure.parentElement?.dataset.visibleCount),
  );
  for (const figure of figures) {
    figure.hidden = !visibleFigures.includes(figure);
    figure.classList.toggle("selected", figure === selectedFigure);
  }
  for (const bar of queryAll(".specificity [data-variable]", page)) {
    bar.classList.toggle("selected-target", bar.dataset.variable === selectedFigure.dataset.variableIndex);
  }
  for (const menu of page.querySelectorAll("select")) menu.value = selectedFigure.dataset.variableIndex ?? "";
}

/**
 * @param {HTMLElement | null} page
 * @param {string | undefined} variable
 */
function navigateTo(page, variable) {
  if (page && page !== pages[0]) location.hash = variable ? `${page.id}/${variable}` : page.id;
}

addEventListener("click", (event) => {
  const { cluster, variable } = findClosest(event, "[data-cluster], [data-variable]")?.dataset ?? {};
  // A click that ends a text selection does not navigate.
  if (!(cluster ?? variable) || !getSelection()?.isCollapsed) return;
  navigateTo(cluster ? document.getElementById(`cluster-${cluster}`) : findClosest(event, ".page"), variable);
});

addEventListener("change", (event) => {
  if (event.target instanceof HTMLSelectElement) navigateTo(findClosest(event, ".page"), event.target.value);
});

addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const nextPage = step && pages[pages.findIndex((page) => page.classList.contains("current")) + step];
  const hasModifier = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey;
  if (nextPage && !hasModifier && !findClosest(event, "select, details")) location.hash = nextPage.id;
});

addEventListener("pointermove", (event) => {
  const target = findClosest(event, ".target");
  // The native tooltip has a delay, so its text is moved to the custom tooltip.
  const title = target?.querySelector("title");
  if (target && title) {
    target.dataset.tooltip = title.textContent ?? "";
    title.remove();
  }
  tooltip.textContent = target?.dataset.tooltip ?? "";
  tooltip.hidden = !tooltip.textContent;
  const fitsBelow = event.clientY + 16 + tooltip.offsetHeight < innerHeight;
  tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - 360))}px`;
  tooltip.style.top = `${fitsBelow ? event.clientY + 16 : event.clientY - 10 - tooltip.offsetHeight}px`;
});

addEventListener("hashchange", showCurrentPage);
document.body.classList.add("interactive");
showCurrentPage();
