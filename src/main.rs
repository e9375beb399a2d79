// Allocators make many small, short-lived lists, and this takes a tenth off their time.
#[global_allocator]
static HEAP: mimalloc::MiMalloc = mimalloc::MiMalloc;

// See `build.rs`.
#[cfg_attr(has_static_libstdcxx, link(name = "stdc++", kind = "static", modifiers = "-bundle"))]
unsafe extern "C" {}

fn main() -> std::process::ExitCode {
    regatta::main()
}
