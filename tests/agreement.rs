//! The two front ends must make the same problem of a function: the same registers, classes and
//! reserved sets, and the same demands from every operand. They may differ in frequencies and in
//! what folds, commutes and can be recomputed, for which text has only its own tables.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use regatta_bench::{Builder, Level, Program};
use serde_json::Value;

#[test]
fn on_a_slice_of_the_corpus() -> Result<()> {
    agree(&Program::find("bzip2")?, Level::Os)
}

#[test]
#[ignore = "takes minutes; `scripts/agreement` runs it"]
fn on_the_whole_corpus() -> Result<()> {
    Program::all()?.iter().try_for_each(|program| agree(program, Level::O2))
}

fn agree(program: &Program, level: Level) -> Result<()> {
    let builder = Builder::from_environment()?;
    let modules = builder.compile(program, level)?.modules();
    let compare = |module: &_| compare(module).with_context(|| format!("in {module:?}"));
    let counts = modules.par_iter().map(|module| compare(module.as_path()));
    let functions: usize = counts.collect::<Result<Vec<_>>>()?.into_iter().sum();
    ensure!(functions > 0, "text carries no function of {}", program.name);
    println!("{}: {functions} functions agree", program.name);
    Ok(())
}

/// Returns how many functions it compared.
fn compare(module: &Path) -> Result<usize> {
    // A module that text cannot carry has no problems to compare.
    let Some(text) = problems(module, "text")? else { return Ok(0) };
    let plugin = problems(module, "plugin")?.context("the plugin fails")?;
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

fn problems(module: &Path, front_end: &str) -> Result<Option<Value>> {
    let file = tempfile::NamedTempFile::new()?;
    let mut llc = Command::new(env!("CARGO_BIN_EXE_regatta"));
    llc.args(["llc", "--strict", "--via", front_end, "--save-problems"]).arg(file.path());
    llc.args(["-O2", "-relocation-model=pic", "-no-x86-call-frame-opt", "-filetype=null"]);
    let output = llc.arg(module).output()?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    if stderr.contains("the exception tables") {
        return Ok(None);
    }
    ensure!(output.status.success(), "{stderr}");
    Ok(Some(serde_json::from_slice(&fs::read(file.path())?)?))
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
