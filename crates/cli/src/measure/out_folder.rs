//! The folder of `run --out`. A throwaway key and its signature replace only those of an earlier run.

use std::path::Path;

use quorate_files::{self as files, Intent, Lock, PUBLIC};
use quorate_runtime::{Result, refuse};
use sha2::{Digest, Sha256};

/// The names of a run's public key and signature.
const NAMES: [&str; 2] = ["public.pem", "message.sig"];
/// What the last run wrote under those names, as `sha256sum` lists it.
const RECORD: &str = "throwaway.sha256";

fn line(name: &str, bytes: &[u8]) -> String {
    format!("{}  {name}\n", hex::encode(Sha256::digest(bytes)))
}

const REPORT: &str = "report.json";

/// Refuses the folder if it has a `report.json` that is no report of a run.
pub fn check_report(folder: &Path) -> Result<()> {
    let path = folder.join(REPORT);
    let is_report = |bytes: &[u8]| {
        serde_json::from_slice::<serde_json::Value>(bytes)
            .is_ok_and(|report| report["checked"].is_boolean())
    };
    if path.exists() && !files::read(&path, 1 << 26).is_ok_and(|bytes| is_report(&bytes)) {
        refuse!(
            "{}: this is not the report of an earlier run; give --out another folder",
            path.display()
        );
    }
    Ok(())
}

/// Refuses the folder if a run would replace a key or a signature that no run has written.
pub fn check(folder: &Path) -> Result<()> {
    let record = std::fs::read_to_string(folder.join(RECORD)).unwrap_or_default();
    for name in NAMES {
        let path = folder.join(name);
        let is_throwaway =
            || files::read(&path, 1 << 16).is_ok_and(|bytes| record.contains(&line(name, &bytes)));
        if path.symlink_metadata().is_ok() && !is_throwaway() {
            refuse!(
                "{}: no earlier run is known to have written it, and nothing overwrites a key; give --out another folder",
                path.display()
            );
        }
    }
    Ok(())
}

/// Writes the `report`, and the public key and signature of a run that has `signed`.
pub fn write(folder: &Path, report: &str, signed: Option<[&[u8]; 2]>) -> Result<()> {
    let _turn = Lock::take(folder, Intent::Change)?;
    if let Some(contents) = signed {
        check(folder)?;
        NAMES
            .iter()
            .try_for_each(|name| files::remove(&folder.join(name)))?;
        let record: String = NAMES
            .iter()
            .zip(contents)
            .map(|(name, bytes)| line(name, bytes))
            .collect();
        files::replace(&folder.join(RECORD), record.as_bytes())?;
        NAMES
            .iter()
            .zip(contents)
            .try_for_each(|(name, bytes)| files::create(&folder.join(name), bytes, PUBLIC))?;
    }
    Ok(files::replace(&folder.join(REPORT), report.as_bytes())?)
}
