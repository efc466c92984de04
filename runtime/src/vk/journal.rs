//! The text log of what was handed to Vulkan, from which a checker can audit the barriers.

use std::cell::RefCell;
use std::fmt::{Arguments, Display};
use std::fs::File;
use std::io::Write;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::Gpu;
use crate::config;

thread_local! {
    static WITHHELD: RefCell<Option<String>> = const { RefCell::new(None) };
}

pub(super) fn withhold(record: impl FnOnce()) -> String {
    WITHHELD.set(Some(String::new()));
    record();
    WITHHELD.take().unwrap_or_default()
}

static FILE: LazyLock<Option<Mutex<File>>> = LazyLock::new(|| {
    let opened = File::options().create(true).append(true).open(config::get().command_log.as_ref()?);
    opened.inspect_err(|error| config::say(format_args!("CLINKER_COMMAND_LOG: {error}"))).ok().map(Mutex::new)
});

fn append(owner: impl Display, line: impl Display) {
    if let Some(file) = &*FILE {
        let _ = file.lock().write_all(format!("{owner} {line}\n").as_bytes());
    }
}

pub(super) fn note_for_device(line: &str) {
    append("device", line);
}

/// The lines of one queue, which start with its number.
pub(super) struct Journal {
    pub queue: u32,
    reached: AtomicU64,
}

impl Journal {
    pub fn open(gpu: &Gpu) -> Option<Self> {
        static QUEUES: AtomicU32 = AtomicU32::new(0);
        let queue = FILE.as_ref().map(|_| QUEUES.fetch_add(1, Relaxed))?;
        append(queue, format_args!("open {gpu:p}"));
        Some(Self { queue, reached: AtomicU64::new(0) })
    }

    #[cold]
    pub fn write(&self, line: Arguments<'_>) {
        let withheld = WITHHELD.try_with(|held| held.borrow_mut().as_mut().map(|held| *held += &format!("{line}\n")));
        if !matches!(withheld, Ok(Some(()))) {
            append(self.queue, line);
        }
    }

    /// Notes that the host has seen the timeline at `value`.
    #[cold]
    pub fn reached(&self, value: u64) {
        if self.reached.load(Relaxed) < value {
            self.write(format_args!("reached {value}"));
            self.reached.fetch_max(value, Relaxed);
        }
    }
}
