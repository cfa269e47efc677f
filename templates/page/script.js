// @ts-check
// Adds contents, sorting, filters and values on hover to a page that is whole without them.
"use strict";

const LEAST_ROWS_TO_FILTER = 8;

/** @type {Record<string, number>} */
const UNITS = { ms: 1e3, s: 1e6, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30, TiB: 2 ** 40 };

/**
 * The figure that a cell starts with, in microseconds or bytes. NaN if it is words.
 * @param {string} text
 */
function figure(text) {
  const [, number, unit] = /^([-+]?[\d.]+) ?([A-Za-z]*)/.exec(text) ?? [];
  return Number(number) * (UNITS[unit] ?? 1);
}

/**
 * Cells without a figure come last in both directions.
 * @param {HTMLTableElement} table
 * @param {HTMLTableCellElement} heading
 */
function sort(table, heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of table.rows[0].cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const words = new Intl.Collator("en", { numeric: true });
  const rows = [...table.tBodies[0].rows].map((row) => {
    const text = row.cells[heading.cellIndex].textContent ?? "";
    return { row, text, value: figure(text) };
  });
  rows.sort((a, b) =>
    Number(isNaN(a.value)) - Number(isNaN(b.value)) ||
    sign * (a.value - b.value || words.compare(a.text, b.text)));
  table.tBodies[0].append(...rows.map(({ row }) => row));
}

/**
 * Shows the rows that have every one of the phrases between commas.
 * @param {HTMLTableElement} table
 */
function filter(table) {
  const rows = [...table.tBodies[0].rows];
  const [box, input, count] = [document.createElement("div"), document.createElement("input"), new Text()];
  Object.assign(input, { type: "search", placeholder: "Filter, such as: gather, 1 MiB", ariaLabel: "Filter rows" });
  input.addEventListener("input", () => {
    const phrases = input.value.toLowerCase().split(",").map((phrase) => phrase.trim());
    for (const row of rows) {
      const text = ` ${[...row.cells].map((cell) => cell.textContent).join(" ")}`.toLowerCase();
      // "2 MiB" must not find "512 MiB".
      row.hidden = !phrases.every((phrase) => text.includes(/^\d/.test(phrase) ? ` ${phrase}` : phrase));
    }
    count.data = input.value ? `${rows.filter((row) => !row.hidden).length} of ${rows.length} rows` : "";
  });
  box.className = "filter";
  box.append(input, count);
  return box;
}

/** @param {HTMLTableElement} table */
function improve(table) {
  const frame = document.createElement("div");
  frame.className = "scroll";
  table.replaceWith(frame);
  frame.append(table);
  if (table.rows.length > LEAST_ROWS_TO_FILTER) frame.before(filter(table));
  for (const heading of table.querySelectorAll("th")) {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    heading.addEventListener("click", () => sort(table, heading));
  }
}

function addContents() {
  const contents = document.createElement("nav");
  for (const [index, heading] of document.querySelectorAll("h2").entries()) {
    heading.id = `section-${index + 1}`;
    contents.append(Object.assign(document.createElement("a"), { href: `#${heading.id}`, textContent: heading.textContent }));
  }
  if (contents.childElementCount > 2) document.body.prepend(contents);
}

/** A browser shows a shape's title only after a pause, so the titles become labels that this shows at once. */
function addHover() {
  const tip = Object.assign(document.createElement("div"), { id: "hover", hidden: true });
  document.body.append(tip);
  for (const title of document.querySelectorAll(".hovers title")) {
    title.parentElement?.setAttribute("aria-label", title.textContent ?? "");
    title.remove();
  }
  document.addEventListener("pointermove", (event) => {
    const spot = event.target instanceof Element ? event.target.closest(".hovers rect") : null;
    tip.hidden = !spot;
    tip.textContent = spot?.ariaLabel ?? "";
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 24))}px`;
    tip.style.top = `${event.clientY - tip.offsetHeight - 10}px`;
  });
}

document.querySelectorAll("table").forEach(improve);
addContents();
addHover();
