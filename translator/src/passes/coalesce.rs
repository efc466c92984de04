//! Merges neighbouring loads, and neighbouring stores, of global and local memory into accesses of up to 16 bytes.
//! This restores the source's vector accesses, and finds others.
//! Requires: no calls, copies, fills or generic accesses.
//! Ensures:  a merged access is naturally aligned, and has two or four words.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::analysis::address::split_constant;
use crate::ir::cfg::reverse_postorder;
use crate::ir::{Access, Builder, Expr, Function, Inst, Mutability, Op, Space, Ty, Value};

#[derive(Clone, Copy)]
struct Member {
    value: Value,
    /// Its position in the block.
    position: usize,
    offset: i64,
    size: u32,
    access: Access,
}

/// Accesses that become one: a load where the first was, or a store where the last was.
struct Chunk {
    /// In order of offset. The first is aligned to `size`.
    members: Vec<Member>,
    size: u32,
}

pub fn run(func: &mut Function) {
    let mut chunks = Vec::new();
    for block in reverse_postorder(func) {
        for run in runs(func, &func.blocks[block].insts) {
            // Three words are one load, too. Global memory ends at no address that is less aligned.
            let is_global_load = matches!(func[run[0].value].op, Op::Load(Access { space: Space::Global, .. }));
            cut(run, if is_global_load { 4 } else { 0 }, &mut chunks);
        }
    }
    let chunk_of: FxHashMap<Value, &Chunk> =
        chunks.iter().flat_map(|chunk| chunk.members.iter().map(move |member| (member.value, chunk))).collect();
    let mut parts: FxHashMap<Value, Value> = FxHashMap::default();
    func.rewrite(|b, value, inst| {
        let chunk = chunk_of.get(&value)?;
        if let Op::Store(_) = inst.op {
            parts.insert(value, inst.args[1]);
            chunk.store(b, value, inst, &parts);
            return Some(b.void());
        }
        if !parts.contains_key(&value) {
            chunk.load(b, value, inst, &mut parts);
        }
        Some(b.expr(parts[&value]))
    });
}

/// The sets of loads, or of stores, at constant distances from one pointer, that nothing between them disturbs.
fn runs(func: &Function, insts: &[Value]) -> Vec<Vec<Member>> {
    let mut done = Vec::new();
    // For each address space, and for read-only memory.
    let mut loads: [BTreeMap<Value, Vec<Member>>; 3] = Default::default();
    let mut stores: [(Value, Vec<Member>); 2] = Default::default();
    for (position, &value) in insts.iter().enumerate() {
        let inst = &func[value];
        let (access, ty) = match inst.op {
            _ if inst.op.space() == Some(Space::Private) => continue,
            Op::Load(access) if access.mutability != Mutability::Volatile => (access, inst.ty),
            Op::Store(access) if access.mutability != Mutability::Volatile => (access, func[inst.args[1]].ty),
            op => {
                if op.has_effect() {
                    done.extend(loads.iter_mut().flat_map(|open| std::mem::take(open).into_values()));
                    done.extend(stores.iter_mut().map(|open| std::mem::take(&mut open.1)));
                }
                continue;
            }
        };
        let (base, offset) = split_constant(func, inst.args[0]);
        let member = Member { value, position, offset, size: ty.bytes(), access };
        let class =
            if access.mutability == Mutability::ReadOnly { 2 } else { usize::from(access.space == Space::Local) };
        if let Op::Load(_) = inst.op {
            done.extend(stores.get_mut(class).map(|open| std::mem::take(&mut open.1)));
            loads[class].entry(base).or_default().push(member);
        } else {
            done.extend(std::mem::take(&mut loads[class]).into_values());
            let (open_base, open) = &mut stores[class];
            let overlaps = |other: &Member| other.offset < member.end() && member.offset < other.end();
            if *open_base != base || open.len() >= 256 || open.iter().any(overlaps) {
                done.push(std::mem::take(open));
            }
            *open_base = base;
            open.push(member);
        }
    }
    done.extend(loads.into_iter().flat_map(BTreeMap::into_values).chain(stores.map(|open| open.1)));
    done.retain(|run| run.len() > 1);
    done
}

impl Member {
    fn end(&self) -> i64 {
        self.offset.saturating_add(self.size.into())
    }
}

/// Finds the largest aligned chunks that `run` covers without gaps. One may take `spare` bytes more at its end.
fn cut(mut run: Vec<Member>, spare: i64, chunks: &mut Vec<Chunk>) {
    run.sort_by_key(|member| member.offset);
    let Some(anchor) = run.iter().copied().max_by_key(|member| member.access.align) else { return };
    let mut rest = &run[..];
    while let [first, ..] = rest {
        let align = first.access.align.max(anchor.access.at(first.offset.wrapping_sub(anchor.offset) as u64).align);
        let tiling = |size: u32| {
            let mut end = first.offset;
            let adjacent = rest.iter().take_while(|member| {
                let fits = member.offset == end && member.end() - first.offset <= size.into();
                let natural = fits && (member.offset - first.offset) % i64::from(member.size) == 0;
                end = if natural { member.end() } else { end };
                natural
            });
            let count = adjacent.count();
            let lacking = i64::from(size) - (end - first.offset);
            (count > 1 && (lacking == 0 || (size == 16 && lacking == spare))).then_some((count, size))
        };
        let (count, size) = [16, 8, 4, 2].into_iter().filter(|&size| size <= align).find_map(tiling).unwrap_or((1, 0));
        chunks.extend((count > 1).then(|| Chunk { members: rest[..count].to_vec(), size }));
        rest = &rest[count..];
    }
}

impl Chunk {
    /// The chunk's access and address, from those of its member `value`.
    fn start<'b>(&self, b: &'b Builder, value: Value, inst: &Inst) -> (Access, Expr<'b>) {
        let distance =
            self.members.iter().find(|member| member.value == value).map_or(0, |member| self.distance(member));
        (Access { align: self.size, ..self.members[0].access }, b.expr(inst.args[0]).offset(-i64::from(distance)))
    }

    fn distance(&self, member: &Member) -> u32 {
        (member.offset - self.members[0].offset) as u32
    }

    fn load(&self, b: &Builder, value: Value, inst: &Inst, results: &mut FxHashMap<Value, Value>) {
        let (access, pointer) = self.start(b, value, inst);
        let words: Vec<Expr> = if self.size <= 4 {
            vec![b.load(access, Ty::int(self.size), pointer)]
        } else {
            let tuple = b.load(access, Ty::Tuple, pointer);
            (0..self.size / 4).map(|index| tuple.extract(index, Ty::I32)).collect()
        };
        for member in &self.members {
            let (ty, distance) = (b.expr(member.value).ty(), self.distance(member));
            let word = &words[distance as usize / 4..];
            let result = if member.size == 8 { Expr::join(&word[..2], ty) } else { word[0].slice(distance % 4, ty) };
            results.insert(member.value, result.id);
        }
    }

    fn store(&self, b: &Builder, value: Value, inst: &Inst, stored: &FxHashMap<Value, Value>) {
        if self.members.iter().max_by_key(|member| member.position).is_none_or(|last| last.value != value) {
            return;
        }
        let (access, pointer) = self.start(b, value, inst);
        let mut args = vec![pointer];
        for word in self.members.chunk_by(|x, y| self.distance(x) / 4 == self.distance(y) / 4) {
            let parts: Vec<Expr> = word.iter().map(|member| b.expr(stored[&member.value])).collect();
            match word[0].size {
                8 => args.extend(Expr::reinterpret(&parts, Ty::I32)),
                _ => args.push(Expr::join(&parts, Ty::int(self.size.min(4)))),
            }
        }
        b.emit(Op::Store(access), Ty::Void, &args);
    }
}
