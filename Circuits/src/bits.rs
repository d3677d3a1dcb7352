//! Bits packed into bytes, least significant first.

/// Bit `index` of `bytes`, as 0 or 1. It does not branch on the bit, and nor do [`flip`] and [`pack`].
#[inline]
pub fn get(bytes: &[u8], index: usize) -> u8 {
    (bytes[index / 8] >> (index % 8)) & 1
}

/// Adds `bit`, which is 0 or 1, to bit `index` of `bytes`.
#[inline]
pub fn flip(bytes: &mut [u8], index: usize, bit: u8) {
    bytes[index / 8] ^= bit << (index % 8);
}

/// Packs bits, each 0 or 1, into as many bytes as they need.
pub fn pack(bits: impl ExactSizeIterator<Item = u8>) -> Vec<u8> {
    let mut bytes = vec![0; bits.len().div_ceil(8)];
    bits.enumerate()
        .for_each(|(index, bit)| flip(&mut bytes, index, bit));
    bytes
}

/// The number that `len` packed bits spell, in as many hex digits as `len` bits can need.
pub fn to_hex(bytes: &[u8], len: usize) -> String {
    (0..len.div_ceil(4))
        .rev()
        .map(|index| {
            char::from(b"0123456789abcdef"[usize::from(bytes[index / 2] >> (4 * (index % 2)) & 15)])
        })
        .collect()
}

/// The `len` packed bits of a number in hex, of either case, with or without `0x`.
pub fn from_hex(text: &str, len: usize) -> Result<Vec<u8>, String> {
    let text = text.trim();
    let digits = text
        .strip_prefix("0x")
        .or(text.strip_prefix("0X"))
        .unwrap_or(text);
    let value = num_bigint::BigUint::parse_bytes(digits.as_bytes(), 16)
        .filter(|_| digits.bytes().all(|digit| digit.is_ascii_hexdigit()))
        .ok_or("it is not a number in hex")?;
    if value.bits() > len as u64 {
        return Err(format!(
            "it has {} bits, but the input has {len} wires",
            value.bits()
        ));
    }
    let mut bytes = value.to_bytes_le();
    bytes.resize(len.div_ceil(8), 0);
    Ok(bytes)
}
