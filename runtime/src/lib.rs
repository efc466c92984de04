//! Clinker's OpenCL runtime: `cl*` C ABI, objects, commands, Vulkan.
//!
//! Each layer imports only those after it: `api`, `ffi`, `queue`, `command`, `launch`, `memory` with `object`, `device`,
//! `stream`, `compile`, `graphics`, `vk`, `os`.

#![deny(unsafe_code)]

#[allow(unsafe_code)]
mod api;
mod callbacks;
mod command;
mod compile;
mod config;
mod device;
mod error;
#[allow(unsafe_code)]
mod ffi;
#[allow(unsafe_code)]
mod graphics;
mod header;
mod launch;
mod memory;
mod object;
#[allow(unsafe_code)]
mod os;
mod profile;
mod queue;
mod ranges;
mod stream;
mod sync;
mod trace;
#[allow(unsafe_code)]
mod vk;

/// OpenCL's types and constants.
use opencl_sys as sys;
