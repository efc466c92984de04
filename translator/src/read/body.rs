//! Reads one function: its parameters, blocks and branches. The sibling modules read the other instructions.

use rustc_hash::FxHashMap;
use spirv::{FunctionControl, LoopControl, Op};

use super::binary::{Instruction, literal};
use super::declarations::Unit;
use super::symbols::{Symbol, Symbols};
use crate::abi::ArgumentKind;
use crate::builtins::Context;
use crate::error::{Error, Result, invalid, unsupported};
use crate::ir::{self, Access, Block, Builder, Edge, Expr, Function, Lanes, Space, Terminator, Ty, Unroll};
use crate::limits;

/// The scalars of a result, or `None` for an instruction that a reader does not know.
pub type Outcome<'b> = Result<Option<Vec<Expr<'b>>>>;

pub struct Reader<'a, 'b> {
    pub b: &'b Builder,
    pub cx: Context<'b>,
    pub symbols: &'a Symbols<'a>,
    pub unit_number: usize,
    pub unit: &'a Unit<'a>,
    /// The type and scalars of each id read so far.
    pub values: FxHashMap<u32, (u32, Lanes)>,
    /// How many constants are being built, one inside the other.
    pub constant_depth: u32,
    /// Where images and samplers have been stored so far, and as what kind of argument each would be passed.
    pub stored_handles: Vec<(ir::Value, ArgumentKind)>,
}

pub fn read(symbols: &Symbols, symbol: Symbol) -> Result<Function> {
    let b = Builder::new(Function::default());
    Reader::new(&b, symbols, symbol.0).function(symbol.1)?;
    Ok(b.finish())
}

#[derive(Default)]
struct Blocks<'a> {
    code: FxHashMap<u32, Vec<Instruction<'a>>>,
    /// The ids that the edge between two labels passes on.
    phi_inputs: FxHashMap<(u32, u32), Vec<u32>>,
    opened: FxHashMap<u32, Block>,
    unread: Vec<u32>,
}

impl<'a: 'b, 'b> Reader<'a, 'b> {
    pub fn new(b: &'b Builder, symbols: &'a Symbols<'a>, unit_number: usize) -> Self {
        let unit = &symbols.units[unit_number];
        let cx = Context { b, target: symbols.target, math: unit.math, linker: symbols };
        Self {
            b,
            cx,
            symbols,
            unit_number,
            unit,
            values: FxHashMap::default(),
            constant_depth: 0,
            stored_handles: Vec::new(),
        }
    }

    /// The entry block holds only the parameters and the constants that need code.
    fn function(&mut self, id: u32) -> Result<()> {
        let signature = self.unit.function_type(id)?;
        let mut blocks = Blocks::default();
        let (mut first, mut label, mut params) = (None, None, Vec::new());
        for inst in self.unit.function(id)? {
            match (inst.op, label) {
                (Op::Function, _) => {
                    self.b.func_mut().noinline = inst.word(2)? & FunctionControl::DONT_INLINE.bits() != 0
                }
                (Op::FunctionParameter, None) => params.push(self.parameter(inst)?),
                (Op::Label, _) => {
                    label = Some(inst.word(0)?);
                    first = first.or(label);
                }
                (_, Some(label)) => blocks.add(label, inst),
                (_, None) => {}
            }
        }
        if self.unit.types.scalar_types(&params)? != self.unit.types.scalar_types(&signature[1..])? {
            invalid!("the parameters do not match the function's type");
        }
        let Some(first) = first else { invalid!("the function has no body") };
        let results = self.unit.types.scalar_types(&signature[..1])?;
        let edge = self.edge(&mut blocks, 0, first)?;
        self.b.terminate(Terminator::Jump(edge));
        // Blocks are read as branches reach them, so that each comes after its dominators.
        while let Some(label) = blocks.unread.pop() {
            let terminator = self.block(&mut blocks, label)?;
            if let Terminator::Return(values) = &terminator
                && !values.iter().map(|&value| self.b.expr(value).ty()).eq(results.iter().copied())
            {
                invalid!("a return does not match the function's type");
            }
            self.b.terminate(terminator);
        }
        Ok(())
    }

    /// Gives the parameter's type.
    fn parameter(&mut self, inst: Instruction) -> Result<u32> {
        let (b, ty, id) = (self.b, inst.word(0)?, inst.word(1)?);
        let mut lanes = self.block_params(Function::ENTRY, ty)?;
        let decorations = self.unit.index.decorations(id);
        if decorations.by_value {
            let data = self.unit.types.get(self.unit.types.pointee(ty)?)?;
            let align = decorations.align.unwrap_or(data.align);
            let copy = b.slot(data.size, align);
            let (to, from) = (Access::new(Space::Private, align), Access::new(self.unit.types.pointer(ty)?.0, align));
            b.emit(ir::Op::Copy(to, from), Ty::Void, &[copy, b.expr(lanes[0]), b.u64(data.size.into())]);
            lanes[0] = copy.id;
        }
        self.values.insert(id, (ty, lanes));
        Ok(ty)
    }

    fn block_params(&self, block: Block, ty: u32) -> Result<Lanes> {
        self.check_size()?;
        Ok(self.unit.types.scalars(ty)?.iter().map(|&(_, scalar)| self.b.add_param(block, scalar).id).collect())
    }

    fn check_size(&self) -> Result<()> {
        if self.b.func().values.len() > limits::INSTRUCTIONS {
            return Err(Error::Limit(format!("a function has more than {} instructions", limits::INSTRUCTIONS)));
        }
        Ok(())
    }

    fn block(&mut self, blocks: &mut Blocks<'a>, label: u32) -> Result<Terminator> {
        let block = blocks.opened[&label];
        self.b.switch_to(block);
        for inst in blocks.code.remove(&label).unwrap_or_default() {
            let mut edge = |reader: &mut Self, to: u32| reader.edge(blocks, label, to);
            match inst.op {
                Op::Branch => return Ok(Terminator::Jump(edge(self, inst.word(0)?)?)),
                Op::BranchConditional => {
                    let edges = [edge(self, inst.word(1)?)?, edge(self, inst.word(2)?)?];
                    return Ok(Terminator::Branch(self.scalar(inst.word(0)?)?.id, edges));
                }
                Op::Switch => {
                    let (on, cases, targets) = self.switch_cases(inst)?;
                    let edges = targets.into_iter().map(|to| edge(self, to)).collect::<Result<_>>()?;
                    return Ok(Terminator::Switch(on.id, cases, edges));
                }
                Op::Return => return Ok(Terminator::Return(Vec::new())),
                Op::ReturnValue => {
                    return Ok(Terminator::Return(self.value(inst.word(0)?)?.iter().map(|e| e.id).collect()));
                }
                Op::Unreachable => return Ok(Terminator::Unreachable),
                Op::LoopMerge => self.b.func_mut().blocks[block].unroll = unroll_hint(inst)?,
                Op::Phi | Op::SelectionMerge | Op::Nop | Op::Line | Op::NoLine => {}
                Op::LifetimeStart | Op::LifetimeStop | Op::AssumeTrueKHR | Op::UntypedPrefetchKHR => {}
                _ => self.instruction(inst)?,
            }
        }
        invalid!("block %{label} is missing, or does not end in a branch or return")
    }

    /// The selector, the cases' values, and their labels with the default last.
    fn switch_cases(&mut self, inst: Instruction) -> Result<(Expr<'b>, Vec<u64>, Vec<u32>)> {
        let selector = inst.word(0)?;
        let bits = match self.unit.types.odd_bits(self.type_of(selector)?) {
            Some(bits) => bits,
            None => self.scalar(selector)?.ty().bits().max(1),
        };
        let words = bits.div_ceil(32) as usize;
        let (literals, mut targets): (Vec<&[u32]>, Vec<u32>) =
            inst.rest(2).chunks_exact(words + 1).map(|case| (&case[..words], case[words])).unzip();
        targets.push(inst.word(1)?);
        let (on, cases) = match bits {
            65.. => self.wide_selector(selector, &literals)?,
            _ => (
                self.scalar(selector)?,
                literals.iter().map(|words| literal(words) & u64::MAX >> (64 - bits)).collect(),
            ),
        };
        Ok((on, cases, targets))
    }

    fn edge(&mut self, blocks: &mut Blocks<'a>, from: u32, to: u32) -> Result<Edge> {
        let block = match blocks.opened.get(&to) {
            Some(&block) => block,
            None => {
                let block = self.b.add_block();
                for phi in blocks.code.get(&to).into_iter().flatten().filter(|inst| inst.op == Op::Phi) {
                    self.values.insert(phi.word(1)?, (phi.word(0)?, self.block_params(block, phi.word(0)?)?));
                }
                blocks.opened.insert(to, block);
                blocks.unread.push(to);
                block
            }
        };
        let mut args = Lanes::new();
        for &input in blocks.phi_inputs.get(&(from, to)).into_iter().flatten() {
            args.extend(self.value(input)?.iter().map(|lane| lane.id));
        }
        Ok(Edge { to: block, args })
    }

    /// Reads an instruction that does not branch.
    pub fn instruction(&mut self, inst: Instruction) -> Result<()> {
        self.check_size()?;
        if inst.op == Op::ImageWrite {
            return self.image_write(inst);
        }
        if self.statement(inst)?.is_some()
            || self.synchronising_statement(inst)?.is_some()
            || self.queue_statement(inst)?.is_some()
        {
            return Ok(());
        }
        let readers = [
            Self::any_width,
            Self::memory,
            Self::arithmetic,
            Self::composite,
            Self::call,
            Self::atomic,
            Self::clock,
            Self::group,
            Self::image,
            Self::queue,
        ];
        let mut outcomes = readers.into_iter().map(|read| read(self, inst));
        let Some(lanes) = outcomes.find_map(Result::transpose).transpose()? else {
            unsupported!("the instruction Op{:?}", inst.op)
        };
        self.define(inst.word(1)?, inst.word(0)?, &lanes)
    }

    pub fn define(&mut self, id: u32, ty: u32, lanes: &[Expr]) -> Result<()> {
        if !self.unit.types.scalars(ty)?.iter().map(|&(_, scalar)| scalar).eq(lanes.iter().map(|lane| lane.ty())) {
            invalid!("the value of %{id} does not have the type %{ty} that is declared for it");
        }
        self.values.insert(id, (ty, lanes.iter().map(|lane| lane.id).collect()));
        Ok(())
    }

    fn lookup(&mut self, id: u32) -> Result<&(u32, Lanes)> {
        if !self.values.contains_key(&id) {
            self.define_constant(id)?;
        }
        let Some(found) = self.values.get(&id) else { invalid!("%{id} is not defined") };
        Ok(found)
    }

    pub fn value(&mut self, id: u32) -> Result<Vec<Expr<'b>>> {
        let b = self.b;
        Ok(self.lookup(id)?.1.iter().map(|&lane| b.expr(lane)).collect())
    }

    pub fn scalar(&mut self, id: u32) -> Result<Expr<'b>> {
        let &[lane] = &self.lookup(id)?.1[..] else { invalid!("%{id} is not a scalar") };
        Ok(self.b.expr(lane))
    }

    pub fn type_of(&mut self, id: u32) -> Result<u32> {
        Ok(self.lookup(id)?.0)
    }
}

impl<'a> Blocks<'a> {
    fn add(&mut self, label: u32, inst: Instruction<'a>) {
        self.code.entry(label).or_default().push(inst);
        if inst.op == Op::Phi {
            let mut inputs = inst.rest(2).as_chunks::<2>().0.to_vec();
            inputs.sort_unstable_by_key(|&[_, from]| from);
            inputs.dedup();
            inputs.into_iter().for_each(|[value, from]| self.phi_inputs.entry((from, label)).or_default().push(value));
        }
    }
}

fn unroll_hint(inst: Instruction) -> Result<Option<Unroll>> {
    let control = LoopControl::from_bits_retain(inst.word(2)?);
    Ok(if control.contains(LoopControl::DONT_UNROLL) {
        Some(Unroll::Never)
    } else if control.contains(LoopControl::PARTIAL_COUNT) {
        // Each of the controls from `DependencyLength` on has an operand.
        let earlier = control.bits() & (LoopControl::PARTIAL_COUNT.bits() - LoopControl::DEPENDENCY_LENGTH.bits());
        Some(Unroll::By(inst.word(3 + earlier.count_ones() as usize)?))
    } else {
        control.contains(LoopControl::UNROLL).then_some(Unroll::Full)
    })
}
