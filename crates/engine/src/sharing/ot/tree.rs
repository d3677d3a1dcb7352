//! From [`DEPTH`] OTs to all but one of [`LEAVES`] seeds: the punctured tree of SoftSpokenOT, with its check.
//!
//! The holder grows a tree of seeds, and offers the sums of the left and of the right nodes of each level.
//! The verifier learns the sums off its path, and so every leaf but one. Each leaf has a tag. The sum and
//! a hash of all the tags bind the holder to one tree, whatever the verifier's path.
//!
//! Every node has 256 bits, since a shorter one would cap the strength of the streams that grow from it.

use quorate_simd::Seed;
use zeroize::Zeroizing;

use super::Seeds;
use crate::error::{Check, Result};
use crate::system_random;

pub(super) const DEPTH: usize = 4;
pub(super) const LEAVES: usize = 1 << DEPTH;
/// The two sums of each level, the sum of the tags, and their hash.
pub(super) const BYTES: usize = size_of::<Seed>() * (2 * DEPTH + 2);

type Tag = [u8; 32];

/// The seeds of a new tree, from both `strings` of each OT. It adds what the verifier needs to `message`.
pub(super) fn grow(strings: &[Seed], message: &mut Vec<u8>) -> Seeds {
    let mut nodes = Seeds::new(vec![Seed::default(); LEAVES]);
    system_random(&mut nodes[0]);
    for (level, strings) in strings.chunks(2).enumerate() {
        let (left, right) = nodes[..2 << level].split_at_mut(1 << level);
        for (left, right) in left.iter_mut().zip(&mut *right) {
            [*left, *right] = children(left);
        }
        message.extend(right.iter().fold(strings[0], xor));
        message.extend(left.iter().fold(strings[1], xor));
    }
    let tags = harvest(&mut nodes);
    message.extend(tags.iter().fold([0; 32], xor));
    message.extend(blake3::hash(tags.as_flattened()).as_bytes());
    nodes
}

/// The holder's seed `x + path` in place `x`, from the `strings` that the bits of `path` chose. Place 0 has
/// no meaning. No branch or index depends on `path`.
pub(super) fn regrow(path: u8, strings: &[Seed], message: &[u8]) -> Result<Seeds> {
    let (parts, _) = message.as_chunks::<32>();
    let mut nodes = Seeds::new(vec![Seed::default(); LEAVES]);
    for (level, string) in strings.iter().enumerate() {
        let (near, far) = nodes[..2 << level].split_at_mut(1 << level);
        for (near, far) in near.iter_mut().zip(&mut *far).skip(1) {
            [*near, *far] = children(near);
            swap_if(path >> level & 1, near, far);
        }
        let [mut ours, mut other] = [parts[2 * level], parts[2 * level + 1]];
        swap_if(path >> level & 1, &mut ours, &mut other);
        far[0] = far[1..].iter().fold(xor(ours, string), xor);
    }

    let mut tags = harvest(&mut nodes);
    tags[0] = tags[1..].iter().fold(parts[2 * DEPTH], xor);
    for level in 0..DEPTH {
        for pairs in tags.chunks_mut(2 << level) {
            let (near, far) = pairs.split_at_mut(1 << level);
            swap_if(
                path >> level & 1,
                near.as_flattened_mut(),
                far.as_flattened_mut(),
            );
        }
    }
    Check::Trees.require(blake3::hash(tags.as_flattened()) == parts[2 * DEPTH + 1])?;
    Ok(nodes)
}

/// Swaps `a` and `b` if `bit` is 1, in constant time.
pub(super) fn swap_if(bit: u8, a: &mut [u8], b: &mut [u8]) {
    let choice = subtle::Choice::from(bit);
    for (a, b) in a.iter_mut().zip(b) {
        subtle::ConditionallySelectable::conditional_swap(a, b, choice);
    }
}

fn children(node: &Seed) -> [Seed; 2] {
    ["quorate OT tree left 1", "quorate OT tree right 1"].map(|side| blake3::derive_key(side, node))
}

/// Turns each leaf into its seed, and gives the tags.
fn harvest(leaves: &mut [Seed]) -> Zeroizing<Vec<Tag>> {
    let tags = Vec::from_iter(
        leaves
            .iter()
            .map(|leaf| blake3::derive_key("quorate OT tree tag 1", leaf)),
    );
    for leaf in leaves {
        *leaf = blake3::derive_key("quorate OT tree seed 1", leaf);
    }
    tags.into()
}

fn xor(a: Tag, b: &Tag) -> Tag {
    std::array::from_fn(|byte| a[byte] ^ b[byte])
}
