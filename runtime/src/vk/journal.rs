//! The text log of what was handed to Vulkan, from which a checker can audit the barriers.

use std::cell::RefCell;
use std::fmt::Arguments;
use std::fs::File;
use std::io::Write;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::config;

thread_local! {
    static WITHHELD: RefCell<Option<String>> = const { RefCell::new(None) };
}

pub(super) fn withhold(record: impl FnOnce()) -> String {
    WITHHELD.set(Some(String::new()));
    record();
    WITHHELD.take().unwrap_or_default()
}

pub(super) struct Journal {
    file: Mutex<File>,
    device: u32,
    reached: AtomicU64,
}

impl Journal {
    pub fn open() -> Option<Self> {
        static DEVICES: AtomicU32 = AtomicU32::new(0);
        let path = config::get().command_log.as_ref()?;
        let opened = File::options().create(true).append(true).open(path);
        let file = opened.inspect_err(|error| config::say(format_args!("CLINKER_COMMAND_LOG: {error}"))).ok()?;
        Some(Self { file: Mutex::new(file), device: DEVICES.fetch_add(1, Relaxed), reached: AtomicU64::new(0) })
    }

    #[cold]
    pub fn write(&self, line: Arguments<'_>) {
        self.write_lines(&format!("{} {line}\n", self.device));
    }

    #[cold]
    pub fn write_lines(&self, lines: &str) {
        let withheld = WITHHELD.try_with(|held| held.borrow_mut().as_mut().map(|held| held.push_str(lines)));
        if !matches!(withheld, Ok(Some(()))) {
            let _ = self.file.lock().write_all(lines.as_bytes());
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
