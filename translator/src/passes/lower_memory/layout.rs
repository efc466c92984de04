//! Gives addresses to local variables and private slots.

use std::collections::{BTreeMap, BTreeSet};

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;

use super::lives::{self, Life, hull};
use crate::analysis::origins::{Origin, Origins};
use crate::ir::{Function, Op, Slot, SlotId, Space, Ty, Value, VariableId, Variables};

/// A narrow array up to this many elements gets a word for each, which saves shifts and masks.
const WIDENED_ARRAY_LIMIT: u64 = 64;

/// Up to this much in all, and below this size each, arrays keep their own memory. A driver puts one into registers if
/// unrolling makes all its indices constant, and could not if another shared it.
const UNSHARED_BYTES: u64 = 1024;
const LEAST_SHARED_BYTES: u64 = 128;

/// The slots that one pointer may point into, one after the other.
struct Group {
    /// Each with its offset.
    slots: Vec<(SlotId, u64)>,
    accesses: Vec<Value>,
    size: u64,
    align: u64,
    /// As [`Array::uniform`].
    uniform: Option<Ty>,
    life: Life,
}

/// It holds one group, or several whose lives do not overlap.
pub struct Array {
    /// The private address of its first byte.
    pub base: u64,
    pub size: u64,
    /// The type of every access to it, if they agree. Otherwise it holds words.
    pub uniform: Option<Ty>,
}

impl Array {
    pub fn storage(&self) -> Slot {
        let stride = self.uniform.map_or(4, Ty::bytes);
        let size = self.size.div_ceil(stride.into()).max(1) * u64::from(stride.max(4));
        Slot::new(size.try_into().unwrap_or(u32::MAX), stride.max(4))
    }
}

pub struct Layout {
    pub local_offsets: BTreeMap<VariableId, u64>,
    pub local_bytes: u64,
    pub slot_addresses: IndexVec<SlotId, u64>,
    pub arrays: IndexVec<SlotId, Array>,
    /// The array of each private load and store.
    pub array_of: FxHashMap<Value, SlotId>,
}

impl Layout {
    pub fn of(func: &Function, variables: &Variables) -> Self {
        let mut layout = Self {
            local_offsets: BTreeMap::new(),
            local_bytes: 0,
            slot_addresses: index_vec![0; func.slots.len()],
            arrays: IndexVec::new(),
            array_of: FxHashMap::default(),
        };
        let (mut locals, mut slots) = (BTreeSet::new(), BTreeSet::new());
        for value in func.uses() {
            match func[value].op {
                Op::Variable(id) if variables.list[id].space == Space::Local => drop(locals.insert(id)),
                Op::Slot(id) => drop(slots.insert(id.index())),
                _ => {}
            }
        }
        layout.place_locals(locals.into_iter().collect(), variables);
        layout.place_slots(func, &slots);
        layout
    }

    /// Arrays start on 16 bytes: kernels cast them to vector pointers, and the driver can merge accesses to them.
    fn place_locals(&mut self, mut locals: Vec<VariableId>, variables: &Variables) {
        let align = |id: VariableId| {
            let variable = &variables.list[id];
            if variable.size >= 16 { variable.align.max(16) } else { variable.align }
        };
        locals.sort_by_key(|&id| std::cmp::Reverse(align(id)));
        for id in locals {
            let offset = self.local_bytes.next_multiple_of(align(id).into());
            self.local_offsets.insert(id, offset);
            self.local_bytes = offset + u64::from(variables.list[id].size);
        }
    }

    fn place_slots(&mut self, func: &Function, used: &BTreeSet<usize>) {
        let mut end: u64 = 0;
        for sharers in share(groups(func, used)) {
            let base = end.next_multiple_of(sharers.iter().map(|group| group.align).fold(16, u64::max));
            let size = sharers.iter().map(|group| group.size).max().unwrap_or(0);
            end = base + size;
            for &(slot, offset) in sharers.iter().flat_map(|group| &group.slots) {
                self.slot_addresses[slot] = base + offset;
            }
            if !sharers[0].accesses.is_empty() {
                let uniform = sharers[0].uniform.filter(|&ty| {
                    let is_short = ty.bytes() >= 4 || size <= WIDENED_ARRAY_LIMIT * u64::from(ty.bytes());
                    is_short && sharers.iter().all(|group| group.uniform == Some(ty))
                });
                let array = self.arrays.push(Array { base, size, uniform });
                self.array_of.extend(sharers.iter().flat_map(|group| &group.accesses).map(|&access| (access, array)));
            }
        }
    }
}

fn groups(func: &Function, used: &BTreeSet<usize>) -> Vec<Group> {
    let (mut sets, accesses) = group_slots(func);
    let mut members: BTreeMap<usize, (Vec<SlotId>, Vec<Value>)> = BTreeMap::new();
    used.iter().for_each(|&slot| members.entry(sets.find(slot)).or_default().0.push(SlotId::new(slot)));
    accesses.into_iter().for_each(|(value, member)| members.entry(sets.find(member)).or_default().1.push(value));
    let (positions, observed) = (lives::positions(func), Origins::new(func).observed());
    let aligned_type = |&value: &Value| {
        let inst = &func[value];
        let ty = inst.args.get(1).map_or(inst.ty, |&stored| func[stored].ty);
        matches!(inst.op, Op::Load(access) | Op::Store(access) if access.align >= ty.bytes()).then_some(ty)
    };
    let group = |(slots, accesses): (Vec<SlotId>, Vec<Value>)| {
        // Two arrays that are in scope together must not be seen to have one address.
        let is_observed = slots.iter().any(|&slot| observed.binary_search(&Origin::Slot(slot)).is_ok());
        let used_at = accesses.iter().map(|&value| positions[value]..positions[value] + 1);
        let life = Life {
            calls: hull(slots.iter().map(|&slot| func.slots[slot].calls).map(|(start, end)| start..end)),
            positions: if is_observed { 0..u32::MAX } else { hull(used_at) },
        };
        let uniform = accesses.iter().map(aligned_type).reduce(|x, y| x.filter(|_| x == y)).flatten();
        let mut group = Group { slots: Vec::new(), accesses, size: 0, align: 8, uniform, life };
        for slot in slots {
            let Slot { size, align, .. } = func.slots[slot];
            let offset = group.size.next_multiple_of(align.max(8).into());
            group.slots.push((slot, offset));
            (group.size, group.align) = (offset + u64::from(size), group.align.max(align.into()));
        }
        group
    };
    members.into_values().map(group).collect()
}

/// Deals the groups out to arrays.
fn share(groups: Vec<Group>) -> Vec<Vec<Group>> {
    let is_crowded = groups.iter().map(|group| group.size).sum::<u64>() > UNSHARED_BYTES;
    let may_share = |group: &Group| is_crowded && group.size >= LEAST_SHARED_BYTES && !group.accesses.is_empty();
    let (mut large, small): (Vec<_>, Vec<_>) = groups.into_iter().partition(may_share);
    large.sort_by_key(|group| std::cmp::Reverse(group.size));
    let mut arrays: Vec<Vec<Group>> = Vec::new();
    for group in large {
        match arrays.iter_mut().find(|array| !array.iter().any(|other| other.life.overlaps(&group.life))) {
            Some(array) => array.push(group),
            None => arrays.push(vec![group]),
        }
    }
    small.into_iter().map(|group| vec![group]).chain(arrays).collect()
}

/// Union-find over slots. The last element stands for pointers of unknown origin.
struct Groups(Vec<usize>);

impl Groups {
    fn find(&mut self, mut member: usize) -> usize {
        while self.0[member] != member {
            self.0[member] = self.0[self.0[member]];
            member = self.0[member];
        }
        member
    }

    /// Joins the slots among `origins` with `first`.
    fn join(&mut self, first: usize, origins: &[Origin]) {
        for &origin in origins {
            if let Origin::Slot(slot) = origin {
                let (from, to) = (self.find(slot.index()), self.find(first));
                self.0[from] = to;
            }
        }
    }
}

/// The groups, and a member of the group of each private access.
fn group_slots(func: &Function) -> (Groups, Vec<(Value, usize)>) {
    let unknown = func.slots.len();
    let mut groups = Groups((0..=unknown).collect());
    let mut origins = Origins::new(func);
    let mut accesses = Vec::new();
    for value in func.instructions().filter(|&value| func[value].op.space() == Some(Space::Private)) {
        let known = origins.of(func[value].args[0]);
        let member = match known[0] {
            Origin::Slot(slot) if !known.contains(&Origin::Unknown) => slot.index(),
            _ => unknown,
        };
        groups.join(member, &known);
        accesses.push((value, member));
    }
    if accesses.iter().any(|&(_, member)| member == unknown) {
        groups.join(unknown, &origins.escaped());
    }
    (groups, accesses)
}
