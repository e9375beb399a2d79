use std::fs;
use std::time::{Duration, Instant};

use crate::sandbox::{PROGRAM, Sandbox, assert_says, tamper};

#[test]
fn builds_from_several_inputs_and_passes_arguments_and_input() {
    let sandbox = Sandbox::with_ir("int twice(int x) { return 2 * x; }");
    sandbox.write("twice.h", "int twice(int);");
    sandbox.write("input", "!");
    sandbox.write(
        "main.c",
        "#include <math.h>\n#include <stdio.h>\n#include <twice.h>\n\
         int main(int n, char **v) { printf(\"%s %g%c\", v[1], cbrt(twice(n * K)), getchar()); return 3; }",
    );
    let line = "regatta run --strict -Os -g -I. -DK=2 -lm --stdin input main.c a.ll -- -x;y";
    let outcome = sandbox.command(line).assert().success().stdout("-x;y 2!");
    assert_says(&outcome, &["both exited with status 3"]);
}

#[test]
fn a_mismatch_is_bisected_to_its_function() {
    let sandbox = Sandbox::new();
    sandbox.write("other.c", "int unrelated(int x) { return x + 1; }");
    sandbox.write("a.c", PROGRAM);
    // Only instructions that Regatta allocated are `renamable`, and only `second` adds 1234.
    tamper(&sandbox, r"/renamable/s/ 1234\b/ 1235/");
    sandbox.fail(
        "regatta run --strict other.c a.c",
        &[r#"is "43\n", where greedy's is "42\n""#, "a.c: the difference", "function `second`"],
    );
}

#[test]
fn a_mismatch_that_greedy_shares_is_put_down_to_the_text() {
    let sandbox = Sandbox::with_ir(PROGRAM);
    tamper(&sandbox, r"s/ 1234\b/ 1235/");
    sandbox.fail("regatta run --strict a.ll", &["even under greedy"]);
}

#[test]
fn output_that_llc_rejects_is_an_error_even_if_not_strict() {
    let sandbox = Sandbox::with_ir(PROGRAM);
    tamper(&sandbox, "s/renamable/nonsense/");
    sandbox.fail("regatta run a.ll", &["llc rejects what Regatta wrote"]);
}

#[test]
fn a_program_that_crashes_or_varies_is_not_blamed_on_an_allocation() {
    let sandbox = Sandbox::new();
    sandbox.write("crash.c", "int main(void) { __builtin_trap(); }");
    sandbox.fail("regatta run crash.c", &["greedy's build was killed by SIGILL"]);
    let varies =
        "#include <stdio.h>\n#include <unistd.h>\nint main() { printf(\"%d\", getpid()); }";
    sandbox.write("varies.c", varies);
    sandbox.fail("regatta run varies.c", &["does not do the same thing twice"]);
}

#[test]
fn the_time_limit_ends_the_children_too() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "hang.c",
        "#include <stdio.h>\n#include <unistd.h>\n\
         int main(void) { int child = fork(); if (child) { printf(\"%d\", child); fflush(0); } sleep(60); }",
    );
    let outcome = sandbox.command("regatta run --timeout 1 hang.c").assert().code(1);
    assert_says(&outcome, &["exceeded the time limit"]);

    // A process that is dead, even if not yet reaped, has no command line.
    let child: u32 = crate::sandbox::stdout(&outcome).parse().unwrap();
    let deadline = Instant::now() + Duration::from_secs(5);
    while fs::read(format!("/proc/{child}/cmdline")).is_ok_and(|line| !line.is_empty()) {
        assert!(Instant::now() < deadline, "process {child} is still running");
        std::thread::yield_now();
    }
}

#[test]
fn saved_temporaries_are_the_steps_of_the_round_trip() {
    let sandbox = Sandbox::with_ir(PROGRAM);
    sandbox.succeed("regatta run --save-temps kept a.c");
    let kept = fs::read_dir(sandbox.path("kept")).unwrap().next().unwrap().unwrap().path();
    let again = sandbox.succeed(&format!("regatta alloc {}/0-a.virtual.mir", kept.display()));
    assert_eq!(again, fs::read_to_string(kept.join("0-a.allocated.mir")).unwrap());
}
