//! Writes a compiled script as the files of a player's working folder.

use std::fmt::Write;
use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use quorate_circuits::bristol;

use crate::{BinaryEngine, Compiled};

/// The program, as a player is told it.
pub(crate) const PROGRAM: &str = "Programs/quorate";

/// A player loads this file as it starts. No tape of ours calls it, so one AND stands in for it.
const CONVERSION_CIRCUIT: &str = "1 3\n2 1 1\n1 1\n\n2 1 0 1 2 AND\n";

impl Compiled {
    /// Writes the tapes, a schedule for so many `requests`, the circuits for `engine`, and `cues.txt`.
    /// Gives the paths of the tapes, which scasm has yet to assemble.
    pub fn write(&self, folder: &Path, engine: BinaryEngine, requests: usize) -> io::Result<Vec<PathBuf>> {
        for subfolder in [PROGRAM, "Circuits/Bristol", "Data"] {
            fs::create_dir_all(folder.join(subfolder))?;
        }
        let names: Vec<String> = (0..self.tapes.len()).map(|tape| format!("quorate-{tape}")).collect();
        let paths: Vec<PathBuf> =
            names.iter().map(|name| folder.join(PROGRAM).join(format!("{name}.asm"))).collect();
        paths.iter().zip(&self.tapes).try_for_each(|(path, tape)| fs::write(path, tape))?;

        // One thread and the tapes; then one line for each tape to run, and a zero.
        let sections = [&self.setup]
            .into_iter()
            .chain(std::iter::repeat_n(&self.request, requests))
            .chain([&self.disclosure]);
        let steps: String =
            sections.flat_map(|section| section.tapes.clone()).map(|tape| format!("1 {tape}\n")).collect();
        fs::write(
            folder.join(PROGRAM).join("quorate.sch"),
            format!("1\n{}\n{}\n{steps}0\nquorate\n", names.len(), names.join(" ")),
        )?;

        for call in &self.calls {
            let file =
                BufWriter::new(File::create(folder.join(format!("Circuits/Bristol/{}.txt", call.file)))?);
            match engine {
                BinaryEngine::Rss => bristol::write_layered(&call.circuit, file)?,
                BinaryEngine::Hss => bristol::write(&call.circuit, file)?,
            }
        }
        fs::write(folder.join("Data/ConversionCircuit-LSSS_to_GC.txt"), CONVERSION_CIRCUIT)?;
        fs::write(folder.join("cues.txt"), self.description())?;
        Ok(paths)
    }

    fn description(&self) -> String {
        let mut text = format!("The prime is {}, the order of {:?}.\n", self.curve.order(), self.curve);
        for call in &self.calls {
            let _ = writeln!(
                text,
                "GC {} is Circuits/Bristol/{}.txt, which holds: {}.",
                call.number, call.file, call.name
            );
        }
        for (timer, span) in ["the whole request"].iter().chain(&self.spans).enumerate() {
            let _ = writeln!(text, "Timer {timer} is for: {span}.");
        }
        for (name, section) in
            [("once", &self.setup), ("for each request", &self.request), ("at the end", &self.disclosure)]
        {
            if let Some(last) = section.tapes.clone().last() {
                let _ = writeln!(
                    text,
                    "\nTapes {} to {last} run {name}. Meanwhile, at each player:",
                    section.tapes.start
                );
                section.cues.iter().for_each(|cue| _ = writeln!(text, "  {cue}"));
            }
        }
        text
    }
}
