//! An OpenCL error code with the reason for it.

use std::borrow::Cow;
use std::fmt;

use crate::{sys, vk};

/// Boxed, so that most results are returned in registers.
#[derive(Clone, Debug)]
pub struct ClError(Box<Fault>);

#[derive(Clone, Debug)]
pub struct Fault {
    pub code: sys::cl_int,
    pub reason: Cow<'static, str>,
}

pub type Result<T, E = ClError> = std::result::Result<T, E>;

impl ClError {
    #[cold]
    pub fn new(code: sys::cl_int, reason: impl Into<Cow<'static, str>>) -> Self {
        Self(Box::new(Fault { code, reason: reason.into() }))
    }

    pub fn with_code(mut self, code: sys::cl_int) -> Self {
        self.0.code = code;
        self
    }
}

impl std::ops::Deref for ClError {
    type Target = Fault;

    fn deref(&self) -> &Fault {
        &self.0
    }
}

impl fmt::Display for ClError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} (error {})", self.reason, self.code)
    }
}

impl From<vk::Error> for ClError {
    fn from(error: vk::Error) -> Self {
        let code = match error {
            vk::Error::OutOfHostMemory => sys::CL_OUT_OF_HOST_MEMORY,
            vk::Error::OutOfDeviceMemory | vk::Error::NoSuchMemory | vk::Error::TooManyAllocations => {
                sys::CL_MEM_OBJECT_ALLOCATION_FAILURE
            }
            vk::Error::TooManyImages | vk::Error::DeviceLost | vk::Error::NoSharedAddress | vk::Error::Driver(_) => {
                sys::CL_OUT_OF_RESOURCES
            }
        };
        Self::new(code, error.to_string())
    }
}

/// `error!(CL_INVALID_VALUE, "why")` is that error.
macro_rules! error {
    ($code:ident, $reason:expr) => {
        $crate::error::ClError::new($crate::sys::$code, $reason)
    };
}

/// `ensure!(condition, CL_INVALID_VALUE, "what is wrong otherwise")` returns that error unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $code:ident, $reason:expr) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::error!($code, $reason));
        }
    };
}

pub(crate) use {ensure, error};

impl From<crate::os::OutOfMemory> for ClError {
    fn from(error: crate::os::OutOfMemory) -> Self {
        crate::vk::Error::from(error).into()
    }
}
