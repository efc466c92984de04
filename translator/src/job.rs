//! What the translation of one kernel depends on.

use crate::Target;
use crate::abi::{Aliasing, KernelInfo, Launch};
use crate::ir::Variables;

pub struct Job<'a> {
    pub kernel: &'a KernelInfo,
    pub launch: Launch,
    pub aliasing: Aliasing,
    pub variables: &'a Variables,
    pub target: &'a Target,
}
