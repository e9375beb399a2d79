//! `regatta stats`, and the choice of functions by either spelling.

use serde_json::json;

use crate::sandbox::{PROGRAM, Sandbox, assert_says, functions_in, stdout};

const CXX: &str =
    "namespace geo { int area(int x) { return x * x; } long area(long x) { return x; } }
                   int other(int x) { return x + 1; } int main() {}";

fn allocated(module: &str, name: &str, allocator: &str, cost: f64) -> String {
    let line = json!({"module": module, "name": name, "allocator": allocator, "fallback": null,
                      "spills": 1, "reloads": 2, "moves": 3, "cost": cost});
    format!("{line}\n")
}

fn left(name: &str, reason: Option<&str>) -> String {
    format!("{}\n", json!({"module": "a.c", "name": name, "allocator": "best", "fallback": reason}))
}

fn build() -> String {
    [
        allocated("a.c", "f", "best", 900.0),
        allocated("b.cpp", "_ZN3geo4areaEi", "ssa", 40.25),
        allocated("b.cpp", "f", "best", 7.0),
        left("tiles", Some("AMX")),
        left("g", Some("not selected")),
        left("h", Some("not selected")),
        left("broken", None),
        allocated("a.c", "free", "best", 0.0),
        allocated("a.c", "f", "best", 5.0),
    ]
    .concat()
}

const SUMMARY: &str = "\
Regatta allocated 4 of 8 functions in 2 modules.
Each function counts once, by its last line: 1 earlier line left out.

Allocated:
       3  best
       1  ssa

Left to greedy:
       2  not selected: g in a.c, and 1 more
       1  AMX: tiles in a.c

Stopped by an error:
       1  broken in a.c

Costliest, in instructions and memory accesses added to a call:
    Cost  Spills  Reloads  Moves  Function
    40.2       1        2      3  geo::area(int) in b.cpp
     7.0       1        2      3  f in b.cpp
     5.0       1        2      3  f in a.c
";

#[test]
fn each_function_counts_once_however_the_lines_arrive() {
    let sandbox = Sandbox::new();
    for text in [build(), format!("\u{feff}\r\n{}", build().trim_end().replace('\n', "\r\n\r\n"))] {
        sandbox.write("s", &text);
        for file in ["s", "-", "/dev/stdin"] {
            let mut command = sandbox.command(&format!("regatta stats {file}"));
            command.write_stdin(&*text).assert().success().stdout(SUMMARY).stderr("");
        }
    }
    assert!(sandbox.succeed("regatta stats --top 1 s").ends_with("geo::area(int) in b.cpp\n"));
    assert!(!sandbox.succeed("regatta stats --top 0 s").contains("Costliest"));
}

#[test]
fn the_costliest_are_found_wherever_they_are() {
    let sandbox = Sandbox::new();
    let line =
        |at: u32| allocated("m", &format!("f{}", at * 37 % 101), "ssa", (at * 37 % 101).into());
    sandbox.write("s", String::from_iter((0..101).map(line)));
    let summary = sandbox.succeed("regatta stats --top 3 s");
    let names = summary.lines().filter_map(|line| line.strip_suffix(" in m")?.rsplit(' ').next());
    assert_eq!(Vec::from_iter(names), ["f100", "f99", "f98"]);
}

#[test]
fn a_last_line_may_be_cut_anywhere() {
    let (sandbox, last) = (Sandbox::new(), allocated("é.c", "late", "best", 1.5));
    for length in 1..last.trim_end().len() {
        sandbox.write("s", [build().as_bytes(), &last.as_bytes()[..length]].concat());
        let outcome = sandbox.command("regatta stats s").assert().success().stdout(SUMMARY);
        assert_says(&outcome, &["s:10: the last line is cut short"]);
    }
}

#[test]
fn a_fault_is_shown_in_its_line() {
    let (sandbox, good) = (Sandbox::new(), allocated("a.c", "f", "best", 1.5));
    for (bad, cause) in [
        (good.replace("1.5", "\"x\""), "invalid type: string \"x\""),
        (good.replace("\"cost\"", "\"price\""), "missing field `cost`"),
        (good.replace("\"module\"", "\"unit\""), "missing field `module`"),
        (format!("{}\n", &good[..20]), "the line is cut short"),
        ("make: *** Error 1\n".to_owned(), "expected value"),
    ] {
        sandbox.write("s", format!("{good}\n{bad}{good}"));
        sandbox.fail("regatta stats s", &[&format!("s:3: {cause}"), "\n3 | "]);
    }
    for (text, message) in [
        (&b"\n"[..], "s:1: the file is empty"),
        (b"{\"modu", "s:1: the only line is cut short"),
        (b"\xff\xfe{\0", "s:1: this is not UTF-8"),
        (b"{\n\"version\": 2}", "s:2: only version 1 is known"),
        (b"{\n\"version\": 1,\n\"modules\": 4}", "s:3: invalid type"),
    ] {
        sandbox.write("s", text);
        sandbox.fail("regatta stats s", &[message]);
    }
    sandbox.fail("regatta stats absent", &["cannot read absent"]);
    sandbox.fail("regatta stats .", &["cannot read ."]);
}

#[test]
fn names_in_statistics_cannot_control_the_terminal() {
    let (sandbox, name) = (Sandbox::new(), "\u{1b}[2J\n");
    sandbox.write("s", allocated(name, name, name, 1.0) + &left(name, Some(name)));
    let summary = sandbox.succeed("regatta stats s");
    assert!(summary.matches(r"\u{1b}[2J\n").count() == 5 && !summary.contains('\u{1b}'));
}

#[test]
fn a_document_and_lines_of_one_compile_have_one_summary() {
    let sandbox = Sandbox::with_ir(PROGRAM);
    sandbox.succeed("regatta llc --via plugin --stats-file document a.ll");
    let plugin = sandbox.succeed("regatta plugin");
    let llc = format!("llc-19 -load {} -regalloc=regatta -regatta-stats=lines", plugin.trim());
    sandbox.succeed(&format!("{llc} a.ll"));
    let summary = sandbox.succeed("regatta stats lines");
    assert!(summary.starts_with("Regatta allocated 4 of 4") && summary.contains("second in a.ll"));
    let document = sandbox.read("document");
    for text in [format!("\u{feff}{document}"), document.replace('\n', ""), document] {
        sandbox.write("document", text);
        assert_eq!(sandbox.succeed("regatta stats document"), summary);
    }
    sandbox.succeed("regatta llc --stats-file document -regalloc=basic a.ll");
    assert!(sandbox.succeed("regatta stats document").contains("left to stock llc:\n       1  "));
}

fn with_cxx() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a.cpp", CXX);
    sandbox.succeed("clang-19 -O2 -S -emit-llvm a.cpp");
    sandbox
}

#[test]
fn only_takes_either_spelling() {
    let sandbox = with_cxx();
    for (pattern, expected) in [
        ("_ZN3geo4areaEi", &["_ZN3geo4areaEi"][..]),
        ("geo::area(long)", &["_ZN3geo4areaEl"]),
        ("geo::area", &["_ZN3geo4areaEi", "_ZN3geo4areaEl"]),
        ("oth*", &["_Z5otheri"]),
        ("", &[]),
    ] {
        let line = format!("regatta llc --only={pattern} --stats-file s a.ll");
        sandbox.command(&line).assert().success().stderr("");
        let mut functions = functions_in(&sandbox, "s");
        functions.retain(|function| function["fallback"].is_null());
        assert_eq!(Vec::from_iter(functions.iter().map(|function| &function["name"])), expected);
    }
}

#[test]
fn a_pattern_that_matches_nothing_is_named_by_whoever_sees_everything() {
    let sandbox = with_cxx();
    sandbox.write("b.c", "int apart(int x) { return x; }");
    for line in ["llc --only other --only aera a.ll", "run --only apart --only aera a.cpp b.c"] {
        let outcome = sandbox.command(&format!("regatta {line}")).assert().success();
        assert_says(&outcome, &["warning: no function matches `aera`"]);
        let said = String::from_utf8_lossy(&outcome.get_output().stderr);
        assert_eq!(said.matches("warning").count(), 1, "{said}");
    }
    sandbox
        .command("regatta cc --only apart --stats-file s -c a.cpp")
        .assert()
        .success()
        .stderr("");
    let outcome = sandbox.command("regatta stats s").assert().success();
    assert_says(&outcome, &["no function was selected"]);
    sandbox.succeed("regatta cc --only apart --stats-file s -c b.c");
    let outcome = sandbox.command("regatta stats s").assert().success().stderr("");
    assert!(stdout(&outcome).starts_with("Regatta allocated 1 of 5 functions in 2 modules"));
}

#[test]
fn function_takes_either_spelling() {
    let sandbox = with_cxx();
    sandbox.succeed("regatta llc --dump text --function geo::area(int) a.ll");
    sandbox.succeed("regatta cc --dump plugin --function geo::area(int) -O2 -c a.cpp");
    for directory in ["text", "plugin/a.cpp"] {
        assert_eq!(sandbox.succeed(&format!("ls {directory}")), "_ZN3geo4areaEi\n");
    }
    sandbox.succeed("regatta llc --save-problems all.json a.ll");
    sandbox.succeed("regatta replay --function other --stats-file s all.json");
    assert_eq!(functions_in(&sandbox, "s")[0]["name"], "_Z5otheri");
    sandbox.fail("regatta llc --dump text --function geo::aera a.ll", &["`geo::aera`"]);
}
