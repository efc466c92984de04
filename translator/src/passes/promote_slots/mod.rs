//! Turns private memory that is only accessed at constant offsets into SSA values, whatever types it is accessed as.
//! Requires: constant offsets folded; no vector accesses.
//! Ensures:  a promoted slot has size 0, and nothing accesses it.

mod cells;

use index_vec::{IndexVec, index_vec};

use self::cells::{Cells, Use, pieces};
use crate::analysis::address::split_constant;
use crate::ir::cfg::reverse_postorder;
use crate::ir::{Access, Builder, Expr, Function, Inst, Op, SlotId, Ty, Value, ssa};

/// The largest slot that is split, and the largest that is split although it is copied or filled as a whole.
const SLOT_LIMIT: u32 = 1 << 16;
/// Large enough for any struct that a kernel takes by value.
const COPIED_SLOT_LIMIT: u32 = 4096;

/// A position in a slot.
#[derive(Clone, Copy)]
struct Place {
    slot: SlotId,
    offset: i64,
}

fn place(func: &Function, pointer: Value) -> Option<Place> {
    let (base, offset) = split_constant(func, pointer);
    if let Op::Slot(slot) = func[base].op { Some(Place { slot, offset }) } else { None }
}

/// Tells whether any slot went away.
pub fn run(func: &mut Function) -> bool {
    if func.slots.iter().all(|slot| slot.size == 0) {
        return false;
    }
    let mut types = Vec::new();
    let cells: IndexVec<SlotId, Option<Cells>> = (find_uses(func).into_iter().zip(&func.slots))
        .map(|(uses, slot)| Some(Cells::new(&uses?, slot.size, &mut types)))
        .collect();
    func.slots.iter_mut().zip(&cells).filter(|(_, cells)| cells.is_some()).for_each(|(slot, _)| slot.size = 0);
    if cells.iter().all(Option::is_none) {
        return false;
    }
    func.rewrite(|b, _, inst| replace(b, &cells, inst));
    ssa::promote(func, &types);
    true
}

/// How each slot is used, or `None` if it must stay in memory.
fn find_uses(func: &Function) -> IndexVec<SlotId, Option<Use>> {
    let mut uses: IndexVec<SlotId, Option<Use>> = index_vec![None; func.slots.len()];
    for (id, _) in func.slots.iter_enumerated().filter(|(_, slot)| (1..=SLOT_LIMIT).contains(&slot.size)) {
        uses[id] = Some(Use::default());
    }
    let mut copies = Vec::new();
    for data in reverse_postorder(func).into_iter().map(|block| &func.blocks[block]) {
        for inst in data.insts.iter().map(|&value| &func[value]) {
            for (index, at) in inst.args.iter().enumerate().filter_map(|(index, &arg)| Some((index, place(func, arg)?)))
            {
                let size = func.slots[at.slot].size;
                let fits = |bytes: u64| at.offset >= 0 && (at.offset as u64).saturating_add(bytes) <= size.into();
                let scalar =
                    if let (Op::Store(_), [_, value]) = (inst.op, &inst.args[..]) { func[*value].ty } else { inst.ty };
                let length = inst.args.get(2).and_then(|&length| func.as_constant(length));
                match (inst.op, index, &mut uses[at.slot]) {
                    (Op::PtrAdd, 0, _)
                        if func[inst.args[0]].op.is_leaf() && func.as_constant(inst.args[1]).is_some() => {}
                    (Op::Load(_) | Op::Store(_), 0, Some(slot)) if fits(scalar.bytes().into()) => {
                        slot.add(at.offset, scalar)
                    }
                    (Op::Copy(..) | Op::Fill(_), 0 | 1, Some(slot))
                        if size <= COPIED_SLOT_LIMIT && length.is_some_and(fits) =>
                    {
                        slot.whole = true;
                        copies.extend(place(func, inst.args[1]).filter(|_| index == 0).map(|from| (at, from, length)));
                    }
                    (.., slot) => *slot = None,
                }
            }
        }
        data.terminator.values().filter_map(|value| place(func, value)).for_each(|at| uses[at.slot] = None);
    }
    // Slots that are copied to each other are cut alike, so that the copy moves whole values.
    for &(first, second, length) in copies.iter().chain(copies.iter().rev()) {
        for (to, from) in [(first, second), (second, first)] {
            let shared = uses[from.slot].iter().flat_map(|from_use| from_use.within(from.offset, length.unwrap_or(0)));
            for (offset, ty) in shared.collect::<Vec<_>>() {
                uses[to.slot].iter_mut().for_each(|to_use| to_use.add(offset - from.offset + to.offset, ty));
            }
        }
    }
    uses
}

/// One end of a transfer: a slot's cells, or memory.
enum End<'a, 'b> {
    Cells(&'a Cells, u32),
    Memory(Access, Expr<'b>),
}

impl<'b> End<'_, 'b> {
    fn read(&self, b: &'b Builder, offset: u32, ty: Ty) -> Expr<'b> {
        match *self {
            End::Cells(cells, start) => cells.read(b, start + offset, ty),
            End::Memory(access, pointer) => b.load(access.at(offset.into()), ty, pointer.offset(offset)),
        }
    }

    fn write(&self, offset: u32, value: Expr<'b>) {
        match *self {
            End::Cells(cells, start) => cells.write(start + offset, value),
            End::Memory(access, pointer) => value.b.store(access.at(offset.into()), pointer.offset(offset), value),
        }
    }

    /// The offsets and types in which the first `length` bytes are best moved.
    fn partition(&self, length: u32) -> Option<Vec<(u32, Ty)>> {
        let End::Cells(cells, start) = *self else { return None };
        let parts = cells.overlapping(start, length).flat_map(|(cell, range)| {
            let whole = range.len() == cell.ty.bytes() as usize;
            pieces(range).map(move |(offset, ty)| (offset - start, if whole { cell.ty } else { ty }))
        });
        Some(parts.collect())
    }
}

fn replace<'b>(b: &'b Builder, cells: &IndexVec<SlotId, Option<Cells>>, inst: &Inst) -> Option<Expr<'b>> {
    let arg = |index: usize| b.expr(inst.args[index]);
    let promoted = |index: usize| {
        let at = place(&b.func(), inst.args[index])?;
        Some(End::Cells(cells[at.slot].as_ref()?, at.offset as u32))
    };
    let end = |index: usize, access: Access| promoted(index).unwrap_or(End::Memory(access, arg(index)));
    match inst.op {
        Op::Load(_) => return Some(promoted(0)?.read(b, 0, inst.ty)),
        Op::Store(_) => promoted(0)?.write(0, arg(1)),
        Op::Copy(to, from) => {
            let (to, from, length) = (end(0, to), end(1, from), arg(2).constant()? as u32);
            for (offset, ty) in to.partition(length).or_else(|| from.partition(length))? {
                to.write(offset, from.read(b, offset, ty));
            }
        }
        Op::Fill(_) => {
            let to = promoted(0)?;
            for (offset, ty) in to.partition(arg(2).constant()? as u32)? {
                to.write(offset, arg(1).repeat_byte(ty));
            }
        }
        _ => return None,
    }
    Some(b.void())
}
