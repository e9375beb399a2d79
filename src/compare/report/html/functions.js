// The table of functions: how one build differs from the baseline. Only the rows in view exist.

class FunctionTable {
  static HEADING_HEIGHT = 40;
  static ROW_HEIGHT = 24;
  static ROWS_IN_VIEW = 15;
  static COLLATOR = new Intl.Collator("en", { numeric: true });

  view = byId("functions");
  table = this.view.querySelector("table");
  build = 1 + Math.max(0, overview.verdicts.findIndex(FunctionTable.isWorthOpening));
  group = 0;
  chosen = null;
  // Until a heading is clicked, the largest differences of either sign come first.
  order = null;
  // The functions that pass the filter, in order.
  indices = [];
  searchable = overview.functions.map(({ name, symbol }) =>
    `${name}\n${symbol ?? ""}`.toLowerCase(),
  );

  static isWorthOpening(verdict) {
    return !verdict.is_control && verdict.basis !== "failure";
  }

  constructor(onChoose) {
    this.onChoose = onChoose;
    byId("group").append(...overview.groups.map((group, index) => new Option(group.title, index)));
    byId("group").onchange = (event) => {
      [this.group, this.order] = [Number(event.target.value), null];
      this.show();
    };
    byId("filter").oninput = () => this.show();
    this.view.onscroll = () => this.draw();
  }

  // Each has a label, a value to sort by and a cell, for a function's index.
  makeColumns() {
    const { title, is_measured: isMeasured, metrics } = overview.groups[this.group];
    const totals = overview.totals.find((section) => section.title === title).series[0].values;
    const values = (index, metric) => overview.functions[index].values[this.group][metric];
    // A build that failed has no counts. In any other, a function that is absent counts as 0.
    const hasCounts = totals[this.build] !== null;
    const changes = metrics.map((metric, position) => {
      const value = (index) =>
        hasCounts ? values(index, position)[this.build] - values(index, position)[0] : 0;
      const cell = (index) => {
        const change = value(index);
        const cell = change
          ? element("td", direction(this.build, metric, change), signed(change, shortNumber))
          : element("td", "same", hasCounts ? "·" : "–");
        const full = (build) => fullNumber(values(index, position)[build], metric.decimals);
        cell.title = `${full(this.build)} against ${full(0)}`;
        return cell;
      };
      return { label: metric.label, value, cell };
    });
    const [key, ...others] = changes;
    const base = {
      label: overview.builds[0],
      value: (index) => values(index, 0)[0],
      cell: (index) => element("td", "", shortNumber(base.value(index) ?? 0)),
    };
    const net = hasCounts ? totals[this.build] - totals[0] : 0;
    const share = {
      label: "Share",
      value: (index) => (net ? (100 * key.value(index)) / net : 0),
      cell: (index) => FunctionTable.shareCell(share.value(index)),
    };
    this.key = key;
    this.columns = [base, key, ...(isMeasured ? [share] : []), ...others];
    byId("key").textContent =
      `The first figure is ${overview.builds[0]}'s ${key.label.toLowerCase()}, and the others are ` +
      `${overview.builds[this.build]} minus ${overview.builds[0]}. ` +
      (isMeasured
        ? "Shares of the net difference in instructions add up to 100%."
        : "The weighted cost is an estimate for one call.");
  }

  static shareCell(percent) {
    if (Math.abs(percent) < 0.5) return element("td", "same", "·");
    const cell = element("td", "share", `${percent.toFixed(0).replace("-", "−")}%`);
    cell.style.setProperty("--share", `${Math.abs(percent)}%`);
    return cell;
  }

  sort() {
    const { functions } = overview;
    const wanted = byId("filter").value.toLowerCase();
    const { label, sign } = this.order ?? {};
    const value = this.columns.find((column) => column.label === label)?.value;
    const size = (index) => Math.abs(this.key.value(index));
    const name = (index) => functions[index].short_name;
    let compare = (a, b) => size(b) - size(a);
    if (value) compare = (a, b) => sign * (value(a) - value(b));
    else if (this.order) compare = (a, b) => sign * FunctionTable.COLLATOR.compare(name(a), name(b));
    this.indices = [...functions.keys()].filter((index) => this.searchable[index].includes(wanted));
    this.indices.sort(compare);
  }

  show() {
    this.makeColumns();
    this.sort();
    const labels = ["Function", ...this.columns.map((column) => column.label)];
    this.table.tHead.replaceChildren(element("tr", "", ...labels.map((l) => this.heading(l))));
    const [shown, all] = [this.indices, overview.functions].map((a) => fullNumber(a.length, 0));
    byId("shown").textContent = this.indices.length ? `${shown} of ${all}` : "Nothing matches.";
    const { HEADING_HEIGHT, ROW_HEIGHT } = FunctionTable;
    this.view.firstChild.style.height = `${HEADING_HEIGHT + this.indices.length * ROW_HEIGHT}px`;
    this.view.scrollTop = 0;
    this.draw();
  }

  scrollToChosen() {
    this.view.scrollTop = (this.indices.indexOf(this.chosen) - 2) * FunctionTable.ROW_HEIGHT;
    this.draw();
  }

  draw() {
    const { ROW_HEIGHT, ROWS_IN_VIEW } = FunctionTable;
    const first = Math.max(0, Math.floor(this.view.scrollTop / ROW_HEIGHT));
    // The rows are made anew, so the keyboard's place is carried over.
    const focused = document.activeElement.closest("#functions tbody tr")?.index;
    const rows = this.indices.slice(first, first + ROWS_IN_VIEW).map((index) => this.row(index));
    this.view.firstChild.style.paddingTop = `${first * ROW_HEIGHT}px`;
    this.table.tBodies[0].replaceChildren(...rows);
    const row = rows.find((row) => row.index === focused);
    row?.querySelector("button").focus({ preventScroll: true });
  }

  heading(label) {
    const cell = element("th", "", element("button", "", label));
    const sign = this.order?.label === label ? this.order.sign : 0;
    if (sign) cell.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    // Widths come from the headings, so that they stay as the rows scroll by.
    const letters = largest(label.split(/[ -]/).map((word) => word.length));
    if (label !== "Function") cell.style.width = `${Math.max(66, 6 * letters + 24)}px`;
    cell.onclick = () => {
      const position = cell.cellIndex;
      this.order = { label, sign: -sign || (position === 0 ? 1 : -1) };
      this.show();
      this.table.tHead.querySelectorAll("button")[position].focus({ preventScroll: true });
    };
    return cell;
  }

  row(index) {
    const { name, short_name: shortName, input } = overview.functions[index];
    const first = element("td", "", element("button", "", shortName));
    first.title = `${name} in ${input}`;
    const cells = this.columns.map((column) => column.cell(index));
    const row = element("tr", index === this.chosen ? "chosen" : "", first, ...cells);
    row.index = index;
    row.onclick = () => this.onChoose(index);
    return row;
  }
}
