// Joins the parts: the chosen build and function decide what each shows.

const table = new FunctionTable(choose);
const assembly = new Assembly();
const ranges = new Ranges();

function choose(index) {
  table.chosen = index;
  table.show();
  byId("detail").hidden = index === undefined;
  if (index === undefined) return;
  const listings = readData(`function-${index}`);
  byId("name").textContent = overview.functions[index].name;
  byId("origin").textContent = `in ${overview.functions[index].input}`;
  ranges.show(listings[table.build], overview.builds[table.build]);
  assembly.show(listings, table.build);
}

showSummary();
byId("build").append(...overview.builds.map((name, index) => new Option(name, index)).slice(1));
byId("build").onchange = (event) => {
  table.build = Number(event.target.value);
  choose(table.chosen);
};
choose(overview.chosen ?? table.sorted()[0]);
