// The answer: a sentence for each allocator, beside its interval if it was timed.

function showVerdicts() {
  const ends = overview.times.flatMap((time) => time?.interval ?? []);
  // All intervals share a scale, which ends at a whole percent.
  const reach = Math.ceil(105 * largest(ends.map((ratio) => Math.abs(ratio - 1)))) || 1;
  overview.verdicts.forEach((verdict, index) => {
    const { sentence, claim, warning } = verdict;
    const colour = verdict.basis === "failure" ? "worse" : verdict.direction;
    const at = sentence.indexOf(claim);
    const [before, after] = [sentence.slice(0, at), sentence.slice(at + claim.length)];
    const text = element("p", "", before, element("strong", colour, claim), after);
    const item = element("li", verdict.is_control ? "control" : "", text);
    if (overview.times[index]) item.append(intervalPlot(overview.times[index], reach, colour));
    if (warning) item.append(element("p", "warning", `Warning: ${warning}`));
    byId("verdicts").append(item);
  });
  byId("notes").append(...overview.notes.map((text) => element("li", "", text)));
}

function intervalPlot({ ratio, interval: [low, high] }, reach, colour) {
  const x = (ratio) => 50 + (50 * 100 * (ratio - 1)) / reach;
  const [line, dot] = [element("i", colour), element("b", colour)];
  Object.assign(line.style, { left: `${x(low)}%`, width: `${x(high) - x(low)}%` });
  dot.style.left = `${x(ratio)}%`;
  const labels = [`${reach}% faster`, `${reach}% slower`].map((text) => element("small", "", text));
  const plot = element("div", "interval", line, dot, element("span", "", ...labels));
  // The sentence says the same.
  plot.setAttribute("aria-hidden", true);
  return plot;
}
