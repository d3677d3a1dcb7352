//! `quorate prf`: the GGM PRF, in the clear.

use std::io::{BufWriter, Write};
use std::path::PathBuf;

use clap::Args;
use quorate_files::keys::MAX_KEY_FILE;
use quorate_files::{self as files, decode_hex, decode_text};
use quorate_ggm::{KEY_BYTES, Variant};
use quorate_runtime::{About, Error, Result, refuse};
use zeroize::Zeroizing;

use crate::flags::engine::choice;

/// By the paper's estimate, module-LWR keeps 128 bits of security for so many outputs of one key, and LWR 92.
const MOST_OUTPUTS: u64 = 1 << 34;

#[derive(Args)]
pub struct VariantFlag {
    /// The problem that the PRF rests on
    #[arg(long, default_value = "module-lwr", value_parser = choice::<Variant>())]
    pub variant: Variant,
}

#[derive(Args)]
pub struct Prf {
    /// A file of 32 random bytes, raw or in hex
    #[arg(long, value_name = "FILE")]
    key_file: PathBuf,
    /// 16 bytes
    #[arg(long, value_name = "HEX")]
    input: String,
    /// Counter mode: the outputs at so many inputs, counted up from --input
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..=MOST_OUTPUTS))]
    count: u64,
    /// Write the bytes themselves, and not a line of hex for each output
    #[arg(long)]
    raw: bool,
    #[command(flatten)]
    variant: VariantFlag,
}

impl Prf {
    pub fn run(&self) -> Result<()> {
        let file = files::read(&self.key_file, MAX_KEY_FILE)?;
        // Text in hex is never taken for raw bytes, or half a key in hex would pass for a whole one.
        let text = Zeroizing::new(decode_text(&file).into_owned());
        let is_hex = text.chars().all(|letter| {
            letter.is_ascii_hexdigit() || letter.is_whitespace() || "xX:".contains(letter)
        });
        let key = if is_hex {
            decode_hex(&text)
        } else {
            Some(file)
        };
        let key =
            key.ok_or_else(|| Error::file(&self.key_file, "this is not whole bytes in hex"))?;
        let prf = quorate_ggm::Prf::new(self.variant.variant, &key).map_err(|error| {
            Error::file(&self.key_file, error)
                .advise(format!("make one with `openssl rand -hex {KEY_BYTES}`"))
        })?;
        let input = decode_hex(&self.input)
            .ok_or_else(|| Error::input("--input: this is not whole bytes in hex"))?;
        let outputs = prf.count_from(&input).about("--input")?;
        let first = input
            .iter()
            .fold(0, |number, &byte| number << 8 | u128::from(byte));
        if first.checked_add((self.count - 1).into()).is_none() {
            refuse!("--count: the counter would pass the last input");
        }

        let mut out = BufWriter::with_capacity(1 << 16, std::io::stdout().lock());
        let write = |output: Vec<u8>| {
            if self.raw {
                out.write_all(&output)
            } else {
                writeln!(out, "{}", hex::encode(output))
            }
        };
        crate::output::printed(
            outputs
                .take(self.count as usize)
                .try_for_each(write)
                .and_then(|()| out.flush()),
        )
    }
}
