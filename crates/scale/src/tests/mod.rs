//! The emitted files, compared with the references. Each case runs in a clear interpreter, and on the real
//! system too where `SCALE_HOME` is set.

mod cheats;
mod interpreter;

use itertools::Itertools;
use quorate_algebra::{Curve, Replicated};
use quorate_circuits::{Goal, bristol};
use quorate_dsl::{Program, clear};
use quorate_programs::eddsa::{self, Scheme};
use quorate_programs::lakey::{self, Instance};
use quorate_programs::prf::Prf;
use quorate_runtime::Listener;
use quorate_testkit::bytes;

use self::interpreter::Interpreter;
use crate::companion::{Fields, Ports};
use crate::cues::{Cue, follow};
use crate::driver::Setup;
use crate::{Compiled, Installation, Options, ScaleEngine, Script, compile};

/// What two requests gave, and the key.
struct Ran {
    outputs: Vec<Vec<Vec<u8>>>,
    secrets: Vec<Vec<u8>>,
}

fn goal(engine: ScaleEngine) -> Goal {
    if engine == ScaleEngine::Layered {
        Goal::Depth
    } else {
        Goal::Size
    }
}

/// Runs two requests wherever they can be run.
fn run(script: &Script, engine: ScaleEngine, private: &[Vec<u8>], fields: Fields) -> Vec<Ran> {
    let compiled = compile(script, goal(engine), true).unwrap();
    [interpret(&compiled, engine, private, fields).0]
        .into_iter()
        .chain(on_players(&compiled, engine, private, fields))
        .collect()
}

/// Also gives the rounds in which one request opened scalars.
fn interpret(
    compiled: &Compiled,
    engine: ScaleEngine,
    private: &[Vec<u8>],
    fields: Fields,
) -> (Ran, usize) {
    let folder = tempfile::tempdir().unwrap();
    let curve = compiled.curve;
    compiled.write(folder.path(), engine, 2).unwrap();
    let mut player = Interpreter::load(folder.path(), curve);

    let setup = follow(&compiled.setup.cues, curve, &mut player, &[], &[]).unwrap();
    let before = player.openings;
    let outputs = (0..2)
        .map(|number| {
            follow(
                &compiled.request.cues,
                curve,
                &mut player,
                &fields(&setup, number),
                private,
            )
            .unwrap()
        })
        .collect();
    let openings = (player.openings - before) / 2;
    let secrets = follow(&compiled.disclosure.cues, curve, &mut player, &[], &[]).unwrap();
    player.finish();
    (Ran { outputs, secrets }, openings)
}

/// The set-up of three real players, and each companion's port.
fn real_setup(
    compiled: &Compiled,
    engine: ScaleEngine,
    private: &[Vec<u8>],
) -> Option<(Setup, [Listener; 3])> {
    if std::env::var_os("SCALE_HOME").is_none() {
        quorate_testkit::skip("SCALE_HOME is not set, so only the interpreter runs this case");
        return None;
    }
    let options = Options {
        access: Replicated::try_from(quorate_algebra::Access::threshold(3, 1).unwrap()).unwrap(),
        engine,
        // Shamir's sharing starts sooner, where any build takes it: see `docs/scale-mamba.md`.
        shamir: ![Curve::Secp256k1, Curve::P256].contains(&compiled.curve),
        requests: 2,
        emitted: None,
        hosts: &[],
        timeout: std::time::Duration::from_secs(1200),
        program: Default::default(),
    };
    let mut listeners = <[Listener; 3]>::default();
    let ports = listeners
        .each_mut()
        .map(|listener| Ports::open(listener).unwrap());
    let setup = Setup::new(
        &Installation::find().unwrap(),
        compiled,
        private,
        &ports,
        &options,
    );
    Some((setup.unwrap(), listeners))
}

/// Three real players, with a thread as each one's companion.
fn on_players(
    compiled: &Compiled,
    engine: ScaleEngine,
    private: &[Vec<u8>],
    fields: Fields,
) -> Option<Ran> {
    let (setup, listeners) = real_setup(compiled, engine, private)?;
    let outcomes = std::thread::scope(|scope| {
        let companions = [0, 1, 2].map(|me| {
            let (assignment, listener) = (&setup.assignments[me], &listeners[me]);
            scope.spawn(move || assignment.run(listener, compiled, fields).unwrap())
        });
        companions.map(|companion| companion.join().unwrap())
    });
    // One player's output is empty at the others, and any other is the same at all.
    let output = |request: usize, place: usize| {
        let copies = outcomes
            .iter()
            .map(|outcome| &outcome.requests[request].outputs[place]);
        let copies = copies.filter(|copy| !copy.is_empty()).collect_vec();
        assert!([1, 3].contains(&copies.len()) && copies.iter().all_equal());
        copies[0].clone()
    };
    let places = 0..outcomes[0].requests[0].outputs.len();
    Some(Ran {
        outputs: (0..2)
            .map(|request| places.clone().map(|place| output(request, place)).collect())
            .collect(),
        secrets: outcomes[0].secrets.clone(),
    })
}

fn signing(scheme: Scheme, context: &[u8], message: &[u8]) -> Script {
    Script {
        setup: vec![(eddsa::keygen(scheme.key_type(), false), 1)],
        request: eddsa::sign(scheme.shape(context, message).unwrap()),
    }
}

#[test]
fn every_scheme_signs_as_the_reference_does() {
    for (scheme, &engine) in quorate_testkit::sample(Scheme::all(), 4)
        .zip([ScaleEngine::Layered, ScaleEngine::Garbled].iter().cycle())
    {
        let context = bytes(
            "context",
            if scheme.check_context(b"x").is_ok() {
                80
            } else {
                0
            },
        );
        let message = |number: usize| scheme.read_message(&bytes(number, 800)[..]).unwrap();
        let fields =
            |setup: &[Vec<u8>], number| vec![setup[0].clone(), context.clone(), message(number)];
        for ran in run(
            &signing(scheme, &context, &message(0)),
            engine,
            &[],
            &fields,
        ) {
            assert_eq!(
                ran.outputs,
                [0, 1].map(|number| vec![eddsa::sign_in_clear(
                    scheme,
                    &ran.secrets,
                    &context,
                    &message(number)
                )]),
                "{scheme}"
            );
        }
    }
}

#[test]
fn the_openings_of_rescue_are_merged() {
    let compiled = compile(
        &signing("rescue-ed25519ph".parse().unwrap(), &[], &[0; 64]),
        Goal::Depth,
        true,
    )
    .unwrap();
    let (_, openings) = interpret(&compiled, ScaleEngine::Layered, &[], &|setup, _| {
        vec![setup[0].clone(), vec![], vec![0; 64]]
    });
    // 24 layers of S-boxes, the four of products before them, and the response.
    assert!(openings <= 24 + 4 + 1, "{openings}");
}

#[test]
fn lakey_derives_as_the_reference_does() {
    for instance in quorate_testkit::sample(["reg12", "reg32", "asec32", "fsec32"], 2)
        .map(|name| name.parse::<Instance>().unwrap())
    {
        let script = Script {
            setup: lakey::master_key(instance),
            request: lakey::derive(instance),
        };
        for ran in run(&script, ScaleEngine::Layered, &[], &|_, number| {
            vec![bytes(number, 5)]
        }) {
            assert_eq!(
                ran.outputs,
                [0, 1].map(|number| vec![lakey::derive_in_clear(
                    instance,
                    Curve::Secp256k1,
                    &ran.secrets,
                    &bytes(number, 5)
                )])
            );
        }
    }
}

#[test]
fn ecdsa_needs_nothing_new() {
    let script = Script {
        setup: lakey::master_key(Instance::REG12),
        request: lakey::sign_wallet(
            Instance::REG12,
            Curve::P256,
            quorate_programs::wallet::Scheme::Ecdsa,
        ),
    };
    for ran in run(&script, ScaleEngine::Garbled, &[], &|_, _| {
        vec![b"alice".into(), b"pay".into()]
    }) {
        let public_key = clear::run(
            &lakey::public_key(Instance::REG12, Curve::P256, false),
            &ran.secrets,
            &[b"alice"],
        )
        .unwrap()
        .remove(0);
        let signature = quorate_programs::ecdsa::Signature::from_bytes(&ran.outputs[1][0]).unwrap();
        assert!(
            signature
                .verify_file(Curve::P256, &public_key, &b"pay"[..])
                .unwrap()
        );
    }
}

#[test]
fn odd_circuits_conversions_and_inputs_before_the_key_equal_the_clear_back_end() {
    let odd = bristol::read(
        "4 74\n2 69 1\n2 1 3\n2 1 0 68 70 AND\n1 1 1 71 EQ\n1 1 0 72 EQ\n1 1 69 73 EQW\n",
    )
    .unwrap()
    .circuit;
    let request = Program::record(Curve::Ed25519, |program| {
        let input = program.input_bits(70);
        let key = program.key_bits(70);
        program.output(
            &input
                .apply(&quorate_circuits::Function::fixed("odd", odd))
                .reveal(),
        );
        program.output(
            &(program.field().to_public() - key.to_scalar())
                .to_bits()
                .xor(&program.zeros(253).with(3..9, true)),
        );
        program.output(&input.to_scalar().truncate(5, 70));
        // Two comparisons of as many bits in all, which are still two circuits.
        program.output(
            &input
                .slice(0..8)
                .less_than(&input.slice(8..24))
                .then(&input.slice(0..16).less_than(&input.slice(16..24))),
        );
    });
    let script = Script {
        setup: vec![(
            Program::record(Curve::Ed25519, |program| {
                program.output(&program.random_bits(70))
            }),
            1,
        )],
        request,
    };
    let input = vec![0xff, 0xff, 0x01, 4, 5, 6, 7, 0xff, 0x3f];
    for ran in run(
        &script,
        ScaleEngine::Layered,
        std::slice::from_ref(&input),
        &|_, _| vec![vec![7]],
    ) {
        assert_eq!(
            ran.outputs[1],
            clear::run(&script.request, &[&input, &ran.secrets[0]], &[[7]]).unwrap()
        );
    }
    let keyless = compile(
        &Script {
            setup: Vec::new(),
            ..script
        },
        Goal::Size,
        true,
    );
    assert!(
        keyless
            .err()
            .unwrap()
            .to_string()
            .contains("makes no Bits(70)")
    );
}

#[test]
fn a_checkpoint_comes_before_every_output_and_an_emitted_program_opens_no_key() {
    let compiled = compile(
        &signing("ed25519".parse().unwrap(), &[], &[]),
        Goal::Size,
        false,
    )
    .unwrap();
    let releases = compiled
        .request
        .cues
        .iter()
        .filter(|cue| matches!(cue, Cue::Checkpoint | Cue::Point(_) | Cue::Scalars { .. }));
    assert!(matches!(
        Vec::from_iter(releases)[..],
        [
            Cue::Checkpoint,
            Cue::Point(_),
            Cue::Checkpoint,
            Cue::Scalars { .. },
            Cue::Checkpoint
        ]
    ));
    assert!(compiled.disclosure.tapes.is_empty());
}

#[test]
fn a_message_that_is_too_long_to_unroll_is_refused() {
    let error = compile(
        &signing("ed25519".parse().unwrap(), &[], &[0; 20_000]),
        Goal::Size,
        true,
    )
    .err()
    .unwrap();
    assert!(error.to_string().contains("prehash"));
}

#[test]
fn a_checkpoint_comes_before_an_opening_under_a_statistical_mask() {
    let bodies: [fn(&Program); 2] = [
        |program| program.output(&program.random_words(1).low_bits(8)[0]),
        |program| program.output(&program.random_scalar().to_bits()),
    ];
    for body in bodies {
        let script = Script {
            setup: Vec::new(),
            request: Program::record(Curve::Ed25519, body),
        };
        let cues = compile(&script, Goal::Size, false).unwrap().request.cues;
        assert!(matches!(
            cues[..],
            [Cue::Checkpoint, Cue::Scalars { .. }, ..]
        ));
    }
}

#[test]
fn every_prf_equals_its_reference() {
    for prf in Prf::all().chain(Prf::all().filter_map(|prf| prf.extended(2).ok())) {
        let script = Script::from(&prf.workload());
        let input = prf.sample_input(3);
        for ran in run(&script, ScaleEngine::Layered, &input, &|_, _| Vec::new()) {
            assert_eq!(
                ran.outputs[1],
                prf.evaluate_in_clear(&ran.secrets, &input),
                "{prf:?}"
            );
        }
    }
}

#[test]
fn each_player_types_its_own_inputs_which_are_checked_first_and_is_shown_its_own_outputs() {
    let request = Program::record(Curve::Ed25519, |program| {
        let bits = program.input_bits_from(2, 70);
        let scalar = program.input_scalar_from(3);
        program.output_to(1, &bits.xor(&program.input_bits_from(3, 70)));
        program.output_to(2, &(bits.to_scalar() * scalar));
    });
    let script = Script {
        setup: Vec::new(),
        request,
    };
    let inputs = [
        [&bytes(1, 8)[..], &[0x2a]].concat(),
        [bytes(2, 31), vec![0]].concat(),
        [&bytes(3, 8)[..], &[0x3f]].concat(),
    ];
    for engine in [ScaleEngine::Layered, ScaleEngine::Garbled] {
        for ran in run(&script, engine, &inputs, &|_, _| Vec::new()) {
            assert_eq!(
                ran.outputs[1],
                clear::run(&script.request, &inputs, &[b""; 0]).unwrap()
            );
        }
    }
    let compiled = compile(&script, Goal::Size, false).unwrap();
    assert!(matches!(
        compiled.request.cues[..],
        [
            Cue::Private { player: 1, .. },
            Cue::Private { player: 2, .. },
            Cue::Private { player: 2, .. },
            Cue::Checkpoint,
            ..,
            Cue::Checkpoint,
            Cue::Received { player: 1, .. },
            Cue::Output(_),
            Cue::Output(_),
            Cue::Checkpoint
        ]
    ));
    assert!(compiled.tapes[0].contains("startopen 8,"));
}

#[test]
fn the_cues_of_every_program_say_what_each_call_computes() {
    let registry = quorate_programs::Registry::standard();
    for program in registry
        .iter()
        .filter(|program| !["circuit", "edabits"].contains(&program.name))
    {
        let workload = quorate_dsl::Arguments::new(program.name)
            .workload(&registry)
            .unwrap();
        let cues = compile(&(&workload).into(), Goal::Size, false)
            .unwrap()
            .description();
        assert!(
            !cues.contains("program's source") && !cues.contains("is: ."),
            "{cues}"
        );
        if program.name == "eddsa" {
            assert!(cues.contains(&format!(
                "[{}]",
                "51756f7261746520636865636b2076616c75652031"
            )));
            assert!(cues.contains("the 128 bytes from byte 0 on"));
        }
    }
}

#[test]
fn the_players_never_wait_for_more_than_their_queues_hold() {
    let script = signing("ed448".parse().unwrap(), &[], &[]);
    let compiled = compile(&script, Goal::Size, true).unwrap();
    let flags =
        |requests| crate::supply::flags(&compiled, requests, 3).map(|flags| flags.join(" "));
    assert_eq!(
        flags(2).unwrap(),
        "-min 1000,1000,11000 -max 1000,1000,11000 -maxI 33000"
    );
    assert_eq!(
        flags(4097).unwrap(),
        "-min 1000,1000,211000 -max 1000,1000,4811000 -maxI 0"
    );
    assert!(
        flags(5000)
            .unwrap_err()
            .to_string()
            .contains("for 4256 requests")
    );
}

#[test]
fn the_papers_protocols_and_the_building_blocks_pass_their_references() {
    let registry = quorate_programs::Registry::standard();
    let workload = |line: &str| {
        let mut words = line.split_whitespace();
        let mut arguments = quorate_dsl::Arguments::new(words.next().unwrap());
        words
            .filter_map(|word| word.split_once('='))
            .for_each(|(flag, value)| arguments.set(flag, value));
        arguments.workload(&registry).unwrap()
    };
    for line in [
        "lakey protocol=paper instance=asec32 dimension=5 sign=true",
        "rescue-eddsa protocol=paper width=4 rounds=3",
        "lowmc protocol=paper variant=plain key=000102030405060708090a0b0c0d0e0f",
        "legendre protocol=paper key=2a",
        "dabits",
        "random-bits",
        "triples",
        "keygen",
    ] {
        let workload = workload(line);
        let public = std::sync::Mutex::new(Vec::new());
        let fields = |setup: &[Vec<u8>], number| {
            *public.lock().unwrap() = setup.into();
            workload.request(setup, number)
        };
        let compiled = compile(&(&workload).into(), Goal::Depth, true).unwrap();
        assert!(
            !compiled.description().contains("program's source"),
            "{line}"
        );
        let private = workload.private_inputs(1);
        let check = |ran: Ran| {
            assert!(
                workload.accepts(&public.lock().unwrap(), &ran.secrets, 1, &ran.outputs[1]),
                "{line}"
            )
        };
        check(interpret(&compiled, ScaleEngine::Layered, &private, &fields).0);
        on_players(&compiled, ScaleEngine::Layered, &private, &fields)
            .into_iter()
            .for_each(check);
    }

    let counts = |line| {
        compile(&(&workload(line)).into(), Goal::Depth, false).map(|compiled| compiled.counts())
    };
    assert_eq!(counts("lakey protocol=paper").unwrap().random_bits, 4625);
    // It has no cheaper way to widen the paper's short mask.
    assert_eq!(
        counts("lakey protocol=paper instance=fsec12")
            .unwrap()
            .random_bits,
        125 + 21
    );
    assert!(
        counts("edabits")
            .unwrap_err()
            .to_string()
            .contains("no edaBits")
    );
}
