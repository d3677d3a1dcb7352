//! The emitted files, compared with the references. Each case runs in a clear interpreter, and on the real
//! system too where `SCALE_HOME` is set.

mod interpreter;

use quorate_algebra::{Curve, Replicated};
use quorate_circuits::{Goal, bristol};
use quorate_dsl::{Program, clear};
use quorate_programs::eddsa::{self, Scheme};
use quorate_programs::lakey::{self, Instance};
use quorate_programs::prf::Prf;
use quorate_testkit::bytes;

use self::interpreter::Interpreter;
use crate::companion::Fields;
use crate::cues::{Cue, follow};
use crate::driver::WorkingFolder;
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

/// Three real players, with a thread as each one's companion.
fn on_players(
    compiled: &Compiled,
    engine: ScaleEngine,
    private: &[Vec<u8>],
    fields: Fields,
) -> Option<Ran> {
    if std::env::var_os("SCALE_HOME").is_none() {
        quorate_testkit::skip("SCALE_HOME is not set, so only the interpreter runs this case");
        return None;
    }
    let access = Replicated::try_from(quorate_algebra::Access::threshold(3, 1).unwrap()).unwrap();
    let timeout = std::time::Duration::from_secs(1200);
    // Shamir's sharing starts sooner, where the players take it: see `docs/scale-mamba.md`.
    let shamir = compiled.curve != Curve::Secp256k1;
    let options = Options {
        access,
        engine,
        shamir,
        goal: goal(engine),
        requests: 2,
        timeout,
        program: Default::default(),
    };
    let working =
        WorkingFolder::prepare(&Installation::find().unwrap(), compiled, private, &options)
            .unwrap();
    let outcome = std::thread::scope(|scope| {
        let companions: Vec<_> = working
            .assignments
            .iter()
            .map(|assignment| scope.spawn(|| assignment.run(compiled, fields).unwrap()))
            .collect();
        companions
            .into_iter()
            .map(|companion| companion.join().unwrap())
            .next_back()
    })?;
    Some(Ran {
        outputs: outcome
            .requests
            .into_iter()
            .map(|request| request.outputs)
            .collect(),
        secrets: outcome.secrets,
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
        Goal::Size,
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
        request: lakey::sign_ecdsa(Instance::REG12, Curve::P256),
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
