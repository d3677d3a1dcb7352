//! The `quorate` binary, with the standard programs.

fn main() -> std::process::ExitCode {
    quorate::main(quorate::Registry::standard())
}
