// The table of functions: one build's figures, each with its difference from the baseline.

class FunctionTable {
  // More would make sorting slow; the order and the filter still apply to all.
  static MOST_ROWS = 200;
  static BY_NAME = -1;

  build = 1;
  group = overview.groups.length - 1;
  chosen = null;
  // Until a heading is clicked, the largest differences of either sign come first.
  order = null;

  constructor(onChoose) {
    this.onChoose = onChoose;
    byId("group").append(...overview.groups.map((group, index) => new Option(group.title, index)));
    byId("group").value = this.group;
    byId("group").onchange = (event) => {
      [this.group, this.order] = [Number(event.target.value), null];
      this.show();
    };
    byId("filter").oninput = () => this.show();
  }

  change(index, metric) {
    const values = overview.functions[index].values[this.group][metric];
    return values[this.build] === null ? 0 : values[this.build] - values[0];
  }

  sorted() {
    const { functions } = overview;
    const wanted = byId("filter").value.toLowerCase();
    const indices = [...functions.keys()].filter((i) =>
      functions[i].name.toLowerCase().includes(wanted),
    );
    if (!this.order)
      return indices.sort((a, b) => Math.abs(this.change(b, 0)) - Math.abs(this.change(a, 0)));
    const { column, sign } = this.order;
    return column === FunctionTable.BY_NAME
      ? indices.sort((a, b) => sign * functions[a].name.localeCompare(functions[b].name))
      : indices.sort((a, b) => sign * (this.change(a, column) - this.change(b, column)));
  }

  show() {
    const metrics = overview.groups[this.group].metrics;
    const headings = metrics.map((metric, column) => this.heading(metric.label, column));
    const indices = this.sorted();
    const rows = indices.slice(0, FunctionTable.MOST_ROWS).map((index) => this.row(index, metrics));
    const { tHead, tBodies } = byId("functions").firstChild;
    tHead.replaceChildren(
      element("tr", "", this.heading("Function", FunctionTable.BY_NAME), ...headings),
    );
    tBodies[0].replaceChildren(...rows);
    byId("shown").textContent =
      `${rows.length} of ${indices.length}. Columns sort by the difference from ${overview.builds[0]}.`;
  }

  heading(label, column) {
    const cell = element("th", "", element("button", "", label));
    const sign = this.order?.column === column ? this.order.sign : 0;
    if (sign) cell.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    cell.onclick = () => {
      this.order = { column, sign: -sign || (column === FunctionTable.BY_NAME ? 1 : -1) };
      this.show();
    };
    return cell;
  }

  row(index, metrics) {
    const { name, input, values } = overview.functions[index];
    const cells = metrics.map((metric, column) => {
      const [value, change] = [values[this.group][column][this.build], this.change(index, column)];
      const cell = element("td", "", value === null ? "–" : shortNumber(value));
      if (change)
        cell.append(
          element(
            "small",
            verdict(change),
            (change > 0 ? "+" : "−") + shortNumber(Math.abs(change)),
          ),
        );
      cell.title = `${fullNumber(value, metric.decimals)} against ${fullNumber(values[this.group][column][0], metric.decimals)}`;
      return cell;
    });
    const first = element("td", "", element("button", "", name));
    first.title = `${name} in ${input}`;
    const row = element("tr", index === this.chosen ? "chosen" : "", first, ...cells);
    row.onclick = () => this.onChoose(index);
    return row;
  }
}
