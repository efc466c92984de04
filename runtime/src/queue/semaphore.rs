//! Binary semaphores. A wait is a marker that depends on the event of its signal, so it never blocks the device.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Event;
use crate::command;
use crate::error::{Result, ensure, error};
use crate::header::{Header, Tag};
use crate::object::Executor;
use crate::os::{SyncFile, exit};
use crate::sys::*;
use crate::vk::{Feature, SharedSemaphore};

#[repr(C)]
pub struct Semaphore {
    pub header: Header,
    /// As the application gave them.
    pub properties: Vec<cl_properties>,
    /// Vulkan's own, if another program has a part in it through an opaque handle.
    pub shared: Option<Arc<SharedSemaphore>>,
    /// The type of handle.
    pub exported_as: Option<u32>,
    pub takes_sync_files: bool,
    state: Mutex<State>,
    pub executor: Executor,
}

#[derive(Default)]
struct State {
    /// An imported signal, which the next wait takes before any other.
    file: Option<SyncFile>,
    /// The signals that no wait has been enqueued for.
    signals: VecDeque<Arc<Event>>,
    /// User events that stand in for the signals of waits that came first.
    gates: VecDeque<Arc<Event>>,
    /// The signal that the last wait took, and that wait.
    taken: Option<[Arc<Event>; 2]>,
}

impl Semaphore {
    pub fn new(
        executor: Executor,
        properties: Vec<cl_properties>,
        shared: Option<SharedSemaphore>,
        exported_as: Option<u32>,
        file: Option<SyncFile>,
    ) -> Arc<Self> {
        let (header, shared, takes_sync_files) = (Header::new(Tag::Semaphore), shared.map(Arc::new), file.is_some());
        let state = Mutex::new(State { file, ..State::default() });
        Arc::new(Self { header, properties, shared, exported_as, takes_sync_files, state, executor })
    }

    /// Forgets the signals that no wait has taken.
    pub fn import_again(&self, file: SyncFile) {
        let mut state = self.state.lock();
        (state.file, state.taken) = (Some(file), None);
        state.signals.clear();
    }

    /// A descriptor that the caller owns. A sync file takes a signal, as a wait would, and is -1 if that has happened.
    pub fn export(&self) -> Result<i32> {
        if let Some(shared) = &self.shared {
            return Ok(shared.export()?);
        }
        let signal = self.state.lock().signals.pop_front();
        let signal = signal.ok_or_else(|| error!(CL_INVALID_OPERATION, "no signal has been enqueued"))?;
        match signal.wait_until_issued() {
            Some((stream, _)) if stream.gpu.caps.features.has(Feature::SyncFileExport) => {
                command::sync_file_after(stream)
            }
            _ => signal.wait_for_own_command().map(|()| -1),
        }
    }

    pub fn check_executor(&self, executor: &Executor) -> Result<()> {
        ensure!(
            self.executor.device == executor.device,
            CL_INVALID_COMMAND_QUEUE,
            "the semaphore is of another device"
        );
        ensure!(
            Arc::ptr_eq(&self.executor.context, &executor.context),
            CL_INVALID_CONTEXT,
            "the semaphore is of another context"
        );
        Ok(())
    }

    pub fn note_signal(&self, signal: &Arc<Event>) {
        let mut state = self.state.lock();
        if self.shared.is_some() {
            // The other program has taken the earlier ones.
            state.signals.clear();
        }
        let Some(gate) = state.gates.pop_front() else { return state.signals.push_back(signal.clone()) };
        drop(state);
        signal.on_status(CL_COMPLETE, move |status| drop(gate.set_user_status(status)));
    }

    /// What the next wait depends on. There is nothing if the signal is another program's.
    pub fn take_signal(&self) -> Option<Arc<Event>> {
        let mut state = self.state.lock();
        if let Some(file) = state.file.take() {
            drop(state);
            return Some(self.event_of(file));
        }
        state.signals.pop_front().or_else(|| {
            let gate = self.shared.is_none().then(|| Event::user(self.executor.context.clone()));
            state.gates.extend(gate.clone());
            gate
        })
    }

    /// A user event that ends when `file` is signalled. The device does not wait for it: that would hold up every queue
    /// of the stream.
    fn event_of(&self, file: SyncFile) -> Arc<Event> {
        let event = Event::user(self.executor.context.clone());
        if file.is_signalled() {
            let _ = event.set_user_status(CL_COMPLETE);
            return event;
        }
        let ended = event.clone();
        let wait = move || {
            let status = file.wait().map_or(CL_OUT_OF_RESOURCES, |()| CL_COMPLETE);
            if !exit::has_begun() {
                let _ = ended.set_user_status(status);
            }
        };
        if std::thread::Builder::new().name("clinker-fence".into()).spawn(wait).is_err() {
            let _ = event.set_user_status(CL_OUT_OF_HOST_MEMORY);
        }
        event
    }

    /// `wait` is `None` if the wait for the taken `signal` could not be enqueued.
    pub fn note_wait(&self, signal: Arc<Event>, wait: Option<&Arc<Event>>) {
        let mut state = self.state.lock();
        match (wait, state.gates.iter().position(|gate| Arc::ptr_eq(gate, &signal))) {
            (Some(wait), _) => state.taken = Some([signal, wait.clone()]),
            (None, Some(gate)) => drop(state.gates.remove(gate)),
            (None, None) => state.signals.push_front(signal),
        }
    }

    /// As far as our own commands tell.
    pub fn is_signalled(&self) -> bool {
        let (untaken, taken) = {
            let state = self.state.lock();
            if let Some(file) = &state.file {
                return file.is_signalled();
            }
            (state.signals.front().cloned(), state.taken.clone())
        };
        untaken.is_some_and(|signal| signal.poll() == CL_COMPLETE)
            || taken.is_some_and(|[signal, wait]| signal.poll() == CL_COMPLETE && wait.poll() > CL_COMPLETE)
    }
}

impl Drop for Semaphore {
    fn drop(&mut self) {
        self.state.get_mut().gates.iter().for_each(Event::abandon);
    }
}
