//! Kernel SPIR-V to IR: decoding, linking and reflection.

mod any_width;
mod arithmetic;
mod binary;
mod body;
mod calls;
mod composite;
mod constants;
mod declarations;
mod image;
mod kernel;
mod link;
mod memory;
mod module;
mod queues;
mod symbols;
mod synchronisation;
mod types;

pub use link::{Linked, link};
pub use module::Module;
