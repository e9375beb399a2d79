//! An interrupted command dies by the signal, and leaves no file and no process.

use std::fs;
use std::io::{self, BufRead, BufReader};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::sandbox::Sandbox;

const REGATTA: &str = env!("CARGO_BIN_EXE_regatta");
const EXACT: &str = "--allocator=exact --effort=9 --progress";

type Send = fn(Pid, Signal) -> rustix::io::Result<()>;

/// `exact` is done with `easy` at once, and says so, but would take hours over `hard`.
fn slow_program() -> Sandbox {
    let each = |text: &dyn Fn(usize) -> String| (0..24).map(text).collect::<String>();
    let declare = each(&|i| format!("long v{i} = p[{i}];"));
    let mix = each(&|i| format!("if (v{i} & 1) v{i} += g(v{} * v{});", (i + 5) % 24, i * 7 % 24));
    let sum = each(&|i| format!("^ v{i}"));
    Sandbox::with_mir(&format!(
        "long (*g)(long); int easy(int x) {{ return x + 1; }} int main(void) {{}}
         long hard(long *p, int n) {{ {declare} while (n--) {{ {mix} }} return 0 {sum}; }}"
    ))
}

/// Sends the signal once the command has said `cue`. Returns when nothing holds its stderr open.
fn interrupt(sandbox: &Sandbox, line: &str, cue: &str, (send, signal): (Send, Signal)) {
    let files = |name| fs::read_dir(sandbox.path(name)).unwrap().count();
    fs::create_dir_all(sandbox.path("tmp")).unwrap();
    let before = files(".");
    // A shell starts its background jobs with SIGINT ignored, and they pass that on.
    let mut command = Command::new("env");
    command.arg("--default-signal");
    command.args(line.split(' ').map(|word| if word == "regatta" { REGATTA } else { word }));
    command.current_dir(sandbox.path("")).env("TMPDIR", sandbox.path("tmp"));
    let mut child = command.stderr(Stdio::piped()).process_group(0).spawn().unwrap();
    let mut stderr = BufReader::new(child.stderr.take().unwrap());
    assert!((&mut stderr).lines().any(|said| said.unwrap().contains(cue)), "{line}");
    send(Pid::from_child(&child), signal).unwrap();
    io::copy(&mut stderr, &mut io::sink()).unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(signal.as_raw()), "{line}");
    assert_eq!((files("."), files("tmp")), (before, 0), "{line}");
}

#[test]
fn an_interrupted_search_leaves_nothing() {
    let sandbox = slow_program();
    let (group, alone): (Send, Send) = (kill_process_group, kill_process);
    let clang = format!(
        "clang-19 -fplugin={} -mllvm -regalloc=regatta -mllvm -regatta-allocator=exact \
         -mllvm -regatta-effort=9 -mllvm -regatta-progress",
        sandbox.succeed("regatta plugin").trim()
    );
    for (line, how) in [
        (format!("regatta cc {EXACT} -O2 -c a.c"), (group, Signal::INT)),
        (format!("regatta cc {EXACT} -O2 a.c"), (group, Signal::INT)),
        (format!("regatta cc {EXACT} -O2 -flto -fuse-ld=lld -rdynamic a.c"), (alone, Signal::TERM)),
        (format!("regatta cc {EXACT} -O2 -fembed-bitcode -c a.c"), (alone, Signal::HUP)),
        (format!("regatta llc {EXACT} --stats-file=s -O2 a.ll"), (group, Signal::INT)),
        (format!("regatta llc {EXACT} --via=text --threads=3 -O2 a.ll"), (alone, Signal::HUP)),
        (format!("regatta alloc {EXACT} --threads=3 a.mir -o b.mir"), (alone, Signal::INT)),
        (format!("regatta run {EXACT} a.c"), (alone, Signal::TERM)),
        (format!("regatta compare {EXACT} a.c --json=j"), (group, Signal::HUP)),
        (format!("{clang} -O2 -c a.c"), (group, Signal::INT)),
    ] {
        interrupt(&sandbox, &line, "easy: ", how);
    }
}

#[test]
fn an_interrupted_link_leaves_no_half_of_a_program() {
    let sandbox = Sandbox::with_ir("int main(void) {}");
    sandbox.install("linker", "echo half >a.out; echo linking >&2; exec sleep 600");
    let line = "regatta cc --ld-path=./linker a.c";
    interrupt(&sandbox, line, "linking", (kill_process, Signal::TERM));
}

#[test]
fn a_tool_that_is_interrupted_is_not_made_up_for() {
    let sandbox = Sandbox::with_ir("int f(int x) { return x; }");
    // Stock llc would take over if the resumed run merely failed.
    sandbox.install(
        "llc-19",
        r#"case $* in *-start-after=*) kill -TERM $$ ;; esac; PATH=${PATH#*:} exec llc-19 "$@""#,
    );
    let status = sandbox.command("regatta llc a.ll").output().unwrap().status;
    assert_eq!(status.signal(), Some(Signal::TERM.as_raw()));
    assert!(!sandbox.path("a.s").exists());
}

#[test]
fn a_signal_that_is_ignored_stays_so() {
    let sandbox = Sandbox::with_ir("int f(int x) { return x; }");
    sandbox.install("llc-19", r#"kill -HUP $PPID; PATH=${PATH#*:} exec llc-19 "$@""#);
    sandbox.succeed(&format!("nohup {REGATTA} llc a.ll"));
    assert!(sandbox.read("a.s").contains("f:"));
}
