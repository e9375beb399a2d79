//! Wherever a command generates code, Regatta either allocates it or says that it does not.

use std::fs;
use std::os::unix::fs::symlink;

use regatta_bench::{newest_release, releases};

use crate::sandbox::{Sandbox, assert_says};
use crate::{FUNCTIONS, installed, take_allocated, trace};

/// Without `--strict`, the command must succeed with a warning.
#[track_caller]
fn assert_out_of_reach(sandbox: &Sandbox, arguments: &str, cause: &str) {
    sandbox.fail(&format!("regatta cc --strict {arguments}"), &[cause]);
    let built = sandbox.command(&format!("regatta cc {arguments}")).assert().success();
    assert_says(&built, &["regatta: warning", cause]);
}

#[test]
fn every_route_to_an_object_is_allocated() {
    let sandbox = installed();
    sandbox.succeed("clang-19 -O2 -flto=thin -c a.c -o thin.o");
    sandbox.succeed("clang-19 -flto=thin -fuse-ld=lld -Wl,--thinlto-index-only,-E thin.o");
    sandbox.succeed("clang-19 -O2 -S -emit-llvm a.c");
    for arguments in [
        "-c -fembed-bitcode a.c",
        &format!("--llvm {} -c -fembed-bitcode=bitcode -save-temps a.c", newest_release()),
        "-c -fembed-bitcode=marker a.c",
        "-c -fembed-bitcode -Wno-override-module a.ll",
        "-c -save-temps a.c",
        "-c -flto -ffat-lto-objects a.c",
        "-c -fthinlto-index=thin.o.thinlto.bc -x ir thin.o",
        "-c -fno-integrated-as a.c",
        "-cc1 -emit-obj a.ll",
    ] {
        let cc = format!("regatta cc --strict {}", trace(&sandbox));
        sandbox.command(&format!("{cc} {arguments} -O2 -o a.o")).assert().success().stderr("");
        assert_eq!(take_allocated(&sandbox), FUNCTIONS, "{arguments}");
        assert_eq!(sandbox.link_and_run("a.o"), "42\n", "{arguments}");
    }
}

#[test]
fn embedding_bitcode_keeps_the_drivers_behaviour() {
    let sandbox = installed();
    sandbox.write("bad.c", "int f(void) { return x; }");
    for arguments in ["-c bad.c", "-c -lm a.c", "-c -Werror -lm a.c", "a.c -o a"] {
        let run = |cc| sandbox.command(&format!("{cc} -fembed-bitcode {arguments}")).output();
        assert_eq!(run("regatta cc --strict").unwrap(), run("clang-19").unwrap(), "{arguments}");
    }
    sandbox.succeed("regatta cc -fembed-bitcode -c a.c -o b.o");
    assert!(sandbox.succeed("llvm-readelf-19 -S b.o").contains(".llvmbc"));
    sandbox.succeed("regatta cc -fembed-bitcode -### -c a.c -o c.o");
    assert!(!sandbox.path("c.o").exists());
}

#[test]
fn a_target_that_takes_no_allocator_goes_to_llvm() {
    let sandbox = installed();
    sandbox.write("b.c", "int f(int x) { return x * x; }");
    let newer = releases().into_iter().skip(1).map(|llvm| (llvm, "spirv64"));
    for (llvm, target) in [(19, "wasm32"), (19, "nvptx64"), (19, "amdgcn")].into_iter().chain(newer)
    {
        let flags = format!("--target={target} -O2 -nogpulib -S b.c");
        assert_out_of_reach(&sandbox, &format!("--llvm {llvm} {flags}"), "is not supported");
        let stock = sandbox.succeed(&format!("clang-{llvm} {flags} -o -"));
        assert_eq!(sandbox.read("b.s"), stock, "{target}");
    }
    sandbox.succeed("regatta cc --strict --target=wasm32 -flto -c b.c");
    let link = "--target=wasm32 -nostdlib -Wl,--no-entry b.o";
    assert_out_of_reach(&sandbox, link, "`wasm32` is not supported");
}

#[test]
fn the_host_is_allocated_when_a_device_is_not() {
    let sandbox = installed();
    sandbox.write("b.cu", r#"extern "C" int host(int x) { return x * x; }"#);
    for tool in ["ptxas", "fatbinary"] {
        let make_output = r#"for word; do case $last in --create|--output-file) : >"$word" ;; esac
                             last=$word; done"#;
        sandbox.install(tool, make_output);
    }
    let arguments = format!("{} -w -O2 -nocudainc -nocudalib -c b.cu", trace(&sandbox));
    assert_out_of_reach(&sandbox, &arguments, "`nvptx64-nvidia-cuda` is not supported");
    assert_eq!(take_allocated(&sandbox), ["host"]);
}

#[test]
fn lld_is_known_by_any_name_and_keeps_its_release() {
    let sandbox = installed();
    fs::create_dir(sandbox.path("bin")).unwrap();
    symlink(which::which("ld.lld-19").unwrap(), sandbox.path("bin/ld")).unwrap();
    sandbox.install("linker", r#"exec ld.lld-19 "$@""#);
    sandbox.succeed("clang-19 -O2 -flto -c a.c");
    let by_name = format!("-fuse-ld=lld-{}", newest_release());
    for (flags, release) in
        [("-Bbin", 19), ("--ld-path=./linker", 19), (&by_name, newest_release())]
    {
        sandbox.succeed(&format!("regatta cc --strict {} {flags} a.o -o a", trace(&sandbox)));
        assert_eq!(sandbox.succeed("a"), "42\n");
        assert_eq!(take_allocated(&sandbox), FUNCTIONS, "{flags}");
        let comment = sandbox.succeed("llvm-readelf-19 -p .comment a");
        assert!(comment.contains(&format!("LLD {release}.")), "{flags}: {comment}");
    }
}

#[test]
fn bitcode_for_another_linker_is_found_wherever_it_is() {
    let sandbox = installed();
    sandbox.succeed("clang-19 -O2 -flto -c a.c");
    sandbox.succeed("llvm-ar-19 rc libfat.a a.o");
    sandbox.succeed("llvm-ar-19 rcT libthin.a a.o");
    sandbox.write("libscript.so", "INPUT(-lfat)");
    sandbox.write("inputs", "a.o");
    // Whether GNU ld can compile bitcode unasked depends on what is installed.
    sandbox.install("linker", "echo GNU ld");
    for inputs in ["a.o", "libfat.a", "-L. -lthin", "-L . -lscript", "-Wl,@inputs"] {
        assert_out_of_reach(&sandbox, &format!("--ld-path=./linker {inputs}"), "-fuse-ld=lld");
    }
    sandbox
        .install("linker", "case $1 in --version) echo 'LLD 14.0.6 (compatible with GNU)'; esac");
    assert_out_of_reach(&sandbox, "--ld-path=./linker a.o", "LLVM 19 to 22, not 14");
    sandbox.succeed("clang-19 -O2 -c a.c");
    sandbox.command("regatta cc --strict --ld-path=./linker a.o").assert().success().stderr("");
}
