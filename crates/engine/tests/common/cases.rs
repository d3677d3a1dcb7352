//! The programs that the harness runs.

use quorate_algebra::Curve;
use quorate_circuits::arithmetic::Adder;
use quorate_circuits::{Function, Wire};
use quorate_dsl::{Arguments, Bits, BlockCount, Program, State, Workload, clear};
use quorate_programs::eddsa::{self, Scheme};
use quorate_programs::lakey::{self, Instance};
use quorate_testkit::bytes;

use super::Case;

/// The first request of any `workload`, on a key from the clear back end.
pub fn of(workload: &Workload) -> Case {
    let mut public = Vec::new();
    let mut key = Vec::new();
    for (graph, batch) in &workload.keygen {
        let runs: Vec<_> = (0..*batch)
            .map(|_| clear::run(graph, &[b""; 0], &[b""; 0]).unwrap())
            .collect();
        for (place, node) in graph.output_nodes().enumerate() {
            let list = if matches!(node.kind, quorate_dsl::graph::Kind::Bytes(_)) {
                &mut public
            } else {
                &mut key
            };
            list.push(runs.iter().flat_map(|run| run[place].clone()).collect());
        }
    }
    let requests = vec![workload.request(&public, 0)];
    let mut sources = [workload.private_inputs(0), key.clone()].map(Vec::into_iter);
    let secrets: Vec<_> = workload
        .graph
        .secret_inputs()
        .map(|(_, of_key)| sources[usize::from(of_key)].next().unwrap())
        .collect();
    let outputs = clear::run(&workload.graph, &secrets, &requests[0]).unwrap();
    assert!(workload.accepts(&public, &key, 0, &outputs));
    Case {
        graph: workload.graph.clone(),
        secrets,
        requests,
        randomized: workload.is_randomized,
    }
}

/// The workload of a standard program, from its name and then words such as `flag=value`.
pub fn workload(line: &str) -> Workload {
    let mut words = line.split_whitespace();
    let mut arguments = Arguments::new(words.next().unwrap());
    for (flag, value) in words.map(|word| word.split_once('=').unwrap()) {
        arguments.set(flag, value);
    }
    arguments
        .workload(&quorate_programs::Registry::standard())
        .unwrap()
}

fn add<'p>(a: &Bits<'p>, b: &Bits<'p>, adder: Adder) -> Bits<'p> {
    a.then(b).apply(&Function::new(
        "add",
        &[a.len(), b.len()],
        a.len(),
        move |builder, inputs, _| builder.add(&inputs[0], &inputs[1], Wire::ZERO, adder),
    ))
}

/// A small program with every kind of step. A `deep` one has a circuit that is multiplied
/// optimistically, and a loop that is one node; the other spends its triples at once.
pub fn everything(deep: bool, batch: usize) -> Case {
    let graph = Program::record(Curve::Ed25519, |program| {
        let bits = program.key_bits(19);
        let scalar = program.key_scalar();
        let words = program.key_words(4);
        let field = program.field();
        let weighted = program.span("words", || words.inner(field.slice(0..8), 4, 5).low_bits(3));
        let addend = field.slice(8..10).bits().then(&weighted[1]);
        let mut sum = program.span("circuit", || {
            add(
                &bits,
                &addend,
                if deep { Adder::Ripple } else { Adder::Sklansky },
            )
        });
        if deep {
            let state = State {
                bits: vec![sum.slice(0..2)],
                scalars: Vec::new(),
            };
            let step = program.span("loop", || {
                program.fold(state, field.slice(0..5), 1, |state, block| {
                    let mixed = state.bits[0]
                        .reveal()
                        .bits()
                        .slice(0..2)
                        .xor(&block.bits().slice(0..2));
                    State {
                        bits: vec![add(&state.bits[0], &mixed.slice(1..2), Adder::Ripple)],
                        ..state
                    }
                })
            });
            sum = sum.then(&step.bits[0]);
        }
        let number = program.span("conversion", || sum.to_scalar());
        let product = program.span("products", || number * scalar.powers(3)[2].invert());
        program.output(&program.span("point", || product.reveal_times_generator()));
        program.output(&program.span("scalar", || product.reveal().to_bytes()));
        program.output(&program.span("bits", || number.low_bits(6, 21).reveal()));
        program.output(&product);
    });
    let secrets = vec![
        vec![0xa7, 0x3c, 0x05],
        [bytes("scalar", 31), vec![0]].concat(),
        bytes("words", 16),
    ];
    Case {
        graph,
        secrets,
        requests: (0..batch).map(|request| vec![bytes(request, 10)]).collect(),
        randomized: false,
    }
}

/// Bits and scalars from single parties, and outputs to single parties beside a public one and a shared one.
pub fn private(batch: usize) -> Case {
    let graph = Program::record(Curve::Ed25519, |program| {
        let first = program.input_bits_from(1, 21);
        let second = program.input_bits_from(2, 21);
        let factor = program.input_scalar_from(2) + program.input_scalar_from(3);
        let term = program.field().slice(0..3).bits().slice(0..21);
        let sum = add(&add(&first, &second, Adder::Ripple), &term, Adder::Ripple);
        let product = sum.to_scalar() * factor;
        program.output_to(3, &sum);
        program.output_to(1, &product);
        program.output_to(2, &first.slice(0..3));
        program.output(&sum.slice(20..21).reveal());
        program.output(&factor);
    });
    let scalar = |seed| [bytes(seed, 31), vec![0]].concat();
    Case {
        graph,
        secrets: vec![
            vec![0xa7, 0x3c, 0x15],
            vec![0xff, 0x01, 0x0e],
            scalar("x"),
            scalar("y"),
        ],
        requests: (0..batch).map(|request| vec![bytes(request, 3)]).collect(),
        randomized: false,
    }
}

/// The sum of a key, an input and a public field, which has 65 bits.
pub fn adder() -> Case {
    let graph = Program::record(Curve::Ed25519, |program| {
        let summands = program
            .key_bits(60)
            .then(&program.input_bits(63))
            .then(&program.field().slice(0..8).bits());
        let sum = Function::new("sum", &[60, 63, 64], 65, |builder, inputs, _| {
            let widest = quorate_circuits::arithmetic::widen(&inputs[2], 65);
            builder.sum(
                &[&inputs[0], &inputs[1], &widest],
                Wire::ZERO,
                Adder::Ripple,
            )
        });
        program.output(&program.span("sum", || summands.apply(&sum)).reveal());
    });
    let secrets = ["key", "input"]
        .map(|seed| [bytes(seed, 7), vec![5]].concat())
        .into();
    Case {
        graph,
        secrets,
        requests: vec![vec![bytes("field", 8)]],
        randomized: false,
    }
}

/// The point of the product of a scalar and some bits: about the least that takes a mask, a triple and a garbling.
pub fn masked_product() -> Case {
    let graph = Program::record(Curve::Ed25519, |program| {
        let bits = program.key_bits(64);
        let scalar = program.key_scalar();
        let number = program.span("conversion", || bits.to_scalar());
        let product = program.span("product", || number * scalar);
        program.output(&program.span("point", || product.reveal_times_generator()));
    });
    Case {
        graph,
        secrets: vec![bytes("bits", 8), [bytes("scalar", 31), vec![0]].concat()],
        requests: vec![Vec::new()],
        randomized: false,
    }
}

/// Key generation from an imported seed.
pub fn keygen(key_type: eddsa::KeyType, seed: &[u8]) -> Case {
    Case {
        graph: eddsa::keygen(key_type, true),
        secrets: vec![seed.into()],
        requests: vec![Vec::new()],
        randomized: false,
    }
}

/// Signatures of messages of any lengths, under the key of `seed`.
pub fn signing(scheme: &str, seed: &[u8], context: &[u8], messages: &[Vec<u8>]) -> Case {
    let scheme: Scheme = scheme.parse().unwrap();
    let mut key = clear::run(&eddsa::keygen(scheme.key_type(), true), &[seed], &[b""; 0]).unwrap();
    let request = |message: &Vec<u8>| {
        vec![
            key[0].clone(),
            context.into(),
            scheme.read_message(&message[..]).unwrap(),
        ]
    };
    let requests: Vec<_> = messages.iter().map(request).collect();
    let shape = |request: &Vec<Vec<u8>>| scheme.shape(context, &request[2]).unwrap();
    let counts = Vec::from_iter(requests.iter().map(|request| shape(request).blocks.most));
    let mut longest = shape(&requests[0]);
    longest.blocks = BlockCount::of(&counts);
    let graph = eddsa::sign(longest);
    Case {
        graph,
        secrets: key.split_off(2),
        requests,
        randomized: false,
    }
}

/// A loop over bits and scalars, in which the requests have these `counts` of blocks.
pub fn uneven(counts: &[usize]) -> Case {
    let graph = Program::record(Curve::Ed25519, |program| {
        let state = State {
            bits: vec![program.key_bits(8)],
            scalars: vec![program.key_scalar()],
        };
        let blocks = program.field().in_blocks(1, BlockCount::of(counts));
        let last = blocks.fold(state, |State { bits, scalars }, block| State {
            bits: vec![add(
                &bits[0],
                &block
                    .bits()
                    .xor(&bits[0].slice(1..8).then(&bits[0].slice(0..1))),
                Adder::Ripple,
            )],
            scalars: vec![scalars[0] * scalars[0] + block.to_public().to_scalar()],
        });
        program.output(&last.bits[0].reveal());
        program.output(&last.scalars[0]);
    });
    let request = |(lane, &count)| vec![bytes(lane, count)];
    Case {
        graph,
        secrets: vec![vec![0xa7], [bytes("scalar", 31), vec![0]].concat()],
        requests: counts.iter().enumerate().map(request).collect(),
        randomized: false,
    }
}

/// One signature of a short message.
pub fn signature(scheme: &str) -> Case {
    let seed = bytes(
        "seed",
        scheme.parse::<Scheme>().unwrap().key_type().seed_len(),
    );
    signing(scheme, &seed, &[], &[b"harness".to_vec()])
}

/// A master key, with every entry from `entry`.
pub fn master_key(instance: Instance, entry: impl Fn(usize) -> u32) -> Vec<Vec<u8>> {
    let secret = |kind: quorate_dsl::graph::Kind| {
        let len = kind.bytes(Curve::Secp256k1) / kind.count();
        let mask = if len == 4 || instance.name().contains("32") {
            u32::MAX
        } else {
            0xfff
        };
        (0..kind.count())
            .flat_map(|index| {
                [&(entry(index) & mask).to_le_bytes()[..], &vec![0; len - 4]].concat()
            })
            .collect()
    };
    instance.secrets().into_iter().map(secret).collect()
}

pub fn random_entry(index: usize) -> u32 {
    u32::from_le_bytes(bytes(index, 4).try_into().unwrap())
}

pub fn derivation(instance: Instance, batch: usize) -> Case {
    let requests = (0..batch)
        .map(|user| vec![format!("user {user}").into_bytes()])
        .collect();
    Case {
        graph: lakey::derive(instance),
        secrets: master_key(instance, random_entry),
        requests,
        randomized: false,
    }
}

pub fn ecdsa(curve: Curve) -> Case {
    let graph = lakey::sign_wallet(
        Instance::REG12,
        curve,
        quorate_programs::wallet::Scheme::Ecdsa,
    );
    let secrets = master_key(Instance::REG12, random_entry);
    Case {
        graph,
        secrets,
        requests: vec![vec![b"alice".to_vec(), b"pay bob".to_vec()]],
        randomized: true,
    }
}

/// 128 ANDs of zeros, each of which is an output.
pub fn zeros(batch: usize) -> Case {
    let graph = Program::record(Curve::Ed25519, |program| {
        let ands = Function::new("ands", &[128, 128], 128, |builder, inputs, _| {
            inputs[0]
                .iter()
                .zip(&inputs[1])
                .map(|(&a, &b)| builder.and(a, b))
                .collect()
        });
        let operands = program.key_bits(128).then(&program.input_bits(128));
        program.output(&program.span("ands", || operands.apply(&ands)).reveal());
    });
    Case {
        graph,
        secrets: vec![vec![0; 16]; 2],
        requests: vec![Vec::new(); batch],
        randomized: false,
    }
}
