//! Paths need not be UTF-8, nor name regular files.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;

use crate::sandbox::{PROGRAM, Sandbox, assert_says, stdout};

/// With a byte that is not UTF-8 in place of each `~`.
fn raw(text: &str) -> OsString {
    OsString::from_vec(text.bytes().map(|byte| if byte == b'~' { 0xe9 } else { byte }).collect())
}

#[test]
fn no_path_has_to_be_utf8() {
    let sandbox = Sandbox::new();
    let path = |name| sandbox.path("").join(raw(name));
    fs::create_dir(path("~")).unwrap();
    fs::write(path("~.c"), PROGRAM).unwrap();
    fs::write(path("~.rsp"), raw("~.ll -o ~/g.s").into_vec()).unwrap();
    let solver = "--allocator=exact --effort=0 --cache=~/cache --emit-model=~/models";
    for (line, results) in [
        ("clang-19 -O2 -S -emit-llvm ~.c", "~.ll"),
        ("llc-19 -no-x86-call-frame-opt -stop-before=greedy ~.ll -o ~.mir", "~.mir"),
        ("regatta alloc ~.mir --stats-file ~/a.json -o ~/a.mir", "~/a.json ~/a.mir"),
        ("regatta llc --strict --save-temps ~/temps ~.ll", "~.s ~/temps"),
        ("regatta llc --strict ~.mir -o=~/b.s", "~/b.s"),
        ("regatta llc --strict @~.rsp", "~/g.s"),
        (&format!("regatta llc {solver} --dump ~/c ~.ll"), "~/cache ~/models/main.mzn ~/c/main"),
        ("regatta cc --stats-file=~/d.json --dump ~/d -O2 ~.c -o ~/d.out", "~/d.json ~/d ~/d.out"),
        ("regatta cc -O2 -flto -fuse-ld=lld ~.c -o ~/e.out", "~/e.out"),
        ("regatta compare ~.c --via=plugin --run --json ~/f.json", "~/f.json"),
    ] {
        let (program, arguments) = line.split_once(' ').unwrap();
        let mut command = sandbox.command(program);
        command.args(arguments.split(' ').map(raw)).env("TMPDIR", path("~"));
        command.env("REGATTA_OPTIONS", raw("--strict --stats-file ~/log")).assert().success();
        assert!(results.split(' ').all(|result| path(result).exists()), "{line}");
    }
    assert!(fs::read_to_string(path("~/log")).unwrap().contains("third"));
}

#[test]
fn llc_reads_response_files_as_llc_does() {
    let sandbox = Sandbox::with_ir(PROGRAM);
    let utf16 = "\u{feff}a.ll\r\n-o out.s".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (text, output) in [
        (b"-O2\ra.ll\r-o\rcr.s\r".to_vec(), "cr.s"),
        (b"a.ll -o #1.s".to_vec(), "#1.s"),
        (br#"a.ll "" -o 'it\'s.s'"#.to_vec(), "it's.s"),
        (utf16, "out.s"),
    ] {
        sandbox.command("regatta llc --strict @/dev/stdin").write_stdin(text).assert().success();
        assert!(sandbox.read(output).contains("third:"));
    }
}

#[test]
fn llc_reads_a_file_that_is_its_standard_input() {
    let sandbox = Sandbox::with_ir(PROGRAM);
    let regatta = env!("CARGO_BIN_EXE_regatta");
    sandbox.install("build", &format!("'{regatta}' llc --strict /dev/stdin -o a.s <a.ll"));
    sandbox.succeed("build");
    assert_eq!(sandbox.link_and_run("a.s"), "42\n");
}

#[test]
fn each_build_and_run_gets_what_a_pipe_gave() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", "#include <stdio.h>\nint main(void) { putchar(getchar() + X); }");
    sandbox.write("b.c", "int x = X;");
    sandbox.write("input", "a");
    for (options, piped) in
        [("-DX=1 --stdin /dev/stdin", "a"), ("--clang-flag @/dev/stdin --stdin input b.c", "-DX=1")]
    {
        let mut run = sandbox.command(&format!("regatta run {options} a.c"));
        let outcome = run.write_stdin(piped).assert().success();
        assert_says(&outcome, &["same output"]);
        assert_eq!(stdout(&outcome), "b");
    }
}
