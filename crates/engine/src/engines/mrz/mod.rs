//! Three-party garbling, after Mohassel, Rosulek and Zhang, *Fast and Secure Three-party Computation: The Garbled
//! Circuit Approach*.
//!
//! Two parties garble the same circuit from a seed that only they hold, and the third evaluates it. At most one of the
//! three is corrupt. So what both garblers send alike is right, and the evaluator cannot forge the label of another
//! result. That needs no triple, proof or oblivious transfer, and a party whose own checks pass has the right result.
//!
//! No party chooses an input. A secret enters as its components, of which two of the three parties hold each. A result
//! is public, or lies under a mask that entered in the same way, so the rest of a program stays with replicated sharing.
//!
//! | module | its job |
//! |---|---|
//! | `roles` | who garbles, who evaluates, and which two of them hold a component |
//! | `split`, `chain`, `steps` | a circuit's public and secret parts, the circuits of a stage, and their steps in a plan |
//! | `half_gates`, `garbling` | the gates, and one whole garbling without its messages |
//! | `protocol` | the messages and their checks |
//! | `cost`, `acts`, `cheats` | what those send, where a party can deviate, and a deviation for each check |

#[cfg(any(test, feature = "cheat"))]
mod acts;
mod chain;
#[cfg(test)]
mod cheats;
mod cost;
mod garbling;
mod half_gates;
mod protocol;
mod roles;
mod split;
mod steps;

pub(super) use self::roles::layout;
pub(super) use self::steps::ThreeParties;
