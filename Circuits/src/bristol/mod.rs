//! The Bristol formats: [`read`] takes Bristol Fashion and the older format, and [`write()`] gives Bristol Fashion.

mod read;
mod write;

pub use read::{Error, MAX_PORT_WIRES, MAX_WIRES, Parsed, read};
pub use write::{write, write_layered};
