//! Shaders in SPIR-V, written out so that no compiler of Clinker's is in the measurement. Each work-group has one
//! invocation, and the push constant is the address of two words.

use clinker_assembler::{Assembler, string};
use spirv::{
    AddressingModel, Capability, Decoration, ExecutionMode, ExecutionModel, MemoryAccess, MemoryModel, Op, Scope,
    StorageClass,
};

type Instructions<'a> = &'a [(Op, &'a [u32])];

// The ids that every shader has.
const WORD: u32 = 1;
const ZERO: u32 = 2;
const ONE: u32 = 3;
const ENTRY: u32 = 4;
/// Pointers to the two words.
const FIRST: u32 = 5;
const SECOND: u32 = 6;
/// Where a shader's own ids start, and where they end.
const OWN: u32 = 32;
const BOUND: u32 = 64;

fn ids<const N: usize>(first: u32) -> [u32; N] {
    std::array::from_fn(|index| first + index as u32)
}

/// Adds 1 to the first word.
pub fn increment() -> Vec<u32> {
    let ([old, new], aligned) = (ids(OWN), MemoryAccess::ALIGNED.bits());
    let body: Instructions = &[
        (Op::Load, &[WORD, old, FIRST, aligned, 4]),
        (Op::IAdd, &[WORD, new, old, ONE]),
        (Op::Store, &[FIRST, new, aligned, 4]),
    ];
    assemble(&[], &[], body)
}

/// `cl/resident.cl`, step for step.
pub fn resident() -> Vec<u32> {
    let [boolean, length, last, device, array, to_array, to_word, held] = ids(OWN);
    let [others, all, most, fill, filled, i, place, value, next, again] = ids(held + 1);
    let [at, source, stored, without_index, minus_one, left] = ids(again + 1);
    let (shared, relaxed) = (StorageClass::Workgroup as u32, ZERO);
    let declarations: Instructions = &[
        (Op::TypeBool, &[boolean]),
        (Op::Constant, &[WORD, length, 8192]),
        (Op::Constant, &[WORD, last, 8191]),
        (Op::Constant, &[WORD, device, Scope::Device as u32]),
        (Op::TypeArray, &[array, WORD, length]),
        (Op::TypePointer, &[to_array, shared, array]),
        (Op::TypePointer, &[to_word, shared, WORD]),
        (Op::Variable, &[to_array, held, shared]),
    ];
    let body: Instructions = &[
        (Op::AtomicIAdd, &[WORD, others, FIRST, device, relaxed, ONE]),
        (Op::IAdd, &[WORD, all, others, ONE]),
        (Op::AtomicUMax, &[WORD, most, SECOND, device, relaxed, all]),
        (Op::Branch, &[fill]),
        (Op::Label, &[fill]),
        (Op::Phi, &[WORD, i, ZERO, ENTRY, next, fill]),
        (Op::AccessChain, &[to_word, place, held, i]),
        (Op::IAdd, &[WORD, value, i, others]),
        (Op::Store, &[place, value]),
        (Op::IAdd, &[WORD, next, i, ONE]),
        (Op::ULessThan, &[boolean, again, next, length]),
        (Op::LoopMerge, &[filled, fill, 0]),
        (Op::BranchConditional, &[again, fill, filled]),
        (Op::Label, &[filled]),
        (Op::BitwiseAnd, &[WORD, at, others, last]),
        (Op::AccessChain, &[to_word, source, held, at]),
        (Op::Load, &[WORD, stored, source]),
        (Op::ISub, &[WORD, without_index, stored, at]),
        (Op::ISub, &[WORD, minus_one, without_index, all]),
        (Op::AtomicIAdd, &[WORD, left, FIRST, device, relaxed, minus_one]),
    ];
    assemble(&[held], declarations, body)
}

fn assemble(variables: &[u32], declarations: Instructions, body: Instructions) -> Vec<u32> {
    let [main, void, signature, pair, to_pair, to_word, block, to_block, to_field, pushed, field, words] =
        ids(SECOND + 1);
    let (push_constant, global) = (StorageClass::PushConstant as u32, StorageClass::PhysicalStorageBuffer as u32);
    let mut module = Assembler::default();
    while module.id() < BOUND {}
    module.require(Capability::Shader);
    module.require(Capability::PhysicalStorageBufferAddresses);
    let entry = [&[ExecutionModel::GLCompute as u32, main][..], &string(b"run"), &[pushed], variables].concat();
    module.entry_points.push(Op::EntryPoint, &entry);
    module.execution_modes.push(Op::ExecutionMode, &[main, ExecutionMode::LocalSize as u32, 1, 1, 1]);
    module.decorate(block, Decoration::Block, &[]);
    module.decorate_member(block, 0, Decoration::Offset, &[0]);
    module.decorate(pair, Decoration::Block, &[]);
    module.decorate_member(pair, 0, Decoration::Offset, &[0]);
    module.decorate_member(pair, 1, Decoration::Offset, &[4]);
    let opening: Instructions = &[
        (Op::TypeVoid, &[void]),
        (Op::TypeFunction, &[signature, void]),
        (Op::TypeInt, &[WORD, 32, 0]),
        (Op::Constant, &[WORD, ZERO, 0]),
        (Op::Constant, &[WORD, ONE, 1]),
        (Op::TypeStruct, &[pair, WORD, WORD]),
        (Op::TypePointer, &[to_pair, global, pair]),
        (Op::TypePointer, &[to_word, global, WORD]),
        (Op::TypeStruct, &[block, to_pair]),
        (Op::TypePointer, &[to_block, push_constant, block]),
        (Op::TypePointer, &[to_field, push_constant, to_pair]),
        (Op::Variable, &[to_block, pushed, push_constant]),
    ];
    let start: Instructions = &[
        (Op::Function, &[void, main, 0, signature]),
        (Op::Label, &[ENTRY]),
        (Op::AccessChain, &[to_field, field, pushed, ZERO]),
        (Op::Load, &[to_pair, words, field]),
        (Op::AccessChain, &[to_word, FIRST, words, ZERO]),
        (Op::AccessChain, &[to_word, SECOND, words, ONE]),
    ];
    for (op, operands) in [opening, declarations].concat() {
        module.globals.push(op, operands);
    }
    for (op, operands) in [start, body, &[(Op::Return, &[]), (Op::FunctionEnd, &[])]].concat() {
        module.definitions.push(op, operands);
    }
    let words = module.finish([1, 5], AddressingModel::PhysicalStorageBuffer64, MemoryModel::GLSL450);
    words.expect("every instruction here is short")
}
