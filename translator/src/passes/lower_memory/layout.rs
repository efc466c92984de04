//! Gives addresses to local variables and private slots.

use std::collections::{BTreeMap, BTreeSet};

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;

use crate::analysis::origins::{Origin, Origins};
use crate::ir::{Function, Op, Slot, SlotId, Space, Ty, Value, VariableId, Variables};

/// A narrow array up to this many elements gets a word for each, which saves shifts and masks.
const WIDENED_ARRAY_LIMIT: u64 = 64;

/// The slots that one pointer may point into share an array.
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
        Slot { size: size.try_into().unwrap_or(u32::MAX), align: stride.max(4) }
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
        let (mut groups, accesses) = group_slots(func);
        let mut members: BTreeMap<usize, Vec<SlotId>> = BTreeMap::new();
        used.iter().for_each(|&slot| members.entry(groups.find(slot)).or_default().push(SlotId::new(slot)));
        let mut types: BTreeMap<usize, Option<Ty>> = BTreeMap::new();
        for &(value, member) in &accesses {
            let inst = &func[value];
            let ty = inst.args.get(1).map_or(inst.ty, |&stored| func[stored].ty);
            let aligned = matches!(inst.op, Op::Load(access) | Op::Store(access) if access.align >= ty.bytes());
            let agreed = types.entry(groups.find(member)).or_insert(Some(ty));
            *agreed = agreed.filter(|&agreed| agreed == ty && aligned);
            members.entry(groups.find(member)).or_default();
        }
        let mut array_of_group = BTreeMap::new();
        let mut end: u64 = 0;
        for (group, slots) in members {
            let base = end.next_multiple_of(16);
            end = base;
            for slot in slots {
                self.slot_addresses[slot] = end.next_multiple_of(func.slots[slot].align.max(8).into());
                end = self.slot_addresses[slot] + u64::from(func.slots[slot].size);
            }
            if let Some(uniform) = types.get(&group) {
                let size = end - base;
                let uniform =
                    uniform.filter(|ty| ty.bytes() >= 4 || size <= WIDENED_ARRAY_LIMIT * u64::from(ty.bytes()));
                array_of_group.insert(group, self.arrays.push(Array { base, size, uniform }));
            }
        }
        self.array_of =
            accesses.into_iter().map(|(value, member)| (value, array_of_group[&groups.find(member)])).collect();
    }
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
