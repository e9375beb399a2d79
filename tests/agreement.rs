//! The two front ends must make the same problem of a function: the same registers, classes and
//! reserved sets, and the same demands from every operand. They may differ in frequencies and in
//! what folds, commutes and can be recomputed, for which text has only its own tables.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use regatta_bench::{Builder, Level, Program, Toolchain};
use serde_json::Value;

#[test]
fn on_a_slice_of_the_corpus() -> Result<()> {
    agree(&Program::find("bzip2")?, Level::Os)
}

#[test]
#[ignore = "takes minutes; `scripts/agreement` runs it"]
fn on_the_whole_corpus() -> Result<()> {
    let carried = Toolchain::default().programs(&[])?;
    carried.iter().try_for_each(|program| agree(program, Level::O2))
}

fn agree(program: &Program, level: Level) -> Result<()> {
    let builder = Builder::from_environment()?;
    let modules = builder.compile(program, level)?.modules()?;
    let counts = (modules.par_iter())
        .map(|(bitcode, mir)| compare(bitcode, mir).with_context(|| format!("in {bitcode:?}")));
    let functions: usize = counts.collect::<Result<Vec<_>>>()?.into_iter().sum();
    ensure!(functions > 0, "{} has no functions", program.name);
    println!("{}: {functions} functions agree", program.name);
    Ok(())
}

/// Returns how many functions it compared.
fn compare(bitcode: &Path, mir: &Path) -> Result<usize> {
    let text = problems("alloc", "", mir)?;
    let flags = "-O2 -relocation-model=pic -no-x86-call-frame-opt -filetype=null";
    let plugin = problems("llc --strict --via=plugin", flags, bitcode)?;
    ensure!(
        list(&text["functions"]).len() == list(&plugin["functions"]).len(),
        "a function is missing"
    );
    for (a, b) in list(&text["functions"]).iter().zip(list(&plugin["functions"])) {
        let (ours, theirs) = (facts(&text, a), facts(&plugin, b));
        let difference = ours.iter().zip(&theirs).find(|(ours, theirs)| ours != theirs);
        let agrees = difference.is_none() && ours.len() == theirs.len();
        ensure!(agrees, "{}: text and the plugin say {difference:#?}", a["name"]);
    }
    Ok(list(&text["functions"]).len())
}

fn problems(command: &str, llc_flags: &str, input: &Path) -> Result<Value> {
    let file = tempfile::NamedTempFile::new()?;
    let mut regatta = Command::new(env!("CARGO_BIN_EXE_regatta"));
    regatta.args(command.split(' ')).arg("--save-problems").arg(file.path());
    let output = regatta.args(llc_flags.split_whitespace()).arg(input).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(serde_json::from_slice(&fs::read(file.path())?)?)
}

/// What must agree, a line each, with names in place of all that a front end numbers for itself.
fn facts(file: &Value, function: &Value) -> Vec<String> {
    let machine = &file["machines"][index(&function["machine"])];
    let named = |kind: &str, name: &Value| {
        list(&machine[kind]).iter().find(|item| item["name"] == *name).expect("names are defined")
    };
    let classes: BTreeSet<&str> =
        list(&function["variables"]).iter().filter_map(|variable| variable[1].as_str()).collect();
    let orders = classes.iter().map(|&class| named("classes", &class.into()));
    let usable: BTreeSet<&str> = orders.clone().flat_map(|class| names(&class["order"])).collect();
    let sets: Vec<Vec<&str>> = (list(&machine["sets"]).iter())
        .map(|set| BTreeSet::from_iter(names(&set["registers"])).into_iter().collect())
        .collect();
    let set = |value: &Value| value.as_u64().map(|at| &sets[at as usize]);

    let mut facts = vec![format!("{} {}", function["name"], function["returns_twice"])];
    facts.push(format!("callee-saved {:?}", set(&function["callee_saved"])));
    // A slot for a wide vector is more aligned through the plugin, where LLVM allows that.
    facts.extend(
        orders.map(|c| format!("{} {} {} {}", c["name"], c["size"], c["swappable"], c["order"])),
    );
    let registers: Vec<&Value> =
        usable.iter().map(|&name| named("registers", &name.into())).collect();
    for register in &registers {
        let shares = |other: &&&Value| {
            list(&other["units"]).iter().any(|u| list(&register["units"]).contains(u))
        };
        let aliases: Vec<&Value> =
            registers.iter().filter(shares).map(|other| &other["name"]).collect();
        let parts = BTreeSet::from_iter(list(&register["parts"]).iter().map(Value::to_string));
        facts.push(format!("{} aliases {aliases:?} and has {parts:?}", register["name"]));
    }
    for block in list(&function["blocks"]) {
        for (at, inst) in list(&block["instructions"]).iter().enumerate() {
            let clobbers =
                set(&inst["clobbers"]).into_iter().flatten().filter(|r| usable.contains(*r));
            let mut line = format!("bb.{}, instruction {at}: {}", block["label"], inst["fixed"]);
            line += &format!(" {:?} {}", Vec::from_iter(clobbers), inst["kind"] == "copy");
            line += &format!(" {} {}", inst["terminator"], inst["needs_frame"]);
            for operand in list(&inst["operands"]) {
                let variable = &function["variables"][index(&operand["var"])];
                let fields =
                    ["access", "sub", "early", "tied_to"].map(|key| operand[key].to_string());
                line += &format!(" {variable} {fields:?} {:?}", set(&operand["allowed"]));
            }
            facts.push(line);
        }
    }
    let edges = list(&function["edges"]).iter();
    facts.extend(edges.map(|e| format!("edge {} {} {}", e["from"], e["to"], e["unsplittable"])));
    facts
}

/// A problem file leaves out an empty list, and an index that is 0.
fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn index(value: &Value) -> usize {
    value.as_u64().unwrap_or(0) as usize
}

fn names(value: &Value) -> impl Iterator<Item = &str> {
    list(value).iter().filter_map(Value::as_str)
}
