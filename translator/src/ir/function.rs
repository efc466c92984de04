//! Functions, blocks and instructions.

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;

use super::cfg::reverse_postorder;
use super::{Block, Builder, Expr, FunctionId, Lanes, Op, SlotId, Ty, Value};

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Inst {
    pub op: Op,
    pub ty: Ty,
    pub args: Lanes,
}

impl Clone for Inst {
    /// A `SmallVec` clones one element at a time, which took a seventh of all translation time.
    fn clone(&self) -> Self {
        Self { args: Lanes::from_slice(&self.args), ..*self }
    }
}

/// A branch's target, with the values for its parameters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edge {
    pub to: Block,
    pub args: Lanes,
}

impl From<Block> for Edge {
    fn from(to: Block) -> Self {
        Self { to, args: Lanes::new() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Terminator {
    Jump(Edge),
    /// The edge for true, then the one for false.
    Branch(Value, [Edge; 2]),
    /// One edge per case, then the default.
    Switch(Value, Vec<u64>, Vec<Edge>),
    Return(Vec<Value>),
    #[default]
    Unreachable,
}

impl Terminator {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_ref(edge),
            Self::Branch(_, edges) => edges,
            Self::Switch(_, _, edges) => edges,
            Self::Return(_) | Self::Unreachable => &[],
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        self.parts_mut().1
    }

    /// The values that the terminator itself uses, without those that its edges pass on.
    pub fn operands(&self) -> &[Value] {
        match self {
            Self::Branch(value, _) | Self::Switch(value, ..) => std::slice::from_ref(value),
            Self::Return(values) => values,
            Self::Jump(_) | Self::Unreachable => &[],
        }
    }

    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.operands().iter().chain(self.edges().iter().flat_map(|edge| &edge.args)).copied()
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let (operands, edges) = self.parts_mut();
        operands.iter_mut().chain(edges.iter_mut().flat_map(|edge| &mut edge.args))
    }

    /// The index of the edge that is taken when the operand has these bits.
    pub fn taken(&self, bits: u64) -> usize {
        match self {
            Self::Branch(..) => usize::from(bits == 0),
            Self::Switch(_, cases, _) => cases.iter().position(|&case| case == bits).unwrap_or(cases.len()),
            _ => 0,
        }
    }

    fn parts_mut(&mut self) -> (&mut [Value], &mut [Edge]) {
        match self {
            Self::Jump(edge) => (&mut [], std::slice::from_mut(edge)),
            Self::Branch(value, edges) => (std::slice::from_mut(value), edges),
            Self::Switch(value, _, edges) => (std::slice::from_mut(value), edges),
            Self::Return(values) => (values, &mut []),
            Self::Unreachable => (&mut [], &mut []),
        }
    }
}

/// What the source asked for a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unroll {
    Full,
    Never,
    By(u32),
}

/// Where the construct that a block heads ends, in structured control flow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Merge {
    Selection(Block),
    Loop { exit: Block, latch: Block },
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub params: Lanes,
    pub insts: Vec<Value>,
    pub terminator: Terminator,
    /// The hint for the loop that this block heads.
    pub unroll: Option<Unroll>,
    pub merge: Option<Merge>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub size: u32,
    pub align: u32,
    /// Inlined calls are numbered so that those within another lie within its range. A slot lives only during its own
    /// call, whose range this is.
    pub calls: (u32, u32),
}

impl Slot {
    /// The range of the function itself.
    pub const THROUGHOUT: (u32, u32) = (0, u32::MAX);

    pub fn new(size: u32, align: u32) -> Self {
        Self { size, align, calls: Self::THROUGHOUT }
    }
}

/// The function's parameters are those of its entry block, which no edge targets. Passes ignore the blocks that the
/// entry does not reach, and the values that no reached block holds.
#[derive(Clone, Debug)]
pub struct Function {
    pub values: IndexVec<Value, Inst>,
    pub blocks: IndexVec<Block, BlockData>,
    pub slots: IndexVec<SlotId, Slot>,
    /// Whether the source asks that it not be inlined.
    pub noinline: bool,
    leaves: FxHashMap<(Op, Ty), Value>,
}

impl Default for Function {
    fn default() -> Self {
        Self {
            values: IndexVec::new(),
            blocks: index_vec![BlockData::default()],
            slots: IndexVec::new(),
            noinline: false,
            leaves: FxHashMap::default(),
        }
    }
}

impl std::ops::Index<Value> for Function {
    type Output = Inst;

    fn index(&self, value: Value) -> &Inst {
        &self.values[value]
    }
}

impl Function {
    pub const ENTRY: Block = Block::from_raw_unchecked(0);

    pub fn leaf(&mut self, op: Op, ty: Ty) -> Value {
        *self.leaves.entry((op, ty)).or_insert_with(|| self.values.push(Inst { op, ty, args: Lanes::new() }))
    }

    pub fn constant(&mut self, ty: Ty, bits: u64) -> Value {
        self.leaf(Op::Const(bits & ty.mask()), ty)
    }

    pub fn as_constant(&self, value: Value) -> Option<u64> {
        if let Op::Const(bits) = self[value].op { Some(bits) } else { None }
    }

    /// Makes an instruction that is in no block yet.
    pub fn create(&mut self, op: Op, ty: Ty, args: &[Value]) -> Value {
        self.values.push(Inst { op, ty, args: Lanes::from_slice(args) })
    }

    pub fn append(&mut self, block: Block, op: Op, ty: Ty, args: &[Value]) -> Value {
        let value = self.create(op, ty, args);
        self.blocks[block].insts.push(value);
        value
    }

    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    pub fn add_param(&mut self, block: Block, ty: Ty) -> Value {
        let value = self.create(Op::Param, ty, &[]);
        self.blocks[block].params.push(value);
        value
    }

    /// Makes `old` stand for `new`. The pass must resolve the uses of `old` before it ends.
    pub fn alias(&mut self, old: Value, new: Value) {
        self.values[old].op = Op::Alias;
        self.values[old].args = smallvec::smallvec![new];
    }

    pub fn resolve(&self, mut value: Value) -> Value {
        while let Op::Alias = self[value].op {
            value = self[value].args[0];
        }
        value
    }

    pub fn resolve_args(&mut self, value: Value) {
        for index in 0..self[value].args.len() {
            self.values[value].args[index] = self.resolve(self[value].args[index]);
        }
    }

    /// Takes the terminator out of `block`, with its values resolved.
    pub fn take_terminator(&mut self, block: Block) -> Terminator {
        let mut terminator = std::mem::take(&mut self.blocks[block].terminator);
        terminator.values_mut().for_each(|value| *value = self.resolve(*value));
        terminator
    }

    pub fn resolve_aliases(&mut self) {
        for block in reverse_postorder(self) {
            for index in 0..self.blocks[block].insts.len() {
                self.resolve_args(self.blocks[block].insts[index]);
            }
            self.blocks[block].terminator = self.take_terminator(block);
        }
    }

    /// The instructions of all reached blocks, each after those that it uses.
    pub fn instructions(&self) -> impl Iterator<Item = Value> {
        reverse_postorder(self).into_iter().flat_map(|block| self.blocks[block].insts.iter().copied())
    }

    /// Every use of a value, by an instruction or a terminator of a reached block.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        reverse_postorder(self).into_iter().map(|block| &self.blocks[block]).flat_map(|data| {
            data.insts.iter().flat_map(|&value| self[value].args.iter().copied()).chain(data.terminator.values())
        })
    }

    /// One entry per call.
    pub fn callees(&self) -> impl Iterator<Item = FunctionId> {
        self.instructions().filter_map(|value| if let Op::Call(id) = self[value].op { Some(id) } else { None })
    }

    /// Drops the values and blocks that passes have left behind, and numbers the rest in the order that passes visit
    /// them. Without this, each step of a pass over a large function misses the cache.
    pub fn compact(&mut self) {
        let order = reverse_postorder(self);
        let mut old = std::mem::take(self);
        let mut blocks: IndexVec<Block, Block> = index_vec![Self::ENTRY; old.blocks.len()];
        order.iter().enumerate().for_each(|(rank, &block)| blocks[block] = Block::new(rank));
        let mut values: IndexVec<Value, Option<Value>> = index_vec![None; old.values.len()];
        self.blocks = IndexVec::with_capacity(order.len());
        for block in order {
            let mut data = std::mem::take(&mut old.blocks[block]);
            let mut moved = |func: &mut Self, value: Value, args: Lanes| {
                *values[value].get_or_insert_with(|| match old[value] {
                    Inst { op, ty, .. } if op.is_leaf() => func.leaf(op, ty),
                    Inst { op, ty, .. } => func.values.push(Inst { op, ty, args }),
                })
            };
            for value in data.params.iter_mut().chain(&mut data.insts) {
                let args = old[*value].args.iter().map(|&arg| moved(self, arg, Lanes::new())).collect();
                *value = moved(self, *value, args);
            }
            data.terminator.values_mut().for_each(|value| *value = moved(self, *value, Lanes::new()));
            data.terminator.edges_mut().iter_mut().for_each(|edge| edge.to = blocks[edge.to]);
            self.blocks.push(data);
        }
        (self.slots, self.noinline) = (old.slots, old.noinline);
    }

    /// Whether most values are no longer in any block.
    pub fn is_sparse(&self) -> bool {
        let placed: usize = self.blocks.iter().map(|data| data.params.len() + data.insts.len()).sum();
        self.values.len() > (placed + self.leaves.len()) * 3 / 2
    }

    /// Replaces each leaf for which `new_leaf` gives another.
    pub fn replace_leaves(&mut self, mut new_leaf: impl FnMut(Op, Ty) -> Option<(Op, Ty)>) {
        let mut leaves: Vec<_> = self.leaves.iter().map(|(&key, &value)| (value, key)).collect();
        leaves.sort_by_key(|&(value, _)| value);
        for (old, key) in leaves {
            if let Some((op, ty)) = new_leaf(key.0, key.1) {
                self.leaves.remove(&key);
                let new = self.leaf(op, ty);
                self.alias(old, new);
            }
        }
        self.resolve_aliases();
    }

    /// Offers each instruction to `replace`, after those that it uses and with its operands already replaced.
    /// `replace` may emit code, with control flow too, and returns what stands for the instruction, or `None` to keep
    /// it. Any value stands for one that has no result.
    pub fn rewrite(&mut self, mut replace: impl for<'b> FnMut(&'b Builder, Value, &Inst) -> Option<Expr<'b>>) {
        let order = reverse_postorder(self);
        let b = Builder::new(std::mem::take(self));
        for block in order {
            let insts = std::mem::take(&mut b.func_mut().blocks[block].insts);
            let mut terminator = std::mem::take(&mut b.func_mut().blocks[block].terminator);
            b.switch_to(block);
            for value in insts {
                b.func_mut().resolve_args(value);
                let inst = b.func()[value].clone();
                match replace(&b, value, &inst) {
                    Some(new) => b.func_mut().alias(value, new.id),
                    None => b.place(value),
                }
            }
            terminator.values_mut().for_each(|value| *value = b.func().resolve(*value));
            b.terminate(terminator);
        }
        *self = b.finish();
    }
}
