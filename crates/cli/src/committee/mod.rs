//! The commands that make committees, and keep and use their keys.

pub mod agent;
pub mod backup;
pub mod hosts;
pub mod keys;
pub mod renewal;
mod requests;
pub mod sign;
pub mod status;
