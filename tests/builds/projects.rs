//! Build systems that choose the compiler's arguments themselves.

use std::fs;

use regatta_bench::{Builder, Program};

use crate::sandbox::assert_says;
use crate::{FUNCTIONS, installed, take_allocated, trace};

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

const PACKAGING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/packaging");

#[test]
fn the_toolchain_file_takes_cmake_through_regatta() {
    let sandbox = installed();
    sandbox.write("b.cpp", "extern \"C\" int in_cxx(int x) { return x * x; }");
    sandbox.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.21)\nproject(a C CXX)\nadd_executable(a a.c b.cpp)\n",
    );
    let configure = |options: &str| {
        let mut cmake = sandbox.command("cmake -G Ninja -B out --toolchain");
        cmake.arg(format!("{PACKAGING}/regatta.cmake")).arg(format!("-DREGATTA_OPTIONS={options}"));
        cmake
    };
    let options = format!("--strict {}", trace(&sandbox));
    for (lto, expected) in [("OFF", "in_cxx"), ("ON", "main")] {
        let setting = format!("-DCMAKE_INTERPROCEDURAL_OPTIMIZATION={lto}");
        configure(&options).arg(setting).assert().success();
        take_allocated(&sandbox);
        sandbox.succeed("ninja -C out");
        assert_eq!(sandbox.succeed(&sandbox.path("out/a").to_string_lossy()), "42\n");
        let allocated = take_allocated(&sandbox);
        assert!(["third", expected].iter().all(|name| allocated.contains(&name.to_string())));
    }
    assert_says(&configure("--effort=0").assert().failure(), &["--fresh"]);
}

#[test]
fn the_native_file_takes_meson_through_regatta() {
    let sandbox = installed();
    sandbox.write("meson.build", "project('a', 'c', 'cpp')\nexecutable('a', 'a.c')\n");
    let options = format!("[constants]\nregatta_options = ['--strict', '{}']\n", trace(&sandbox));
    sandbox.write("mine.ini", options);
    for lto in [false, true] {
        let mut meson = sandbox.command(&format!("meson setup {lto} -Db_lto={lto} --native-file"));
        meson
            .arg(format!("{PACKAGING}/regatta.ini"))
            .arg("--native-file=mine.ini")
            .assert()
            .success();
        take_allocated(&sandbox);
        sandbox.succeed(&format!("ninja -C {lto}"));
        assert_eq!(sandbox.succeed(&sandbox.path(&format!("{lto}/a")).to_string_lossy()), "42\n");
        assert_eq!(take_allocated(&sandbox), FUNCTIONS);
    }
}

#[test]
fn rust_unwinds_when_the_linker_generates_its_code() {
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
