//! Pipes, under the names that clang gives their functions. [`crate::abi::pipe`] has the layout.
//!
//! No one reads a pipe while a kernel writes it, nor the other way round. So a reservation takes effect at once, and
//! committing it has nothing left to do.

use super::sub_group::SubGroups;
use super::word::Word;
use super::work_group::broadcast;
use super::work_item::local_linear_id;
use super::{Argument, Call, Context, Expansion};
use crate::abi::pipe::*;
use crate::error::{Result, invalid};
use crate::ir::{Access, AtomicOp, Expr, Op, Space, Ty};

/// The high half of a valid reservation. The low half is the number of its first packet.
const VALID: u32 = 1;

pub fn expand<'b>(cx: Context<'b>, call: &Call<'_, 'b>) -> Expansion<'b> {
    if call.name == "is_valid_reserve_id" {
        return Ok(Some(vec![is_valid(call.scalar(0)?).to(call.ty)]));
    }
    let Some(name) = call.name.strip_prefix("__").filter(|name| name.contains("_pipe")) else { return Ok(None) };
    let (b, pipe) = (cx.b, || Pipe::of(call, name.contains("write")));
    let result = match name {
        "read_pipe_2" | "write_pipe_2" => pipe()?.transfer(pipe()?.reserve(b.u32(1)), b.u32(0), call.arg(1)?),
        "read_pipe_4" | "write_pipe_4" => pipe()?.transfer(call.scalar(1)?, call.scalar(2)?, call.arg(3)?),
        "reserve_read_pipe" | "reserve_write_pipe" => pipe()?.reserve(call.scalar(1)?),
        "work_group_reserve_read_pipe" | "work_group_reserve_write_pipe" => {
            let leads = local_linear_id(b).eq(0);
            broadcast(cx, pipe()?.reserve_if(leads, call.scalar(1)?), leads)?
        }
        "sub_group_reserve_read_pipe" | "sub_group_reserve_write_pipe" => {
            let groups = SubGroups::of(cx, call)?;
            groups.first(pipe()?.reserve_if(groups.lane().eq(0), call.scalar(1)?))
        }
        "get_pipe_max_packets_ro" | "get_pipe_max_packets_wo" => pipe()?.word(CAPACITY).get(),
        "get_pipe_num_packets_ro" | "get_pipe_num_packets_wo" => {
            pipe()?.word(FILLED).load().max(0, true).min(pipe()?.word(CAPACITY).get(), true)
        }
        _ if name.ends_with("commit_read_pipe") || name.ends_with("commit_write_pipe") => return Ok(Some(Vec::new())),
        _ => return Ok(None),
    };
    Ok(Some(vec![result]))
}

fn is_valid(reservation: Expr) -> Expr {
    reservation.high().eq(VALID)
}

#[derive(Clone, Copy)]
struct Pipe<'b> {
    header: Expr<'b>,
    writes: bool,
    packet_bytes: u32,
    align: u32,
}

impl<'b> Pipe<'b> {
    /// Each function takes the pipe first, and the size and alignment of a packet last.
    fn of(call: &Call<'_, 'b>, writes: bool) -> Result<Self> {
        let [pipe, .., size, align] = &call.args[..] else { invalid!("`{}` needs more arguments", call.name) };
        let (Some(size), Some(align)) = (size.lane(0).constant(), align.lane(0).constant()) else {
            invalid!("the size and alignment of a pipe's packets are not constants")
        };
        let align = 1 << (size | align | u64::from(HEADER_BYTES)).trailing_zeros();
        Ok(Self { header: pipe.lane(0), writes, packet_bytes: size as u32, align })
    }

    fn word(self, offset: u32) -> Word<'b> {
        Word::at(self.header, offset)
    }

    fn reserve(self, count: Expr<'b>) -> Expr<'b> {
        self.reserve_if(self.header.b.constant(Ty::Bool, 1), count)
    }

    fn reserve_if(self, wanted: Expr<'b>, count: Expr<'b>) -> Expr<'b> {
        let (b, capacity) = (self.header.b, self.word(CAPACITY).get());
        // Larger packets than the pipe was made for would leave its memory.
        let possible = wanted & !count.ugt(capacity) & !self.word(PACKET_BYTES).get().ult(self.packet_bytes);
        let taken = b.choose(possible, || vec![self.take(count, capacity)], || vec![possible.lit(0)])[0];
        let cursor = self.word(if self.writes { WRITTEN } else { READ });
        b.choose(taken, || vec![cursor.add(count).concat(b.u32(VALID))], || vec![b.u64(0)])[0]
    }

    /// Counts `count` packets in or out, and gives whether that was possible.
    fn take(self, count: Expr<'b>, capacity: Expr<'b>) -> Expr<'b> {
        let (b, filled) = (self.header.b, self.word(FILLED));
        let change = if self.writes { count } else { -count };
        let allows = |before: Expr<'b>| if self.writes { before.le(capacity - count) } else { before.ge(count) };
        // A single packet overshoots only a pipe that refuses everyone, so it needs no loop.
        let one = || {
            let done = allows(filled.add(change));
            b.when(!done, || _ = filled.add(-change));
            vec![done]
        };
        let many = || {
            let first = filled.load();
            let [before] = b.repeat([first], |[expected]| {
                let swap = || vec![filled.atomic(AtomicOp::CompareExchange, &[expected + change, expected])];
                let found = b.choose(allows(expected), swap, || vec![expected])[0];
                (found.ne(expected), [found])
            });
            vec![allows(before)]
        };
        b.choose(count.eq(1), one, many)[0]
    }

    /// Copies one packet of a reservation, and gives 0 or -1.
    fn transfer(self, reservation: Expr<'b>, index: Expr<'b>, other: &Argument<'b>) -> Expr<'b> {
        let (b, valid) = (self.header.b, is_valid(reservation));
        b.when(valid, || {
            let place = (reservation.to(Ty::I32) + index) & self.word(INDEX_MASK).get();
            let packet = self.header.offset(HEADER_BYTES).offset(place.to(Ty::I64) * self.packet_bytes);
            let mut ends = [(Space::Global, packet), (other.space, other.lane(0))];
            ends.rotate_left(usize::from(!self.writes));
            let [to, from] = ends.map(|(space, _)| Access::new(space, self.align));
            b.emit(Op::Copy(to, from), Ty::Void, &[ends[0].1, ends[1].1, b.u64(self.packet_bytes.into())]);
        });
        valid.select(b.u32(0), -1)
    }
}
