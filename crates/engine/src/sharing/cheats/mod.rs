//! Cheaters against the sharing. Its acts, `PIECE` and `OPENED`, are those that every sharing has.

mod each_check;
mod inputs;
mod masks;
mod privacy;
mod proof;
