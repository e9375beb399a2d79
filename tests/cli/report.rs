//! What `regatta compare` prints, and the verdicts in its JSON.

use serde_json::Value;

use crate::compare::PRESSURE;
use crate::sandbox::Sandbox;

/// `mix` is `dsp::mix(int)`, and `next` is Rust's `rng::next`.
pub fn with_mangled_names() -> Sandbox {
    let declarations = r#"unsigned mix(void) __asm__("_ZN3dsp3mixEi");
        unsigned next(void) __asm__("_ZN3rng4next17h0123456789abcdefE");"#;
    Sandbox::with_ir(&format!("{declarations}{PRESSURE}"))
}

#[test]
fn the_answer_comes_first_and_the_estimate_last() {
    let sandbox = with_mangled_names();
    let summary = sandbox.succeed("regatta compare a.ll --allocators basic --run --json a.json");
    let report: Value = serde_json::from_str(&sandbox.read("a.json")).unwrap();
    let verdict = &report["verdicts"][0];
    let sentence = verdict["sentence"].as_str().unwrap();
    assert!(sentence.starts_with("basic executes ") && verdict["basis"] == "instructions");
    assert!(summary.replace('\n', " ").starts_with(sentence), "{summary}");

    let parts = ["--time measures", "Executed: basic", "Whole process", "In the code: basic"];
    assert!(parts.map(|part| summary.find(part).expect(part)).is_sorted(), "{summary}");
    let mut table = summary.lines().skip_while(|line| !line.starts_with("Function"));
    let words = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(words(table.next().unwrap()).starts_with("Function base instr instr share"));
    assert!(table.next().unwrap().starts_with("dsp::mix(int) "), "{summary}");
    let share = |row: &str| row.split_whitespace().nth(3)?.strip_suffix('%')?.parse::<i32>().ok();
    let shares: i32 = summary.lines().skip(2).filter_map(share).sum();
    assert!((99..=101).contains(&shares), "{summary}");

    let functions = report["functions"].as_array().unwrap().iter();
    let mut names = Vec::from_iter(functions.map(|f| format!("{} {}", f["demangled"], f["name"])));
    names.sort();
    let expected = [
        r#""dsp::mix(int)" "_ZN3dsp3mixEi""#,
        r#""main" "main""#,
        r#""rng::next" "_ZN3rng4next17h0123456789abcdefE""#,
    ];
    assert_eq!(names, expected);
}

#[test]
fn an_estimate_is_called_one() {
    let summary = Sandbox::with_ir(PRESSURE).succeed("regatta compare a.ll --allocators basic");
    assert!(summary.starts_with("basic was not measured, and is only estimated"), "{summary}");
    assert!(summary.contains("--time measures speed, and --run counts"), "{summary}");
}

#[test]
fn a_function_is_found_by_any_spelling() {
    let sandbox = with_mangled_names();
    let line = "regatta compare a.ll --allocators basic --function";
    for name in ["_ZN3dsp3mixEi", "dsp::mix(int)", "dsp::mix"] {
        let shown = sandbox.succeed(&format!("{line} {name}"));
        assert!(shown.starts_with("dsp::mix(int) in a.ll\n_ZN3dsp3mixEi\n"), "{shown}");
    }
    sandbox.fail(&format!("{line} mix"), &["there is no function `mix`; did you mean `dsp::mix`?"]);
}
