// The totals, with a bar for each ratio to the baseline.

function showSummary() {
  const [baseline, ...others] = overview.builds;
  const inputs = overview.inputs;
  document.title = byId("title").textContent = `${others.join(", ")} against ${baseline}`;
  const more = inputs.length > 3 ? ` and ${inputs.length - 3} more` : "";
  byId("inputs").textContent =
    `${overview.functions.length} functions in ${inputs.slice(0, 3).join(", ")}${more}`;
  byId("failures").append(...overview.failures.map((text) => element("li", "", text)));
  byId("wall-times").append(
    ...overview.wall_times.map((text) => element("li", "", `Wall time of ${text}`)),
  );

  byId("summary").style.setProperty("--others", others.length);
  for (const { title, series } of overview.totals) {
    const headings = [title, baseline, ...others.flatMap((name) => [name, "ratio", ""])];
    const rows = series.map(({ label, decimals, values: [base, ...values] }) => {
      const cells = values.flatMap((value) => [
        fullNumber(value, decimals),
        ...ratioCells(value, base),
      ]);
      return element(
        "tr",
        "",
        ...[label, fullNumber(base, decimals), ...cells].map((c) => element("td", "", c)),
      );
    });
    const head = element("tr", "", ...headings.map((text) => element("th", "", text)));
    byId("summary").append(element("table", "", head, ...rows));
  }
}

// The scale is logarithmic, and ends at a half and at twice.
function ratioCells(value, base) {
  const gauge = element("span", "gauge");
  if (value === null || !base) return ["–", gauge];
  const bar = element("i", verdict(value - base));
  bar.style.width = `${50 * Math.min(1, Math.abs(Math.log2(value / base)))}%`;
  gauge.append(bar);
  return [element("span", verdict(value - base), (value / base).toFixed(3)), gauge];
}
