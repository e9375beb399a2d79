//! The two front ends must make the same problem of a function: the same registers, classes and
//! reserved sets, and the same demands from every operand. They may differ in frequencies and in
//! what folds, commutes and can be recomputed, for which text has only its own tables.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use regatta_bench::process::run_tool;
use regatta_bench::{Builder, Level, Program, Toolchain};
use serde_json::Value;

const LLC_FLAGS: &str = "-O2 -relocation-model=pic -no-x86-call-frame-opt";

/// Between them, these give a value to every field that is compared.
const SAMPLES: [&str; 5] =
    ["byte_registers.c", "computed_goto.c", "early_result_fixed_input.c", "pressure.c", "setjmp.c"];

#[test]
fn on_samples_that_have_every_field() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let (bitcode, mir) = (directory.path().join("a.bc"), directory.path().join("a.mir"));
    let fields = Fields::default();
    for name in SAMPLES {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("mir-tests").join(name);
        let mut clang = Command::new("clang-19");
        run_tool(clang.args(["-O2", "-c", "-emit-llvm", "-o"]).args([&bitcode, &source]))?;
        let mut llc = Command::new("llc-19");
        llc.args(LLC_FLAGS.split(' ')).args(["-stop-before=greedy", "-o"]);
        run_tool(llc.args([&mir, &bitcode]))?;
        compare(&bitcode, &mir, &fields).context(name)?;
    }
    let has_value = fields.0.into_inner();
    let absent = Vec::from_iter(has_value.iter().filter(|(_, has)| !**has).map(|(key, _)| key));
    ensure!(!has_value.is_empty() && absent.is_empty(), "nothing was compared for {absent:?}");
    Ok(())
}

#[test]
fn on_a_slice_of_the_corpus() -> Result<()> {
    agree(&Program::find("bzip2")?, Level::Os)
}

#[test]
#[ignore = "takes minutes; `scripts/agreement` runs it"]
fn on_the_whole_corpus() -> Result<()> {
    let carried = Toolchain::default().programs(&[])?;
    ensure!(!carried.is_empty(), "the corpus is empty");
    carried.iter().try_for_each(|program| agree(program, Level::O2))
}

fn agree(program: &Program, level: Level) -> Result<()> {
    let builder = Builder::from_environment()?;
    let modules = builder.compile(program, level)?.modules()?;
    let counts = modules.par_iter().map(|(bitcode, mir)| {
        compare(bitcode, mir, &Fields::default()).with_context(|| format!("in {bitcode:?}"))
    });
    let functions: usize = counts.collect::<Result<Vec<_>>>()?.into_iter().sum();
    ensure!(functions > 0, "{} has no functions", program.name);
    println!("{}: {functions} functions agree", program.name);
    Ok(())
}

/// Returns how many functions it compared.
fn compare(bitcode: &Path, mir: &Path, fields: &Fields) -> Result<usize> {
    let text = problems("alloc", "", mir)?;
    let flags = format!("{LLC_FLAGS} -filetype=null");
    let plugin = problems("llc --strict --via=plugin", &flags, bitcode)?;
    let count = fs::read_to_string(mir)?.matches("\n---\nname:").count();
    let [in_text, in_plugin] = [&text, &plugin].map(|file| fields.list(file, "functions"));
    ensure!(in_text.len() == count && in_plugin.len() == count, "a function is missing");
    for (a, b) in in_text.iter().zip(in_plugin) {
        let (ours, theirs) = (facts(&text, a, fields), facts(&plugin, b, fields));
        let difference = ours.iter().zip(&theirs).find(|(ours, theirs)| ours != theirs);
        let agrees = difference.is_none() && ours.len() == theirs.len();
        ensure!(agrees, "{}: text and the plugin say {difference:#?}", a["name"]);
    }
    Ok(count)
}

fn problems(command: &str, llc_flags: &str, input: &Path) -> Result<Value> {
    let file = tempfile::NamedTempFile::new()?;
    let mut regatta = Command::new(env!("CARGO_BIN_EXE_regatta"));
    regatta.args(command.split(' ')).args(["--allocator=ssa", "--save-problems"]).arg(file.path());
    run_tool(regatta.args(llc_flags.split_whitespace()).arg(input))?;
    Ok(serde_json::from_slice(&fs::read(file.path())?)?)
}

/// What must agree, a line each, with names in place of all that a front end numbers for itself.
fn facts<'a>(file: &'a Value, function: &'a Value, fields: &Fields) -> Vec<String> {
    let (get, list) = (|of, key| fields.get(of, key), |of, key| fields.list(of, key));
    let show =
        |of, keys: &[_]| format!("{:?}", Vec::from_iter(keys.iter().map(|&key| get(of, key))));
    let names = |of, key| list(of, key).iter().filter_map(Value::as_str);
    // The index of the first machine is left out.
    let machine = &list(file, "machines")[function["machine"].as_u64().unwrap_or(0) as usize];
    let named = |kind, name: &str| {
        list(machine, kind).iter().find(|item| item["name"] == name).expect("names are defined")
    };
    let variables = list(function, "variables");
    let classes =
        BTreeSet::from_iter(variables.iter().map(|var| var[1].as_str().expect("a class")));
    let classes = Vec::from_iter(classes.iter().map(|class| named("classes", class)));
    let usable = BTreeSet::from_iter(classes.iter().flat_map(|&class| names(class, "order")));
    let sets = list(machine, "sets").iter().map(|set| BTreeSet::from_iter(names(set, "registers")));
    let sets = Vec::from_iter(sets);
    let set = |of, key| get(of, key).as_u64().map(|at| &sets[at as usize]);

    let mut facts = vec![show(function, &["name", "returns_twice"])];
    facts.push(format!("callee-saved {:?}", set(function, "callee_saved")));
    // A slot for a wide vector is more aligned through the plugin, where LLVM allows that.
    facts.extend(classes.iter().map(|&class| show(class, &["name", "size", "swappable", "order"])));
    let units = |name| list(named("registers", name), "units");
    let registers = Vec::from_iter(usable.iter().map(|&name| (name, units(name))));
    for &(name, units) in &registers {
        let sharing = registers.iter().filter(|(_, other)| other.iter().any(|u| units.contains(u)));
        let aliases = Vec::from_iter(sharing.map(|(other, _)| other));
        let parts = list(named("registers", name), "parts").iter().map(Value::to_string);
        facts.push(format!("{name} aliases {aliases:?} and has {:?}", BTreeSet::from_iter(parts)));
    }
    for block in list(function, "blocks") {
        for (at, inst) in list(block, "instructions").iter().enumerate() {
            let clobbers =
                set(inst, "clobbers").map(|set| Vec::from_iter(set.intersection(&usable)));
            let mut line = format!("bb.{}, instruction {at}: ", get(block, "label"));
            line += &show(inst, &["fixed", "terminator", "needs_frame"]);
            line += &format!(" {:?} {}", clobbers.unwrap_or_default(), get(inst, "kind") == "copy");
            for operand in list(inst, "operands") {
                let variable = &variables[get(operand, "var").as_u64().unwrap_or(0) as usize];
                let demands = show(operand, &["access", "sub", "early", "tied_to"]);
                line += &format!(" {variable} {demands} {:?}", set(operand, "allowed"));
            }
            facts.push(line);
        }
    }
    facts.extend(list(function, "edges").iter().map(|e| show(e, &["from", "to", "unsplittable"])));
    facts
}

/// Reads the fields of a problem file, and notes for each whether it ever had a value. The file
/// leaves out what is empty, false or 0, so a field that was renamed would agree on being absent.
#[derive(Default)]
struct Fields(RefCell<BTreeMap<&'static str, bool>>);

impl Fields {
    fn get<'a>(&self, record: &'a Value, key: &'static str) -> &'a Value {
        *self.0.borrow_mut().entry(key).or_default() |= !record[key].is_null();
        &record[key]
    }

    fn list<'a>(&self, record: &'a Value, key: &'static str) -> &'a [Value] {
        match self.get(record, key) {
            Value::Null => &[],
            value => value.as_array().expect("a list"),
        }
    }
}
