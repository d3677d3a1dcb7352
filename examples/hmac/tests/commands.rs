//! The example's binary, as its user would run it.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use quorate::Engine;
use serde_json::Value;

const BINARY: &str = env!("CARGO_BIN_EXE_hmac-example");

#[track_caller]
fn output(command: &mut Command, line: &str) -> String {
    let output = command.args(line.split(' ')).output().unwrap();
    assert!(
        output.status.success(),
        "{line}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

fn report(line: &str) -> Value {
    serde_json::from_str(&output(
        &mut Command::new(BINARY),
        &format!("{line} --json"),
    ))
    .unwrap()
}

#[test]
fn it_runs_on_every_engine_at_the_predicted_cost() {
    for (engine, length) in Engine::all().zip([112, 0].into_iter().cycle()) {
        let flags = format!(
            "hmac --engine {engine} --length {length} --batch 2 --check triples --conversion edabit --optimize size"
        );
        let run = report(&format!("run {flags}"));
        assert_eq!(run["checked"], true);
        assert_eq!(run["engine"], engine.name());
        assert_eq!(run["length"], length);
        assert_eq!(run["outputs"][0].as_str().unwrap().len(), 128);
        let cost = report(&format!("cost {flags}"));
        for field in [
            "offline_rounds",
            "offline_bytes",
            "online_rounds",
            "online_bytes",
        ] {
            assert!(run[field].is_u64());
            assert_eq!(run[field], cost[field], "{field} on {engine}");
        }
    }
}

#[test]
fn it_is_emitted_for_every_engine_of_scale_mamba() {
    for engine in Engine::all().filter(|engine| engine.on_scale_mamba().is_some()) {
        let folder = tempfile::tempdir().unwrap();
        output(
            Command::new(BINARY).current_dir(&folder),
            &format!("emit hmac --engine {engine} --out out"),
        );
        let cues = std::fs::read_to_string(folder.path().join("out/cues.txt")).unwrap();
        assert!(
            cues.contains("outer hash") && cues.contains("Circuits/Bristol"),
            "{cues}"
        );
    }
}

#[test]
fn its_parameter_is_an_axis_of_a_sweep() {
    let folder = tempfile::tempdir().unwrap();
    let mut sweep = Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../scripts/sweep"));
    let engines: String = Engine::all()
        .map(|engine| format!(" --engine {engine}"))
        .collect();
    output(
        sweep.env("QUORATE", BINARY).current_dir(&folder),
        &format!("--program hmac --length 8 --length 64 --sec 40 --out out{engines}"),
    );

    let mut csv = csv::Reader::from_path(folder.path().join("out/results.csv")).unwrap();
    let rows = csv
        .deserialize::<std::collections::HashMap<String, String>>()
        .map(Result::unwrap);
    let cells: BTreeSet<_> = rows
        .filter(|row| row["checked"] == "true")
        .map(|row| [row["engine"].clone(), row["length"].clone()])
        .collect();
    assert_eq!(cells.len(), 2 * Engine::all().count());
    assert!(folder.path().join("out/time-by-length.svg").exists());
}

#[test]
fn each_program_shows_only_its_own_flags() {
    let help = |program| output(&mut Command::new(BINARY), &format!("run {program} --help"));
    assert!(help("hmac").contains("--length") && !help("hmac").contains("--scheme"));
    assert!(help("eddsa").contains("--scheme") && !help("eddsa").contains("--length"));
    assert!(help("ggm").contains("--runs") && !help("ggm").contains("--engine"));
}
