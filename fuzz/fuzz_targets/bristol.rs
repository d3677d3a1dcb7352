//! Any text is refused, or read as a circuit that can be evaluated.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(parsed) = quorate_circuits::bristol::read(text) {
        parsed
            .circuit
            .evaluate(&vec![0xa5; parsed.circuit.first_gate().div_ceil(8)]);
    }
});
