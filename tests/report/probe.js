// @ts-check
// Uses a page as a reader would, and replaces it with what it saw, as JSON in hex.
"use strict";

addEventListener("load", () => {
  const table = /** @type {HTMLTableElement} */ (document.querySelector("details table"));
  const headings = [...table.rows[0].cells];
  const at = headings.findIndex((heading) => heading.textContent === "Message");
  const sizes = () => [...table.tBodies[0].rows].filter((row) => !row.hidden).map((row) => row.cells[at].textContent);
  const time = headings.find((heading) => ["Median", "New"].includes(heading.textContent ?? ""));
  const sorted = [time, headings[at], headings[at]].map((heading) => {
    heading?.querySelector("button")?.click();
    return sizes();
  });

  const input = /** @type {HTMLInputElement} */ (document.querySelector("details input"));
  input.value = "2 kib";
  input.dispatchEvent(new Event("input"));

  const spot = /** @type {SVGElement} */ (document.querySelector(".hovers rect"));
  spot.scrollIntoView({ block: "center" });
  const { x, y } = spot.getBoundingClientRect();
  document.elementFromPoint(x + 4, y + 4)?.dispatchEvent(new PointerEvent("pointermove", { bubbles: true }));

  const lines = [...document.querySelectorAll("polyline")];
  const seen = {
    sorted,
    filtered: sizes(),
    hover: document.querySelector("#hover:not([hidden])")?.textContent,
    curves: lines.filter((line) => line.points.length > 2 && line.getBoundingClientRect().width > 200).length,
    papers: [document.body, document.querySelector("svg rect") ?? document.body].map((element, isPlot) =>
      getComputedStyle(element)[isPlot ? "fill" : "backgroundColor"]),
    requests: performance.getEntriesByType("resource").map((entry) => entry.name),
    planted: document.querySelectorAll("main :is(script, img, a, b)").length,
    title: document.title,
    text: document.querySelector("main")?.textContent,
  };
  const bytes = new TextEncoder().encode(JSON.stringify(seen));
  document.documentElement.textContent = [...bytes].map((byte) => byte.toString(16).padStart(2, "0")).join("");
});
