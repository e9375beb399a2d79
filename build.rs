//! Finds out whether the C++ library, which the solvers use, can be linked statically.
//!
//! A build starts Regatta twice for each file, and loading that library is a quarter of each start.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(has_static_libstdcxx)");
    let linker = env::var_os("RUSTC_LINKER");
    if linker.is_none() && env::var_os("HOST") != env::var_os("TARGET") {
        return;
    }
    // A compiler that cannot find the file prints its name alone.
    let asked =
        Command::new(linker.unwrap_or("cc".into())).arg("-print-file-name=libstdc++.a").output();
    let said = asked.ok().and_then(|output| String::from_utf8(output.stdout).ok());
    if said.is_some_and(|path| Path::new(path.trim()).is_absolute()) {
        println!("cargo::rustc-cfg=has_static_libstdcxx");
    }
}
