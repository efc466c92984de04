//! Issues commands when what they wait for allows it.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use parking_lot::Mutex;

use super::traced::Traced;
use super::{Blocking, Event, Queue, Submission};
use crate::command::Command;
use crate::error::{Result, error};
use crate::stream::{Joiner, Stream};
use crate::sync::Wait;
use crate::sys::*;
use crate::{sync, trace};

#[derive(Clone, Copy)]
pub enum Issued {
    /// Recorded in the batch with this ticket.
    Recorded(u64),
    /// Carried out on the host, between these times.
    Done([u64; 2]),
}

impl Issued {
    pub fn ticket(self) -> Option<u64> {
        match self {
            Self::Recorded(ticket) => Some(ticket),
            Self::Done(_) => None,
        }
    }
}

/// When a launch goes to an idle device.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Submit {
    Eagerly,
    /// The caller is about to submit its batch anyway.
    Later,
}

pub enum Attempt {
    Issued(Issued),
    /// The command cannot be issued without waiting for a device.
    MustWait,
}

/// Issues the command in `slot`, whose dependencies allow it, and takes it from there.
#[inline(always)]
pub fn attempt(
    queue: &Queue,
    slot: &mut Option<Command>,
    event: Option<&Arc<Event>>,
    submit: Submit,
    wait: Wait,
) -> Result<Attempt> {
    let (executor, stream) = (&queue.executor, queue.executor.stream);
    if let Some(Command::Sequence { steps, done }) = slot {
        let outcome = attempt_steps(queue, steps, done, event, wait)?;
        slot.take_if(|_| matches!(outcome, Attempt::Issued(_)));
        return Ok(outcome);
    }
    if let Some(Command::HostCopy(copy)) = slot {
        copy.overtake(executor, || queue.has_caught_up());
    }
    let command = slot.as_ref().expect("a command is issued once");
    let bulk = command.occupies_host();
    if (bulk && wait == Wait::Forbidden) || !command.make_resident(executor, wait)? {
        return Ok(Attempt::MustWait);
    }
    let label = trace::is_on().then(|| command.label()).flatten();
    let timed = label.is_some() || event.is_some_and(|event| event.is_timed());
    let now = || if timed { sync::now() } else { 0 };
    if bulk {
        stream.wait(queue.ticket_to_follow())?;
    }
    if let Some(event) = event {
        event.note_submission(now());
    }
    let mut start = now();
    // Looking may retire the commands before this one, and it must not seem to start before they end.
    let is_due = || queue.has_caught_up().then(|| start = now()).is_some();
    if command.run_on_host(executor, is_due, || event.iter().for_each(|event| event.note_own_end()))? {
        let interval = [start, now()];
        if let Some((category, name)) = &label {
            trace::on_this_thread(category, name, interval);
        }
        *slot = None;
        return Ok(Attempt::Issued(Issued::Done(interval)));
    }

    // A wait for another program holds up its whole batch.
    let joiner = || Joiner { queue: queue.key(), launch: command.independent_launch() };
    stream.submit_deferred(|| (!matches!(command, Command::External(_))).then(joiner));
    let is_launch = matches!(command, Command::Dispatch(_) | Command::Play(_));
    let is_awaited_read = event.is_some() && matches!(command, Command::HostCopy(copy) if copy.is_read());
    if is_launch {
        stream.flush_awaited_read();
    }
    let Some((mut recorder, space)) = command.begin(stream, wait)? else { return Ok(Attempt::MustWait) };
    let timer = timed.then(|| recorder.start_timer()).flatten();
    command.encode(&mut recorder, space);
    let (prints, eager) = (command.prints(), submit == Submit::Eagerly && is_launch);
    if let Some(command) = slot.take() {
        command.keep_alive(&mut recorder);
    }
    match (label, event.cloned()) {
        (Some(label), event) => recorder.observe(Arc::new(Traced { stream, label, event }), timer),
        (None, Some(event)) => recorder.observe(event, timer),
        (None, None) => {}
    }
    let ticket = if eager { recorder.end_eagerly() } else { recorder.end() };
    if is_awaited_read {
        stream.note_awaited_read(ticket);
    }
    // Without timestamps, a command ends when the host sees it end.
    if prints || (timed && stream.gpu.caps.timestamp_bits == 0) {
        stream.watch(ticket);
    }
    Ok(Attempt::Issued(Issued::Recorded(ticket)))
}

/// Issues the steps from `done` on, and counts them there. The last one ends `event`.
fn attempt_steps(
    queue: &Queue,
    steps: &[Command],
    done: &mut usize,
    event: Option<&Arc<Event>>,
    wait: Wait,
) -> Result<Attempt> {
    loop {
        let last = *done + 1 == steps.len();
        let opening = event.filter(|event| *done == 0 && event.is_timed()).map(|event| event.open_with_step());
        let observer = if last { event } else { opening.as_ref() };
        match attempt(
            queue,
            &mut Some(steps[*done].clone()),
            observer,
            if last { Submit::Eagerly } else { Submit::Later },
            wait,
        )? {
            Attempt::Issued(issued) if !last => {
                if let Some(ticket) = issued.ticket() {
                    queue.await_ticket(ticket);
                }
                if let Some(step) = opening {
                    step.mark_issued(issued, &mut Ready::new());
                }
            }
            outcome => return Ok(outcome),
        }
        *done += 1;
    }
}

/// Tells `event`, and the commands that wait for it, that its command has been issued.
pub fn publish(event: &Arc<Event>, issued: Issued) {
    let mut ready = Ready::new();
    event.mark_issued(issued, &mut ready);
    run(ready);
}

/// A held command.
pub struct Node {
    event: Arc<Event>,
    command: Mutex<Option<Command>>,
    /// The dependencies that still hold it, and one more while they are being counted.
    obstacles: AtomicUsize,
    dependency_failed: AtomicBool,
    /// The streams and tickets of those that have been issued on its device, and had not ended then.
    follows: Mutex<Vec<(&'static Stream, u64)>>,
    /// Whether the application has the event, or is waiting in the call.
    observed: bool,
}

/// Commands that nothing holds any longer. A list, since chains of them can be too long for the stack.
pub type Ready = VecDeque<Arc<Node>>;

impl Node {
    pub fn new(event: Arc<Event>, command: Command, how: &Submission<'_>) -> Arc<Self> {
        let (command, obstacles) = (Mutex::new(Some(command)), AtomicUsize::new(1));
        Arc::new(Self {
            event,
            command,
            obstacles,
            dependency_failed: AtomicBool::new(false),
            follows: Mutex::default(),
            observed: how.wants_event || how.blocking == Blocking::Yes,
        })
    }

    pub fn queue(&self) -> &Queue {
        self.event.queue.as_ref().expect("a command's event has a queue")
    }

    /// Makes the command wait for `dependencies`. If none holds it and the caller may wait, it is issued here.
    pub fn start<'a>(self: Arc<Self>, dependencies: impl Iterator<Item = &'a Event>, wait: Wait) {
        let mut ready = Ready::new();
        for dependency in dependencies {
            self.obstacles.fetch_add(1, AcqRel);
            dependency.hold(self.clone(), &mut ready);
        }
        self.release(CL_COMPLETE, &mut ready);
        match ready.pop_front_if(|_| wait == Wait::Allowed) {
            Some(this) => this.issue_patiently(),
            None => run(ready),
        }
    }

    pub fn follow(&self, awaited: Option<(&'static Stream, u64)>) {
        self.follows.lock().extend(awaited);
    }

    /// Removes one obstacle, whose `status` may be a failure. A failure, too, waits for the others, so that later commands stay behind those.
    pub fn release(self: Arc<Self>, status: cl_int, ready: &mut Ready) {
        if status < CL_COMPLETE {
            self.dependency_failed.store(true, Release);
        }
        if self.obstacles.fetch_sub(1, AcqRel) == 1 {
            ready.push_back(self);
        }
    }

    fn issue_patiently(self: Arc<Self>) {
        let (mut ready, stream) = (Ready::new(), self.queue().executor.stream);
        self.issue(Wait::Allowed, &mut ready);
        run(ready);
        stream.watch(stream.last_ticket());
    }

    fn issue(self: Arc<Self>, wait: Wait, ready: &mut Ready) {
        let (queue, mut command) = (self.queue(), self.command.lock().take());
        if self.dependency_failed.load(Acquire) {
            drop(command);
            // Later commands stay behind its other dependencies. A failure to see to that loses the device's work anyway.
            let _ = queue.follow(self.event.command_type, std::mem::take(&mut *self.follows.lock()).into_iter());
            return self.event.end(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, ready);
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            queue.follow(self.event.command_type, std::mem::take(&mut *self.follows.lock()).into_iter())?;
            attempt(queue, &mut command, Some(&self.event), Submit::Later, wait)
        }));
        match outcome.unwrap_or_else(|_| Err(error!(CL_OUT_OF_HOST_MEMORY, "internal error in Clinker"))) {
            Ok(Attempt::Issued(issued)) => {
                if let Some(ticket) = issued.ticket() {
                    queue.note_issued(ticket);
                }
                self.event.mark_issued(issued, ready);
            }
            Ok(Attempt::MustWait) => {
                let (worker, issuing) = match command.as_ref().is_some_and(Command::enqueues) {
                    true => (&queue.block_worker, None),
                    false => (&queue.issuer, Some(queue.executor.stream.all.issuing.clone())),
                };
                *self.command.lock() = command;
                let this = self.clone();
                worker.post(move || {
                    this.issue_patiently();
                    drop(issuing);
                });
            }
            Err(error) => {
                drop(command);
                queue.executor.context.report(&error);
                if !self.observed {
                    *queue.unreported.lock() = Some(error.clone());
                }
                self.event.end(error.code, ready);
            }
        }
    }
}

/// Issues the ready commands and those that they free, without waiting for any device.
pub fn run(mut ready: Ready) {
    let mut streams: Vec<&'static Stream> = Vec::new();
    while let Some(node) = ready.pop_front() {
        let stream = node.queue().executor.stream;
        if !streams.contains(&stream) {
            streams.push(stream);
        }
        node.issue(Wait::Forbidden, &mut ready);
    }
    // The application may have flushed or released their queues long ago.
    streams.into_iter().for_each(|stream| stream.watch(stream.last_ticket()));
}
