//! `CLINKER_TRACE`: what the host and the devices did and when, in the JSON trace format that Perfetto opens.

use std::fs::{File, TryLockError};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{config, sync};

/// Events are written out when they take this many bytes, when one comes this many nanoseconds after the last write,
/// and at exit.
const FLUSH_BYTES: usize = 64 << 10;
const FLUSH_AGE: u64 = 200_000_000;
/// Each write ends with this, and the next overwrites it. So the file is whole even after a crash.
const END: &[u8] = b"\n]";

/// The trace's two "processes".
const HOST: u32 = 1;
const DEVICES: u32 = 2;

struct Trace {
    file: File,
    /// The one that opened the file.
    process: u32,
    pending: Vec<u8>,
    flushed_at: u64,
    /// The streams that have a track, by an address that tells them apart.
    devices: Vec<usize>,
}

static TRACE: LazyLock<Option<Mutex<Trace>>> = LazyLock::new(|| {
    let created = create(config::get().trace.as_ref()?.as_ref());
    let file = created.inspect_err(|error| config::say(format_args!("CLINKER_TRACE: {error}"))).ok()?;
    let trace = Trace { file, process: std::process::id(), pending: header(), flushed_at: 0, devices: Vec::new() };
    crate::os::exit::register(flush);
    Some(Mutex::new(trace))
});

/// While another process writes to `path`, this one's number goes before the extension.
fn create(path: &Path) -> io::Result<File> {
    let file = File::options().create(true).write(true).truncate(false).open(path)?;
    if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
        let extension = path.extension().unwrap_or_default().display();
        return File::create(path.with_extension(format!("{}.{extension}", std::process::id()).trim_end_matches('.')));
    }
    if file.metadata()?.is_file() {
        file.set_len(0)?;
    }
    Ok(file)
}

fn header() -> Vec<u8> {
    format!("[{},\n{}", label("process_name", HOST, 0, "Host"), label("process_name", DEVICES, 0, "Devices")).into()
}

fn label(kind: &str, process: u32, thread: u32, name: &str) -> Value {
    json!({"ph": "M", "name": kind, "pid": process, "tid": thread, "args": {"name": name}})
}

impl Trace {
    fn add(&mut self, event: &Value) {
        let _ = write!(self.pending, ",\n{event}");
    }

    fn add_interval(&mut self, (process, thread): (u32, u32), category: &str, name: &str, [start, end]: [u64; 2]) {
        let [at, length] = [start, end.saturating_sub(start)].map(|nanoseconds| nanoseconds as f64 / 1e3);
        self.add(
            &json!({"ph": "X", "cat": category, "name": name, "pid": process, "tid": thread, "ts": at, "dur": length}),
        );
        if self.pending.len() >= FLUSH_BYTES || end >= self.flushed_at + FLUSH_AGE {
            self.flush();
        }
    }

    /// After a fork.
    fn leave_parents_file(&mut self) -> Option<()> {
        self.file = create(config::get().trace.as_ref()?).ok()?;
        self.process = std::process::id();
        if !self.pending.starts_with(b"[") {
            self.pending.splice(..0, header());
            self.devices.clear();
        }
        Some(())
    }

    /// A full disk costs events, and never the application's call.
    fn flush(&mut self) {
        if self.process != std::process::id() && self.leave_parents_file().is_none() {
            return self.pending.clear();
        }
        self.pending.extend(END);
        let _ =
            self.file.write_all(&self.pending).and_then(|()| self.file.seek(SeekFrom::Current(-(END.len() as i64))));
        self.pending.clear();
        self.flushed_at = sync::now();
    }
}

extern "C" fn flush() {
    let trace = TRACE.as_ref().filter(|_| !crate::os::fork::is_forked());
    trace.and_then(|trace| trace.try_lock_for(Duration::from_secs(1))).iter_mut().for_each(|trace| trace.flush());
}

#[inline]
pub fn is_on() -> bool {
    TRACE.is_some()
}

/// Runs `work`, and notes how long it took this thread.
#[inline]
pub fn span<T, Name: AsRef<str>>(category: &str, name: impl FnOnce() -> Name, work: impl FnOnce() -> T) -> T {
    let start = is_on().then(sync::now);
    let result = work();
    if let Some(start) = start {
        on_this_thread(category, name().as_ref(), [start, sync::now()]);
    }
    result
}

#[cold]
pub fn on_this_thread(category: &str, name: &str, interval: [u64; 2]) {
    static THREADS: AtomicU32 = AtomicU32::new(1);
    thread_local!(static THREAD: u32 = THREADS.fetch_add(1, Relaxed));
    let thread = THREAD.try_with(|number| *number).unwrap_or(0);
    TRACE.iter().for_each(|trace| trace.lock().add_interval((HOST, thread), category, name, interval));
}

/// `key` tells one stream of the `device` from the others.
#[cold]
pub fn on_device((key, device): (usize, &str), category: &str, name: &str, interval: [u64; 2]) {
    let Some(mut trace) = TRACE.as_ref().map(Mutex::lock) else { return };
    // Perfetto takes a thread's number to be unique across processes.
    let track = |index: usize| u32::MAX / 2 - index as u32;
    let index = trace.devices.iter().position(|&known| known == key).unwrap_or_else(|| {
        let index = trace.devices.len();
        trace.devices.push(key);
        trace.add(&label("thread_name", DEVICES, track(index), device));
        index
    });
    trace.add_interval((DEVICES, track(index)), category, name, interval);
}
