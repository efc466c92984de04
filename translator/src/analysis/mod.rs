//! Read-only facts about a function.

pub mod address;
pub mod bounds;
pub mod calls;
pub mod computed;
pub mod counted;
pub mod effects;
pub mod frame;
pub mod loops;
pub mod nesting;
pub mod origins;
pub mod pressure;
pub mod rounds;
pub mod steering;
