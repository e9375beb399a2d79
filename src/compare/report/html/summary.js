// The title, the totals with a bar for each ratio to the baseline, and the setting.

function showSummary() {
  const [baseline, ...others] = overview.builds;
  const inputs = overview.inputs;
  document.title = byId("title").textContent = `${others.join(", ")} against ${baseline}`;
  const more = inputs.length > 3 ? ` and ${inputs.length - 3} more` : "";
  byId("inputs").textContent = inputs.length
    ? `${fullNumber(overview.functions.length, 0)} functions in ${inputs.slice(0, 3).join(", ")}${more}`
    : "";
  byId("wall-times").append(
    ...overview.wall_times.map((text) => element("li", "", `Time of ${text}`)),
  );
  for (const [label, text] of overview.setting) {
    byId("setting").append(element("dt", "", label), element("dd", "", text));
  }
  byId("provenance").hidden = !overview.setting.length;
  byId("totals").hidden = !overview.totals.length && !overview.wall_times.length;

  byId("summary").style.setProperty("--others", others.length);
  for (const { title, series } of overview.totals) {
    const headings = [title, baseline, ...others.flatMap((name) => [name, "ratio", ""])];
    const rows = series.map((metric) => {
      const { label, decimals } = metric;
      const [base, ...values] = metric.values;
      const cells = values.flatMap((value, index) => [
        fullNumber(value, decimals),
        ...ratioCells(metric, index + 1),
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
function ratioCells(metric, build) {
  const [value, base] = [metric.values[build], metric.values[0]];
  const gauge = element("span", "gauge");
  if (value === null || !base) return ["–", gauge];
  const ratio = (value / base).toFixed(3);
  const colour = direction(build, metric, ratio - 1);
  const bar = element("i", `${colour} ${value < base ? "less" : "more"}`);
  bar.style.width = `${50 * Math.min(1, Math.abs(Math.log2(value / base)))}%`;
  gauge.append(bar);
  return [element("span", colour, ratio), gauge];
}
