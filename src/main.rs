// Allocators make many small, short-lived lists, and this takes a tenth off their time.
#[global_allocator]
static HEAP: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    regatta::main()
}
