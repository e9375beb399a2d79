// Live ranges: the function runs from left to right, with a row for each register and slot, under
// a graph of the pressure. The canvas is only as wide as the view, and is redrawn as that scrolls.

class Ranges {
  static GUTTER = 64;
  static BLOCKS_HEIGHT = 18;
  static GRAPH_HEIGHT = 56;
  static ROW_HEIGHT = 12;
  // Slots get thinner rows when there are too many for this.
  static SLOTS_HEIGHT = 150;
  // Pixels per position at the greatest zoom.
  static LARGEST_SCALE = 16;

  view = byId("ranges");
  canvas = this.view.querySelector("canvas");
  occupancy = null;
  // The variable under the pointer, which is picked out wherever it lives.
  pointed = null;

  constructor() {
    this.view.onscroll = () => this.draw();
    new ResizeObserver(() => this.resize()).observe(this.view);
    byId("zoom").oninput = () => this.resize();
    this.canvas.onmousemove = (event) => this.point(event.offsetX, event.offsetY);
    this.canvas.onmouseleave = () => this.point(0, 0);
  }

  show(listing, name) {
    this.occupancy = listing.occupancy;
    this.view.hidden = byId("zoom").parentNode.hidden = !this.occupancy;
    if (!this.occupancy) {
      const reason = listing.fallback
        ? `${name} left this function to greedy: ${listing.fallback}`
        : "";
      byId("pointed").textContent = reason || "Only Regatta's allocators record their live ranges.";
      return;
    }
    const { banks, rows } = this.occupancy;
    this.pressures = banks.map((_, bank) => this.pressure(bank));
    const slots = rows.filter((row) => row.is_slot).length;
    const slotHeight = Math.max(
      2,
      Math.min(Ranges.ROW_HEIGHT, Math.floor(Ranges.SLOTS_HEIGHT / slots)),
    );
    this.height = Ranges.BLOCKS_HEIGHT + banks.length * Ranges.GRAPH_HEIGHT + 6;
    this.rows = rows.map((row) => {
      const [top, height] = [this.height, row.is_slot ? slotHeight : Ranges.ROW_HEIGHT];
      this.height += height;
      return { ...row, top, height };
    });
    this.height += 4;
    byId("zoom").value = 0;
    this.resize();
    this.point(0, 0);
  }

  // At each position: the values in the bank's registers, and those plus the ones only in slots.
  pressure(bank) {
    const { rows, length } = this.occupancy;
    const [held, live] = [new Int32Array(length + 1), new Int32Array(length + 1)];
    const inRegisters = new Map();
    const spilled = [];
    for (const row of rows) {
      for (const [start, end, , label] of row.ranges.filter((range) => range[2] === bank)) {
        if (row.is_slot) {
          spilled.push([start, end, label]);
          continue;
        }
        for (let at = start; at < end; at++) live[at] = ++held[at];
        if (!inRegisters.has(label)) inRegisters.set(label, []);
        inRegisters.get(label).push([start, end]);
      }
    }
    for (const [start, end, label] of spilled) {
      const isOnlyHere = new Uint8Array(end - start).fill(1);
      for (const [from, to] of inRegisters.get(label) ?? []) {
        isOnlyHere.fill(0, Math.max(0, from - start), Math.max(0, to - start));
      }
      isOnlyHere.forEach((count, offset) => (live[start + offset] += count));
    }
    return { held, live, peak: largest(live) };
  }

  resize() {
    if (!this.occupancy) return;
    const { view, canvas } = this;
    const width = view.clientWidth - Ranges.GUTTER;
    const centre = (view.scrollLeft + width / 2) / (this.scale ?? 1);
    const whole = width / Math.max(1, this.occupancy.length);
    this.scale = whole * Math.max(1, Ranges.LARGEST_SCALE / whole) ** byId("zoom").value;
    view.firstChild.style.width = `${Math.floor(Ranges.GUTTER + this.occupancy.length * this.scale)}px`;
    Object.assign(canvas.style, { width: `${view.clientWidth}px`, height: `${this.height}px` });
    [canvas.width, canvas.height] = [view.clientWidth, this.height].map(
      (size) => size * devicePixelRatio,
    );
    view.scrollLeft = centre * this.scale - width / 2;
    this.draw();
  }

  point(x, y) {
    const { blocks, banks } = this.occupancy;
    const at = Math.floor((x - Ranges.GUTTER + this.view.scrollLeft) / this.scale);
    const row = this.rows.find(({ top, height }) => top <= y && y < top + height);
    const range =
      x > Ranges.GUTTER ? row?.ranges.find(([start, end]) => start <= at && at < end) : null;
    this.pointed = range?.[3] ?? null;
    let text =
      "Blocks in input order; dotted lines are calls; faint bars are fixed registers; the solid part of the pressure is spilled.";
    if (x > Ranges.GUTTER && blocks.length) {
      const [name, , runs] = blocks.findLast(([, start]) => start <= at);
      const counts = banks.map(([bank], index) => `${this.pressures[index].live[at] ?? 0} ${bank}`);
      const value = range
        ? `; ${this.pointed === null ? "a fixed value" : `%${this.pointed}`} in ${row.name}`
        : "";
      text = `${name}, ${shortNumber(runs)} runs per call; live: ${counts.join(", ")}${value}`;
    }
    byId("pointed").textContent = text;
    this.draw();
  }

  draw() {
    if (!this.occupancy) return;
    const style = getComputedStyle(this.view);
    const pen = this.canvas.getContext("2d");
    const [width, scroll] = [this.view.clientWidth, this.view.scrollLeft];
    const x = (position) => Ranges.GUTTER + position * this.scale - scroll;
    const colour = (name) => style.getPropertyValue(`--${name}`);
    const sheet = { pen, width, x, colour };
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.clearRect(0, 0, width, this.height);
    pen.font = `10px ${colour("mono")}`;
    pen.textBaseline = "middle";
    this.drawBlocks(sheet);
    this.drawRanges(sheet);
    pen.clearRect(0, 0, Ranges.GUTTER, this.height);
    this.pressures.forEach((_, bank) => this.drawPressure(sheet, bank));
    pen.fillStyle = colour("ink");
    for (const { name, top, height } of this.rows.filter((row) => row.height >= 10)) {
      pen.fillText(name, 6, top + height / 2);
    }
    const thin = this.rows.filter((row) => row.height < 10);
    if (thin.length) pen.fillText(`${thin.length} slots`, 6, thin[0].top + 8, Ranges.GUTTER - 8);
  }

  drawBlocks({ pen, width, x, colour }) {
    const { blocks, calls, length } = this.occupancy;
    const hottest = largest(blocks.map(([, , runs]) => runs));
    blocks.forEach(([name, start, runs], index) => {
      const [left, right] = [x(start), x(blocks[index + 1]?.[1] ?? length)].map(Math.round);
      if (right < Ranges.GUTTER || left > width) return;
      pen.fillStyle = `rgb(${colour("heat")} / ${0.18 * heat(runs, hottest)})`;
      pen.fillRect(left, 0, right - left, this.height);
      pen.fillStyle = colour("rule");
      if (right - left > 8) pen.fillRect(left, 0, 1, this.height);
      pen.fillStyle = colour("faint");
      if (right - left > 6 * name.length + 6)
        pen.fillText(name, left + 3, Ranges.BLOCKS_HEIGHT / 2);
    });
    // Calls that are close together would hide everything else.
    if (calls.length * 8 > length * this.scale) return;
    pen.strokeStyle = colour("faint");
    pen.setLineDash([1, 3]);
    pen.beginPath();
    for (const left of calls.map(x).filter((left) => left > Ranges.GUTTER && left < width)) {
      pen.moveTo(Math.round(left) + 0.5, Ranges.BLOCKS_HEIGHT);
      pen.lineTo(Math.round(left) + 0.5, this.height);
    }
    pen.stroke();
  }

  drawRanges({ pen, width, x, colour }) {
    // Successive labels are far apart in lightness, so that neighbours differ.
    const fill = (label) =>
      label === null ? colour("rule") : `oklch(${0.6 + 0.22 * ((label * 0.618) % 1)} 0.03 255)`;
    for (const { ranges, top, height } of this.rows) {
      for (const [start, end, , label] of ranges) {
        const [left, right] = [Math.max(x(start), Ranges.GUTTER), x(end)];
        if (right < Ranges.GUTTER || left > width) continue;
        pen.globalAlpha = this.pointed === null || this.pointed === label ? 1 : 0.2;
        pen.fillStyle = fill(label);
        pen.fillRect(left, top, Math.max(0.5, right - left - 0.5), height - 1);
        if (label !== null && height >= 10 && right - left > 40) {
          pen.fillStyle = "#111";
          pen.fillText(`%${label}`, left + 2, top + height / 2);
        }
      }
    }
    pen.globalAlpha = 1;
  }

  drawPressure({ pen, width, colour }, bank) {
    const [name, registers] = this.occupancy.banks[bank];
    const { held, live, peak } = this.pressures[bank];
    const bottom = Ranges.BLOCKS_HEIGHT + (bank + 1) * Ranges.GRAPH_HEIGHT;
    const unit = (Ranges.GRAPH_HEIGHT - 6) / Math.max(peak, registers);
    pen.globalAlpha = 0.65;
    for (let left = Ranges.GUTTER; left < width; left++) {
      // A pixel shows the worst of the positions that it covers.
      const first = Math.floor((left - Ranges.GUTTER + this.view.scrollLeft) / this.scale);
      const last = first + Math.max(1, Math.ceil(1 / this.scale));
      const [all, inRegisters] = [live, held].map(
        (counts) => largest(counts.subarray(first, last)) * unit,
      );
      pen.fillStyle = colour("register");
      pen.fillRect(left, bottom - inRegisters, 1, inRegisters);
      pen.fillStyle = colour("memory");
      pen.fillRect(left, bottom - all, 1, all - inRegisters);
    }
    pen.globalAlpha = 1;
    pen.fillStyle = colour("ink");
    pen.fillRect(Ranges.GUTTER, Math.round(bottom - registers * unit), width, 1);
    [name, `${registers} regs`, `peak ${peak}`].forEach((text, line) => {
      pen.fillText(text, 6, bottom - 36 + 12 * line, Ranges.GUTTER - 8);
    });
  }
}
