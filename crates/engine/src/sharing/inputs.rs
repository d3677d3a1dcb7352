//! An input that one party, its *owner*, is given.
//!
//! Preprocessing opens a random secret to the owner alone, with the checks of any opening. Online, the owner sends everyone the
//! input minus that mask. It could send different values to different parties, so they compare what they got before they
//! use it. Whatever it sent to all alike is then its input.

use quorate_algebra::Ring;

use super::{Part, Party, Peers, Shared};
use crate::error::Result;

/// The mask of one input. Sending the input uses it up.
pub(crate) struct InputMask<R: Ring> {
    pub(super) owner: usize,
    pub(super) shared: Shared<R>,
    /// At the owner.
    pub(super) whole: Option<Part<R>>,
}

impl Party {
    /// A mask for `len` elements from `owner`.
    pub(crate) async fn input_mask<R: Ring>(
        &self,
        owner: usize,
        len: usize,
    ) -> Result<InputMask<R>> {
        let (shared, whole) = self.random_for(owner, len).await?;
        Ok(InputMask {
            owner,
            shared,
            whole,
        })
    }
}

impl Peers {
    /// Shares the `input` that the mask's owner has, in the sharing that has these `constants`. The result must not be used
    /// before an [echo](Peers::echo).
    pub(crate) async fn input<R: Ring>(
        &self,
        mask: InputMask<R>,
        input: Option<&Part<R>>,
        constants: impl FnOnce(&[R]) -> Shared<R>,
    ) -> Result<Shared<R>> {
        let InputMask {
            owner,
            shared,
            whole,
        } = mask;
        let mut masked = Part::zeros(shared.len());
        if let Some((whole, input)) = whole.zip(input) {
            masked.copy_from_slice(input);
            masked.update(&whole, R::minus);
            for peer in self.peers() {
                self.channel.send(peer, masked.encoded().as_ref());
            }
            self.channel.round().await;
        } else {
            self.channel.expect(owner, masked.len() * R::BYTES);
            self.channel.round().await;
            self.receive_into(owner, &mut masked)?;
        }
        self.echo_later(masked.encoded().as_ref());
        Ok(shared.plus(&constants(&masked)))
    }
}
