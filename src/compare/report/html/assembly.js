// Two versions of a function side by side. Only the rows in view exist, since there may be 50,000.

class Assembly {
  static ROW_HEIGHT = 18;
  static ROWS_IN_VIEW = 32;
  static CONTEXT = 2;
  static SPILL_CODE = ["spill", "reload", "folded"];

  view = byId("assembly");
  rows = [];

  constructor() {
    this.view.onscroll = () => this.draw();
    byId("hottest").onclick = () => this.goToNextHottest();
    byId("next-spill").onclick = () => this.goToNextSpillCode();
    byId("legend").append(
      element("span", "spill", "spill code"),
      element("span", "hot", "hot block"),
      element("span", "better", "− overhead removed"),
      element("span", "worse", "+ overhead added"),
    );
  }

  show(listings, build) {
    const sides = [listings[0], listings[build]].map(Assembly.lines);
    this.hottest = largest(sides.flat().map((line) => line.runs));
    this.unit = listings[build].is_measured ? "runs" : "runs per call, estimated";
    this.rows = [];
    let [left, right] = [0, 0];
    for (const [onLeft, onRight, matches] of listings[build].alignment) {
      for (let row = 0; row < Math.max(onLeft, onRight); row++) {
        const lines = [
          row < onLeft ? sides[0][left++] : null,
          row < onRight ? sides[1][right++] : null,
        ];
        this.rows.push({ lines, matches });
      }
    }
    const label = (index) => this.rows[index].lines[1];
    this.byHeat = [...this.rows.keys()].filter((index) => label(index)?.isLabel);
    this.byHeat.sort((a, b) => label(b).runs - label(a).runs);
    this.visited = 0;

    byId("sides").replaceChildren(
      ...[0, build].map((index) => element("div", "", overview.builds[index])),
    );
    this.view.firstChild.style.height = `${this.rows.length * Assembly.ROW_HEIGHT}px`;
    this.goToNextHottest();
  }

  static lines({ text, notes }) {
    const texts = text.split("\n");
    let runs = 0;
    return notes.map((note, index) => {
      const isLabel = typeof note === "number";
      if (isLabel) runs = note;
      return { text: texts[index], isLabel, role: isLabel ? "" : note, runs };
    });
  }

  goToNextHottest() {
    this.goTo(this.byHeat[this.visited++ % this.byHeat.length] ?? 0);
  }

  goToNextSpillCode() {
    const isSpillCode = (row) => row.lines.some((line) => Assembly.SPILL_CODE.includes(line?.role));
    const after = Math.round(this.view.scrollTop / Assembly.ROW_HEIGHT) + Assembly.ROWS_IN_VIEW - 3;
    const next = this.rows.findIndex((row, index) => index > after && isSpillCode(row));
    this.goTo(next < 0 ? this.rows.findIndex(isSpillCode) : next);
  }

  goTo(row) {
    this.view.scrollTop = (row - Assembly.CONTEXT) * Assembly.ROW_HEIGHT;
    this.draw();
  }

  draw() {
    const first = Math.max(0, Math.floor(this.view.scrollTop / Assembly.ROW_HEIGHT));
    const rows = this.rows.slice(first, first + Assembly.ROWS_IN_VIEW);
    const pane = this.view.firstChild.firstChild;
    pane.style.transform = `translateY(${first * Assembly.ROW_HEIGHT}px)`;
    pane.replaceChildren(
      ...rows.map(({ lines, matches }) =>
        element("div", "row", ...lines.map((line) => this.cell(line, matches))),
      ),
    );
  }

  cell(line, matches) {
    if (!line) return element("div", "gap");
    const cell = line.isLabel
      ? element(
          "div",
          "line label",
          `${line.text}:  `,
          element("span", "note", `${shortNumber(line.runs)} ${this.unit}`),
        )
      : element("div", `line ${line.role}`, element("b", "", line.role), line.text);
    cell.classList.toggle("unmatched", !matches);
    cell.classList.toggle("overhead", Boolean(line.role));
    cell.style.setProperty("--hot", heat(line.runs, this.hottest));
    return cell;
  }
}
