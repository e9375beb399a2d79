use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use itertools::iproduct;
use regatta_bench::{newest_release, releases};
use serde_json::Value;

use crate::sandbox::{PROGRAM, Sandbox, assert_says, stdout};

const REGATTA: &str = env!("CARGO_BIN_EXE_regatta");
const AMX: &str = include_str!("../../mir-tests/amx_tiles.c");

fn library(sandbox: &Sandbox, llvm: u32) -> String {
    sandbox.succeed(&format!("regatta plugin --llvm {llvm}")).trim().to_owned()
}

/// The start of a command that compiles with the plugin.
fn clang(sandbox: &Sandbox, llvm: u32) -> String {
    format!("clang-{llvm} -fplugin={} -mllvm -regalloc=regatta", library(sandbox, llvm))
}

/// Who allocated each function in the statistics, as `name:allocator`. Removes the file.
fn take_stats(sandbox: &Sandbox) -> String {
    let describe = |line| {
        let entry: Value = serde_json::from_str(line).unwrap();
        assert_eq!(entry["fallback"].is_null(), entry["spills"].is_u64(), "{entry}");
        let allocator = entry["allocator"].as_str().filter(|_| entry["fallback"].is_null());
        format!("{}:{}", entry["name"].as_str().unwrap(), allocator.unwrap_or("greedy"))
    };
    let mut functions: Vec<String> = sandbox.read("stats").lines().map(describe).collect();
    fs::remove_file(sandbox.path("stats")).unwrap();
    functions.sort();
    functions.join(" ")
}

#[test]
fn works_in_clang_at_every_level() {
    let sandbox = Sandbox::new();
    sandbox.write("support.h", include_str!("../../mir-tests/support.h"));
    sandbox.write("a.cpp", include_str!("../../mir-tests/exception_pressure.cpp"));
    for llvm in releases() {
        let options =
            "-mllvm -regatta-strict -mllvm -regatta-stats=stats -mllvm -verify-machineinstrs";
        let clang = format!("{} {options}", clang(&sandbox, llvm));
        for level in ["0", "1", "2", "3", "s", "z"] {
            sandbox.succeed(&format!("{clang} -g -O{level} a.cpp -lstdc++ -o program"));
            sandbox.succeed("program");
            let expected = if level == "0" { "main:local" } else { "main:best" };
            assert!(take_stats(&sandbox).contains(expected), "LLVM {llvm}, -O{level}");
        }
    }
}

/// The problem that is dumped has operands that fold only if the function came in detail.
#[test]
fn unoptimised_code_is_described_in_brief_unless_an_allocator_is_named() {
    let sandbox = Sandbox::new();
    for llvm in releases() {
        for (attribute, flags, is_brief) in [
            ("used", "-O0", true),
            ("used", "-O0 -Xclang -disable-O0-optnone", true),
            ("optnone", "-O2", true),
            ("used", "-O2", false),
            ("used", "--allocator best -O0", false),
            ("optnone", "--allocator ssa -O2", false),
            ("annotate(\"regatta=ssa\")", "-O0", false),
        ] {
            let source = "int f(int x) { while (g(x)) x++; return 7 + g(5) * g(x && g(0)); }";
            sandbox.write("a.c", format!("int g(int); __attribute__(({attribute})) {source}"));
            sandbox
                .succeed(&format!("regatta cc --strict --llvm {llvm} --dump out {flags} -c a.c"));
            let dumped = sandbox.read("out/a.c/f/problem.json");
            assert_eq!(!dumped.contains("\"folds\""), is_brief, "{attribute} {flags}");
        }
    }
}

#[test]
fn works_in_full_and_thin_lto_on_several_threads() {
    let sandbox = Sandbox::new();
    let mut main = "int printf(const char *, ...); int main(int n) { int sum = 0;".to_owned();
    for unit in 0..6 {
        let source =
            format!("__attribute__((noinline)) int f{unit}(int x) {{ return x * {unit} + 4; }}");
        sandbox.write(&format!("f{unit}.c"), source);
        main += &format!("int f{unit}(int); sum += f{unit}(n);");
    }
    sandbox.write("main.c", main + r#"printf("%d", sum + 3); }"#);
    for (llvm, mode) in iproduct!(releases(), ["full", "thin"]) {
        sandbox.succeed(&format!(
            "clang-{llvm} -w -O2 -flto={mode} -fuse-ld=lld main.c f0.c f1.c f2.c f3.c f4.c f5.c \
             -o program -Wl,--export-dynamic,--thinlto-jobs=4,--lto-partitions=4,-mllvm,-load={},\
             -mllvm,-regalloc=regatta,-mllvm,-regatta-strict,-mllvm,-regatta-stats=stats",
            library(&sandbox, llvm)
        ));
        assert_eq!(sandbox.succeed("program"), "42");
        assert_eq!(
            take_stats(&sandbox),
            "f0:best f1:best f2:best f3:best f4:best f5:best main:best"
        );
    }
}

#[test]
fn patterns_and_annotations_choose_functions() {
    let sandbox = Sandbox::new();
    let annotate = |name, text| format!("__attribute__((annotate(\"{text}\"))) int {name}(int);");
    let annotations = annotate("first", "regatta=puzzle") + &annotate("second", "regatta");
    sandbox.write("plain.c", PROGRAM);
    sandbox.write("annotated.c", annotations + &annotate("third", "regatta=greedy") + PROGRAM);
    let clang = clang(&sandbox, 19) + " -O2 -mllvm -regatta-strict -mllvm -regatta-stats=stats";
    for (arguments, expected) in [
        ("plain.c -mllvm -regatta-allocator=irc", "first:irc main:irc second:irc third:irc"),
        (
            "plain.c -mllvm -regatta-only=*ir?* -mllvm -regatta-only=mai",
            "first:best main:greedy second:greedy third:best",
        ),
        ("annotated.c", "first:puzzle main:best second:best third:greedy"),
        ("annotated.c -mllvm -regatta-only=", "first:puzzle main:greedy second:best third:greedy"),
    ] {
        sandbox.command(&format!("{clang} {arguments} -o program")).assert().success().stderr("");
        assert_eq!(sandbox.succeed("program"), "42\n");
        assert_eq!(take_stats(&sandbox), expected, "{arguments}");
    }
}

#[test]
fn wrong_options_stop_the_compiler() {
    let sandbox = Sandbox::with_ir(PROGRAM);
    sandbox.write("b.c", "__attribute__((annotate(\"regatta=nope\"))) void f(void) {}");
    for (arguments, message) in [
        ("a.c -mllvm -regatta-allocator=nope", "no allocator `nope`; the allocators are"),
        ("b.c", "b.c: in function `f`: there is no allocator `nope`"),
        ("a.c -mllvm -regatta-stats=absent/stats", "cannot write absent/stats"),
        ("a.c -mllvm -regatta-reserve=r99", "no register `r99`"),
    ] {
        sandbox.fail(&format!("{} -c -o out.o {arguments}", clang(&sandbox, 19)), &[message]);
        assert!(!sandbox.path("out.o").exists());
    }
}

#[test]
fn an_ordinary_error_is_one_line_and_no_crash() {
    let sandbox = Sandbox::with_ir(PROGRAM);
    sandbox.succeed("clang-19 -O2 -flto=thin -c a.c -o thin.o");
    sandbox.write("b.c", "int other(int x) { return x; }");
    sandbox.succeed("clang-19 -O2 -flto=thin -c b.c");
    for llvm in releases() {
        let library = library(&sandbox, llvm);
        let load = format!("-load={library} -regalloc=regatta -regatta-reserve=bogus");
        let thin = format!("ld.lld-{llvm} -shared thin.o b.o --thinlto-jobs=2");
        for line in [
            format!("regatta cc --llvm {llvm} --reserve bogus -O2 -c a.c"),
            format!("regatta cc --llvm {llvm} --reserve bogus -O2 a.c"),
            format!("llc-{llvm} {load} a.ll"),
            format!("{thin} -mllvm {}", load.replace(' ', " -mllvm ")),
        ] {
            let outcome = sandbox.command(&format!("{line} -o out")).assert().code(1);
            assert_says(&outcome, &["regatta: error: ", "no register `bogus`"]);
            let said = String::from_utf8_lossy(&outcome.get_output().stderr);
            assert_eq!(said.lines().count(), 1, "{line}: {said}");
            let mut files = fs::read_dir(sandbox.path("")).unwrap().map(|file| file.unwrap());
            assert!(!files.any(|file| file.file_name().to_string_lossy().starts_with("out")));
        }
    }
}

#[test]
fn the_plugin_withdraws_from_a_target_that_takes_no_allocator() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", "int f(int x) { return x * x; }");
    for llvm in releases() {
        let clang = clang(&sandbox, llvm);
        for target in ["wasm32 -O2", "nvptx64 -O2", "amdgcn -O2", "amdgcn--amdhsa -O0"] {
            let flags = format!("--target={target} -nogpulib -S a.c -o -");
            sandbox.fail(&format!("{clang} -mllvm -regatta-strict {flags}"), &["not supported"]);
            let ours = sandbox.command(&format!("{clang} {flags}")).assert().success();
            assert_says(&ours, &["regatta: warning", "not supported"]);
            assert_eq!(stdout(&ours), sandbox.succeed(&format!("clang-{llvm} {flags}")));
        }
    }
}

#[test]
fn llc_leaves_a_target_that_takes_no_allocator_to_stock_llc() {
    let sandbox = Sandbox::new();
    sandbox.write("a.ll", "define i32 @f(i32 %x) { ret i32 %x }");
    for target in ["wasm32", "nvptx64", "amdgcn"] {
        let flags = format!("-march={target} a.ll -o -");
        sandbox.fail(&format!("regatta llc --via plugin --strict {flags}"), &["not supported"]);
        let ours = sandbox.command(&format!("regatta llc --via plugin {flags}")).assert().success();
        assert_says(&ours, &["left to stock llc", "not supported"]);
        assert_eq!(stdout(&ours), sandbox.succeed(&format!("llc-19 {flags}")));
    }
    sandbox.write("data.ll", "@x = global i32 1");
    sandbox.command("regatta llc --via plugin --strict data.ll").assert().success().stderr("");
}

#[test]
fn a_damaged_cache_is_mended() {
    let sandbox = Sandbox::with_ir(PROGRAM);
    let sound = library(&sandbox, 19);
    // Stands in for the compiler, which takes long.
    sandbox.install("clang-19", &format!("cp '{sound}' regatta.so"));
    let cache = sandbox.path("").join(OsStr::from_bytes(b"cache\xe9"));
    let mend = || {
        let mut plugin = sandbox.command("regatta plugin");
        let printed = plugin.env("XDG_CACHE_HOME", &cache).assert().success();
        let library = Path::new(OsStr::from_bytes(printed.get_output().stdout.trim_ascii()));
        let mut llc = sandbox.command("llc-19 a.ll -load");
        llc.arg(library).arg("-regalloc=regatta").assert().success();
        library.to_owned()
    };
    let own = mend();
    let directory = own.parent().unwrap();
    let (shared, program) = (directory.with_file_name("regatta.so"), directory.join("regatta"));
    let overwrite = |path: &Path| fs::write(path, vec![0; fs::read(path).unwrap().len()]).unwrap();
    let damages: [&dyn Fn(); 5] = [
        &|| fs::write(&own, "").unwrap(),
        &|| [&own, &shared].into_iter().for_each(|path| overwrite(path)),
        &|| fs::remove_file(&program).unwrap(),
        &|| fs::remove_file(&program).and_then(|()| fs::create_dir(&program)).unwrap(),
        &|| fs::remove_dir_all(directory).and_then(|()| fs::write(directory, "")).unwrap(),
    ];
    for damage in damages {
        damage();
        assert_eq!(mend(), own);
    }
}

#[test]
fn what_greedy_takes_comes_out_as_from_stock_llvm() {
    let sandbox = Sandbox::new();
    sandbox.write("support.h", include_str!("../../mir-tests/support.h"));
    sandbox.write("amx.c", AMX);
    for llvm in releases() {
        let (clang, flags) = (clang(&sandbox, llvm), "-Werror -mamx-tile -mamx-int8 -S amx.c -o -");
        let ours = format!("{clang} -mllvm -regatta-only=copy_tile -O2 {flags}");
        let outcome = sandbox.command(&ours).assert().success();
        assert_says(&outcome, &["warning: amx.c: left to greedy: in function `copy_tile`: AMX"]);
        assert!(stdout(&outcome).contains("ldtilecfg"));
        assert_eq!(stdout(&outcome), sandbox.succeed(&format!("clang-{llvm} -O2 {flags}")));
        sandbox.fail(&format!("{ours} -mllvm -regatta-strict"), &["`copy_tile`: AMX"]);
        let unoptimised =
            sandbox.succeed(&format!("{clang} -mllvm -regatta-only=copy_tile -O0 {flags}"));
        assert_eq!(unoptimised, sandbox.succeed(&format!("clang-{llvm} -O0 {flags}")));
    }
}

#[test]
fn an_unsupported_target_gets_one_warning() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", "int f(int x) { return x + 1; } int g(int x) { return x * x; }");
    let flags = "--target=powerpc64le-linux-gnu -O2 -S a.c -o -";
    let outcome = sandbox.command(&format!("{} {flags}", clang(&sandbox, 19))).assert().success();
    assert_says(&outcome, &["is not supported"]);
    assert_eq!(String::from_utf8_lossy(&outcome.get_output().stderr).lines().count(), 1);
    assert_eq!(stdout(&outcome), sandbox.succeed(&format!("clang-19 {flags}")));
}

/// A copy of the library, which starts `script` in place of Regatta. That notes its id in `pid`.
fn with_stand_in(script: &str) -> Sandbox {
    let sandbox = Sandbox::with_ir(PROGRAM);
    fs::copy(library(&sandbox, 19), sandbox.path("regatta.so")).unwrap();
    sandbox.install("regatta", &format!("echo $$ >pid\n{script}"));
    sandbox
}

fn is_running(sandbox: &Sandbox) -> bool {
    let pid: u32 = sandbox.read("pid").trim().parse().unwrap();
    let status = fs::read_to_string(format!("/proc/{pid}/status"));
    status.is_ok_and(|status| !status.contains("(zombie)"))
}

#[test]
fn trouble_with_the_process_stops_the_compiler_and_leaves_nothing() {
    let greet = format!("'{REGATTA}' serve </dev/null");
    for (script, message) in [
        ("exit 3".to_owned(), "exited with status 3"),
        (format!("{greet}; kill -TERM $$"), "died before it replied: Terminated"),
        (format!("{greet}; exec sleep 600 <&- >&-"), "hung up"),
        ("echo regatta 0.0.0; exec sleep 600".to_owned(), "of another version (`regatta 0.0.0`)"),
        (format!(r"{greet}; printf '\1\0\0\0\11'; exec sleep 600"), "malformed reply"),
    ] {
        let sandbox = with_stand_in(&script);
        for compiler in [
            "llc-19 -load ./regatta.so -regalloc=regatta -filetype=obj a.ll",
            "clang-19 -fplugin=./regatta.so -mllvm -regalloc=regatta -O2 -c a.c",
        ] {
            sandbox.fail(compiler, &["regatta: ", message]);
            assert!(!sandbox.path("a.o").exists() && !is_running(&sandbox), "{script}");
        }
    }
    let sandbox = with_stand_in("");
    fs::remove_file(sandbox.path("regatta")).unwrap();
    sandbox.fail("llc-19 -load ./regatta.so -regalloc=regatta a.ll", &["cannot start ./regatta"]);
}

#[test]
fn the_process_ends_with_the_compiler() {
    let sandbox = with_stand_in(&format!("exec '{REGATTA}' serve"));
    sandbox.succeed("llc-19 -load ./regatta.so -regalloc=regatta a.ll");
    assert!(!is_running(&sandbox));

    // Opening a pipe that nobody reads keeps the process busy for good.
    sandbox.succeed("mkfifo stats");
    fs::remove_file(sandbox.path("pid")).unwrap();
    let mut llc = Command::new("llc-19");
    llc.args(["-load=./regatta.so", "-regalloc=regatta", "-regatta-stats=stats", "a.ll"]);
    let mut llc = llc.current_dir(sandbox.path("")).spawn().unwrap();
    let wait_until = |condition: &dyn Fn() -> bool| {
        let start = Instant::now();
        while !condition() {
            assert!(start.elapsed() < Duration::from_secs(30), "it never happened");
            thread::sleep(Duration::from_millis(20));
        }
    };
    wait_until(&|| fs::read_to_string(sandbox.path("pid")).is_ok_and(|pid| pid.ends_with('\n')));
    thread::sleep(Duration::from_millis(500));
    assert!(is_running(&sandbox));
    llc.kill().and_then(|()| llc.wait()).unwrap();
    wait_until(&|| !is_running(&sandbox));
}

#[test]
fn parallel_builds_compile_the_library_once() {
    let sandbox = Sandbox::with_ir(PROGRAM);
    let (sound, log) = (library(&sandbox, 19), sandbox.path("log").display().to_string());
    // Stands in for the compiler, and takes long enough for all to find the cache empty.
    sandbox.install("clang-19", &format!("echo built >>{log}; sleep 1; cp '{sound}' regatta.so"));
    let path = format!("{}:{}", sandbox.path("").display(), std::env::var("PATH").unwrap());
    let start = |_| {
        let mut command = Command::new(REGATTA);
        command.arg("plugin").env("PATH", &path).env("XDG_CACHE_HOME", sandbox.path("cache"));
        command.stdout(Stdio::piped()).spawn().unwrap()
    };
    for child in Vec::from_iter((0..4).map(start)) {
        let library = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
        assert!(Path::new(&library).starts_with(sandbox.path("cache/regatta")), "{library}");
        sandbox.succeed(&format!("llc-19 -load {} -regalloc=regatta a.ll", library.trim()));
    }
    assert_eq!(sandbox.read("log"), "built\n");
}

#[test]
fn llc_turns_to_the_plugin_where_text_would_lose_something() {
    let sandbox = Sandbox::with_ir(PROGRAM);
    sandbox.succeed("clang-19 -O2 -fstack-protector-all -S -emit-llvm a.c -o guarded.ll");
    let newest = format!("--llvm {} a.ll", newest_release());
    for arguments in ["guarded.ll", "-O0 a.ll", "-enable-ipra a.ll", &newest] {
        let line = format!("regatta llc --strict --stats-file stats.json {arguments} -o a.s");
        sandbox.command(&line).assert().success().stderr("");
        assert_eq!(sandbox.link_and_run("a.s"), "42\n");
        assert_eq!(sandbox.read("stats.json").matches("\"spills\"").count(), 4, "{arguments}");
    }

    // A cache that is a file cannot be written to, even by root.
    let without_plugin =
        |line| sandbox.command(line).env("XDG_CACHE_HOME", sandbox.path("a.c")).assert();
    let reason = "needs the plugin, but cannot write the plugin to";
    assert_says(
        &without_plugin("regatta llc guarded.ll").success(),
        &["left to stock llc", reason],
    );
    assert_says(&without_plugin("regatta llc --strict guarded.ll").code(1), &[reason]);
    sandbox.fail("regatta plugin --llvm 14", &["supports LLVM 19 to 22"]);
}

#[test]
fn run_bisects_through_the_plugin() {
    let sandbox = Sandbox::with_ir(PROGRAM);
    // Stands for a bug: an llc that turns 1234 into 1235 whenever Regatta has allocated `second`.
    sandbox.install(
        "llc-19",
        r#"for last; do case $last in -regatta-stats=*) log=${last#*=} ;; esac; done
           PATH=${PATH#*:} llc-19 "$@" || exit
           if grep -qs '"second".*"fallback":null' "$log"; then
               LC_ALL=C sed -i 's/\xd2\x04\x00\x00/\xd3\x04\x00\x00/' "$last"
           fi"#,
    );
    sandbox.fail("regatta run --via plugin --strict a.ll", &["allocation of function `second`"]);
}

#[test]
fn compare_and_the_inspection_options_work_through_the_plugin() {
    let sandbox = Sandbox::with_ir(PROGRAM);
    let json = sandbox.succeed("regatta compare --via plugin --strict a.c --html page --json -");
    assert!(json.contains("\"second\"") && sandbox.read("page").contains("\"rows\""));
    sandbox.succeed("regatta llc --via plugin --dump dump --save-problems p.json a.ll");
    assert!(sandbox.path("dump/second/best").is_dir());
    assert!(sandbox.succeed("regatta replay p.json").contains("third"));
    let uses_rbx = |options: &str| {
        let assembly = sandbox.succeed(&format!("regatta llc --via plugin {options} a.ll -o -"));
        assembly.lines().any(|line| line.contains("bx") && !line.starts_with("\t.ident"))
    };
    assert!(uses_rbx("--allocator ssa") && !uses_rbx("--allocator ssa --reserve rbx,rbp"));
}

/// Copy propagation would delete a move to `$at` on a split edge, because the jump destroys it.
#[test]
fn nothing_is_allocated_to_the_register_that_a_mips_jump_destroys() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", "int f(int a, int b, int c) { return a * b + b * c + (a ^ c); }");
    sandbox.succeed("clang-19 --target=mipsel-linux-gnu -O2 -S -emit-llvm a.c");
    let uses_at = |llc: &str| {
        let mir = sandbox.succeed(&format!("{llc} -O2 -stop-after=virtregrewriter a.ll -o -"));
        mir.contains("renamable $at")
    };
    assert!(uses_at("llc-19"));
    assert!(!uses_at(&format!(
        "llc-19 -load {} -regalloc=regatta -regatta-no-incumbent",
        library(&sandbox, 19)
    )));
}

/// Whether the scheduler then goes wrong depends on the registers, so the cause is what is tested.
#[test]
fn a_tied_write_of_a_half_does_not_define_the_pair() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", include_str!("../../mir-tests/hexagon_tied_half.c"));
    sandbox.write("hexagon.h", include_str!("../../mir-tests/hexagon.h"));
    sandbox.succeed("clang-19 --target=hexagon -O2 -ffreestanding -S -emit-llvm a.c");
    let mut llc = sandbox.command("regatta llc --via plugin -print-after=virtregrewriter a.ll");
    let printed = String::from_utf8(llc.output().unwrap().stderr).unwrap();
    let tied: Vec<&str> = printed.lines().filter(|line| line.contains("M2_maci")).collect();
    assert!(
        !tied.is_empty() && tied.iter().all(|line| !line.contains("implicit-def")),
        "{printed}"
    );
}
