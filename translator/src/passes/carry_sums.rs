//! Keeps a place that every round of a loop stores to, as in `c[i] += a[k]`, in a register: it is loaded once before
//! the loop, and where nothing else in the loop can see it, stored once after.
//! Requires: no calls, copies, fills or generic accesses.
//! Ensures:  no place is accessed that would not have been, and reducible flow stays so.

use rustc_hash::FxHashMap;

use crate::abi::Aliasing;
use crate::analysis::address::split_constant;
use crate::analysis::origins::{Origin, Origins};
use crate::analysis::rounds::Rounds;
use crate::ir::cfg::Cfg;
use crate::ir::{Access, Block, Builder, Edge, Expr, Function, Lanes, Mutability, Op, Space, Terminator, Ty, Value};

/// In one round. Each pair of them is compared.
const MOST_ACCESSES: usize = 64;

/// A load or a store of global or local memory.
#[derive(Clone, Copy)]
struct Touch {
    value: Value,
    pointer: Value,
    access: Access,
    ty: Ty,
    stores: bool,
}

struct Place {
    store: Touch,
    /// Whether its stores can wait until the loop has ended.
    is_unseen: bool,
}

/// Carries at most `most` places in one loop. Tells whether anything changed.
pub fn run(func: &mut Function, aliasing: Aliasing, most: usize) -> bool {
    let (cfg, mut origins) = (Cfg::of(func), Origins::new(func));
    let loops = cfg.order.iter().filter_map(|&header| Rounds::at(func, &cfg, header));
    let with_places = |rounds: Rounds| {
        let mut places = places(func, &rounds, &mut origins, aliasing)?;
        places.truncate(most);
        (!places.is_empty()).then_some((rounds, places))
    };
    let chosen: Vec<_> = loops.filter_map(with_places).collect();
    // Backwards, since one loop's header may be the block before the next, and then gets another exit.
    chosen.iter().rev().for_each(|(rounds, places)| carry(func, rounds, places));
    if !chosen.is_empty() {
        func.resolve_aliases();
    }
    !chosen.is_empty()
}

/// Gives nothing for a loop in which work-items may tell each other of their writes.
fn touches(func: &Function, body: Block) -> Option<Vec<Touch>> {
    let mut found = Vec::new();
    for &value in &func.blocks[body].insts {
        let inst = &func[value];
        let (access, ty, stores) = match inst.op {
            op if op.space() == Some(Space::Private) => continue,
            Op::Load(access) => (access, inst.ty, false),
            Op::Store(access) => (access, func[inst.args[1]].ty, true),
            op if op.is_pure() => continue,
            _ => return None,
        };
        if access.mutability == Mutability::Volatile || found.len() == MOST_ACCESSES {
            return None;
        }
        found.push(Touch { value, pointer: inst.args[0], access, ty, stores });
    }
    Some(found)
}

fn places(func: &Function, rounds: &Rounds, origins: &mut Origins, aliasing: Aliasing) -> Option<Vec<Place>> {
    let (all, mut places) = (touches(func, rounds.body)?, Vec::<Place>::new());
    for &store in all.iter().filter(|touch| touch.stores && rounds.is_invariant(touch.pointer)) {
        let is_same = |other: &Touch| store.is_same_as(other);
        let clashes: Vec<_> =
            all.iter().filter(|other| !is_same(other) && !store.misses(other, func, origins, aliasing)).collect();
        let is_loaded = all.iter().any(|other| is_same(other) && !other.stores);
        let is_new = !places.iter().any(|place| is_same(&place.store));
        if is_new && clashes.iter().all(|other| !other.stores) && (is_loaded || clashes.is_empty()) {
            places.push(Place { store, is_unseen: clashes.is_empty() });
        }
    }
    Some(places)
}

impl Touch {
    fn is_same_as(&self, other: &Self) -> bool {
        (self.pointer, self.access.space, self.ty) == (other.pointer, other.access.space, other.ty)
    }

    /// Whether the two share no byte, in any two rounds. `self` is at the same place in all.
    fn misses(&self, other: &Self, func: &Function, origins: &mut Origins, aliasing: Aliasing) -> bool {
        let [(base, own), (other_base, theirs)] = [self, other].map(|touch| split_constant(func, touch.pointer));
        if self.access.space != other.access.space || other.access.mutability == Mutability::ReadOnly {
            return true;
        } else if base == other_base {
            return own.saturating_add(self.ty.bytes().into()) <= theirs
                || theirs.saturating_add(other.ty.bytes().into()) <= own;
        }
        let is_own_object = |origin: &Origin| match origin {
            Origin::Argument(_) => aliasing == Aliasing::Absent || self.access.space == Space::Local,
            origin => matches!(origin, Origin::Variable(_)),
        };
        let [own, theirs] = [self, other].map(|touch| origins.of(touch.pointer));
        own.iter().chain(&*theirs).all(is_own_object) && own.iter().all(|origin| !theirs.contains(origin))
    }
}

fn carry(func: &mut Function, rounds: &Rounds, places: &[Place]) {
    let &Rounds { before, header, body, inward, .. } = rounds;
    rounds.hoist(func, places.iter().map(|place| place.store.pointer));
    let b = Builder::new(std::mem::take(func));
    let [entry, exit] = [(); 2].map(|()| b.add_block());
    let redirect = |from: Block, is_it: &dyn Fn(usize, &Edge) -> bool, to: Block| {
        let mut func = b.func_mut();
        let found = func.blocks[from].terminator.edges_mut().iter_mut().enumerate().find(|(at, edge)| is_it(*at, edge));
        std::mem::replace(found.expect("the loop has this edge").1, to.into())
    };
    let (first, onward) =
        (redirect(before, &|_, edge| edge.to == header, entry), redirect(header, &|at, _| at != inward, exit));

    // A loop that has no round may not touch the places.
    b.switch_to(entry);
    let has_rounds = test_with(&b, header, &first.args) ^ inward as u64;
    let load = |Place { store, .. }: &Place| b.load(store.access, store.ty, b.expr(store.pointer));
    let unknown = |place: &Place| b.leaf(Op::Undef, place.store.ty);
    let loaded = b.choose(has_rounds, || places.iter().map(load).collect(), || places.iter().map(unknown).collect());
    b.jump(header, &first.args.iter().map(|&arg| b.expr(arg)).chain(loaded).collect::<Vec<_>>());

    let carried: Vec<Expr> = places.iter().map(|place| b.add_param(header, place.store.ty)).collect();
    b.switch_to(exit);
    b.when(has_rounds, || {
        for (Place { store, .. }, &value) in places.iter().zip(&carried).filter(|(place, _)| place.is_unseen) {
            b.store(store.access, b.expr(store.pointer), value);
        }
    });
    b.terminate(Terminator::Jump(onward));

    let mut current: Lanes = carried.iter().map(|value| value.id).collect();
    *func = b.finish();
    for touch in touches(func, body).expect("they were found before") {
        let Some(at) = places.iter().position(|place| place.store.is_same_as(&touch)) else { continue };
        match touch.stores {
            true => current[at] = func[touch.value].args[1],
            false => func.alias(touch.value, current[at]),
        }
        if !touch.stores || places[at].is_unseen {
            func.blocks[body].insts.retain(|&value| value != touch.value);
        }
    }
    func.blocks[body].terminator.edges_mut()[0].args.extend(current);
}

/// The condition of `header`, if its parameters were `arguments`.
fn test_with<'b>(b: &'b Builder, header: Block, arguments: &[Value]) -> Expr<'b> {
    let data = b.func().blocks[header].clone();
    let mut copies: FxHashMap<Value, Value> = data.params.iter().copied().zip(arguments.iter().copied()).collect();
    for value in data.insts {
        let inst = b.func()[value].clone();
        let args: Lanes = inst.args.iter().map(|arg| *copies.get(arg).unwrap_or(arg)).collect();
        copies.insert(value, b.emit_ids(inst.op, inst.ty, &args).id);
    }
    let test = data.terminator.operands()[0];
    b.expr(*copies.get(&test).unwrap_or(&test))
}
