//! The calls that a crate outside ours makes.

use quorate::dsl::{Arguments, Named, Program, Value};
use quorate::{Access, Curve, Engine, ErrorKind, Options, Registry};
use quorate_bench::Experiment;
use quorate_engine::Output;
use quorate_net::Network;
use quorate_runtime::{Measured, Measurement, Measurer, Result, Settings, StartedParties};

#[test]
fn one_call_runs_a_graph_among_local_parties_on_every_engine() {
    let graph = Program::record(Curve::Ed25519, |program| {
        let key = program.key_bits(8).named("key");
        let guess = program.field().named("guess").sized(1);
        program.output(&key.equals(&guess.bits()).reveal().named("right"));
        program.output(&key.xor(&guess.bits()).named("difference"));
    });
    for engine in Engine::all() {
        let options = Options {
            engine: Some(engine),
            ..Options::default()
        };
        let requests = [42, 43]
            .map(|guess| Named::from([("guess", vec![guess])]))
            .into();
        let outputs = quorate::run_locally(
            &graph,
            &Access::threshold(3, 1).unwrap(),
            options,
            [("key", vec![42])].into(),
            requests,
        )
        .unwrap();
        assert_eq!(
            outputs,
            [[1, 0], [0, 1]].map(|[right, difference]| Named::from([
                ("right", vec![right]),
                ("difference", vec![difference])
            ]))
        );
    }
}

/// Parties that all agree on a wrong output for the last request of the run with this number.
struct Faulty(StartedParties, usize);

impl Measurer for Faulty {
    fn measure(
        &mut self,
        options: Options,
        network: &Network,
        measurement: &dyn Fn(usize) -> Measurement,
    ) -> Result<Vec<Measured>> {
        let mut parties = self.0.measure(options, network, measurement)?;
        if measurement(0).keygen.is_none() {
            for party in parties.iter_mut().filter(|_| self.1 == 0) {
                let first = party.outputs[0][0].clone();
                match &mut party.outputs[1][0] {
                    Output::Public(bytes) => bytes[0] ^= 1,
                    secret => *secret = first,
                }
            }
            self.1 = self.1.wrapping_sub(1);
        }
        Ok(parties)
    }
}

#[test]
fn run_catches_a_wrong_result_in_any_run_whether_it_is_public_or_secret() {
    let settings = Settings {
        program: Some(env!("CARGO_BIN_EXE_quorate").into()),
        ..Settings::default()
    };
    for program in ["rescue-eddsa", "lakey"] {
        let access = Access::threshold(3, 1).unwrap();
        let experiment =
            Experiment::new(&Registry::standard(), Arguments::new(program), access, 2, 2).unwrap();
        let run = |wrong| {
            let start = |layout: &_| {
                Ok(Faulty(
                    StartedParties::start(layout, &settings, &Default::default())?,
                    wrong,
                ))
            };
            experiment
                .run(start, Options::default(), &Network::default(), &[], |_| ())
                .err()
        };
        for error in [run(0), run(1)].map(Option::unwrap) {
            assert_eq!(error.kind, ErrorKind::CheckFailed);
            assert!(
                error
                    .to_string()
                    .contains("request 1 differs from the clear reference"),
                "{error}"
            );
        }
        assert_eq!(run(2), None);
    }
}
