//! What the loader's layer has timed in this process, on any platform. `clinker bench` reads its file.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use serde::Serialize;

use crate::{config, sync};

/// In nanoseconds. A process that is killed loses no more than this much. A kernel's first launch is saved at once.
const SAVE_INTERVAL: u64 = 1_000_000_000;

#[derive(Default, Serialize)]
struct Total {
    count: u64,
    nanoseconds: u64,
    work_items: u64,
}

#[derive(Serialize)]
struct Profile {
    /// By the device's clock.
    kernels: BTreeMap<String, Total>,
    /// By the host's.
    calls: BTreeMap<&'static str, Total>,
    #[serde(skip)]
    due_at: u64,
    /// The one that has made the calls.
    #[serde(skip)]
    process: Option<u32>,
}

static PROFILE: Mutex<Profile> =
    Mutex::new(Profile { kernels: BTreeMap::new(), calls: BTreeMap::new(), due_at: 0, process: None });

impl Total {
    fn add(&mut self, nanoseconds: u64, work_items: u64) {
        self.count += 1;
        self.nanoseconds = self.nanoseconds.saturating_add(nanoseconds);
        self.work_items = self.work_items.saturating_add(work_items);
    }
}

pub fn add_launch(kernel: String, nanoseconds: u64, work_items: u64) {
    let mut profile = PROFILE.lock();
    if !profile.kernels.contains_key(&kernel) {
        profile.due_at = 0;
    }
    profile.kernels.entry(kernel).or_default().add(nanoseconds, work_items);
}

pub fn add_call(function: &'static str, nanoseconds: u64) {
    let mut profile = PROFILE.lock();
    profile.process.get_or_insert_with(std::process::id);
    profile.calls.entry(function).or_default().add(nanoseconds, 0);
    profile.save_if_due();
}

pub fn save_if_due() {
    PROFILE.lock().save_if_due();
}

pub extern "C" fn save() {
    // The exit may have interrupted a thread that has the lock.
    PROFILE.try_lock_for(std::time::Duration::from_secs(1)).iter_mut().for_each(|profile| profile.save());
}

impl Profile {
    fn save_if_due(&mut self) {
        if sync::now() >= self.due_at {
            self.save();
        }
    }

    fn save(&mut self) {
        // A forked child would count its parent's work again.
        let Some(folder) = config::get().layer_folder.as_ref().filter(|_| self.process == Some(std::process::id()))
        else {
            return;
        };
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            std::io::Write::write_all(&mut file, &serde_json::to_vec(self)?)?;
            Ok::<_, std::io::Error>(file.persist(folder.join(format!("{}.json", std::process::id())))?)
        };
        if let Err(error) = write() {
            config::say(format_args!("cannot write the profile: {error}"));
        }
        self.due_at = sync::now() + SAVE_INTERVAL;
    }
}
