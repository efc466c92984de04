//! Read-only facts about a function.

pub mod address;
pub mod bounds;
pub mod cfg;
pub mod computed;
pub mod effects;
pub mod loops;
pub mod origins;
