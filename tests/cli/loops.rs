//! `regatta loop` and `--unroll-loops`.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, assert_covers, assert_says, stdout};

/// The example in the appendix of Eisenbeis and Lelait's paper.
const APPENDIX: &str = include_str!("samples/loop-1.json");
const FILTER: &str = include_str!("../../docs/filter.c");

fn with_loop(text: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a.json", text);
    sandbox
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn version_1_is_still_read_and_written() {
    let sandbox = with_loop(APPENDIX);
    let solution = parse(&sandbox.succeed("regatta loop a.json --heuristic ejl-minr --json"));
    assert_covers(&solution, &parse(include_str!("samples/loop-solution-1.json")));
    assert_eq!((&solution["unroll"], &solution["registers"]), (&json!(2), &json!({"int": 9})));

    let saved_on_windows = format!("\u{feff}{}", APPENDIX.replace('\n', "\r\n"));
    let mut piped = sandbox.command("regatta loop - --heuristic ejl-minr --json");
    assert_eq!(parse(&stdout(&piped.write_stdin(saved_on_windows).assert().success())), solution);
}

#[test]
fn too_few_registers_name_what_to_spill() {
    let sandbox = with_loop(APPENDIX);
    let outcome = sandbox.command("regatta loop a.json --limit int=7 --json").assert().code(1);
    assert_says(&outcome, &["a.json: there are too few registers"]);
    let report = parse(&stdout(&outcome));
    assert_eq!((&report["unroll"], &report["spill"]), (&json!(0), &json!(["b"])));
}

#[test]
fn bad_loops_are_refused_with_their_line_and_leave_no_picture() {
    for (old, new, message) in [
        (r#""ii": 4"#, r#""ii": 0"#, "a.json:2: `ii` must be at least 1"),
        (r#""ii": 4"#, r#""version": 2, "ii": 4"#, "a.json:2: this is version 2"),
        (r#""start": 1, "end": 5"#, r#""start": 5, "end": 5"#, "a.json:7: `c` must end after"),
        (r#"{"int": 9}"#, "{\n\"Int\": 9}", "a.json:4: `limits` names the register file `Int`"),
        (r#"{"int": 9}"#, r#"{"int": 2, "int": 9}"#, "a.json:3: `limits` names `int` twice"),
        (r#""name": "d""#, r#""name": "a""#, "a.json:8: two lifetimes are named `a`"),
        (r#""start": 4"#, r#""begin": 4"#, "a.json:9: unknown field `begin`"),
    ] {
        let sandbox = with_loop(&APPENDIX.replace(old, new));
        sandbox.fail("regatta loop a.json --svg a.svg", &[message]);
        assert!(!sandbox.path("a.svg").exists());
    }
    let sandbox = with_loop(APPENDIX);
    sandbox.fail("regatta loop a.json --max-unroll 1", &["2 times, and the limit is 1"]);
    sandbox.fail("regatta loop a.json --limit float=3", &["no register file `float`, only: int"]);
}

#[test]
fn names_stay_text_in_the_picture() {
    let sandbox = with_loop(&APPENDIX.replace(r#""name": "a""#, r#""name": "<script>&""#));
    let picture = sandbox.succeed("regatta loop a.json --svg -");
    assert!(picture.contains("&lt;script&gt;&amp;") && !picture.contains("<script"));
    assert!(picture.contains("9 registers over 2 iterations") && picture.contains("meeting graph"));
}

#[test]
fn a_loop_is_read_from_mir() {
    let sandbox = Sandbox::with_mir(FILTER);
    sandbox.fail("regatta loop a.mir", &["a.mir:", "loops of one block", "--function filter"]);
    // The input's delay line lasts three iterations, and the output's two.
    let unroll = |heuristic| {
        let line = format!("regatta loop a.mir --function filter --json --heuristic {heuristic}");
        parse(&sandbox.succeed(&line))["unroll"].as_u64()
    };
    assert_eq!((unroll("lam-hendren"), unroll("mtg-minr")), (Some(3), Some(6)));
}

#[test]
fn an_unrolled_filter_executes_fewer_instructions_than_under_greedy() {
    let sandbox = Sandbox::with_ir(FILTER);
    for via in ["text", "plugin"] {
        let line = format!("regatta compare a.c --via {via} --unroll-loops 6 --run --json -");
        let report = parse(&sandbox.succeed(&line));
        let executed =
            |build: usize| report["builds"][build]["run"]["process"]["instructions"].as_f64();
        assert!(executed(1).unwrap() < 0.9 * executed(0).unwrap(), "{via}");
    }
    let unrolled = |options: &str| {
        sandbox.succeed(&format!("regatta llc --stats-file s.json {options} -O2 a.ll"));
        parse(&sandbox.read("s.json"))["modules"][0]["functions"][0]["unrolled_loops"].as_u64()
    };
    assert_eq!(unrolled("--unroll-loops 2"), Some(1));
    assert_eq!(unrolled("--unroll-loops 1"), Some(0));
    assert_eq!(unrolled("--unroll-loops 6 --goal size"), Some(0));
    sandbox.fail(
        "regatta llc --allocator exact --unroll-loops 2 a.ll",
        &["cannot be used with `exact`"],
    );
}
