//! Writes a compiled script as the files of a player's working folder.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use quorate_circuits::{Goal, bristol};
use quorate_dsl::{Arguments, Description, Workload};
use quorate_engine::Engine;
use quorate_runtime::wire;
use serde::{Deserialize, Serialize};

use crate::{About, Compiled, Error, Result, ScaleEngine, compile, refuse};

/// The program, as a player is told it.
pub const PROGRAM: &str = "Programs/quorate";

/// The folders that a player reads.
pub const FOLDERS: [&str; 4] = [PROGRAM, "Circuits/Bristol", "Data", "Cert-Store"];

const CUES: &str = "cues.txt";
/// The [`Job`] of an emitted folder, after the number of its format.
const JOB: &str = "job.bin";
const VERSION: u32 = 1;

/// A player loads this file as it starts. No tape of ours calls it, so one AND stands in for it.
const CONVERSION_CIRCUIT: &str = "1 3\n2 1 1\n1 1\n\n2 1 0 1 2 AND\n";

/// All that a companion needs to compile the program again, and so to know its cues.
#[derive(Serialize, Deserialize)]
pub struct Job {
    /// The program and its arguments, without its secret inputs.
    pub arguments: Arguments,
    /// The engine.
    pub engine: Engine,
    /// The form of the circuits.
    pub goal: Goal,
    /// The requests in a batch.
    pub batch: usize,
    /// Whether the key and every secret output are opened at the end, to be compared with the reference.
    pub throwaway: bool,
}

impl Job {
    pub(crate) fn compile(&self, workload: &Workload) -> Result<Compiled> {
        compile(&workload.into(), self.goal, self.throwaway)
    }

    /// Writes the files that make a key and serve one request, the cues, and the job itself.
    pub fn emit(&self, workload: &Workload, engine: ScaleEngine, folder: &Path) -> Result<()> {
        let compiled = self.compile(workload)?;
        compiled.write(folder, engine, 1).about(folder)?;
        fs::write(folder.join(CUES), compiled.description()).about(folder)?;
        fs::write(folder.join(JOB), wire::frame(&(VERSION, self))).about(folder)
    }

    /// The job of an emitted `folder`, and its workload on the `private` arguments.
    pub fn open(
        folder: &Path,
        programs: &[Description],
        private: Vec<String>,
    ) -> Result<(Self, Workload)> {
        let path = folder.join(JOB);
        let bytes = quorate_files::read(&path, wire::MOST_BYTES)
            .map_err(|error| Error::from(error).advise("give a folder from `quorate emit`"))?;
        let Ok((VERSION, mut job)) = wire::read::<(u32, Self)>(&mut &bytes[..]) else {
            refuse!("{}: it is damaged, or from a newer release", path.display());
        };
        job.arguments.private = private;
        let workload = job.arguments.workload(programs)?;
        if let Some(cause) = &workload.incomplete {
            return Err(Error::input(cause));
        }
        let cues = quorate_files::read(&folder.join(CUES), wire::MOST_BYTES)?;
        let ours = job.compile(&workload)?.description();
        if !quorate_files::decode_text(&cues)
            .split_whitespace()
            .eq(ours.split_whitespace())
        {
            return Err(Error::file(
                &folder.join(CUES),
                "these are not the cues that this build has for the program and its inputs",
            )
            .advise("run `quorate emit` again"));
        }
        Ok((job, workload))
    }
}

impl Compiled {
    /// The relative path of each tape, which scasm has yet to assemble.
    pub(crate) fn tape_paths(&self) -> impl Iterator<Item = PathBuf> {
        (0..self.tapes.len()).map(|number| format!("{PROGRAM}/quorate-{number}.asm").into())
    }

    /// Writes the tapes, a schedule for so many `requests`, and the circuits for `engine`.
    pub(crate) fn write(
        &self,
        folder: &Path,
        engine: ScaleEngine,
        requests: usize,
    ) -> io::Result<()> {
        for subfolder in FOLDERS {
            fs::create_dir_all(folder.join(subfolder))?;
        }
        for (path, tape) in self.tape_paths().zip(&self.tapes) {
            fs::write(folder.join(path), tape)?;
        }
        let names = Vec::from_iter((0..self.tapes.len()).map(|number| format!("quorate-{number}")));

        // One thread and the tapes; then one line for each tape to run, and a zero.
        let sections = [&self.setup]
            .into_iter()
            .chain(std::iter::repeat_n(&self.request, requests))
            .chain([&self.disclosure]);
        let steps: String = sections
            .flat_map(|section| section.tapes.clone())
            .map(|tape| format!("1 {tape}\n"))
            .collect();
        fs::write(
            folder.join(PROGRAM).join("quorate.sch"),
            format!(
                "1\n{}\n{}\n{steps}0\nquorate\n",
                names.len(),
                names.join(" ")
            ),
        )?;

        for call in &self.calls {
            let file = BufWriter::new(File::create(
                folder.join(format!("Circuits/Bristol/{}.txt", call.file)),
            )?);
            match engine {
                ScaleEngine::Layered => bristol::write_layered(&call.circuit, file)?,
                ScaleEngine::Garbled => bristol::write(&call.circuit, file)?,
            }
        }
        fs::write(
            folder.join("Data/ConversionCircuit-LSSS_to_GC.txt"),
            CONVERSION_CIRCUIT,
        )
    }

    pub(crate) fn description(&self) -> String {
        let mut text = format!(
            "The prime is {}, the order of {:?}.\n",
            self.curve.order(),
            self.curve
        );
        for call in &self.calls {
            text += &format!(
                "GC {} is Circuits/Bristol/{}.txt, which holds: {}.\n",
                call.number, call.file, call.name
            );
        }
        text += "Timer 0 is for: the whole request.\n";
        for (timer, span) in (1..).zip(&self.spans) {
            text += &format!(
                "Timer {timer} is for: {}.\n",
                Vec::from_iter(span.names()).join(", ")
            );
        }
        text += "\n`quorate play` follows the cues below. Each #N is a string of public bytes, and players are numbered from 0.\n";
        for (index, name) in self.fields.iter().enumerate() {
            text += &format!("Field {index} of a request is: {name}.\n");
        }
        for (name, section) in [
            ("once", &self.setup),
            ("for each request", &self.request),
            ("at the end", &self.disclosure),
        ] {
            if let Some(last) = section.tapes.clone().last() {
                text += &format!(
                    "\nTapes {} to {last} run {name}. Meanwhile, at each player:\n",
                    section.tapes.start
                );
                for cue in &section.cues {
                    text += &format!("  {cue}\n");
                }
            }
        }
        text
    }
}
