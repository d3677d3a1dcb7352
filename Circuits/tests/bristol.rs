//! The Bristol reader and writer, on public circuits, on every kind of gate and on broken files.

use proptest::prelude::*;
use quorate_circuits::bristol::{read, write};
use quorate_circuits::{Builder, Circuit, Wire};

/// From inputs `a` and `b` of two bits each: `a0 b0 + a1 b1`, then `1`, `!a0` and `b1`.
const EVERY_GATE: &str = "5 10\n2 2 2\n2 1 3\n\n4 2 0 1 2 3 4 5 MAND\n2 1 4 5 6 XOR\n1 1 1 7 EQ\n1 1 0 8 INV\n1 1 3 9 EQW\n";

fn public(name: &str) -> Option<Circuit> {
    let path = quorate_testkit::outside(&format!("bristol/{name}.txt"))?;
    Some(
        read(&std::fs::read_to_string(path).unwrap())
            .unwrap()
            .circuit,
    )
}

fn rewritten(circuit: &Circuit) -> Circuit {
    let mut text = Vec::new();
    write(circuit, &mut text).unwrap();
    read(std::str::from_utf8(&text).unwrap()).unwrap().circuit
}

#[test]
fn every_kind_of_gate_is_read() {
    let parsed = read(EVERY_GATE).unwrap();
    assert_eq!(
        (
            parsed.gates,
            parsed.circuit.and_gates(),
            parsed.circuit.and_depth()
        ),
        (5, 2, 1)
    );
    for input in 0..16u8 {
        let a = input & 3;
        let b = input >> 2;
        let expected = ((a & b).count_ones() as u8 & 1) | 2 | (!a & 1) << 2 | (b >> 1) << 3;
        assert_eq!(parsed.circuit.evaluate(&[input]), [expected]);
    }
}

#[test]
fn or_gates_and_comments_are_read() {
    let text = "# either bit\n1 3 # gates, wires\n2 1 1\n  # none\n1 1\n\n2 1 0 1 2 or#the gate\n# the end";
    let parsed = read(text).unwrap();
    assert_eq!((parsed.gates, parsed.circuit.and_gates()), (1, 1));
    assert_eq!(
        [0, 1, 2, 3].map(|input| parsed.circuit.evaluate(&[input])[0]),
        [0, 1, 1, 1]
    );
    assert_eq!(read(&text.replace("or#", "nor#")).unwrap_err().line, 7);
}

#[test]
fn the_older_format_is_read() {
    let circuit = read("2 5\n2 1 1\n\n2 1 0 1 3 AND\n2 1 3 2 4 XOR\n")
        .unwrap()
        .circuit;
    assert_eq!(
        (circuit.input_widths(), circuit.output_widths()),
        (&[2, 1][..], &[1][..])
    );
    assert_eq!(
        [3, 7, 4].map(|input| circuit.evaluate(&[input])[0]),
        [1, 0, 1]
    );
    assert_eq!(
        read("1 2\n1 0 1\n1 1 0 1 INV")
            .unwrap()
            .circuit
            .input_widths(),
        [1]
    );
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    for text in [
        format!("\u{feff}{}", EVERY_GATE.replace('\n', "\r\n")),
        EVERY_GATE.replace('\n', "\r"),
        EVERY_GATE.replace(' ', "\t").replace('\n', "  \n\n"),
        EVERY_GATE.trim_end().to_lowercase(),
    ] {
        assert_eq!(
            read(&text).unwrap().circuit,
            read(EVERY_GATE).unwrap().circuit
        );
    }
}

#[test]
fn a_broken_file_is_refused_with_its_line() {
    for (good, bad, line, cause) in [
        ("6 XOR", "6 NAND", 6, "unknown gate \"NAND\""),
        ("1 1 3 9 EQW\n", "", 8, "after 4 of its 5 gates"),
        ("9 EQW\n", "9", 9, "cut short"),
        (
            "2 1 4 5 6",
            "2 1 4 7 6",
            6,
            "wire 7 is read before it is written",
        ),
        ("2 1 4 5 6", "2 1 4 5 0", 6, "wire 0 is written twice"),
        ("2 1 4 5 6", "2 1 4 50 6", 6, "no wire 50"),
        ("2 1 4 5 6", "1 2 4 5 6", 6, "XOR does not take 1 inputs"),
        (
            "2 1 4 5 6",
            "18446744073709551615 4 4 5 6",
            6,
            "counts of inputs and outputs",
        ),
        ("1 7 EQ", "2 7 EQ", 7, "0 or 1"),
        ("5 10", "5 99999999999", 1, "at most"),
        ("5 10", "5 99999999999999999999999", 1, "too large"),
        ("5 10", "-5 10", 1, "not a number"),
        ("5 10", "4 10", 9, "only 4 gates"),
        ("5 10", "5 11", 3, "output wire 10 is never written"),
        ("2 2 2", "2 2 18446744073709551615", 2, "has only 10"),
        ("2 2 2", "3 2 2", 2, "number of inputs"),
        (EVERY_GATE, "", 1, "empty"),
    ] {
        let error = read(&EVERY_GATE.replace(good, bad)).unwrap_err();
        assert!(
            error.line == line && error.cause.contains(cause),
            "{bad:?} gave {error}"
        );
    }
}

#[test]
fn public_circuits_compute_what_they_claim() {
    let a = 0x0123_4567_89ab_cdef_u64;
    let b = 0xfedc_ba98_0000_ffff_u64;
    let input = [a.to_le_bytes(), b.to_le_bytes()].concat();
    for (name, value) in [
        ("adder64", a.wrapping_add(b)),
        ("mult64", a.wrapping_mul(b)),
        ("neg64", a.wrapping_neg()),
    ] {
        let Some(circuit) = public(name) else {
            continue;
        };
        assert_eq!(circuit.evaluate(&input), value.to_le_bytes());
        assert_eq!(rewritten(&circuit).evaluate(&input), value.to_le_bytes());
    }
    // FIPS 197, appendix C.1: the key, then the block.
    let Some(aes) = public("aes_128") else { return };
    let input = [
        0x000102030405060708090a0b0c0d0e0f_u128,
        0x00112233445566778899aabbccddeeff,
    ];
    let output = aes.evaluate(&input.map(u128::to_le_bytes).concat());
    assert_eq!(
        output,
        0x69c4e0d86a7b0430d8cdb78070b4c55a_u128.to_le_bytes()
    );
}

proptest! {
    #![proptest_config(quorate_testkit::seeded(500))]

    #[test]
    fn a_written_circuit_reads_back(gates: Vec<(bool, usize, usize)>, outputs: [usize; 6], input: u8) {
        let mut builder = Builder::new(&[3, 5]);
        let mut wires = [vec![Wire::ZERO, Wire::ONE], builder.input(0), builder.input(1)].concat();
        for (and, a, b) in gates {
let a = wires[a % wires.len()];
let b = wires[b % wires.len()];
            wires.push(if and { builder.and(a, b) } else { builder.xor(a, b) });
        }
        let circuit = builder.finish(&[outputs.map(|wire| wires[wire % wires.len()]).to_vec()]);
        prop_assert_eq!(rewritten(&circuit).evaluate(&[input]), circuit.evaluate(&[input]));

        let mut text = Vec::new();
        quorate_circuits::bristol::write_layered(&circuit, &mut text).unwrap();
        let text = String::from_utf8(text).unwrap();
        prop_assert_eq!(text.matches("AND").count(), circuit.and_depth());
        prop_assert_eq!(read(&text).unwrap().circuit.evaluate(&[input]), circuit.evaluate(&[input]));
    }

    #[test]
    fn a_damaged_file_is_refused_or_is_a_whole_circuit(edits: [(usize, usize); 2]) {
        let mut text = EVERY_GATE.as_bytes().to_vec();
        for (at, with) in edits {
            text[at % EVERY_GATE.len()] = b"0123456789 \nX-"[with % 14];
        }
        match read(std::str::from_utf8(&text).unwrap()) {
            Ok(parsed) => {
                let input = [0xa5; 64];
                prop_assert_eq!(rewritten(&parsed.circuit).evaluate(&input), parsed.circuit.evaluate(&input));
            }
            Err(error) => prop_assert!((1..=11).contains(&error.line)),
        }
    }
}
