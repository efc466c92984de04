//! Events.

use std::sync::Arc;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::{Condvar, Mutex};

use super::Queue;
use super::scheduler::{self, Issued, Node, Ready};
use crate::callbacks::{self, Due};
use crate::device::Device;
use crate::error::{ClError, Result, ensure};
use crate::header::{Header, Tag};
use crate::object::Context;
use crate::stream::{Observer, Stream};
use crate::sys::*;
use crate::{sync, vk};

/// Takes the status for which it is called.
type Callback = Box<dyn FnOnce(cl_int) + Send>;

#[repr(C)]
pub struct Event {
    pub header: Header,
    pub command_type: cl_command_type,
    timed: bool,
    /// Queued while held, submitted once issued, then complete or an error. It changes under the lock of `state`.
    status: AtomicI32,
    state: Mutex<State>,
    changed: Condvar,
    /// None for a user event.
    pub queue: Option<Arc<Queue>>,
    pub context: Arc<Context>,
}

#[derive(Default)]
struct State {
    ticket: Option<u64>,
    /// Queued, submitted, started and ended.
    times: [u64; 4],
    /// When a launch ended that went on until its descendants had.
    own_end: Option<u64>,
    /// The first step of a timed command that has several.
    first_step: Option<Arc<Event>>,
    /// Commands on the same device, which need only this one to be issued.
    followers: Vec<Arc<Node>>,
    /// Commands that need it to have ended.
    dependants: Vec<Arc<Node>>,
    /// Each with the status that it waits for.
    callbacks: Vec<(cl_int, Callback)>,
    /// From the event's end until its callbacks are posted, which may be another thread's work.
    due: Option<Due>,
    /// The event itself, while commands wait for a user event that the application has released.
    abandoned: Option<Arc<Event>>,
}

impl State {
    fn note_end(&mut self) {
        self.due = (!self.callbacks.is_empty()).then(Due::begin);
    }

    fn take_callbacks(&mut self, status: cl_int) -> Vec<(cl_int, Callback)> {
        let mut due: Vec<_> = self.callbacks.extract_if(.., |callback| status <= callback.0).collect();
        due.sort_by_key(|callback| std::cmp::Reverse(callback.0));
        due
    }
}

impl Event {
    fn new(context: Arc<Context>, queue: Option<Arc<Queue>>, command_type: cl_command_type, timed: bool) -> Arc<Self> {
        let status = AtomicI32::new(if queue.is_some() { CL_QUEUED } else { CL_SUBMITTED });
        let state = Mutex::new(State { times: [if timed { sync::now() } else { 0 }; 4], ..State::default() });
        let (header, changed) = (Header::new(Tag::Event), Condvar::new());
        Arc::new(Self { header, command_type, timed, status, state, changed, queue, context })
    }

    pub(super) fn of_command(queue: &Arc<Queue>, command_type: cl_command_type, timed: bool) -> Arc<Self> {
        Self::new(queue.executor.context.clone(), Some(queue.clone()), command_type, timed)
    }

    pub fn user(context: Arc<Context>) -> Arc<Self> {
        Self::new(context, None, CL_COMMAND_USER, false)
    }

    fn status(&self) -> cl_int {
        self.status.load(Acquire)
    }

    pub fn has_failed(&self) -> bool {
        self.status() < CL_COMPLETE
    }

    /// An event for the command's first step, whose start becomes this one's.
    pub(super) fn open_with_step(&self) -> Arc<Self> {
        let step = Self::new(self.context.clone(), self.queue.clone(), self.command_type, true);
        self.state.lock().first_step.insert(step).clone()
    }

    pub(super) fn is_timed(&self) -> bool {
        self.timed
    }

    pub(super) fn is_held(&self) -> bool {
        self.status() == CL_QUEUED
    }

    fn runs_on(&self, device: &Device) -> bool {
        self.queue.as_ref().is_some_and(|queue| queue.executor.device == device)
    }

    /// Whether a command issued on `device` now would come after this event.
    pub(super) fn is_behind(&self, device: &Device) -> bool {
        match self.status() {
            CL_SUBMITTED => self.runs_on(device),
            status => status == CL_COMPLETE,
        }
    }

    /// The stream and ticket of a command that is recorded and has not ended.
    fn pending(&self, state: &State) -> Option<(&'static Stream, u64)> {
        Some((self.queue.as_ref()?.executor.stream, state.ticket.filter(|_| self.status() > CL_COMPLETE)?))
    }

    pub(super) fn in_flight(&self) -> Option<(&'static Stream, u64)> {
        self.pending(&self.state.lock())
    }

    /// Has the event end without further calls, if anything waits for that.
    fn watch_if_awaited(&self, state: parking_lot::MutexGuard<'_, State>) {
        let pending = self.pending(&state).filter(|_| !state.dependants.is_empty() || !state.callbacks.is_empty());
        drop(state);
        if let Some(((stream, ticket), queue)) = pending.zip(self.queue.as_ref()) {
            stream.watch_in_time(ticket, queue.key());
        }
    }

    /// Releases `node` now or when this event no longer holds it.
    pub(super) fn hold(&self, node: Arc<Node>, ready: &mut Ready) {
        let (mut state, device) = (self.state.lock(), node.queue().executor.device);
        if self.status() < CL_COMPLETE || self.is_behind(device) {
            node.follow(self.pending(&state));
            node.release(self.status(), ready);
        } else if self.runs_on(device) {
            state.followers.push(node);
        } else {
            state.dependants.push(node);
            self.watch_if_awaited(state);
        }
    }

    pub(super) fn note_submission(&self, time: u64) {
        if self.timed {
            self.state.lock().times[1] = time;
        }
    }

    pub(super) fn note_own_end(&self) {
        if self.timed {
            self.state.lock().own_end = Some(sync::now());
        }
    }

    pub(super) fn mark_issued(self: &Arc<Self>, issued: Issued, ready: &mut Ready) {
        match issued {
            Issued::Done(interval) => {
                self.settle(Ok(Some(interval)));
                self.wake(ready);
            }
            Issued::Recorded(ticket) => {
                let mut state = self.state.lock();
                // Another thread may have retired the batch already.
                if self.is_held() {
                    state.ticket = Some(ticket);
                    self.status.store(CL_SUBMITTED, Release);
                    self.changed.notify_all();
                    let pending = self.pending(&state);
                    for node in state.followers.drain(..) {
                        node.follow(pending);
                        node.release(CL_SUBMITTED, ready);
                    }
                    let has_due = state.callbacks.iter().any(|(awaited, _)| *awaited == CL_SUBMITTED);
                    self.watch_if_awaited(state);
                    if has_due {
                        // They are taken only when they run, since the event may end first and post its later ones.
                        let this = self.clone();
                        callbacks::post(move || {
                            let due = this.state.lock().take_callbacks(CL_SUBMITTED);
                            this.call(due);
                        });
                    }
                }
            }
        }
    }

    /// Ends a command that was never issued.
    pub(super) fn end(self: &Arc<Self>, status: cl_int, ready: &mut Ready) {
        self.set_final_status(status);
        self.wake(ready);
    }

    /// Returns false if the event had ended before.
    fn set_final_status(&self, status: cl_int) -> bool {
        let mut state = self.state.lock();
        let first = self.status() > CL_COMPLETE;
        if first {
            state.note_end();
            self.status.store(status, Release);
            self.changed.notify_all();
        }
        first
    }

    /// Releases what waits for an event that has ended, and returns its callbacks.
    fn release_waiters(&self, ready: &mut Ready) -> (Vec<(cl_int, Callback)>, Option<Due>) {
        let state = &mut *self.state.lock();
        state.abandoned = None;
        let nodes = state.followers.drain(..).chain(state.dependants.drain(..));
        nodes.for_each(|node| node.release(self.status(), ready));
        (state.take_callbacks(CL_COMPLETE), state.due.take())
    }

    fn wake(self: &Arc<Self>, ready: &mut Ready) {
        let (due, _until_posted) = self.release_waiters(ready);
        self.post(due);
    }

    /// The event stays alive until its callbacks have run.
    fn post(self: &Arc<Self>, due: Vec<(cl_int, Callback)>) {
        if !due.is_empty() {
            let this = self.clone();
            callbacks::post(move || this.call(due));
        }
    }

    fn call(&self, due: Vec<(cl_int, Callback)>) {
        let failure = Some(self.status()).filter(|status| *status < CL_COMPLETE);
        due.into_iter().for_each(|(awaited, callback)| callback(failure.unwrap_or(awaited)));
    }

    pub fn set_user_status(&self, status: cl_int) -> Result<()> {
        ensure!(self.queue.is_none(), CL_INVALID_EVENT, "the event is not a user event");
        ensure!(status <= CL_COMPLETE, CL_INVALID_VALUE, "the status is neither CL_COMPLETE nor an error");
        ensure!(self.set_final_status(status), CL_INVALID_OPERATION, "the status has been set before");
        let mut ready = Ready::new();
        let (due, _until_called) = self.release_waiters(&mut ready);
        scheduler::run(ready);
        self.call(due);
        Ok(())
    }

    /// Follows the application's last release. Commands that wait for a user event must go on waiting, not vanish.
    pub fn abandon(self: &Arc<Self>) {
        if self.queue.is_none() {
            let mut state = self.state.lock();
            state.abandoned = (!state.dependants.is_empty()).then(|| self.clone());
        }
    }

    /// Calls `callback` once the status has reached `awaited`: here, if it already has.
    pub fn on_status(&self, awaited: cl_int, callback: impl FnOnce(cl_int) + Send + 'static) {
        let mut state = self.state.lock();
        if self.status() <= awaited {
            drop(state);
            return self.call(vec![(awaited, Box::new(callback))]);
        }
        state.callbacks.push((awaited, Box::new(callback)));
        self.watch_if_awaited(state);
    }

    /// Submits the command if it is recorded.
    pub fn flush(&self) -> Option<&'static Stream> {
        let (stream, ticket) = self.pending(&self.state.lock())?;
        stream.flush(ticket);
        Some(stream)
    }

    /// The current status. Asking makes the command progress, since applications poll without flushing.
    pub fn poll(&self) -> cl_int {
        if let Some(stream) = self.flush() {
            stream.poll();
        }
        self.status()
    }

    /// Returns as [`Self::in_flight`] does once the command is no longer held.
    pub(super) fn wait_until_issued(&self) -> Option<(&'static Stream, u64)> {
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, |state| state.ticket.is_none() && self.status() > CL_COMPLETE);
        self.pending(&state)
    }

    /// Returns the final status.
    pub fn wait(&self) -> cl_int {
        match self.wait_until_issued().map(|(stream, ticket)| stream.wait(ticket)) {
            Some(Err(error)) if self.status() > CL_COMPLETE => ClError::from(error).code,
            _ => self.status(),
        }
    }

    /// The outcome of the blocking call that enqueued this event's command.
    pub(super) fn wait_for_own_command(&self) -> Result<()> {
        match self.wait() {
            CL_COMPLETE => Ok(()),
            code => Err(ClError::new(code, "the command, or one that it waits for, has failed")),
        }
    }

    /// When the command was queued, submitted, started and ended, and when its descendants had ended too.
    pub fn times(&self) -> Result<[u64; 5]> {
        ensure!(
            self.timed && self.poll() == CL_COMPLETE,
            CL_PROFILING_INFO_NOT_AVAILABLE,
            "not profiled, or not complete"
        );
        let State { times: [queued, submitted, started, complete], own_end, .. } = *self.state.lock();
        Ok([queued, submitted, started, own_end.unwrap_or(complete), complete])
    }
}

impl Observer for Event {
    fn settle(&self, outcome: vk::Result<Option<[u64; 2]>>) {
        let mut state = self.state.lock();
        if let (true, Ok(interval)) = (self.timed, outcome) {
            // If its timestamps could not be had, the host's view of the command is all there is.
            let [start, end] = interval.unwrap_or_else(|| [state.times[1], sync::now()]);
            let start = start.max(state.times[1]);
            state.times[2..].copy_from_slice(&[start, end.max(start)]);
            if let Some([_, submitted, start, _]) = state.first_step.take().map(|step| step.state.lock().times) {
                let start = start.clamp(submitted.min(state.times[2]), state.times[2]);
                (state.times[1], state.times[2]) = (submitted.min(start), start);
            }
        }
        state.note_end();
        self.status.store(outcome.map_or_else(|error| ClError::from(error).code, |_| CL_COMPLETE), Release);
        self.changed.notify_all();
    }

    fn announce(self: Arc<Self>) {
        let mut ready = Ready::new();
        self.wake(&mut ready);
        scheduler::run(ready);
    }
}
