//! The `automat` program. Everything that it does is in the library.

// Decoding rows and JSON makes many small allocations, at which the system's allocator is slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    automat::cli::main()
}
