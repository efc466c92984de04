//! The commands of a finalised command buffer, on tapes.
//!
//! A recording never changes. An update makes another, which shares every segment that it leaves alone, so a
//! submission that is in flight or still waits keeps what it was enqueued with.

use std::sync::Arc;

use super::{Command, RingSpace};
use crate::error::Result;
use crate::object::Executor;
use crate::stream::{Scratch, Stream, Tape, Work};
use crate::vk::{Memory, Placement};

/// A recording that may be updated is cut into about this many segments: an update records one again, and a replay
/// submits them all.
const MUTABLE_SEGMENTS: usize = 24;
/// Work-items or words in one run. Each is timed apart, so that a long recording can stay on its tapes.
const MAX_WEIGHT: u64 = 1 << 28;
/// Bounds the search for conflicts between segments.
const MAX_SEGMENTS_WITHOUT_BARRIER: usize = 64;

struct Segment {
    commands: Vec<Command>,
    /// `None` if a command needs the host each time it runs, so that all are recorded anew for each replay.
    tape: Option<Arc<Tape>>,
}

#[derive(Clone)]
struct Part {
    /// The index of its first command.
    first: usize,
    segment: Arc<Segment>,
    after_barrier: bool,
}

/// Segments that are submitted together.
pub struct Run {
    pub(super) tapes: Arc<[Arc<Tape>]>,
    pub(super) work: Work,
    segments: Vec<Arc<Segment>>,
}

impl Run {
    pub(super) fn commands(&self) -> impl Iterator<Item = &Command> {
        self.segments.iter().flat_map(|segment| &segment.commands)
    }
}

pub struct Recording {
    parts: Vec<Part>,
    /// Does all that the commands do.
    replay: Command,
}

impl Recording {
    pub fn new(executor: &Executor, commands: &[Command], mutable: bool) -> Result<Self> {
        let longest = if mutable { commands.len().div_ceil(MUTABLE_SEGMENTS) } else { usize::MAX };
        let (mut parts, mut first) = (Vec::new(), 0);
        while let [head, ..] = &commands[first..] {
            let mut weight = 0u64;
            let alike = commands[first..].iter().take(longest).take_while(|command| {
                let room = weight < MAX_WEIGHT;
                weight = weight.saturating_add(command.work_items());
                room && command.needs_host() == head.needs_host()
            });
            let segment = Segment::new(executor.stream, alike.cloned().collect())?;
            let (count, index) = (segment.commands.len(), parts.len());
            parts.push(Part { first, segment, after_barrier: index > 0 && index % MAX_SEGMENTS_WITHOUT_BARRIER == 0 });
            separate(&mut parts, index);
            first += count;
        }
        Self::of_parts(executor.stream, parts)
    }

    /// The recording with other commands at some indices. `changes` ascend.
    pub fn updated(&self, executor: &Executor, changes: Vec<(usize, Command)>) -> Result<Self> {
        let (mut parts, mut changes) = (self.parts.clone(), changes.into_iter().peekable());
        while let Some(&(position, _)) = changes.peek() {
            let index = parts.partition_point(|part| part.first <= position) - 1;
            let Part { first, segment: old, .. } = parts[index].clone();
            let commands = old.commands.iter().zip(first..).map(|(command, position)| {
                changes.next_if(|change| change.0 == position).map_or_else(|| command.clone(), |change| change.1)
            });
            parts[index].segment = Segment::new(executor.stream, commands.collect())?;
            let [before, after] =
                [&old, &parts[index].segment].map(|one| one.tape.as_ref().map(|tape| &tape.footprint));
            if before != after {
                separate(&mut parts, index);
            }
        }
        Self::of_parts(executor.stream, parts)
    }

    /// The command that does all of it. A run that is not known to fit into one submission is enqueued step by step.
    pub fn replay(&self, stream: &Stream) -> Command {
        let steps = match &self.replay {
            Command::Sequence { steps, .. } => steps,
            only => std::slice::from_ref(only),
        };
        let is_too_long = |step: &Command| matches!(step, Command::Play(run) if !stream.fits(run.work));
        if !steps.iter().any(is_too_long) {
            return self.replay.clone();
        }
        let mut spelt_out = Vec::new();
        for step in steps {
            match step {
                Command::Play(run) if is_too_long(step) => {
                    spelt_out.extend(run.commands().flat_map(|command| [Command::Tally(run.work), command.clone()]))
                }
                _ => spelt_out.push(step.clone()),
            }
        }
        Command::Sequence { steps: spelt_out.into(), done: 0 }
    }

    fn of_parts(stream: &'static Stream, parts: Vec<Part>) -> Result<Self> {
        let (mut steps, mut rest) = (Vec::new(), &parts[..]);
        while let [head, ..] = rest {
            let work = Work { signature: 0, steps: 0 };
            let (mut run, mut weight) = (Run { tapes: Arc::default(), work, segments: Vec::new() }, 0u64);
            let mut tapes = Vec::new();
            for Part { segment, after_barrier, .. } in rest {
                let Some(tape) = segment.tape.as_ref().filter(|_| weight < MAX_WEIGHT) else { break };
                if *after_barrier && !tapes.is_empty() {
                    tapes.push(stream.barrier_tape()?.clone());
                }
                tapes.push(tape.clone());
                run.segments.push(segment.clone());
                let steps = segment.commands.len() as u64;
                let signature = run.work.signature.wrapping_add(Work::term(tape.signature, steps));
                run.work = Work { signature, steps: run.work.steps + steps };
                weight = weight.saturating_add(tape.weight);
            }
            rest = &rest[run.segments.len().max(1)..];
            match run.segments.is_empty() {
                true => steps.extend_from_slice(&head.segment.commands),
                false => steps.push(Command::Play(Arc::new(Run { tapes: tapes.into(), ..run }))),
            }
        }
        let replay = match steps.len() {
            0 | 1 => steps.pop().unwrap_or(Command::Marker),
            _ => Command::Sequence { steps: steps.into(), done: 0 },
        };
        Ok(Self { parts, replay })
    }
}

/// Puts barriers between the part at `index` and those that conflict with it. A barrier is never taken out again: at
/// worst there is one per segment.
fn separate(parts: &mut [Part], index: usize) {
    let conflict = |x: &Part, y: &Part| match (&x.segment.tape, &y.segment.tape) {
        (Some(x), Some(y)) => x.footprint.conflicts_with(&y.footprint),
        _ => false,
    };
    let start = parts[..=index].iter().rposition(|part| part.after_barrier).unwrap_or(0);
    parts[index].after_barrier |= parts[start..index].iter().any(|earlier| conflict(earlier, &parts[index]));
    let unordered = parts[index + 1..].iter().take_while(|later| !later.after_barrier);
    if let Some(distance) = { unordered }.position(|later| conflict(&parts[index], later)) {
        parts[index + 1 + distance].after_barrier = true;
    }
}

impl Segment {
    fn new(stream: &'static Stream, commands: Vec<Command>) -> Result<Arc<Self>> {
        if commands.iter().any(Command::needs_host) {
            return Ok(Arc::new(Self { commands, tape: None }));
        }
        // What a command would borrow from the parameter ring stays with the tape.
        let room = |command: &Command| command.ring_bytes().1.next_multiple_of(128);
        let at = |len, placement| Memory::new(stream.gpu, len, placement).map(Arc::new);
        let memory = Some(commands.iter().map(room).sum()).filter(|&len| len > 0);
        let memory =
            memory.map(|len| at(len, Placement::HostWritable).or_else(|_| at(len, Placement::Host))).transpose()?;
        let tape = stream.tape(|recorder| {
            let mut offset = 0;
            for command in &commands {
                let len = command.ring_bytes().1;
                let parameters = memory.as_ref().filter(|_| len > 0).map(|memory| Scratch::part(memory, offset, len));
                command.encode(recorder, RingSpace { staging: None, parameters });
                offset += room(command);
            }
            memory.into_iter().for_each(|memory| recorder.keep(memory));
        })?;
        Ok(Arc::new(Self { commands, tape: Some(Arc::new(tape)) }))
    }
}
