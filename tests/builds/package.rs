//! What `scripts/package` makes, as a user without LLVM's headers has it.

use std::os::unix::fs::symlink;

use crate::sandbox::{PROGRAM, Sandbox, assert_says};

#[test]
fn its_plugins_serve_their_own_llvm_and_no_other() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", PROGRAM);
    let mut script = sandbox.command(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/package"));
    script.args(["--regatta", env!("CARGO_BIN_EXE_regatta"), "--output", ".", "19", "rustc"]);
    script.assert().success();
    sandbox.install(
        "unpack",
        "dpkg-deb -x ./*.deb . && mkdir opt && tar -xzf ./*.tar.gz -C opt --strip-components=1",
    );
    sandbox.succeed("unpack");
    assert_eq!(sandbox.succeed("diff -r usr opt"), "");
    for file in [
        "man/man1/regatta-cargo.1.gz",
        "bash-completion/completions/regatta",
        "regatta/regatta.cmake",
        "meson/native/regatta",
    ] {
        assert!(sandbox.path("usr/share").join(file).is_file(), "{file}");
    }

    for major in [19, 22] {
        sandbox.install(&format!("llvm-config-{major}"), "echo no headers >&2; exit 1");
    }
    symlink("usr/bin/regatta", sandbox.path("packaged")).unwrap();
    let run = |line: &str| {
        let mut command = sandbox.command(&format!("packaged {line}"));
        command.env("XDG_CACHE_HOME", sandbox.path("cache")).assert()
    };
    run("cc --strict --llvm 19 -O2 a.c -o a").success();
    assert_eq!(sandbox.succeed("a"), "42\n");
    assert!(sandbox.succeed("readelf -p .comment a").contains("(--allocator=best"));
    run("plugin --rustc").success();
    assert_says(&run("cc --strict --llvm 22 -O2 a.c -o a").code(1), &["no headers"]);
}
