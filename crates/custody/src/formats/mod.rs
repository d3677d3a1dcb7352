//! Keys and signatures in the forms that other tools read and write.

mod private;
mod public;

use pkcs8::{AlgorithmIdentifierRef, ObjectIdentifier};
use quorate_algebra::Curve;
use zeroize::Zeroizing;

pub use self::private::{Seed, private_key_pem, read_seed};
pub use self::public::{PublicKey, ecdsa_from_der, ecdsa_to_der};

/// The most bytes in a file that holds a key.
pub const MAX_KEY_FILE: usize = 1 << 20;

/// RFC 8410.
const EDWARDS: [(Curve, ObjectIdentifier); 2] = [
    (Curve::Ed25519, ObjectIdentifier::new_unwrap("1.3.101.112")),
    (Curve::Ed448, ObjectIdentifier::new_unwrap("1.3.101.113")),
];

fn edwards_curve(algorithm: ObjectIdentifier) -> Option<Curve> {
    EDWARDS.into_iter().find(|&(_, known)| known == algorithm).map(|(curve, _)| curve)
}

fn edwards_algorithm(curve: Curve) -> Option<AlgorithmIdentifierRef<'static>> {
    EDWARDS
        .into_iter()
        .find(|&(known, _)| known == curve)
        .map(|(_, oid)| AlgorithmIdentifierRef { oid, parameters: None })
}

/// The label and contents of each PEM block whose label ends in `kind`, amid any other text.
fn pem_blocks(text: &str, kind: &str) -> Vec<(String, Zeroizing<Vec<u8>>)> {
    // The parser takes a blank line for the end of the headers, so blank lines go.
    let lines: Vec<&str> = text.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty()).collect();
    let blocks = pem::parse_many(&*Zeroizing::new(lines.join("\n"))).unwrap_or_default().into_iter();
    blocks
        .filter(|block| block.tag().ends_with(kind))
        .map(|block| (block.tag().into(), block.into_contents().into()))
        .collect()
}

/// `text` for a CSV file. An apostrophe keeps a spreadsheet from running it as a formula.
pub fn spreadsheet_text(text: &str) -> String {
    let runs = text.trim_start().starts_with(['=', '+', '-', '@', '\'']) || text.starts_with('\t');
    format!("{}{text}", if runs { "'" } else { "" })
}
