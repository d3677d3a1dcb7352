//! What the tests of several crates share: outside vectors and seeded randomness.

use std::io::Write;
use std::path::{Path, PathBuf};

use proptest::test_runner::{Config, RngSeed};
use serde::Deserialize;

/// The path of an outside test file, or `None` after saying that its test is skipped.
///
/// The files are looked for in `$QUORATE_VECTORS`, or else in `../shared/vectors` beside the checkout.
pub fn outside(name: &str) -> Option<PathBuf> {
    let beside = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/vectors");
    let path = std::env::var_os("QUORATE_VECTORS")
        .map_or(beside, PathBuf::from)
        .join(name);
    if !path.exists() {
        skip(&format!("{name} is not among the outside vectors"));
        return None;
    }
    Some(path)
}

/// Says that a test is skipped, past the test runner's capture of its output.
pub fn skip(reason: &str) {
    let _ = writeln!(std::io::stderr(), "skipped: {reason}");
}

/// One EdDSA test vector.
#[derive(Deserialize)]
pub struct Vector {
    /// The scheme's name, in lower case.
    pub scheme: String,
    /// The seed.
    #[serde(with = "hex")]
    pub secret: Vec<u8>,
    /// The public key.
    #[serde(with = "hex")]
    pub public: Vec<u8>,
    /// The context.
    #[serde(with = "hex")]
    pub context: Vec<u8>,
    /// The message, before any prehash.
    #[serde(with = "hex")]
    pub message: Vec<u8>,
    /// The signature.
    #[serde(with = "hex")]
    pub signature: Vec<u8>,
}

/// Every outside EdDSA vector that is at hand.
pub fn eddsa_vectors() -> Vec<Vector> {
    let read =
        |name| outside(name).map(|path| std::fs::read_to_string(path).expect("a readable file"));
    let mut vectors: Vec<Vector> = Vec::new();
    for text in ["rfc8032.json", "acvp_eddsa_siggen_subset.json"]
        .into_iter()
        .filter_map(read)
    {
        vectors.extend(serde_json::from_str::<Vec<Vector>>(&text).expect("a list of vectors"));
    }
    vectors
        .iter_mut()
        .for_each(|vector| vector.scheme.make_ascii_lowercase());
    for line in read("sign.input.128").unwrap_or_default().lines() {
        let fields: Vec<_> = line
            .split(':')
            .map(|field| hex::decode(field).expect("hex"))
            .collect();
        vectors.push(Vector {
            scheme: "ed25519".into(),
            secret: fields[0][..32].to_vec(),
            public: fields[1].clone(),
            context: Vec::new(),
            message: fields[2].clone(),
            signature: fields[3][..64].to_vec(),
        });
    }
    vectors
}

/// `len` bytes that look random and depend only on `seed`.
pub fn bytes(seed: impl std::fmt::Debug, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    blake3::Hasher::new()
        .update(format!("{seed:?}").as_bytes())
        .finalize_xof()
        .fill(&mut bytes);
    bytes
}

/// Settings for a property test that tries the same `cases` on every run.
pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(8032),
        failure_persistence: None,
        ..Config::default()
    }
}

/// The text of each access structure in `Data/`, in the order of their names.
pub fn structure_files() -> Vec<String> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../Data/access");
    let mut paths: Vec<_> = folder
        .read_dir()
        .expect("a folder")
        .map(|entry| entry.expect("a file").path())
        .collect();
    paths.sort();
    paths
        .iter()
        .map(|path| std::fs::read_to_string(path).expect("a readable file"))
        .collect()
}

/// Whether `QUORATE_THOROUGH` asks for whole sweeps, as `scripts/thorough` does.
pub fn is_thorough() -> bool {
    std::env::var_os("QUORATE_THOROUGH").is_some()
}

/// Every `nth` of the `cases` of a long sweep, or in a thorough run all of them.
pub fn sample<T>(cases: impl IntoIterator<Item = T>, nth: usize) -> impl Iterator<Item = T> {
    cases
        .into_iter()
        .step_by(if is_thorough() { 1 } else { nth })
}

/// The entries of an outside list of vectors, or none after saying that their test is skipped.
pub fn vectors(name: &str) -> Vec<serde_json::Value> {
    let read = |path| serde_json::from_slice(&std::fs::read(path).expect("a readable file"));
    outside(name).map_or(Vec::new(), |path| read(path).expect("a list of vectors"))
}

/// The bytes that a vector gives in hex under `name`, if it has that field.
pub fn field(vector: &serde_json::Value, name: &str) -> Option<Vec<u8>> {
    Some(hex::decode(vector[name].as_str()?).expect("hex"))
}
