//! Which of a launch's descendants may run, and which have completed.

use rustc_hash::FxHashMap;

use super::mailbox::{Mailbox, Record};
use crate::error::{Result, ensure};
use crate::sys::{CL_COMPLETE, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST as FAILED};

/// The number of the launch that the host enqueued.
pub const ROOT: u32 = 0;

/// A command that has not completed.
#[derive(Default)]
struct Node {
    parent: Option<u32>,
    event: Option<u32>,
    /// Until it starts.
    record: Option<Record>,
    /// The events that it still waits for.
    obstacles: u32,
    /// Its own run, and its children.
    open: u32,
    failed: bool,
    /// When its own run started and ended, and when that of its last descendant did.
    times: [u64; 3],
}

#[derive(Default)]
struct Event {
    /// Whether a command ends it, rather than a kernel.
    of_command: bool,
    ended: Option<i32>,
    waiters: Vec<u32>,
}

pub struct Tree {
    pub mailbox: Mailbox,
    nodes: FxHashMap<u32, Node>,
    events: FxHashMap<u32, Event>,
    last_number: u32,
    ready: Vec<u32>,
    /// The device addresses from and to which the times of events must be copied before anything else runs.
    pub captures: Vec<[u64; 2]>,
    failed: bool,
}

impl Tree {
    /// The root counts as running.
    pub fn new(mailbox: Mailbox) -> Self {
        let nodes = FxHashMap::from_iter([(ROOT, Node { open: 1, ..Node::default() })]);
        let (events, ready, captures) = Default::default();
        Self { mailbox, nodes, events, last_number: ROOT, ready, captures, failed: false }
    }

    /// Takes in what kernels have done: `records`, and their changes to events. `runs` are those that have ended.
    pub fn advance(&mut self, records: Vec<Record>, runs: impl Iterator<Item = (u32, [u64; 2])>) {
        self.events.extend(self.mailbox.take_new_events().into_iter().map(|handle| (handle, Event::default())));
        records.into_iter().for_each(|record| self.add(record));
        let set_by_kernels = self.events.iter().filter(|(_, event)| !event.of_command && event.ended.is_none());
        let statuses: Vec<_> = set_by_kernels.map(|(&handle, _)| (handle, self.mailbox.status(handle))).collect();
        for (handle, status) in statuses.into_iter().filter(|&(_, status)| status <= CL_COMPLETE) {
            self.end_event(handle, status, [0; 2]);
        }
        runs.for_each(|(number, interval)| self.end_run(number, interval));
        let mailbox = &mut self.mailbox;
        self.events.retain(|&handle, event| {
            let is_needed = event.ended.is_none() && (event.of_command || !event.waiters.is_empty());
            let stays = is_needed || mailbox.is_referenced(handle);
            if !stays {
                mailbox.recycle_event(handle);
            }
            stays
        });
    }

    fn add(&mut self, record: Record) {
        let mut number = self.last_number.wrapping_add(1);
        while self.nodes.contains_key(&number) {
            number = number.wrapping_add(1);
        }
        self.last_number = number;
        let mut node = Node { event: record.event, open: 1, ..Node::default() };
        if let Some(parent) = self.nodes.get_mut(&record.parent) {
            parent.open += 1;
            node.parent = Some(record.parent);
        }
        for handle in &record.waits {
            match self.events.get_mut(handle) {
                Some(Event { ended: Some(status), .. }) => node.failed |= *status < CL_COMPLETE,
                Some(event) => {
                    event.waiters.push(number);
                    node.obstacles += 1;
                }
                None => node.failed = true,
            }
        }
        record.event.and_then(|handle| self.events.get_mut(&handle)).into_iter().for_each(|own| own.of_command = true);
        self.ready.extend((node.obstacles == 0).then_some(number));
        self.nodes.insert(number, Node { record: Some(record), ..node });
    }

    /// Starts up to `most` launches. The newest go first, so that a recursion fills the queues as little as it can.
    /// Markers, empty ranges, and commands that wait for a failed event end here.
    pub fn start(&mut self, most: usize, now: u64) -> Vec<(u32, Record)> {
        let mut started = Vec::new();
        while let Some(number) = self.ready.pop_if(|_| started.len() < most) {
            let node = self.nodes.get_mut(&number).expect("a ready command has not completed");
            let record = node.record.take().expect("a command starts once");
            self.mailbox.leave_queue(&record);
            match record.block.as_ref().is_some_and(|block| !block.range.is_empty() && !node.failed) {
                true => started.push((number, record)),
                false => self.end_run(number, [now; 2]),
            }
        }
        started.reverse();
        started
    }

    fn end_run(&mut self, number: u32, [start, end]: [u64; 2]) {
        self.nodes.get_mut(&number).into_iter().for_each(|node| node.times[..2].copy_from_slice(&[start, end]));
        let (mut next, mut last_end, mut failed) = (Some(number), end, false);
        while let Some(number) = next {
            let node = self.nodes.get_mut(&number).expect("a command outlives its children");
            node.open -= 1;
            node.failed |= failed;
            node.times[2] = node.times[2].max(last_end);
            if node.open > 0 {
                return;
            }
            let (event, [start, end, complete]) = (node.event, node.times);
            (next, last_end, failed) = (node.parent, complete, node.failed);
            self.nodes.remove(&number);
            if let Some(handle) = event {
                let times = [end, complete].map(|time| time.saturating_sub(start));
                self.end_event(handle, if failed { FAILED } else { CL_COMPLETE }, times);
            }
        }
        self.failed |= failed;
    }

    fn end_event(&mut self, handle: u32, status: i32, times: [u64; 2]) {
        let Some(event) = self.events.get_mut(&handle) else { return };
        event.ended = Some(status);
        self.captures.extend(self.mailbox.end_event(handle, status, times));
        for number in std::mem::take(&mut event.waiters) {
            let node = self.nodes.get_mut(&number).expect("a waiting command has not completed");
            node.failed |= status < CL_COMPLETE;
            node.obstacles -= 1;
            self.ready.extend((node.obstacles == 0).then_some(number));
        }
    }

    /// Once nothing is left to start.
    pub fn outcome(&self) -> Result<()> {
        let why = "a block that a kernel enqueued waits for an event that no kernel is left to set";
        ensure!(self.nodes.is_empty(), CL_OUT_OF_RESOURCES, why);
        let why = "a block that a kernel enqueued waits for an event that has failed";
        ensure!(!self.failed, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, why);
        Ok(())
    }
}
