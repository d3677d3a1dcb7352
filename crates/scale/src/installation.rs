//! The user's build of SCALE-MAMBA, and a private working folder for it. Nothing is written into the build.

use std::fs;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use itertools::Itertools;
use quorate_algebra::Curve;
use quorate_runtime::processes::WorkingFolder;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::{Compiled, Error, Options, Result, ScaleEngine, refuse};

/// What every player loads as it starts.
const BUILT_IN: [&str; 7] = [
    "adder64",
    "sub64",
    "mult2_64",
    "mult64",
    "divide64",
    "neg64",
    "zero_equal",
];
/// With more, a Shamir sharing gets the HSS engine whatever was asked.
const MOST_SETS_FOR_RSS: usize = 50;

/// The programs and circuits of an installation.
pub struct Installation {
    home: PathBuf,
    scasm: PathBuf,
}

impl Installation {
    /// The one that `SCALE_HOME` names, with the scasm that `SCASM` names or that cargo has built there.
    pub fn find() -> Result<Self> {
        let variable = |name| {
            std::env::var_os(name)
                .filter(|value| !value.is_empty())
                .map(PathBuf::from)
        };
        let home = variable("SCALE_HOME")
            .ok_or_else(|| Error::input("set SCALE_HOME to the folder of a built SCALE-MAMBA"))?;
        let home = std::path::absolute(home)?;
        let mut needed = ["SetupBinary.x".into(), "PlayerBinary.x".into()]
            .into_iter()
            .chain(BUILT_IN.map(circuit_path));
        if let Some(file) = needed.find(|file| !home.join(file).is_file()) {
            refuse!(
                "SCALE_HOME: {} has no {file}; is SCALE-MAMBA built there?",
                home.display()
            );
        }
        let built =
            ["target/release/scasm", "Assembler/target/release/scasm"].map(|path| home.join(path));
        let scasm = variable("SCASM").map_or(built.to_vec(), |named| vec![named]);
        let found = scasm.iter().find(|path| path.is_file()).ok_or_else(|| {
            Error::input(format!(
                "there is no scasm at {}; build it, or name it with SCASM",
                scasm[0].display()
            ))
        })?;
        Ok(Self {
            scasm: std::path::absolute(found)?,
            home,
        })
    }

    pub(crate) fn player(&self) -> PathBuf {
        self.home.join("PlayerBinary.x")
    }

    /// Adds certificates, the players' `addresses`, sharing data and the built-in circuits to the folder, and assembles the tapes.
    pub(crate) fn prepare(
        &self,
        working: &WorkingFolder,
        compiled: &Compiled,
        addresses: &[IpAddr],
        options: &Options,
    ) -> Result<()> {
        let folder = working.path();
        let curve = compiled.curve;
        for file in BUILT_IN.map(circuit_path) {
            working.write(&file, fs::read(self.home.join(&file))?)?;
        }
        let parties = addresses.len();
        certificates(&folder.join("Cert-Store"), parties).map_err(Error::input)?;
        let players = addresses
            .iter()
            .enumerate()
            .map(|(party, address)| format!("{address}\nplayer-{party}.crt\n"));
        let network = format!("root\n{parties}\n{}", players.format(""));
        for (step, answers) in [("1", network), ("2", sharing_answers(curve, options)?)] {
            working
                .run(
                    Command::new(self.home.join("SetupBinary.x")).arg(step),
                    &answers,
                    options.timeout,
                )
                .map_err(|error| {
                    let text = error.to_string();
                    if text.contains("too small") || text.contains("too_small") {
                        too_small(curve)
                    } else {
                        error
                    }
                })?;
        }
        // The compiler has merged the openings already, and scasm must not move an opening across a checkpoint.
        for tape in compiled.tape_paths() {
            let mut scasm = Command::new(&self.scasm);
            scasm.arg(&tape).arg(tape.with_extension("bc")).args([
                "--hide-warnings",
                "--optimizations",
                "nop_removal",
            ]);
            working.run(&mut scasm, "", options.timeout)?;
        }
        Ok(())
    }
}

fn too_small(curve: Curve) -> Error {
    let limbs = curve.scalar_bytes() / 8;
    Error::input(format!(
        "the field size of this SCALE-MAMBA is too small for {curve:?}; build it with MAX_GFP and MAX_MOD of at least {limbs}"
    ))
}

fn circuit_path(name: &str) -> String {
    format!("Circuits/Bristol/{name}.txt")
}

/// A throwaway authority, and a certificate from it for each player.
fn certificates(
    folder: &Path,
    parties: usize,
) -> std::result::Result<(), Box<dyn std::error::Error>> {
    let named = |name: &str| {
        let mut parameters = CertificateParams::default();
        parameters.distinguished_name.push(DnType::CommonName, name);
        parameters
    };
    fs::create_dir_all(folder)?;
    let mut root = named("root");
    root.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let root = CertifiedIssuer::self_signed(root, KeyPair::generate()?)?;
    fs::write(folder.join("root.crt"), root.pem())?;
    for party in 0..parties {
        let name = format!("player-{party}");
        let key = KeyPair::generate()?;
        fs::write(
            folder.join(format!("{name}.crt")),
            named(&name).signed_by(&key, &root)?.pem(),
        )?;
        fs::write(folder.join(format!("{name}.key")), key.serialize_pem())?;
    }
    Ok(())
}

/// What the set-up program is told. The sharing picks the binary engine: only a general span program
/// gives HSS, so for that the same sharing is entered as a matrix.
fn sharing_answers(curve: Curve, options: &Options) -> Result<String> {
    let access = &options.access;
    let prime = curve.order();
    let threshold = access.corrupt().filter(|_| options.shamir);
    if options.shamir && threshold.is_none() {
        refuse!("Shamir sharing needs a threshold structure");
    }
    let flags = |len: usize, set: &dyn Fn(usize) -> bool| {
        (0..len).map(|index| u8::from(set(index))).join(" ")
    };
    Ok(match (options.engine, threshold) {
        (ScaleEngine::Layered, Some(_)) if access.components() > MOST_SETS_FOR_RSS => {
            refuse!(
                "with Shamir sharing, SCALE-MAMBA's RSS engine takes {MOST_SETS_FOR_RSS} components at most"
            );
        }
        (ScaleEngine::Layered, Some(threshold)) => format!("1\n{prime}\n{threshold}\n"),
        (ScaleEngine::Layered, None) => {
            let sets = access
                .unqualified()
                .iter()
                .map(|set| flags(access.parties(), &|party| set.contains(party)));
            format!(
                "2\n{prime}\n1\n{}\n{}\n1\n",
                access.components(),
                sets.format("\n")
            )
        }
        (ScaleEngine::Garbled, Some(threshold)) => {
            // The secret is the sum of the coefficients, so each power of the point has 1 added.
            format!(
                "3\n{prime}\n{}\n{}\n{}\n",
                flags(access.parties(), &|_| true),
                threshold + 1,
                (1..=access.parties() as u128)
                    .map(|point| {
                        (0..=threshold as u32)
                            .map(|power| if power == 0 { 1 } else { 1 + point.pow(power) })
                            .join(" ")
                    })
                    .join("\n")
            )
        }
        (ScaleEngine::Garbled, None) => {
            let held = (0..access.parties())
                .map(|party| access.held_by(party))
                .collect_vec();
            let rows = held
                .iter()
                .flatten()
                .map(|&component| flags(access.components(), &|column| column == component));
            format!(
                "3\n{prime}\n{}\n{}\n{}\n",
                held.iter().map(Vec::len).join(" "),
                access.components(),
                rows.format("\n")
            )
        }
    })
}
