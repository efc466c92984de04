//! Binary semaphores. A wait is a marker that depends on the event of its signal, so it never blocks the device.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Event;
use crate::error::{Result, ensure};
use crate::header::{Header, Tag};
use crate::object::Executor;
use crate::sys::*;
use crate::vk::SharedSemaphore;

#[repr(C)]
pub struct Semaphore {
    pub header: Header,
    /// As the application gave them.
    pub properties: Vec<cl_properties>,
    /// Vulkan's own, if another program has a part in it.
    pub shared: Option<Arc<SharedSemaphore>>,
    pub exportable: bool,
    state: Mutex<State>,
    pub executor: Executor,
}

#[derive(Default)]
struct State {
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
        exportable: bool,
    ) -> Arc<Self> {
        let (header, shared, state) = (Header::new(Tag::Semaphore), shared.map(Arc::new), Mutex::default());
        Arc::new(Self { header, properties, shared, exportable, state, executor })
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
        state.signals.pop_front().or_else(|| {
            let gate = self.shared.is_none().then(|| Event::user(self.executor.context.clone()));
            state.gates.extend(gate.clone());
            gate
        })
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
