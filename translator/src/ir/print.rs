//! The IR as text, which `parse` reads back. Values and blocks are numbered in order, so that diffs stay quiet.

use std::fmt::{self, Display, Formatter, Write};
use std::str::FromStr;

use rustc_hash::FxHashMap;

use super::cfg::structured_order;
use super::{Access, Block, Edge, Function, FunctionId, Merge, Op, SlotId, Terminator, Unroll, Value, VariableId};

/// One of the dot-separated words after an operation's name.
pub trait Attribute: Display {
    #[cfg_attr(not(test), expect(dead_code, reason = "only file tests parse the text"))]
    fn set(&mut self, text: &str) -> Option<()>;
}

impl<T: Display + FromStr> Attribute for T {
    fn set(&mut self, text: &str) -> Option<()> {
        text.parse().ok().map(|value| *self = value)
    }
}

macro_rules! parse_ids {
    ($($id:ty),*) => {$(
        impl FromStr for $id {
            type Err = std::num::ParseIntError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self::from_raw)
            }
        }
    )*};
}
parse_ids!(SlotId, VariableId, FunctionId);

pub fn attributes(op: &mut Op) -> Vec<&mut dyn Attribute> {
    fn of(Access { space, align, mutability }: &mut Access) -> Vec<&mut dyn Attribute> {
        vec![space, align, mutability]
    }
    match op {
        Op::Const(bits) => vec![bits],
        Op::Slot(id) => vec![id],
        Op::Variable(id) => vec![id],
        Op::Call(id) => vec![id],
        Op::Get(n) | Op::Set(n) | Op::Argument(n) | Op::Parameter(n) | Op::Missing(n) | Op::Extract(n) => vec![n],
        Op::Index(stride) => vec![stride],
        Op::WorkItem(which, dimension) => vec![which, dimension],
        Op::Input(which, dimension) => vec![which, dimension],
        Op::Load(access) | Op::Store(access) | Op::Fill(access) => of(access),
        Op::Copy(to, from) => of(to).into_iter().chain(of(from)).collect(),
        Op::Read(e) | Op::Write(e) => vec![&mut e.space, &mut e.slot, &mut e.ty, &mut e.lanes, &mut e.mutability],
        Op::Atomic(atomic) => vec![&mut atomic.op, &mut atomic.space, &mut atomic.scope],
        Op::Barrier(barrier) => vec![&mut barrier.execution, &mut barrier.memory, &mut barrier.global],
        Op::Clock(scope) => vec![scope],
        Op::Image(op, colour) => vec![op, colour],
        Op::ImageValue(which) => vec![which],
        Op::Texel(op, colour, descriptor) => vec![op, colour, descriptor],
        Op::Reduce(combine, scan, cluster) => vec![combine, scan, cluster],
        _ => Vec::new(),
    }
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(self.into())?;
        let mut op = *self;
        let words: Vec<String> = attributes(&mut op).iter().map(|attribute| attribute.to_string()).collect();
        let shown = words.len() - usize::from(words.last().is_some_and(|word| word == "plain"));
        words[..shown].iter().try_for_each(|word| write!(f, ".{word}"))
    }
}

struct Names<'f> {
    func: &'f Function,
    values: FxHashMap<Value, usize>,
    blocks: FxHashMap<Block, usize>,
}

impl Names<'_> {
    fn value(&self, value: Value) -> String {
        let inst = &self.func[value];
        match (inst.op, self.values.get(&value)) {
            (Op::Const(bits), _) if inst.ty.is_float() => format!("{}:{bits:#x}", inst.ty),
            (Op::Const(bits), _) if inst.ty.is_int() => format!("{}:{}", inst.ty, inst.ty.sign_extend(bits)),
            (Op::Const(bits), _) => format!("{}:{bits}", inst.ty),
            (op, _) if op.is_leaf() => format!("{}:{op}", inst.ty),
            (_, Some(number)) => format!("%{number}"),
            (_, None) => "%undefined".into(),
        }
    }

    fn list(&self, values: &[Value]) -> String {
        values.iter().map(|&value| self.value(value)).collect::<Vec<_>>().join(", ")
    }

    fn block(&self, block: Block) -> String {
        format!("b{}", self.blocks[&block])
    }

    fn edge(&self, edge: &Edge) -> String {
        let name = self.block(edge.to);
        if edge.args.is_empty() { name } else { format!("{name}({})", self.list(&edge.args)) }
    }

    fn terminator(&self, terminator: &Terminator) -> String {
        match terminator {
            Terminator::Jump(edge) => format!("jump {}", self.edge(edge)),
            Terminator::Branch(on, [yes, no]) => {
                format!("branch {}, {}, {}", self.value(*on), self.edge(yes), self.edge(no))
            }
            Terminator::Switch(on, cases, edges) => {
                let labels = cases.iter().map(u64::to_string).chain(["default".into()]);
                let arms: Vec<_> =
                    labels.zip(edges).map(|(label, edge)| format!("{label} {}", self.edge(edge))).collect();
                format!("switch {}, {}", self.value(*on), arms.join(", "))
            }
            Terminator::Return(values) => format!("return {}", self.list(values)).trim_end().into(),
            Terminator::Unreachable => "unreachable".into(),
        }
    }

    fn header(&self, block: Block) -> Result<String, fmt::Error> {
        let data = &self.func.blocks[block];
        let mut text = self.block(block);
        if !data.params.is_empty() {
            let params: Vec<_> =
                data.params.iter().map(|&p| format!("{} {}", self.value(p), self.func[p].ty)).collect();
            write!(text, "({})", params.join(", "))?;
        }
        match data.unroll {
            Some(Unroll::Full) => write!(text, " unroll full")?,
            Some(Unroll::Never) => write!(text, " unroll never")?,
            Some(Unroll::By(count)) => write!(text, " unroll {count}")?,
            None => {}
        }
        match data.merge {
            Some(Merge::Selection(merge)) => write!(text, " merge {}", self.block(merge))?,
            Some(Merge::Loop { exit, latch }) => write!(text, " loop {} {}", self.block(exit), self.block(latch))?,
            None => {}
        }
        Ok(text)
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let order = structured_order(self);
        let defined = order.iter().flat_map(|&block| self.blocks[block].params.iter().chain(&self.blocks[block].insts));
        let names = Names {
            func: self,
            values: defined.copied().filter(|&value| self[value].ty != super::Ty::Void).zip(0..).collect(),
            blocks: order.iter().copied().zip(0..).collect(),
        };
        for (id, slot) in self.slots.iter_enumerated().filter(|(_, slot)| slot.size > 0) {
            write!(f, "slot {id} size {} align {}", slot.size, slot.align)?;
            match slot.calls {
                super::Slot::THROUGHOUT => writeln!(f)?,
                (start, end) => writeln!(f, " calls {start} {end}")?,
            }
        }
        for block in order {
            writeln!(f, "{}:", names.header(block)?)?;
            for &value in &self.blocks[block].insts {
                let inst = &self[value];
                let line = match inst.ty {
                    super::Ty::Void => format!("{} {}", inst.op, names.list(&inst.args)),
                    ty => format!("{} = {} {ty} {}", names.value(value), inst.op, names.list(&inst.args)),
                };
                writeln!(f, "    {}", line.trim_end())?;
            }
            writeln!(f, "    {}", names.terminator(&self.blocks[block].terminator))?;
        }
        Ok(())
    }
}
