//! Constants and variables from outside functions, as values and as the first contents of variables.

use spirv::BuiltIn;

use super::binary::Instruction;
use super::body::Reader;
use super::declarations::{Declared, VariableDeclaration};
use super::symbols::{Symbol, Symbols};
use crate::builtins::any_width::Integer;
use crate::builtins::{Argument, Call};
use crate::error::{Error, Result, invalid, unsupported};
use crate::ir::{Access, Builder, Expr, Function, Op, Space, Ty, VariableId};

/// How deep constants may be built from other constants. Reading them recurses.
const CONSTANT_NESTING: u32 = 64;

impl<'a: 'b, 'b> Reader<'a, 'b> {
    /// Defines `id` in the entry block, so that it serves the whole function.
    pub fn define_constant(&mut self, id: u32) -> Result<()> {
        let Some(&(ty, declared)) = self.unit.values.get(&id) else { invalid!("%{id} is used before it is defined") };
        if self.constant_depth >= CONSTANT_NESTING {
            return Err(Error::Limit(format!("constants nest more than {CONSTANT_NESTING} deep")));
        }
        let (b, block) = (self.b, self.b.block());
        b.switch_to(Function::ENTRY);
        self.constant_depth += 1;
        let each = |make: &dyn Fn(Ty) -> Expr<'b>| {
            Ok::<Vec<_>, Error>(self.unit.types.scalars(ty)?.iter().map(|&(_, scalar)| make(scalar)).collect())
        };
        let lanes = match declared {
            Declared::Literal(words, bits) => self.literal_integer(words, bits).limbs,
            Declared::Scalar(value) if let Some(bits) = self.unit.types.odd_bits(ty) => {
                Integer::constant(b, [value], bits).limbs
            }
            Declared::Scalar(bits) => each(&|scalar| b.constant(scalar, bits))?,
            Declared::Null => each(&|scalar| b.constant(scalar, 0))?,
            Declared::Undef => each(&|scalar| b.leaf(Op::Undef, scalar))?,
            Declared::Composite(parts) => self.concatenation(ty, parts)?,
            Declared::Computed(inst) => self.computed(inst)?,
            Declared::Variable(variable) => vec![match self.unit.index.decorations(id).built_in {
                Some(built_in) => self.built_in_variable(built_in, variable)?,
                None => b.leaf(Op::Variable(self.symbols.variable((self.unit_number, id))?), Ty::I64),
            }],
        };
        self.constant_depth -= 1;
        if b.block() != Function::ENTRY {
            invalid!("%{id} is not a constant expression");
        }
        b.switch_to(block);
        self.define(id, ty, &lanes)
    }

    fn computed(&mut self, inst: Instruction) -> Result<Vec<Expr<'b>>> {
        let Some(op) = spirv::Op::from_u32(inst.word(2)?) else { invalid!("OpSpecConstantOp has an unknown opcode") };
        self.instruction(Instruction { op, operands: &[&inst.operands[..2], inst.rest(3)].concat() })?;
        self.value(inst.word(1)?)
    }

    /// A private copy of a built-in variable, so that it may be read in any way.
    fn built_in_variable(&mut self, built_in: BuiltIn, variable: VariableDeclaration) -> Result<Expr<'b>> {
        let name = match built_in {
            BuiltIn::GlobalInvocationId => "get_global_id",
            BuiltIn::LocalInvocationId => "get_local_id",
            BuiltIn::WorkgroupId => "get_group_id",
            BuiltIn::GlobalSize => "get_global_size",
            BuiltIn::WorkgroupSize => "get_local_size",
            BuiltIn::EnqueuedWorkgroupSize => "get_enqueued_local_size",
            BuiltIn::NumWorkgroups => "get_num_groups",
            BuiltIn::GlobalOffset => "get_global_offset",
            BuiltIn::WorkDim => "get_work_dim",
            BuiltIn::GlobalLinearId => "get_global_linear_id",
            BuiltIn::LocalInvocationIndex => "get_local_linear_id",
            BuiltIn::SubgroupSize => "get_sub_group_size",
            BuiltIn::SubgroupMaxSize => "get_max_sub_group_size",
            BuiltIn::NumSubgroups => "get_num_sub_groups",
            BuiltIn::NumEnqueuedSubgroups => "get_enqueued_num_sub_groups",
            BuiltIn::SubgroupId => "get_sub_group_id",
            BuiltIn::SubgroupLocalInvocationId => "get_sub_group_local_id",
            BuiltIn::SubgroupEqMask => "get_sub_group_eq_mask",
            BuiltIn::SubgroupGeMask => "get_sub_group_ge_mask",
            BuiltIn::SubgroupGtMask => "get_sub_group_gt_mask",
            BuiltIn::SubgroupLeMask => "get_sub_group_le_mask",
            BuiltIn::SubgroupLtMask => "get_sub_group_lt_mask",
            other => unsupported!("the built-in variable {other:?}"),
        };
        let (b, data, scalars) = (self.b, self.unit.types.get(variable.data)?, self.unit.types.scalars(variable.data)?);
        if scalars.is_empty() {
            invalid!("the built-in variable {built_in:?} holds no number");
        }
        let dimensions = Argument::new((0..scalars.len() as u32).map(|dimension| b.u32(dimension)).collect());
        let call = Call {
            name,
            args: vec![dimensions],
            ty: self.unit.types.lane_type(variable.data)?,
            lanes: scalars.len(),
            odd_bits: None,
        };
        let slot = b.slot(data.size, data.align);
        for (&(offset, ty), lane) in scalars.iter().zip(self.cx.expand(&call)?) {
            b.store(Access::new(Space::Private, ty.bytes()), slot.offset(offset), lane);
        }
        Ok(slot)
    }
}

/// Writes the value of `constant` into the variable's part of the program's buffer.
pub fn initialise(symbols: &Symbols, variable: VariableId, constant: Symbol) -> Result<()> {
    let b = Builder::new(Function::default());
    let mut reader = Reader::new(&b, symbols, constant.0);
    let unit = reader.unit;
    let (start, size) =
        symbols.variables.borrow().list.get(variable).map_or((0, 0), |found| (found.offset, found.size));
    let mut work = vec![(constant.1, None, 0)];
    while let Some((id, expected, offset)) = work.pop() {
        let Some(&(ty, declared)) = unit.values.get(&id) else { invalid!("%{id} is not a constant") };
        let bytes = unit.types.get(ty)?.size;
        if expected.map_or(bytes > size, |expected| expected != ty) {
            invalid!("the initialiser %{id} does not have its variable's type");
        }
        match declared {
            _ if bytes == 0 => {}
            Declared::Null | Declared::Undef => {}
            Declared::Composite(parts) => {
                for (&part, index) in parts.iter().zip(0..) {
                    let member = unit.types.member(ty, index)?;
                    work.push((part, Some(member.ty), offset + member.offset));
                }
            }
            _ => {
                for (&(at, _), lane) in unit.types.scalars(ty)?.iter().zip(reader.value(id)?) {
                    write_scalar(symbols, start + offset + at, lane)?;
                }
            }
        }
    }
    Ok(())
}

fn write_scalar(symbols: &Symbols, position: u32, value: Expr) -> Result<()> {
    let variables = &mut *symbols.variables.borrow_mut();
    let (mut base, mut addend) = (value, 0_u64);
    while let (Op::PtrAdd | Op::Add, Ty::I64) = (base.op(), base.ty())
        && let Some(more) = base.arg(1).constant()
    {
        (base, addend) = (base.arg(0), addend.wrapping_add(more));
    }
    let bits = match base.op() {
        Op::Const(bits) => bits,
        Op::Undef => 0,
        Op::Variable(id) if variables.list[id].space != Space::Local => {
            variables.buffer.relocations.push(position);
            variables.list[id].offset.into()
        }
        _ => unsupported!("an initialiser that computes with addresses, beyond adding a constant"),
    };
    let size = value.ty().bytes() as usize;
    variables.buffer.bytes[position as usize..][..size]
        .copy_from_slice(&bits.wrapping_add(addend).to_le_bytes()[..size]);
    Ok(())
}
