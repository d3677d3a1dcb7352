//! Products with the matrix of integers. At three megabytes, it is bound by the cache.

use std::ops::Range;
use std::sync::LazyLock;

use quorate_simd::Level;

use crate::{CHILDREN, Variant};

pub const COLUMNS: usize = 800;
/// The rows that one child takes. The last ten bits of them are left over.
const ROWS: usize = 115;
const KEPT_BITS: usize = 14;

pub static MATRIX: LazyLock<Vec<u16>> =
    LazyLock::new(|| Variant::Lwr.matrix(CHILDREN * ROWS * COLUMNS));

/// The rounded products of the rows of some `children`, packed.
pub fn rounded(secret: &[u16], children: Range<usize>, level: Level) -> Vec<u8> {
    let rows = &MATRIX.as_chunks::<COLUMNS>().0[children.start * ROWS..children.end * ROWS];
    let secret = &secret[..COLUMNS];
    let mut bytes = vec![0; rows.len().div_ceil(4) * KEPT_BITS / 2];
    level.run(
        #[inline(always)]
        || {
            for (four, bytes) in rows
                .chunks(4)
                .zip(bytes.as_chunks_mut::<{ KEPT_BITS / 2 }>().0)
            {
                let mut word = 0;
                for (at, row) in four.iter().enumerate() {
                    let product = row
                        .iter()
                        .zip(secret)
                        .fold(0u16, |sum, (a, s)| sum.wrapping_add(a.wrapping_mul(*s)));
                    word |= u64::from(product >> (16 - KEPT_BITS)) << (KEPT_BITS * at);
                }
                bytes.copy_from_slice(&word.to_le_bytes()[..KEPT_BITS / 2]);
            }
        },
    );
    bytes
}
