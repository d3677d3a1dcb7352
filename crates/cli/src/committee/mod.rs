//! The commands that make committees, and keep and use their keys.

pub mod agent;
pub mod audit;
pub mod backup;
pub mod gateway;
pub mod hosts;
pub mod keys;
pub mod recover;
pub mod renewal;
mod requests;
mod serve;
pub mod sign;
pub mod status;
