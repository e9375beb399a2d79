// Joins the parts: the chosen build and function decide what each shows.

const table = new FunctionTable(choose);
const assembly = new Assembly();
const ranges = new Ranges();

function choose(index) {
  table.chosen = index;
  table.draw();
  const listings = readData(`function-${index}`);
  const { name, symbol, input } = overview.functions[index];
  byId("name").textContent = name;
  byId("origin").textContent = `${symbol ?? ""} in ${input}`.trimStart();
  ranges.show(listings[table.build], overview.builds[table.build]);
  assembly.show(listings, table.build);
}

showVerdicts();
showSummary();
byId("build").append(...overview.builds.map((name, index) => new Option(name, index)).slice(1));
byId("build").value = table.build;
byId("build").onchange = (event) => {
  table.build = Number(event.target.value);
  table.show();
  choose(table.chosen);
};
if (overview.functions.length) {
  table.show();
  choose(overview.chosen ?? table.indices[0]);
  table.scrollToChosen();
} else {
  byId("breakdown").hidden = byId("detail").hidden = true;
}
