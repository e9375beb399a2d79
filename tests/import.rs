//! `regatta import` as a user meets it. The importer's unit tests hold its results against LLVM's.

use std::fs;
use std::path::Path;

use assert_cmd::Command;
use assert_cmd::assert::Assert;
use tempfile::TempDir;

const FOLD_TABLES: &str = "\
static const X86FoldTableEntry Table2[] = {
  {X86::ADD, X86::LOAD_UPDATE, TB_NO_REVERSE|TB_ALIGN_16},
  {X86::STORE_UPDATE, X86::LOAD_UPDATE, TB_NO_FORWARD},
};
";

fn toy_dump() -> String {
    let output = Command::new("llvm-tblgen-19")
        .args(["--dump-json", "-I", "/usr/lib/llvm-19/include"])
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/import/Toy.td"))
        .unwrap();
    String::from_utf8(output.stdout).unwrap()
}

/// Imports over an existing output file, and returns what that holds afterwards.
fn import(dump: &str, fold_tables: &str) -> (Assert, String) {
    let directory = TempDir::new().unwrap();
    for (name, text) in [("dump.json", dump), ("folds.inc", fold_tables), ("out.json", "earlier")] {
        fs::write(directory.path().join(name), text).unwrap();
    }
    let outcome = Command::new(env!("CARGO_BIN_EXE_regatta"))
        .args(["import", "dump.json", "--fold-tables", "folds.inc", "-o", "out.json"])
        .current_dir(&directory)
        .assert();
    (outcome, fs::read_to_string(directory.path().join("out.json")).unwrap())
}

#[test]
fn a_dump_and_fold_tables_become_a_description() {
    let (outcome, description) = import(&toy_dump(), FOLD_TABLES);
    outcome.success().stdout("").stderr("");
    let lines_with =
        |text| description.lines().filter(|line| line.contains(text)).collect::<Vec<_>>();
    assert_eq!(
        lines_with(r#""name":"large""#),
        [r#"{"name":"large","features":["vector","wide"]},"#]
    );
    let [add] = lines_with(r#""folds""#)[..] else { panic!("only ADD folds") };
    assert!(
        add.starts_with(r#"{"name":"ADD","defs":1,"operands":["gpr","gpr tied=0","base"]"#),
        "{add}"
    );
    assert!(
        add.contains(
            r#""operand":2,"opcode":"LOAD_UPDATE","access":"load","width":null,"alignment":16"#
        ),
        "{add}"
    );
}

#[test]
fn bad_input_is_explained_and_leaves_the_output_alone() {
    let dump = toy_dump();
    let edited = |old, new| dump.replace(old, new);
    let bad_dumps = [
        (dump[..dump.len() / 2].to_owned(), "dump.json:1:"),
        ("{}".to_owned(), "dump.json: this is not the output of `llvm-tblgen --dump-json`"),
        (edited(r#""Target":["Toy"]"#, r#""Target":[]"#), "exactly one `Target`"),
        (edited("$a = $sum", "$a = $total"), "`ADD` at Toy.td:"),
        (edited("L%u", "K%u"), "no record is named `K0`"),
        (edited(r#"{"def":"interleave""#, r#"{"def":"shuffle""#), "set operator `shuffle`"),
        (edited(r#"{"def":"Half""#, r#"{"def":"HalfLow""#), "defined in terms of itself"),
        (edited(r#"{"def":"L0""#, r#"{"def":"R0""#), "register `R0` contains itself"),
        (edited(r#""isAllocatable":0"#, r#""isAllocatable":"no""#), "field `isAllocatable`"),
    ];
    let bad_folds = [
        (
            FOLD_TABLES.replace("X86::ADD", "X86::SUB"),
            "folds.inc:2: the dump has no instruction `X86::SUB`",
        ),
        (FOLD_TABLES.replace("};\n", ""), "folds.inc:3: the file ends inside a table"),
        (String::new(), "folds.inc: this is not the output of"),
    ];
    let cases = (bad_dumps.iter().map(|(dump, cause)| (dump.as_str(), FOLD_TABLES, cause)))
        .chain(bad_folds.iter().map(|(folds, cause)| (dump.as_str(), folds.as_str(), cause)));
    for (dump, fold_tables, cause) in cases {
        let (outcome, output) = import(dump, fold_tables);
        let message = String::from_utf8_lossy(&outcome.get_output().stderr).into_owned();
        assert!(message.contains(cause), "expected `{cause}` in: {message}");
        outcome.code(1);
        assert_eq!(output, "earlier");
    }
}
