//! A wallet's seed: from a phrase of BIP-39 (Palatinus, Rusnak, Voisine and Bowe) in any of its languages, or from hex.

use bip39::{Language, Mnemonic};
use zeroize::Zeroizing;

use super::{Bytes, Error, Passphrase, Seed};
use crate::{decode_hex, decode_text};

/// The seed in `file`. `passphrase` is asked only for a phrase, and is taken as it was typed.
pub fn read_wallet_seed<E: From<Error>>(
    file: &[u8],
    passphrase: impl FnOnce() -> Result<Passphrase, E>,
) -> Result<Seed, E> {
    let text = Zeroizing::new(decode_text(file).to_lowercase());
    // Some phrases, such as twelve times "beef", are hex as well.
    let has_digit = text.contains(|letter: char| letter.is_ascii_digit());
    let bytes = match decode_hex(&text) {
        Some(bytes) if has_digit || text.split_whitespace().count() == 1 => bytes,
        _ => {
            let phrase = phrase(&text)?;
            let passphrase = passphrase()?;
            let typed = str::from_utf8(passphrase.typed()).or(Err(Error::PassphraseNotText))?;
            Bytes::new(Zeroizing::new(phrase.to_seed(typed)).to_vec())
        }
    };
    Ok(Seed::bare(bytes))
}

/// The seed depends on the words alone, so any language that has them all will do. Otherwise the one that fits best names the fault.
fn phrase(text: &str) -> Result<Mnemonic, Error> {
    let parsed = Language::ALL
        .iter()
        .map(|&language| Mnemonic::parse_in(language, text));
    let fit = |parsed: &Result<_, _>| match parsed {
        Ok(_) => usize::MAX,
        Err(bip39::Error::UnknownWord(_)) => 0,
        Err(_) => usize::MAX - 1,
    };
    let known = |language: Language| {
        text.split_whitespace()
            .filter(|word| language.find_word(word).is_some())
            .count()
    };
    let best = parsed
        .zip(Language::ALL)
        .max_by_key(|(parsed, language)| (fit(parsed), known(**language)));
    best.expect("there are languages")
        .0
        .map_err(|error| match error {
            bip39::Error::UnknownWord(index) => Error::UnknownWord(index + 1),
            bip39::Error::BadWordCount(count) => Error::WordCount(count),
            _ => Error::PhraseChecksum,
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seed(file: &str, passphrase: &str) -> Result<Vec<u8>, Error> {
        read_wallet_seed(file.as_bytes(), || Ok(Passphrase::new(passphrase.into())))
            .map(|seed| seed.bytes.to_vec())
    }

    #[test]
    fn the_vectors_of_bip_39_in_its_own_languages() {
        for vector in quorate_testkit::vectors("bip39.json") {
            let [language, phrase, passphrase] =
                ["language", "phrase", "passphrase"].map(|name| vector[name].as_str().unwrap());
            if !["russian", "turkish"].contains(&language) {
                assert_eq!(
                    seed(phrase, passphrase).ok(),
                    quorate_testkit::field(&vector, "seed"),
                    "{phrase}"
                );
            }
        }
    }

    #[test]
    fn case_and_spacing_do_not_matter_but_each_word_does() {
        let phrase = "beef ".repeat(12);
        let expected = seed(&phrase, "").unwrap();
        assert_eq!(expected.len(), 64);
        assert_eq!(
            seed(&format!("\u{feff}\r\n{}", "Beef\t BEEF\r\n".repeat(6)), ""),
            Ok(expected.clone())
        );
        assert_eq!(seed(&hex::encode_upper(&expected), "unused"), Ok(expected));
        assert_ne!(seed(&phrase, "a"), seed(&phrase, "A"));
        assert_eq!(seed(&"face ".repeat(12), ""), Err(Error::PhraseChecksum));
        assert_eq!(seed(&"beef ".repeat(11), ""), Err(Error::WordCount(11)));
        assert_eq!(
            seed(&format!("{}beeef", "beef ".repeat(11)), ""),
            Err(Error::UnknownWord(12))
        );
    }
}
