//! The PRFs on the clear back end, against their references and outside values, and their online cost.

use num_bigint::BigUint;
use quorate_circuits::Goal;
use quorate_dsl::graph::Op;
use quorate_dsl::{Graph, clear};
use quorate_programs::prf::Prf;

const NO_FIELDS: &[&[u8]] = &[];

fn prf(program: &str, variant: &str) -> Prf {
    Prf::named(program, Some(variant)).unwrap()
}

#[test]
fn every_program_equals_its_reference_at_every_length() {
    let extended = Prf::all()
        .flat_map(|prf| [1, 3].map(|length| prf.extended(length)))
        .flatten()
        .collect::<Vec<_>>();
    assert_eq!(extended.len(), 2 * 4);
    for prf in Prf::all().chain(extended) {
        let workload = prf.workload();
        let graph = &workload.graph;
        let draw = |(step, batch): &(Graph, usize)| {
            let runs = (0..*batch).map(|_| clear::run(step, NO_FIELDS, NO_FIELDS).unwrap());
            runs.reduce(|all, more| {
                all.into_iter()
                    .zip(more)
                    .map(|(all, more)| [all, more].concat())
                    .collect()
            })
            .unwrap()
        };
        let key: Vec<_> = workload.keygen.iter().flat_map(draw).collect();
        for input in (0..6).map(|number| prf.sample_input(number)) {
            let outputs = clear::run(graph, &[&key[..], &input].concat(), NO_FIELDS).unwrap();
            assert_eq!(outputs, prf.evaluate_in_clear(&key, &input), "{prf:?}");
        }
    }
}

/// The outputs for the key 1, 2, ... and the input 5, 6. The values for Legendre are from SymPy's symbols, and the
/// others from the plain functions of IAIK's MPC-ZOO, as the branch `lattice-prf` of torusresearch/MP-SPDZ has them.
#[test]
fn outside_programs_give_the_same_values() {
    for (program, variant, expected) in [
        (
            "ciminion",
            "secp256k1",
            "320a3c35aeadaff6233e894180b49c50aec7f5ca967bffe3138f64a39e323d9 21ee1faacbbeb15c3b31645e3f9209f9dfb5fb81b6850ecca7d1b0733bc83a07",
        ),
        (
            "gmimc",
            "secp256k1",
            "71f51dc9b95bfd9634cfb4c547368f41f9bcd4ee54d285196e35da99c7fea097 d8b9166c6fe11b31d8304379db19cc5966e0cd4a7d7a7bf1a4fc5c53b31f784f",
        ),
        (
            "hades-mimc",
            "secp256k1",
            "7177302a7b8b58f70c36d2cbce5b34f26fe3106e4b4b0a4de4805742b6f04620 386cb6847726f55762281fa9bffb4c35fa5738e2e90ed346701083ea55d3667b",
        ),
        (
            "hydra",
            "secp256k1",
            "20583d598248075cf3fd2a0566480f734896ff50b48ce92222ccf71c95323cfb 327a2608f93fbae6768050d33af584bee0c66ed38330a9a27c0ed3d810259f19",
        ),
        (
            "mimc",
            "secp256k1",
            "6df2411e66b50013cad6a84c29635277fc4182b748d7622c9434c25e04104e1c 410fe10abc08a85b3da2be84c26dd9737c14148169c84c41ea4b7c8c502c07f2",
        ),
        (
            "rescue",
            "secp256k1",
            "d166c89665e063ccf90a33c46d3ae2ff08b0fe8adc1037ee33db7cd69bd9976a 65e22ed0ce358d0d72679bd83905261f07983844280c8eb8ced1a1fcc1eb5cc0",
        ),
        ("mimc", "cube", "70a64f8fd4ff5372b12148d2fc419e03"),
        ("legendre", "field", "535ab282c51eebd2a477e92c7a0da799"),
        ("legendre", "pair", "188ef1d6c0b28876e203b3a4c90968d3"),
    ] {
        let prf = prf(program, variant);
        let numbers = |first: usize, count: usize| {
            (first..first + count)
                .map(|x| x.to_le_bytes().into())
                .collect::<Vec<Vec<u8>>>()
        };
        let [key, input] = prf.secrets().map(|kinds| kinds.len());
        let outputs = prf.evaluate_in_clear(&numbers(1, key), &numbers(5, input));
        let shown: Vec<_> = outputs
            .iter()
            .map(|output| format!("{:x}", BigUint::from_bytes_le(output)))
            .collect();
        assert_eq!(shown.join(" "), expected, "{program}");
    }
}

#[test]
fn naor_reingold_is_the_hash_of_the_p256_crates_point_and_takes_only_bits() {
    use p256::elliptic_curve::group::GroupEncoding;
    use sha2::Digest;

    let scalar = |small: u8| [&[small][..], &[0; 31]].concat();
    let key: Vec<_> = (2..131).map(scalar).collect();
    let mut input: Vec<_> = (0..128)
        .map(|place| scalar([0, 3, 127].contains(&place).into()))
        .collect();
    let point = p256::ProjectivePoint::GENERATOR * p256::Scalar::from(2u64 * 3 * 6 * 130);
    for prf in ["log", "const"].map(|variant| prf("naor-reingold", variant)) {
        let run = |input: &[Vec<u8>]| clear::run(&prf.graph(), &[&key, input].concat(), NO_FIELDS);
        input[9] = scalar(0);
        assert_eq!(
            run(&input).unwrap(),
            [sha2::Sha256::digest(point.to_bytes()).to_vec()]
        );
        input[9] = scalar(2);
        assert!(
            run(&input)
                .unwrap_err()
                .to_string()
                .contains("inputs are bits")
        );
    }
}

/// The products, ANDs and masked openings that wait for the input, and the rounds that they take, without the check of the input.
fn online_cost(graph: &Graph) -> [usize; 2] {
    let mut rounds: Vec<Option<usize>> = Vec::new();
    let mut products = 0;
    for node in &graph.nodes {
        let before = match node.op {
            Op::Secret { early: false, .. } => Some(0),
            _ => node
                .args
                .iter()
                .filter_map(|&arg| rounds[arg])
                .max()
                .filter(|_| node.span.name != "input check"),
        };
        let [work, depth] = match &node.op {
            _ if before.is_none() => [0, 0],
            Op::Circuit(function, _) => [
                function.circuit(Goal::Size).and_gates(),
                function.circuit(Goal::Size).and_depth(),
            ],
            Op::Mul | Op::Reveal { .. } => [1, 1],
            Op::RevealPoint => [0, 1],
            _ => [0, 0],
        };
        products += work;
        rounds.push(before.map(|before| before + depth));
    }
    [products, rounds.into_iter().flatten().max().unwrap()]
}

#[test]
fn no_protocol_takes_more_online_multiplications_or_rounds_than_its_paper() {
    let rows = |text: &'static str| {
        text.lines()
            .skip(3)
            .map(|line| line.split(',').collect::<Vec<_>>())
    };
    for row in rows(include_str!("../../Data/papers/grassi.csv")) {
        let [products, rounds] = online_cost(&prf(row[1], row[2]).graph());
        // The paper's products in AES are of whole bytes, and ours are of bits.
        let most = row[3].parse::<usize>().unwrap() * if row[1] == "aes" { 8 } else { 1 };
        assert!(
            products <= most && rounds <= row[4].parse().unwrap(),
            "{row:?}: {products}, {rounds}"
        );
    }
    for row in rows(include_str!("../../Data/papers/lakey-others.csv")) {
        assert!(
            online_cost(&prf(row[1], row[2]).graph())[1] <= row[6].parse().unwrap(),
            "{row:?}"
        );
    }
    assert_eq!(online_cost(&prf("mimc", "basic").graph()), [146, 146]);
    assert_eq!(online_cost(&prf("legendre", "field").graph()), [129, 2]);
}
