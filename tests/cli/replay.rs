use std::fs;

use serde_json::Value;

use crate::common::allocators;
use crate::sandbox::{PROGRAM, Sandbox};

const SAMPLE: &str = include_str!("samples/problems-1.json");

fn json(sandbox: &Sandbox, name: &str) -> Value {
    serde_json::from_str(&sandbox.read(name)).unwrap()
}

fn entries(sandbox: &Sandbox, directory: &str) -> Vec<String> {
    let entries = fs::read_dir(sandbox.path(directory)).unwrap();
    let mut names: Vec<_> =
        entries.map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn a_replay_costs_what_the_real_allocation_did() {
    let support = concat!(env!("CARGO_MANIFEST_DIR"), "/mir-tests");
    let sandbox = Sandbox::with_mir(&format!("#include \"{support}/byte_registers.c\""));
    for allocator in allocators() {
        let options = format!("--allocator {allocator}");
        sandbox.succeed(&format!(
            "regatta alloc {options} --save-problems p.json --stats-file real.json a.mir"
        ));
        sandbox.succeed(&format!("regatta replay {options} --stats-file replayed.json p.json"));
        let [real, replayed] = ["real.json", "replayed.json"].map(|name| {
            let mut functions = json(&sandbox, name)["modules"][0]["functions"].take();
            functions.as_array_mut().unwrap().sort_by_key(|function| function["name"].to_string());
            functions
        });
        assert!(
            real.as_array().unwrap().iter().any(|function| function["spills"].as_u64() > Some(0))
        );
        assert_eq!(real, replayed, "{options}");
    }
}

#[test]
fn functions_are_chosen_by_name() {
    let sandbox = Sandbox::with_ir(PROGRAM);
    sandbox.succeed("regatta llc --save-problems p.json --function third --function first a.ll");
    let table = sandbox.succeed("regatta replay p.json");
    let names: Vec<_> = table.lines().map(|line| line.split(' ').next().unwrap()).collect();
    assert_eq!(names, ["Function", "first", "third", "Total"]);
    assert_eq!(json(&sandbox, "p.json")["machines"].as_array().unwrap().len(), 1);
    let chosen = sandbox.succeed("regatta replay --function third p.json");
    assert!(chosen.contains("third") && !chosen.contains("first"), "{chosen}");
    sandbox.fail("regatta replay --function main p.json", &["no function named `main`"]);
    sandbox.fail("regatta llc --function main a.ll", &["needs `--dump` or `--save-problems`"]);
}

#[test]
fn a_failure_says_how_to_save_the_problem_and_the_problem_fails_alike() {
    let sandbox = Sandbox::new();
    let each = |form: fn(u32) -> String| (0..16).map(form).collect::<String>();
    let defined = each(|n| format!("    %{n}:gr64 = MOV64rm $rsp, 1, $noreg, {n}, $noreg\n"));
    let used = each(|n| format!(", implicit %{n}"));
    sandbox.write(
        "a.mir",
        format!(
            "---\nname: wide\ntracksRegLiveness: true\nbody: |\n  bb.0:\n{defined}    RET 0{used}\n"
        ),
    );
    let (cause, advice) = ("more registers at once", "--dump dump --function=wide");
    sandbox.fail("regatta alloc a.mir", &[cause, advice]);
    sandbox.fail(&format!("regatta alloc a.mir {advice} --save-problems problem.json"), &[cause]);
    sandbox.fail("regatta replay problem.json", &["problem.json: in function `wide`", cause]);
    assert_eq!(sandbox.read("dump/wide/problem.json"), sandbox.read("problem.json"));
}

#[test]
fn the_first_format_still_opens_and_loses_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("old.json", SAMPLE);
    for allocator in allocators() {
        sandbox.succeed(&format!(
            "regatta replay --allocator {allocator} --save-problems new.json old.json"
        ));
    }
    assert_eq!(json(&sandbox, "new.json"), json(&sandbox, "old.json"));
}

#[test]
fn a_fault_in_a_file_is_named_with_its_line() {
    let sandbox = Sandbox::new();
    for (old, new, cause) in [
        (r#""version":1"#, r#""version":2,"more":0"#, "format version 2"),
        ("regatta-problems", "other", "not a problem file"),
        (r#""units":[4]"#, r#""units":[256]"#, "unit 256"),
        (r#""name":"r1""#, r#""name":"r0""#, "already a register `r0`"),
        (r#""reg":"flags""#, r#""reg":"flag""#, "in function `sum`: the machine has no register"),
        (r#""tied_to":0"#, r#""tied":0"#, "unknown field `tied`"),
        (r#""tied_to":0"#, r#""tied_to":7"#, "is tied to"),
        (r#"{"var":2}"#, r#"{"var":9}"#, "there is no variable 9"),
        (r#""to":2"#, r#""to":5"#, "there is no block 5"),
        (r#""frequency":32768"#, r#""frequency":-1"#, "invalid value"),
    ] {
        let line = 1 + SAMPLE[..SAMPLE.find(old).expect(old)].matches('\n').count();
        sandbox.write("bad.json", SAMPLE.replacen(old, new, 1));
        sandbox.fail("regatta replay bad.json", &[&format!("bad.json:{line}: "), cause]);
    }
    sandbox.write("a.mir", "--- |\n");
    sandbox.fail("regatta replay a.mir", &["a.mir:1: this is not a problem file"]);
}

#[test]
fn a_dump_has_each_phase_and_graphs_that_graphviz_draws() {
    let sandbox = Sandbox::new();
    sandbox.write("p.json", SAMPLE.replace(r#""name":"sum""#, r#""name":"../<b> \"&lt;\\N""#));
    let function = "out/%2E.%2F%3Cb%3E%20%22%26lt%3B%5CN";
    sandbox.succeed("regatta replay --allocator irc --dump out p.json p.json");
    assert_eq!(entries(&sandbox, "out").len(), 4, "namesakes are kept apart");
    sandbox.write(&format!("{function}/irc/99-spilled.txt"), "from an earlier run");
    for allocator in ["irc", "puzzle"] {
        sandbox.succeed(&format!("regatta replay --allocator {allocator} --dump out p.json"));
    }
    assert_eq!(entries(&sandbox, function), ["cfg.dot", "irc", "problem.json", "puzzle"]);
    let phases = entries(&sandbox, &format!("{function}/irc"));
    assert!(phases[0] == "01-input.txt" && phases.last().unwrap().ends_with("-finished.txt"));
    assert!(entries(&sandbox, &format!("{function}/puzzle")).concat().contains("boards.txt"));

    let picture = sandbox.succeed(&format!("dot -Tsvg {function}/cfg.dot"));
    assert!(picture.contains(r">../&lt;b&gt; &quot;&amp;lt;\N<") && picture.contains(">bb.1<"));
    let graph = phases.iter().find(|name| name.ends_with("interference.dot")).unwrap();
    assert!(
        sandbox.succeed(&format!("dot -Tsvg {function}/irc/{graph}")).contains("class=\"edge\"")
    );
    sandbox.succeed(&format!("regatta replay {function}/problem.json"));
}

#[test]
fn a_stored_problem_with_a_frame_and_a_reservation_still_opens() {
    let (sandbox, sample) = (Sandbox::new(), include_str!("samples/problems-1-frame.json"));
    sandbox.write("p.json", sample);
    sandbox.succeed("regatta replay p.json --save-problems again.json");
    assert_eq!(sandbox.read("again.json"), sample);
}
