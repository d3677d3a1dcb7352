use proptest::prelude::*;

use super::*;

const VARIANTS: [Variant; 2] = [Variant::ModuleLwr, Variant::Lwr];

proptest! {
    #![proptest_config(quorate_testkit::seeded(12))]

    #[test]
    fn every_instruction_set_multiplies_as_the_schoolbook_does(seed: u8, digit in 0..CHILDREN) {
        for (variant, level) in VARIANTS.into_iter().flat_map(|variant| Level::available().into_iter().map(move |level| (variant, level))) {
            let prf = Prf { level, ..Prf::new(variant, &[0; KEY_BYTES]).unwrap() };
            let node = variant.reformat(&if seed < 32 { vec![u8::MAX; 384] } else { quorate_testkit::bytes(seed, 384) });
            let all: Vec<_> = (0..CHILDREN).map(|child| variant.product(&node, child)).collect();
            prop_assert_eq!(prf.output(&node), variant.round(&all.concat()));
            prop_assert_eq!(prf.child(&node, digit), variant.reformat(&variant.round(&all[digit])));
        }
    }
}

#[test]
fn counter_mode_gives_the_output_at_each_input_across_carries_and_ends_at_the_last() {
    for variant in VARIANTS {
        let prf = Prf::new(variant, &[7; KEY_BYTES]).unwrap();
        for first in [0xd, 0xffe, (1 << 124) - 2, u128::MAX - 1] {
            let expected = (first..=u128::MAX)
                .take(4)
                .map(|input| prf.evaluate_by_definition(&input.to_be_bytes()).unwrap());
            assert!(
                prf.count_from(&first.to_be_bytes())
                    .unwrap()
                    .take(4)
                    .eq(expected),
                "{first:x}"
            );
        }
    }
}

/// From a separate program, which follows `docs/prfs.md`.
#[test]
fn the_outputs_never_change() {
    let key: Vec<u8> = (0..32).collect();
    let input: Vec<u8> = (32..48).collect();
    let ends = VARIANTS.map(|variant| {
        let output = Prf::new(variant, &key).unwrap().evaluate(&input).unwrap();
        format!(
            "{} {} {}",
            output.len(),
            hex::encode(&output[..12]),
            hex::encode(&output[output.len() - 12..])
        )
    });
    assert_eq!(
        ends,
        [
            "6144 dfefe6aa995d2455d90f3e74 9177e74f47937e2bd0616915",
            "3220 2dc9702d3b6e91d3fd095e5b 198cccba86d526f83f224267"
        ]
    );
}

#[test]
fn a_key_or_input_of_another_length_is_refused() {
    assert_eq!(Prf::new(Variant::Lwr, &[0; 31]).err(), Some(Error::Key(31)));
    let prf = Prf::new(Variant::ModuleLwr, &[0; KEY_BYTES]).unwrap();
    assert_eq!(
        [0, 15, 17].map(|len| prf.evaluate(&vec![0; len])),
        [0, 15, 17].map(|len| Err(Error::Input(len)))
    );
}
