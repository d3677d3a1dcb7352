//! With nobody cheating, the engine gives what the clear back end and outside signers give.

#[path = "../common/mod.rs"]
mod common;
mod majority;
mod one_honest;

use quorate_engine::*;
