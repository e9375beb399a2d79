//! Tools that stand between the build and the compiler.

use std::fs::{self, Permissions};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::thread;
use std::time::{Duration, Instant};

use regatta_bench::releases;
use rustix::process::{Pid, Signal, kill_process_group};

use crate::sandbox::Sandbox;
use crate::{FUNCTIONS, installed, take_allocated, trace};

/// Replaces the link to Regatta with a copy that the test may change.
fn copy_regatta(sandbox: &Sandbox) {
    fs::remove_file(sandbox.path("regatta")).unwrap();
    // A file that this process has had open for writing may be busy in another test's child.
    sandbox.command("cp").args([env!("CARGO_BIN_EXE_regatta"), "regatta"]).assert().success();
}

#[test]
fn ccache_misses_when_the_allocator_or_regatta_changes() {
    let sandbox = installed();
    copy_regatta(&sandbox);
    let is_hit = |options: &str, variable: &str| {
        let regatta = sandbox.path("regatta");
        let mut ccache = sandbox.command("ccache");
        ccache.arg(regatta).args(["cc", "--strict", &trace(&sandbox)]);
        ccache.args(options.split_whitespace()).args(["-O2", "-DX", "-c", "a.c"]);
        ccache.env("CCACHE_DIR", sandbox.path("ccache.d")).env("REGATTA_OPTIONS", variable);
        ccache.env("CCACHE_COMPILERTYPE", "clang");
        ccache.env("CCACHE_COMPILERCHECK", "%compiler% cc --identify").assert().success();
        assert_eq!(sandbox.link_and_run("a.o"), "42\n");
        fs::remove_file(sandbox.path("a.o")).unwrap();
        take_allocated(&sandbox).is_empty()
    };
    for (options, variable) in [("", ""), ("--allocator=irc", ""), ("", "--allocator=puzzle")] {
        assert!(!is_hit(options, variable), "{options}{variable}");
        assert!(is_hit(options, variable), "{options}{variable}");
    }
    // Another build of Regatta: the same program, with different bytes.
    sandbox.command("tee -a regatta").write_stdin("another build").assert().success();
    assert!(!is_hit("", ""));
}

/// `command` caches its work, and must do it again for other options or another Regatta.
fn assert_cache_follows_regatta(sandbox: &Sandbox, command: &str) {
    let is_hit = |options: &str| {
        let mut build = sandbox.command("sh -c");
        build.arg(command.replace("OPTIONS", options)).env("CCACHE_DIR", sandbox.path("ccache.d"));
        build.assert().success();
        take_allocated(sandbox).is_empty()
    };
    assert_eq!(["1", "1", "2"].map(is_hit), [false, true, false], "{command}");
    sandbox.command("tee -a regatta").write_stdin("another build").assert().success();
    assert_eq!(["1", "1"].map(is_hit), [false, true], "{command}");
}

#[test]
fn the_thin_lto_cache_misses_when_regatta_or_its_options_change() {
    let sandbox = installed();
    copy_regatta(&sandbox);
    sandbox.succeed("clang-19 -O2 -flto=thin -c a.c");
    for llvm in releases() {
        let cc = format!("regatta cc --llvm {llvm} {} --effort OPTIONS", trace(&sandbox));
        let link = format!("{cc} -flto=thin -fuse-ld=lld -Wl,--thinlto-cache-dir=thin a.o");
        assert_cache_follows_regatta(&sandbox, &link);
    }
}

#[test]
fn ccache_under_clangs_name_misses_when_regatta_or_its_options_change() {
    let sandbox = installed();
    copy_regatta(&sandbox);
    symlink(which::which("ccache").unwrap(), sandbox.path("clang-19")).unwrap();
    let compile = format!("regatta cc {} --effort OPTIONS -O2 -c a.c", trace(&sandbox));
    assert_cache_follows_regatta(&sandbox, &compile);
}

#[test]
fn the_solvers_cache_misses_when_regatta_changes() {
    let sandbox = installed();
    copy_regatta(&sandbox);
    let hits = || {
        let mut cc = sandbox.command("sh -c");
        cc.arg("regatta cc --allocator exact --effort 0 --cache c --progress -O2 -c a.c");
        let said = cc.assert().success().get_output().stderr.clone();
        String::from_utf8_lossy(&said).matches("from the cache").count()
    };
    assert_eq!([hits(), hits()], [0, FUNCTIONS.len()]);
    sandbox.command("tee -a regatta").write_stdin("another build").assert().success();
    assert_eq!(hits(), 0);
}

/// A distccd on a free loopback port, which stops when this is dropped.
struct Worker {
    daemon: Child,
    port: u16,
}

impl Worker {
    fn start(home: &Sandbox) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let port = listener.local_addr().unwrap().port();
        drop(listener);
        // Started by root, distccd becomes another user, who must be able to work here.
        fs::set_permissions(home.path("."), Permissions::from_mode(0o777)).unwrap();
        home.write("commands", format!("{}\n", home.path("regatta").display()));
        let mut distccd = Command::new("distccd");
        distccd.args([
            "--daemon",
            "--no-detach",
            "--log-stderr",
            "--log-level=critical",
            "--jobs=1",
        ]);
        distccd.args(["--listen=127.0.0.1", "--allow=127.0.0.1", &format!("--port={port}")]);
        distccd
            .env("DISTCC_CMDLIST", home.path("commands"))
            .env("XDG_CACHE_HOME", home.path("cache"));
        let daemon = distccd.current_dir(home.path(".")).process_group(0).spawn().unwrap();
        let worker = Self { daemon, port };
        let deadline = Instant::now() + Duration::from_secs(30);
        while TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_err() {
            assert!(Instant::now() < deadline, "distccd does not listen");
            thread::sleep(Duration::from_millis(20));
        }
        worker
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.daemon), Signal::TERM);
        let _ = self.daemon.wait();
    }
}

/// Puts the compiled plugin in the worker's cache, which saves it the compiling. Returns where.
fn seed_cache(home: &Sandbox) -> PathBuf {
    let own = PathBuf::from(home.succeed("regatta plugin").trim());
    let shared = own.ancestors().nth(2).unwrap();
    let seeded = home.path("cache/regatta").join(shared.file_name().unwrap());
    fs::create_dir_all(&seeded).unwrap();
    fs::copy(shared.join("regatta.so"), seeded.join("regatta.so")).unwrap();
    home.succeed("chmod -R a+rwX cache");
    seeded
}

#[test]
fn distcc_allocates_on_the_worker() {
    let (client, home) = (installed(), installed());
    copy_regatta(&home);
    let cache = seed_cache(&home);
    let worker = Worker::start(&home);
    let line = format!("distcc regatta cc --strict --allocator=puzzle {} -O2 -c a.c", trace(&home));
    let mut distcc = client.command(&line);
    distcc.env("DISTCC_HOSTS", format!("127.0.0.1:{}", worker.port)).env("DISTCC_FALLBACK", "0");
    distcc.env("DISTCC_DIR", client.path(".")).assert().success();
    assert_eq!(client.link_and_run("a.o"), "42\n");
    assert!(fs::read_dir(cache).unwrap().count() > 1, "the worker made no copy of the plugin");
    assert_eq!(take_allocated(&home), FUNCTIONS);
}
