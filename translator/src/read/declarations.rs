//! What one module declares outside its functions.

use rustc_hash::FxHashMap;
use spirv::{LinkageType, Op};

use super::binary::{Instruction, literal};
use super::module::{Index, Module};
use super::types::{self, Types};
use crate::MathOptions;
use crate::error::{Result, invalid};
use crate::ir::{Space, Ty, eval};

#[derive(Clone, Copy)]
pub struct VariableDeclaration {
    pub space: Space,
    /// The type of its contents.
    pub data: u32,
    pub initialiser: Option<u32>,
}

impl VariableDeclaration {
    pub fn new(inst: Instruction, types: &Types) -> Result<Self> {
        let (data, initialiser) = match inst.op {
            Op::Variable => (types.pointee(inst.word(0)?)?, inst.word(3).ok()),
            _ => (inst.word(3)?, inst.word(4).ok()),
        };
        Ok(Self { space: types::space(inst.word(2)?)?, data, initialiser })
    }
}

#[derive(Clone, Copy)]
pub enum Declared<'m> {
    Scalar(u64),
    /// The words of an integer of more than 64 bits, and its width.
    Literal(&'m [u32], u32),
    Null,
    Undef,
    Composite(&'m [u32]),
    /// An `OpSpecConstantOp`.
    Computed(Instruction<'m>),
    Variable(VariableDeclaration),
}

/// A module that is being linked.
pub struct Unit<'m> {
    pub index: &'m Index,
    pub math: MathOptions,
    pub types: Types,
    /// The type and nature of each constant and variable.
    pub values: FxHashMap<u32, (u32, Declared<'m>)>,
    /// The program-scope variables in global memory, in order.
    pub global_variables: Vec<u32>,
}

impl<'m> Unit<'m> {
    pub fn new(module: &'m Module) -> Result<Self> {
        let index = &*module.index;
        let mut unit = Self {
            index,
            math: module.math,
            types: Types::default(),
            values: FxHashMap::default(),
            global_variables: Vec::new(),
        };
        for &at in &index.declarations {
            let inst = index.instruction(at)?;
            let specialised = || Some(*module.specialised.get(&index.decorations(*inst.operands.get(1)?).spec_id?)?);
            let declared = match inst.op {
                Op::Constant | Op::SpecConstant
                    if let (Some(bits @ 65..), None) = (unit.types.odd_bits(inst.word(0)?), specialised()) =>
                {
                    Declared::Literal(inst.rest(2), bits)
                }
                Op::Constant | Op::SpecConstant => Declared::Scalar(specialised().unwrap_or(literal(inst.rest(2)))),
                Op::ConstantTrue | Op::SpecConstantTrue => {
                    Declared::Scalar(specialised().is_none_or(|bits| bits != 0).into())
                }
                Op::ConstantFalse | Op::SpecConstantFalse => {
                    Declared::Scalar(specialised().is_some_and(|bits| bits != 0).into())
                }
                Op::ConstantNull => Declared::Null,
                Op::ConstantSampler => Declared::Scalar(super::image::sampler_bits(inst)?.into()),
                Op::Undef => Declared::Undef,
                Op::ConstantComposite | Op::SpecConstantComposite => Declared::Composite(inst.rest(2)),
                Op::SpecConstantOp => unit.integer_result(inst).map_or(Declared::Computed(inst), Declared::Scalar),
                Op::Variable | Op::UntypedVariableKHR => {
                    Declared::Variable(VariableDeclaration::new(inst, &unit.types)?)
                }
                _ => {
                    let packed = inst.operands.first().is_some_and(|&id| index.decorations(id).packed);
                    unit.types.declare(inst, packed, |id| integer(&unit.values, id))?;
                    continue;
                }
            };
            let id = inst.word(1)?;
            if matches!(declared, Declared::Variable(variable) if variable.space == Space::Global)
                && unit.import(id).is_none()
            {
                unit.global_variables.push(id);
            }
            unit.values.insert(id, (inst.word(0)?, declared));
        }
        Ok(unit)
    }

    /// Integer arithmetic on specialisation constants is done at once, since array lengths may depend on it.
    fn integer_result(&self, inst: Instruction) -> Option<u64> {
        let &[ty, _, opcode, x, y] = inst.operands else { return None };
        let op = super::arithmetic::integer_op(Op::from_u32(opcode)?)?;
        let is_odd = self.types.odd_bits(ty).is_some();
        let ty = self.types.lane_type(ty).ok().filter(|&ty: &Ty| ty.is_int() && !is_odd)?;
        eval::evaluate(op, ty, ty, &[self.integer(x).ok()? & ty.mask(), self.integer(y).ok()? & ty.mask()])
    }

    pub fn integer(&self, id: u32) -> Result<u64> {
        integer(&self.values, id)
    }

    /// The name by which `id` must be found elsewhere, if it is an import.
    pub fn import(&self, id: u32) -> Option<&'m str> {
        match &self.index.decorations(id).linkage {
            Some((name, LinkageType::Import)) => Some(name),
            _ => None,
        }
    }

    pub fn function(&self, id: u32) -> Result<impl Iterator<Item = Instruction<'m>> + use<'m>> {
        let Some(range) = self.index.functions.get(&id) else {
            invalid!("`{}` is not a function", self.index.describe(id))
        };
        Ok(self.index.instructions(range.clone()))
    }

    /// The types of a function's result and parameters.
    pub fn function_type(&self, id: u32) -> Result<&[u32]> {
        self.types.function(self.function(id)?.next().map_or(Ok(0), |header| header.word(3))?)
    }
}

fn integer(values: &FxHashMap<u32, (u32, Declared)>, id: u32) -> Result<u64> {
    match values.get(&id) {
        Some(&(_, Declared::Scalar(bits))) => Ok(bits),
        Some((_, Declared::Null)) => Ok(0),
        _ => invalid!("%{id} is not an integer constant"),
    }
}
