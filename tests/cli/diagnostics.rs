//! An error in a file shows its line, with the place marked.

use crate::sandbox::Sandbox;

const MIR: &str = "name: f\nbody: |\n  bb.0:\n    $eax = COPY %stack.9\n    RET 0\n";
const LOOP: &str = include_str!("samples/loop-1.json");
const PROBLEMS: &str = include_str!("samples/problems-1.json");
const DESCRIPTION: &str = include_str!("../../fuzz/samples/description.json");

/// What `line` says, which must fail, with `text` as `file`.
fn complaint(line: &str, file: &str, text: impl AsRef<[u8]>) -> String {
    let sandbox = Sandbox::new();
    sandbox.write("good.mir", MIR.replace("%stack.9", "$edi"));
    sandbox.write(file, text);
    let outcome = sandbox.command(line).env("CLICOLOR_FORCE", "1").assert().code(1);
    let message = String::from_utf8(outcome.get_output().stderr.clone()).unwrap();
    assert!(message.starts_with(&format!("regatta: error: {file}:")), "{message}");
    assert!(message.chars().all(|each| each == '\n' || !each.is_control()), "{message:?}");
    message
}

/// The text above the marks, if all before it is ASCII.
fn marked(message: &str) -> &str {
    let [.., line, marks] = Vec::from_iter(message.lines())[..] else { panic!("{message}") };
    &line[marks.find('^').unwrap_or_else(|| panic!("{message}"))..marks.len()]
}

#[test]
fn each_command_that_reads_mir_marks_the_operand() {
    let expected = "\
regatta: error: a.mir:4: in function `f`: `%stack.9` does not exist
  |
4 |     $eax = COPY %stack.9
  |                 ^^^^^^^^
";
    for command in ["alloc", "llc", "loop"] {
        for text in [MIR.to_owned(), format!("\u{feff}{}", MIR.replace('\n', "\r\n"))] {
            assert_eq!(complaint(&format!("regatta {command} a.mir"), "a.mir", text), expected);
        }
    }
}

#[test]
fn the_help_stays_on_the_second_line() {
    let message = complaint("regatta alloc a.mir", "a.mir", MIR.replace("COPY %stack.9", "PHI"));
    assert!(message.lines().nth(1).unwrap().starts_with("  help: make it with"), "{message}");
    assert_eq!(marked(&message), "PHI");
}

#[test]
fn each_kind_of_json_marks_the_value() {
    let (pipelined, replay) = ("regatta loop a.json", "regatta replay a.json");
    let described = "regatta alloc --target-description a.json good.mir";
    for (line, sample, old, new, culprit) in [
        (pipelined, LOOP, r#""ii": 4"#, r#""ii": 0"#, "0"),
        (pipelined, LOOP, r#""start": 4"#, r#""begin": 4"#, r#""begin""#),
        (replay, PROBLEMS, r#"{"var":2}"#, r#"{"var":9}"#, r#"{"var":9}"#),
        (replay, PROBLEMS, ":32768", ":-17", "-17"),
        (described, DESCRIPTION, r#""version":1"#, r#""version":77"#, "77"),
    ] {
        let text = sample.replacen(old, new, 1);
        for text in [text.replace('\n', ""), text.replace('\n', "\r\n\t"), text] {
            assert_eq!(marked(&complaint(line, "a.json", text)), culprit);
        }
    }
}

#[test]
fn a_line_of_megabytes_is_cut() {
    let entries = r#"{"name":"a","start":0,"end":1,"file":"int"},"#.repeat(100_000);
    let text = format!(r#"{{"ii":1,"lifetimes":[{entries}false,{entries}]}}"#);
    let message = complaint("regatta loop a.json", "a.json", text);
    assert!(message.len() < 500 && marked(&message) == "false", "{message}");
}

#[test]
fn the_input_cannot_control_the_terminal() {
    let text = MIR.replace("%stack.9", "%stack.9 ; \u{1b}[2J\r\u{202e}.");
    let message = complaint("regatta alloc a.mir", "a.mir", text);
    assert!(message.contains(r"; \u{1b}[2J\r\u{202e}."), "{message}");
    for (line, file) in [("regatta alloc a.mir", "a.mir"), ("regatta replay a.json", "a.json")] {
        let message = complaint(line, file, b"\ncaf\xe9 \x07");
        assert!(message.ends_with("2 | caf\u{fffd} \\u{7}\n  |    ^\n"), "{message}");
    }
}
