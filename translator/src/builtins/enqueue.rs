//! Enqueueing from a kernel appends a record, which the runtime launches. [`crate::abi::enqueue`] has the layout.

use super::nd_range::NdRange;
use super::word::Word;
use super::{Argument, Call, Context, Expansion, events};
use crate::abi::enqueue::*;
use crate::abi::{ArgumentKind, KernelInfo};
use crate::error::{Result, invalid};
use crate::ir::{Access, Builder, Expr, Op, Space, Ty};

const OUT_OF_RESOURCES: i32 = -5;
const INVALID_ARG_SIZE: i32 = -51;
const INVALID_EVENT_WAIT_LIST: i32 = -57;
const EVENT_ALLOCATION_FAILURE: i32 = -100;
const ENQUEUE_FAILURE: i32 = -101;
const INVALID_QUEUE: i32 = -102;
const INVALID_NDRANGE: i32 = -160;
const DEVICE_QUEUE_FULL: i32 = -161;

pub fn expand<'b>(cx: Context<'b>, call: &Call<'_, 'b>) -> Expansion<'b> {
    Ok(Some(vec![match (call.name, &call.args[..]) {
        ("get_default_queue", _) => Word::at(area(cx.b), DEFAULT_QUEUE).get().to(Ty::I64),
        ("__clinker_null_queue" | "__clinker_null_event" | "__clinker_null_reserve_id", _) => cx.b.u64(0),
        ("enqueue_marker", [queue, count, waits, event]) => {
            let command = Command::new(queue, count, waits, event);
            let problem = first_of(&[(command.wait_count.eq(0), INVALID_EVENT_WAIT_LIST)]);
            command.append(problem, record::MARKER, record::DIMENSIONS, |_| ())
        }
        _ => return Ok(None),
    }]))
}

pub(super) fn area(b: &Builder) -> Expr<'_> {
    b.emit(Op::EnqueueArea, Ty::I64, &[])
}

/// The code of the first condition that holds, or 0.
fn first_of<'b>(problems: &[(Expr<'b>, i32)]) -> Expr<'b> {
    let b = problems[0].0.b;
    problems.iter().rev().fold(b.u32(0), |rest, &(holds, code)| holds.select(b.u32(code as u32), rest))
}

/// `problem` if there is one, or else that of the next step.
fn unless<'b>(problem: Expr<'b>, next: impl FnOnce() -> Expr<'b>) -> Expr<'b> {
    problem.b.choose(problem.eq(0), || vec![next()], || vec![problem])[0]
}

/// A block with its arguments.
pub struct Block<'a, 'b> {
    /// Its place among the program's kernels.
    pub index: u32,
    pub kernel: &'a KernelInfo,
    pub literal: &'a Argument<'b>,
    pub local_sizes: Vec<Expr<'b>>,
}

/// What launches and markers share.
pub struct Command<'a, 'b> {
    queue: Expr<'b>,
    wait_count: Expr<'b>,
    waits: &'a Argument<'b>,
    event: &'a Argument<'b>,
}

impl<'a, 'b> Command<'a, 'b> {
    pub fn new(queue: &Argument<'b>, count: &Argument<'b>, waits: &'a Argument<'b>, event: &'a Argument<'b>) -> Self {
        Self { queue: queue.lane(0).to(Ty::I64), wait_count: count.lane(0).to(Ty::I32), waits, event }
    }

    /// Every child starts after its parent has ended, which all of the flags allow.
    pub fn launch(&self, range: &Argument<'b>, block: &Block<'_, 'b>) -> Result<Expr<'b>> {
        let (b, range) = (self.queue.b, NdRange::read(range)?);
        let (literal, others) = block.kernel.arguments.split_first().expect("a block has its literal");
        let locals: Vec<_> = others.iter().filter(|other| matches!(other.kind, ArgumentKind::Local { .. })).collect();
        if locals.len() != block.local_sizes.len() {
            invalid!("a block is not given one size for each of its `local` arguments");
        }
        let most = Word::at(area(b), MAX_LOCAL_BYTES).get().to(Ty::I64);
        let (mut any_empty, mut total) = (b.constant(Ty::Bool, 0), b.u64(0));
        for (local, &size) in locals.iter().zip(&block.local_sizes) {
            let slack = if let ArgumentKind::Local { align } = local.kind { u64::from(align) - 1 } else { 0 };
            (any_empty, total) = (any_empty | size.eq(0), ((total + slack) & !slack) + size.min(u32::MAX, false));
        }
        let problems =
            [(!range.is_valid(), INVALID_NDRANGE), (any_empty, INVALID_ARG_SIZE), (total.ugt(most), OUT_OF_RESOURCES)];
        let fill = |start: Expr<'b>| {
            let (access, arguments) = (Access::new(Space::Global, 8), start.offset(record::ARGUMENTS));
            Word::at(start, record::DIMENSIONS).set(range.dimensions);
            let parts = [
                (record::OFFSET, range.offset),
                (record::GLOBAL_SIZE, range.global),
                (record::LOCAL_SIZE, range.local),
            ];
            for (offset, sizes) in parts {
                sizes
                    .into_iter()
                    .zip(0..)
                    .for_each(|(size, axis)| b.store(access, start.offset(offset + 8 * axis), size));
            }
            let copy = Op::Copy(access, Access::new(block.literal.space, 4));
            b.emit(copy, Ty::Void, &[arguments, block.literal.lane(0), b.u64(literal.size.into())]);
            for (local, size) in locals.iter().zip(&block.local_sizes) {
                Word::at(arguments, local.offset).set(size.to(Ty::I32));
            }
        };
        Ok(self.append(first_of(&problems), block.index, record::ARGUMENTS + block.kernel.argument_bytes, fill))
    }

    fn for_each_wait(&self, visit: impl FnOnce(Expr<'b>, Expr<'b>)) {
        let b = self.queue.b;
        b.for_range(b.u32(0), self.wait_count, b.u32(1), |index| visit(index, self.wait(index)));
    }

    fn wait(&self, index: Expr<'b>) -> Expr<'b> {
        let pointer = self.waits.lane(0).offset(index.to(Ty::I64) * 8);
        index.b.load(Access::new(self.waits.space, 8), Ty::I64, pointer)
    }

    /// The word that counts the bytes in the queue, and the queue's size.
    fn queue_words(&self) -> (Word<'b>, Expr<'b>) {
        let entry = area(self.queue.b).offset((self.queue - 1) * 8);
        (Word::at(entry, QUEUES), Word::at(entry, QUEUES + 4).get())
    }

    fn check(&self) -> Expr<'b> {
        let (b, count) = (self.queue.b, self.wait_count);
        let problem = first_of(&[(!(self.queue - 1).ult(QUEUE_COUNT), INVALID_QUEUE)]);
        let problem = unless(problem, || {
            let mismatched = count.eq(0) ^ self.waits.lane(0).eq(0);
            let too_long = count.ugt(self.queue_words().1 >> 2);
            first_of(&[
                (self.queue_words().1.eq(0), INVALID_QUEUE),
                (mismatched, INVALID_EVENT_WAIT_LIST),
                (too_long, DEVICE_QUEUE_FULL),
            ])
        });
        let all_valid = || {
            let [_, valid] = b.repeat([b.u32(0), b.constant(Ty::Bool, 1)], |[index, _]| {
                let valid = events::is_valid(self.wait(index));
                (valid & (index + 1).ult(count), [index + 1, valid])
            });
            vec![first_of(&[(!valid, INVALID_EVENT_WAIT_LIST)])]
        };
        b.choose(problem.eq(0) & count.ne(0), all_valid, || vec![problem])[0]
    }

    /// Appends a record whose wait list starts at `waits_at`, unless there is a problem. Gives the call's result.
    fn append(&self, problem: Expr<'b>, kernel: u32, waits_at: u32, fill: impl FnOnce(Expr<'b>)) -> Expr<'b> {
        let (b, wants_event) = (self.queue.b, self.event.lane(0).ne(0));
        let bytes = (self.wait_count * 4 + (waits_at + 7)) & !7;
        let write = |event: Expr<'b>| {
            let start = area(b).offset(LOG).offset(Word::at(area(b), LOG_BYTES).add(bytes).to(Ty::I64));
            let head = [
                (record::BYTES, bytes),
                (record::KERNEL, b.u32(kernel)),
                (record::PARENT, b.emit(Op::LaunchNumber, Ty::I64, &[])),
                (record::QUEUE, self.queue),
                (record::EVENT, event),
                (record::WAIT_COUNT, self.wait_count),
            ];
            head.into_iter().for_each(|(offset, value)| Word::at(start, offset).set(value.to(Ty::I32)));
            fill(start);
            self.for_each_wait(|index, wait| {
                Word::at(start.offset(index.to(Ty::I64) * 4), waits_at).set(wait.to(Ty::I32))
            });
            // Last, since the event may replace one of the wait list.
            b.when(wants_event, || b.store(Access::new(self.event.space, 8), self.event.lane(0), event));
        };
        let problem = unless(unless(self.check(), || problem), || {
            let event = b.choose(wants_event, || vec![events::create(b)], || vec![b.u64(0)])[0];
            unless(first_of(&[(wants_event & event.eq(0), EVENT_ALLOCATION_FAILURE)]), || {
                let has_room = self.take_room(bytes);
                b.when(has_room, || write(event));
                b.when(!has_room, || events::count_references(event, -1));
                first_of(&[(!has_room, DEVICE_QUEUE_FULL)])
            })
        });
        (problem.eq(0) | Word::at(area(b), NAMES_CAUSES).get().ne(0)).select(problem, ENQUEUE_FAILURE)
    }

    fn take_room(&self, bytes: Expr<'b>) -> Expr<'b> {
        let (b, (used, size)) = (self.queue.b, self.queue_words());
        let fits = |before: Expr<'b>| !before.ugt(size) & !bytes.ugt(size - before);
        let take = || {
            let taken = fits(used.add(bytes));
            b.when(!taken, || _ = used.add(-bytes));
            vec![taken]
        };
        // A full queue's count stops, so that it cannot wrap round.
        b.choose(fits(used.load()), take, || vec![b.constant(Ty::Bool, 0)])[0]
    }
}
