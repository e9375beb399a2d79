//! Build systems that choose the compiler's arguments themselves.

use std::fs;

use regatta_bench::{Builder, Program};

use crate::{installed, take_allocated, trace};

#[test]
fn cmake_builds_xz() {
    let sandbox = installed();
    let origin =
        Builder::from_environment().unwrap().origin(&Program::find("xz").unwrap()).unwrap();
    let run = |line| {
        let mut command = sandbox.command(line);
        command
            .env("CC", "regatta cc")
            .env("REGATTA_OPTIONS", format!("--strict {}", trace(&sandbox)));
        command
    };
    run("cmake -B build -DCMAKE_BUILD_TYPE=Release -S")
        .arg(origin.join("xz-5.2"))
        .assert()
        .success();
    run("make -j2 -C build xz").assert().success();
    assert!(take_allocated(&sandbox).contains(&"lzma_decode".to_owned()));

    fs::copy(origin.join("xz-5.2/NEWS"), sandbox.path("text")).unwrap();
    let built = sandbox.path("build/xz");
    sandbox.succeed(&format!("{} --keep text", built.display()));
    for xz in [built.to_str().unwrap(), "xz"] {
        assert_eq!(
            sandbox.succeed(&format!("{xz} --decompress --stdout text.xz")),
            sandbox.read("text")
        );
    }
}

#[test]
fn cargo_builds_a_program_that_unwinds() {
    let sandbox = installed();
    sandbox.write("main.rs", include_str!("unwind.rs"));
    sandbox.write(
        "Cargo.toml",
        "[workspace]\n[package]\nname = 'unwind'\nedition = '2021'\n\
         [[bin]]\nname = 'unwind'\npath = 'main.rs'\n",
    );
    let mut cargo = sandbox.command("cargo run --offline --release --target-dir out");
    cargo.env("REGATTA_OPTIONS", format!("--llvm 22 --strict {}", trace(&sandbox)));
    cargo.env("RUSTFLAGS", "-Clinker-plugin-lto -Clinker=regatta-cc -Clink-arg=-fuse-ld=lld");
    cargo.assert().success().stdout("caught 7, dropped 8, sum 2276\n");
    assert!(take_allocated(&sandbox).iter().any(|name| name.contains("descend")));
}
