//! Command queues and events: the dependency graph above the devices' streams.
//!
//! A command is *issued* when it is recorded in its queue's stream, or has been carried out on the host. The device's
//! streams can keep later commands in order behind it, so a command can be issued as soon as everything it waits for has been
//! issued on the same device or has completed elsewhere. Until then it is *held* on the host.

mod command_buffer;
mod event;
mod held_uses;
mod scheduler;
mod semaphore;
mod traced;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

pub use command_buffer::{CommandBuffer, MutableCommand, RecordedLaunch, SyncPoints};
pub use event::Event;
pub use held_uses::wait_for_users;
use scheduler::{Attempt, Node, Submit};
pub use semaphore::Semaphore;

use crate::callbacks;
use crate::command::Command;
use crate::device::Device;
use crate::error::{ClError, Result, ensure};
use crate::header::{Header, Tag};
use crate::object::{Context, Executor};
use crate::stream::{Lease, Priority, QueueKey, Stream};
use crate::sync::{Wait, Worker};
use crate::sys::*;

#[repr(C)]
pub struct Queue {
    pub header: Header,
    properties: AtomicU64,
    /// As the application gave them.
    pub property_list: Vec<cl_queue_properties>,
    /// The newest ticket among the issued commands.
    ticket: AtomicU64,
    /// The same, without the writes that have taken their source and show the application nothing more.
    visible_ticket: AtomicU64,
    /// In an out-of-order queue, a ticket that is no older than any that the next command must follow.
    awaited_ticket: AtomicU64,
    held: Mutex<Held>,
    /// Why a held command that has no event failed. The next call that waits returns it.
    unreported: Mutex<Option<ClError>>,
    /// Issues the commands that must wait for the device before they can be issued.
    issuer: Worker,
    /// Runs launches that have descendants, which may go on for ever.
    block_worker: Worker,
    _lease: Arc<Lease>,
    pub executor: Executor,
}

/// The commands that may not have been issued yet. A held command keeps its event alive, so a dead one is past.
#[derive(Default)]
struct Held {
    /// The one that every later command waits for: the last barrier, or in an in-order queue the last command.
    fence: Weak<Event>,
    /// Those since the fence.
    others: Vec<Weak<Event>>,
}

/// Whether the call that enqueues a command waits for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Blocking {
    No,
    Yes,
}

impl From<cl_bool> for Blocking {
    fn from(blocking: cl_bool) -> Self {
        if blocking == CL_FALSE { Self::No } else { Self::Yes }
    }
}

/// How a command joins a queue.
pub struct Submission<'a> {
    pub command_type: cl_command_type,
    pub wait_list: &'a [&'a Event],
    pub blocking: Blocking,
    pub wants_event: bool,
}

impl Queue {
    pub const SUPPORTED_PROPERTIES: cl_command_queue_properties =
        CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;

    pub fn new(
        context: &Arc<Context>,
        device: &'static Device,
        properties: cl_command_queue_properties,
        priority: Priority,
        list: Vec<cl_queue_properties>,
    ) -> Result<Arc<Self>> {
        let (executor, lease) = context.executor_for_queue(device, priority)?;
        let (header, properties) = (Header::new(Tag::Queue), AtomicU64::new(properties));
        let (ticket, visible_ticket, awaited_ticket, held, unreported) = Default::default();
        let block_worker = Worker::new("clinker-blocks");
        Ok(Arc::new(Self {
            header,
            properties,
            property_list: list,
            ticket,
            visible_ticket,
            held,
            unreported,
            awaited_ticket,
            issuer: Worker::new("clinker-issue"),
            block_worker,
            _lease: lease,
            executor,
        }))
    }

    pub fn properties(&self) -> cl_command_queue_properties {
        self.properties.load(Relaxed)
    }

    /// Waits for the commands so far, then switches `bits` on or off. Returns the old properties.
    pub fn set_properties(&self, bits: cl_command_queue_properties, on: bool) -> Result<cl_command_queue_properties> {
        self.finish()?;
        Ok(if on { self.properties.fetch_or(bits, AcqRel) } else { self.properties.fetch_and(!bits, AcqRel) })
    }

    /// Returns an event if one was wanted.
    #[inline]
    pub fn enqueue(self: &Arc<Self>, command: Command, how: &Submission<'_>) -> Result<Option<Arc<Event>>> {
        let (executor, stream) = (&self.executor, self.executor.stream);
        let ours = how.wait_list.iter().all(|event| Arc::ptr_eq(&event.context, &executor.context));
        ensure!(ours, CL_INVALID_CONTEXT, "an event in the wait list is of another context");
        let (properties, blocks) = (self.properties(), how.blocking == Blocking::Yes);
        let new_event = || Event::of_command(self, how.command_type, properties & CL_QUEUE_PROFILING_ENABLE != 0);
        let event = how.wants_event.then(new_event);
        let is_barrier = how.command_type == CL_COMMAND_BARRIER;
        let is_fence = is_barrier || properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0;
        let after_all = (is_barrier || how.command_type == CL_COMMAND_MARKER) && how.wait_list.is_empty();
        let hidden = matches!(&command, Command::HostCopy(copy) if copy.frees_host_at_once()) && !how.wants_event;

        let mut held = self.held.lock();
        let mut implied = Vec::new();
        held.collect_fence(&mut implied);
        if after_all {
            held.collect_others(&mut implied);
        }
        let mut command = Some(command);
        if implied.is_empty() && how.wait_list.iter().all(|event| event.is_behind(executor.device)) {
            let quiet = hidden && stream.has_retired(self.visible_ticket.load(Acquire));
            // The common case, which needs no node.
            self.follow(how.command_type, how.wait_list.iter().filter_map(|event| event.in_flight()))?;
            if let Attempt::Issued(issued) = scheduler::attempt(
                self,
                &mut command,
                event.as_ref(),
                if blocks { Submit::Later } else { Submit::Eagerly },
                Wait::Forbidden,
            )? {
                if let Some(ticket) = issued.ticket() {
                    if hidden { self.note_issued_unseen(ticket) } else { self.note_issued(ticket) }
                }
                drop(held);
                if let Some(event) = &event {
                    scheduler::publish(event, issued);
                }
                match issued.ticket() {
                    // A blocking write need not wait for the device, unless the application could tell.
                    Some(ticket) if blocks && !(quiet && how.wait_list.is_empty()) => stream.wait(ticket)?,
                    Some(ticket) if blocks => {
                        stream.flush_if_shared(ticket);
                        stream.throttle();
                    }
                    _ => stream.throttle(),
                }
                if blocks {
                    self.end_wait()?;
                }
                return Ok(event);
            }
        }

        let event = event.unwrap_or_else(new_event);
        held.add(&event, is_fence, after_all);
        drop(held);
        let command = command.expect("a command that was not issued is handed back");
        held_uses::note(&event, &command);
        let node = Node::new(event.clone(), command, how);
        node.start(
            how.wait_list.iter().copied().chain(implied.iter().map(|event| &**event)),
            if blocks { Wait::Allowed } else { Wait::Forbidden },
        );
        if blocks {
            let outcome = event.wait_for_own_command();
            self.end_wait().and(outcome)?;
        }
        stream.throttle();
        Ok(how.wants_event.then_some(event))
    }

    /// Puts the next command behind `awaited`, which are streams of its device with their tickets.
    #[inline]
    fn follow(
        &self,
        command_type: cl_command_type,
        awaited: impl Iterator<Item = (&'static Stream, u64)>,
    ) -> Result<()> {
        if matches!(command_type, CL_COMMAND_MARKER | CL_COMMAND_BARRIER) {
            self.awaited_ticket.fetch_max(self.ticket.load(Acquire), AcqRel);
        }
        for (stream, ticket) in awaited.filter(|&(stream, ticket)| !stream.has_retired(ticket)) {
            let own = self.executor.stream;
            self.await_ticket(if stream == own { ticket } else { own.follow(stream, ticket)? });
        }
        Ok(())
    }

    fn await_ticket(&self, ticket: u64) {
        self.awaited_ticket.fetch_max(ticket, AcqRel);
        self.note_issued(ticket);
    }

    /// What must have retired before the host may carry out the next command itself.
    fn ticket_to_follow(&self) -> u64 {
        let is_in_order = self.properties() & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0;
        if is_in_order { &self.ticket } else { &self.awaited_ticket }.load(Acquire)
    }

    fn has_caught_up(&self) -> bool {
        let (stream, ticket) = (self.executor.stream, self.ticket_to_follow());
        // Asking the device takes time, and pays only where the command would otherwise wait behind unrelated ones.
        if !stream.has_retired(ticket) && ticket < stream.last_ticket() {
            stream.poll();
        }
        stream.has_retired(ticket)
    }

    #[inline]
    fn note_issued(&self, ticket: u64) {
        raise(&self.ticket, ticket);
        raise(&self.visible_ticket, ticket);
    }

    #[inline]
    fn note_issued_unseen(&self, ticket: u64) {
        raise(&self.ticket, ticket);
    }

    fn key(&self) -> QueueKey {
        QueueKey(std::ptr::from_ref(self).addr())
    }

    /// Held commands need no flush: they are submitted as soon as they are issued.
    pub fn flush(&self) {
        self.executor.stream.flush_in_time(self.ticket.load(Acquire), self.key());
        self.executor.stream.throttle();
    }

    /// Has the commands so far run and retire without further calls.
    pub fn abandon(&self) {
        self.executor.stream.watch(self.ticket.load(Acquire));
    }

    pub fn finish(&self) -> Result<()> {
        let mut events = Vec::new();
        let mut held = self.held.lock();
        held.collect_fence(&mut events);
        held.collect_others(&mut events);
        drop(held);
        if !events.is_empty() {
            self.executor.stream.flush(self.ticket.load(Acquire));
        }
        for event in events {
            event.wait();
        }
        self.executor.stream.wait(self.ticket.load(Acquire))?;
        self.end_wait()
    }

    /// Ends a blocking call, with any failure that no call has reported yet.
    fn end_wait(&self) -> Result<()> {
        callbacks::catch_up();
        self.unreported.lock().take().map_or(Ok(()), Err)
    }
}

#[inline]
fn raise(newest: &AtomicU64, ticket: u64) {
    // Most commands join the batch of the one before, and a load is cheaper than an update.
    if newest.load(Relaxed) < ticket {
        newest.fetch_max(ticket, AcqRel);
    }
}

fn still_held(event: &Weak<Event>) -> Option<Arc<Event>> {
    event.upgrade().filter(|event| event.is_held())
}

impl Held {
    #[inline]
    fn collect_fence(&mut self, events: &mut Vec<Arc<Event>>) {
        match still_held(&self.fence) {
            Some(fence) => events.push(fence),
            None => self.fence = Weak::new(),
        }
    }

    fn collect_others(&self, events: &mut Vec<Arc<Event>>) {
        events.extend(self.others.iter().filter_map(still_held));
    }

    fn add(&mut self, event: &Arc<Event>, is_fence: bool, waits_for_others: bool) {
        if waits_for_others {
            self.others.clear();
        } else if self.others.len() == self.others.capacity() {
            self.others.retain(|other| other.upgrade().is_some_and(|other| other.is_held()));
            // Room for as many again, so that the sweeps take linear time in all.
            self.others.reserve(self.others.len());
        }
        match is_fence {
            true => self.fence = Arc::downgrade(event),
            false => self.others.push(Arc::downgrade(event)),
        }
    }
}
