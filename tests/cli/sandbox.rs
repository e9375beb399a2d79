//! A directory of its own for each test, in which commands run.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::{env, fs};

use assert_cmd::Command;
use assert_cmd::assert::Assert;
use serde_json::Value;
use tempfile::TempDir;

/// Prints `42`. Each function has a value that lives across a call.
pub const PROGRAM: &str = r#"
#include <stdio.h>
#define NOINLINE __attribute__((noinline))
volatile int one = 1;
NOINLINE int first(int x) { return x * one; }
NOINLINE int second(int x) { return first(x) * x + 1234; }
NOINLINE int third(int x) { return second(x) + x; }
int main(void) { printf("%d\n", third(6 * one) - 1234); }
"#;

pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// With `source` as `a.c`, and its IR as `a.ll`.
    pub fn with_ir(source: &str) -> Self {
        let sandbox = Self::new();
        sandbox.write("a.c", source);
        sandbox.succeed("clang-19 -O2 -S -emit-llvm a.c");
        sandbox
    }

    /// The same, and with greedy's input as `a.mir`.
    pub fn with_mir(source: &str) -> Self {
        let sandbox = Self::with_ir(source);
        sandbox.succeed("llc-19 -no-x86-call-frame-opt -stop-before=greedy a.ll -o a.mir");
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    /// Puts a shell script first on the `PATH` of every later command.
    pub fn install(&self, name: &str, script: &str) {
        self.write(name, format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// A command from words separated by spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut words = line.split(' ');
        let mut command = Command::new(match words.next().unwrap() {
            "regatta" => env!("CARGO_BIN_EXE_regatta"),
            program => program,
        });
        let path = format!("{}:{}", self.0.path().display(), env::var("PATH").unwrap());
        command.args(words).current_dir(self.0.path()).env("PATH", path);
        command
    }

    /// Runs a command that must succeed, and returns its standard output.
    pub fn succeed(&self, line: &str) -> String {
        stdout(&self.command(line).assert().success())
    }

    /// Runs a command that must fail in good order, saying each of `messages`.
    #[track_caller]
    pub fn fail(&self, line: &str, messages: &[&str]) {
        assert_says(&self.command(line).assert().code(1), messages);
    }

    /// Links `input`, and returns what the program prints.
    pub fn link_and_run(&self, input: &str) -> String {
        self.succeed(&format!("clang-19 -no-pie {input} -o program"));
        self.succeed("program")
    }
}

/// Installs an llc that edits the MIR it resumes from, to stand for a bug that the checker misses.
pub fn tamper(sandbox: &Sandbox, sed_script: &str) {
    sandbox.write("tamper.sed", sed_script);
    sandbox.install(
        "llc-19",
        r#"for file; do case $file in *.allocated.mir) sed -i -f tamper.sed "$file" ;; esac; done
           PATH=${PATH#*:} exec llc-19 "$@""#,
    );
}

/// Later versions may add fields, but every one in the sample must stay, with its type.
pub fn assert_covers(actual: &Value, sample: &Value) {
    match sample {
        Value::Object(fields) => fields.iter().for_each(|(key, field)| {
            assert_covers(actual.get(key).unwrap_or_else(|| panic!("`{key}` is gone")), field);
        }),
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(i, item)| assert_covers(&actual[i], item));
        }
        Value::Number(_) if sample.is_f64() => assert!(actual.is_number(), "{actual}"),
        Value::Number(_) => assert!(actual.is_u64(), "{actual} is not a count"),
        Value::Bool(_) => assert!(actual.is_boolean(), "{actual}"),
        _ => assert_eq!(actual, sample),
    }
}

pub fn stdout(outcome: &Assert) -> String {
    String::from_utf8_lossy(&outcome.get_output().stdout).into_owned()
}

#[track_caller]
pub fn assert_says(outcome: &Assert, messages: &[&str]) {
    let stderr = String::from_utf8_lossy(&outcome.get_output().stderr);
    assert!(!messages.is_empty() && !messages.contains(&""), "this would match anything");
    for message in messages {
        assert!(stderr.contains(message), "expected `{message}` in:\n{stderr}");
    }
}

/// The functions of the first module in a statistics file, of which there must be some.
pub fn functions_in(sandbox: &Sandbox, file: &str) -> Vec<Value> {
    let stats: Value = serde_json::from_str(&sandbox.read(file)).unwrap();
    let functions = stats["modules"][0]["functions"].as_array().unwrap();
    assert!(!functions.is_empty(), "{stats}");
    functions.clone()
}
