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
const grouping = [0, 1, 2].map(
  (digits) =>
    new Intl.NumberFormat("en", { minimumFractionDigits: digits, maximumFractionDigits: digits }),
);
const fullNumber = (value, decimals) => (value === null ? "–" : grouping[decimals].format(value));
const signed = (value, format) => (value < 0 ? "−" : "+") + format(Math.abs(value));

// The class that colours a build's change in a metric. The control is never better or worse.
function direction(build, metric, change) {
  if (!change || !metric.is_goal || overview.verdicts[build - 1].is_control) return "";
  return change < 0 ? "better" : "worse";
}

// From 0 to 1. Runs span many orders of magnitude, so a root keeps warm blocks visible.
const heat = (runs, most) => (most > 0 ? Math.cbrt(runs / most) : 0);
const largest = (values) => values.reduce((a, b) => Math.max(a, b), 0);
