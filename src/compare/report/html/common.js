// What the parts of the page share. Data reaches the document only as text nodes.

const byId = (id) => document.getElementById(id);
const readData = (id) => JSON.parse(byId(id).textContent);
const overview = readData("overview");

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const shortNumber = (value) =>
  Number.isInteger(value) && value < 1e4 ? String(value) : compact.format(value);
const fullNumber = (value, decimals) =>
  value?.toLocaleString("en", {
    minimumFractionDigits: decimals,
    maximumFractionDigits: decimals,
  }) ?? "–";

// Less is better, for every metric.
const verdict = (change) => (change < 0 ? "better" : change > 0 ? "worse" : "");

// From 0 to 1. Runs span many orders of magnitude, so a root keeps warm blocks visible.
const heat = (runs, most) => (most > 0 ? Math.cbrt(runs / most) : 0);
const largest = (values) => values.reduce((a, b) => Math.max(a, b), 0);
