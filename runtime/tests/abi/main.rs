//! Tests of the built library through its C ABI. One binary, since each takes long to link.

#![allow(clippy::missing_safety_doc, clippy::too_many_arguments)]

#[macro_use]
mod harness;

mod background;
mod bad_input;
mod barrier_audit;
mod caching;
mod clocks;
mod command_buffers;
mod constructors;
mod device_queues;
mod event_order;
mod events;
mod external;
mod graphs;
mod images;
mod kernels;
mod launches;
mod lifetimes;
mod loading;
mod pipes;
mod programs;
mod queries;
#[cfg(target_os = "linux")]
mod reliability;
mod semaphores;
mod streams;
mod sub_devices;
mod submission;
mod svm;
#[cfg(target_os = "linux")]
mod sync_files;
mod system_svm;
mod targets;
mod transfers;
mod usm;
