//! The `automat` program. Everything that it does is in the library.

// Decoding rows and JSON makes many small allocations, at which the system's allocator is slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // By default, freed pages stay resident for a second, so every burst adds to the peak.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
    automat::cli::main()
}
