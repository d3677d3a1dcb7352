//! Writes a compiled script as the files of a player's working folder.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use quorate_circuits::bristol;

use crate::{Compiled, ScaleEngine};

/// The program, as a player is told it.
pub const PROGRAM: &str = "Programs/quorate";

/// A player loads this file as it starts. No tape of ours calls it, so one AND stands in for it.
const CONVERSION_CIRCUIT: &str = "1 3\n2 1 1\n1 1\n\n2 1 0 1 2 AND\n";

impl Compiled {
    /// Writes the tapes, a schedule for so many `requests`, the circuits for `engine`, and `cues.txt`.
    /// Gives the paths of the tapes, which scasm has yet to assemble.
    pub fn write(
        &self,
        folder: &Path,
        engine: ScaleEngine,
        requests: usize,
    ) -> io::Result<Vec<PathBuf>> {
        for subfolder in [PROGRAM, "Circuits/Bristol", "Data"] {
            fs::create_dir_all(folder.join(subfolder))?;
        }
        let mut names = Vec::new();
        let mut paths = Vec::new();
        for (number, tape) in self.tapes.iter().enumerate() {
            let path = folder.join(format!("{PROGRAM}/quorate-{number}.asm"));
            fs::write(&path, tape)?;
            names.push(format!("quorate-{number}"));
            paths.push(path);
        }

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
        )?;
        fs::write(folder.join("cues.txt"), self.description())?;
        Ok(paths)
    }

    fn description(&self) -> String {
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
        for (timer, span) in ["the whole request"].iter().chain(&self.spans).enumerate() {
            text += &format!("Timer {timer} is for: {span}.\n");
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
