//! Structured, lowered IR to Vulkan SPIR-V: the entry point and the control flow.

pub mod arithmetic;
mod images;
mod inputs;
mod memory;
mod module;
mod synchronisation;

use clinker_assembler::string;
use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;
use spirv::{AddressingModel, Capability, ExecutionMode, ExecutionModel, LoopControl, MemoryModel, Op};

use self::module::Module;
use crate::abi::{ENTRY_POINT, Shader};
use crate::error::{Error, Result};
use crate::ir::cfg::structured_order;
use crate::ir::{self, Block, Function, Merge, Terminator, Ty, Unroll, Value};
use crate::job::Job;
use crate::target::Quirk;

struct Writer<'a> {
    func: &'a Function,
    job: &'a Job<'a>,
    module: Module,
    glsl: u32,
    /// 0 until the value is written.
    ids: IndexVec<Value, u32>,
    labels: IndexVec<Block, u32>,
    inputs: inputs::Inputs,
    memory: memory::Memory,
    images: images::Images,
    has_barrier: bool,
}

/// Fills in the shader's code. The rest of `shader` is final.
pub fn emit(func: &Function, job: &Job, shader: &mut Shader) -> Result<()> {
    let mut module = Module::new(&job.target.features);
    let (glsl, main) = (module.instruction_set("GLSL.std.450"), module.id());
    let mut writer = Writer {
        func,
        job,
        glsl,
        ids: index_vec![0; func.values.len()],
        labels: func.blocks.iter().map(|_| module.id()).collect(),
        inputs: inputs::Inputs::new(&mut module, func, shader),
        memory: memory::Memory::new(func, job, shader),
        images: images::Images::new(job, shader),
        has_barrier: false,
        module,
    };
    writer.body()?;
    shader.has_barrier = writer.has_barrier;
    shader.uses_sub_groups = writer.module.has(Capability::GroupNonUniform);
    shader.words = writer.finish(main)?;
    Ok(())
}

/// Such a conversion to `float` is not known to round to nearest unasked.
fn converts_from_64_bits(func: &Function) -> bool {
    func.instructions().map(|value| &func[value]).any(|inst| {
        matches!(inst.op, ir::Op::FConvert | ir::Op::SToF | ir::Op::UToF)
            && inst.ty == Ty::F32
            && func[inst.args[0]].ty.bytes() == 8
    })
}

impl Writer<'_> {
    fn id(&mut self, value: Value) -> u32 {
        if self.ids[value] == 0 {
            let inst = &self.func[value];
            self.ids[value] = match inst.op {
                ir::Op::Const(bits) => self.module.constant(inst.ty, bits),
                _ => {
                    let ty = self.module.scalar(inst.ty);
                    self.module.shared_value(Op::Undef, ty, &[])
                }
            };
        }
        self.ids[value]
    }

    fn body(&mut self) -> Result<()> {
        let func = self.func;
        let order = structured_order(func);
        let mut incoming: FxHashMap<Block, Vec<(Block, &[Value])>> = FxHashMap::default();
        for &block in &order {
            let edges = func.blocks[block].terminator.edges();
            edges.iter().for_each(|edge| incoming.entry(edge.to).or_default().push((block, &edge.args)));
        }
        // A back edge's values are written after the phi that takes them, so phis are completed at the end.
        let mut unfinished: Vec<(usize, Value)> = Vec::new();
        for block in order {
            let data = &func.blocks[block];
            if block != Function::ENTRY {
                self.module.statement(Op::Label, &[self.labels[block]]);
            }
            for (index, &param) in data.params.iter().enumerate() {
                let edges = incoming.get(&block).map_or(&[][..], Vec::as_slice);
                let operands: Vec<u32> = edges.iter().flat_map(|&(from, _)| [0, self.labels[from]]).collect();
                let (ty, first) = (self.module.scalar(func[param].ty), self.module.code.words.len() + 3);
                self.ids[param] = self.module.compute(Op::Phi, ty, &operands);
                unfinished.extend((first..).step_by(2).zip(edges.iter().map(|(_, args)| args[index])));
            }
            for &value in &data.insts {
                let inst = &func[value];
                let args: smallvec::SmallVec<[u32; 5]> = inst.args.iter().map(|&arg| self.id(arg)).collect();
                let result =
                    self.arithmetic(inst, &args).or_else(|| self.input(inst)).or_else(|| self.access(inst, &args));
                let Some(id) = result.or_else(|| self.synchronisation(inst, &args)).or_else(|| self.texel(inst, &args))
                else {
                    return Err(Error::Internal(format!("`{}` was not lowered", inst.op)));
                };
                self.ids[value] = id;
            }
            self.merge(block);
            self.terminator(&data.terminator);
        }
        unfinished.into_iter().for_each(|(at, value)| self.module.code.words[at] = self.id(value));
        Ok(())
    }

    fn merge(&mut self, block: Block) {
        let data = &self.func.blocks[block];
        match data.merge {
            Some(Merge::Selection(merge)) => self.module.statement(Op::SelectionMerge, &[self.labels[merge], 0]),
            Some(Merge::Loop { exit, latch }) => {
                let control: &[u32] = match data.unroll {
                    Some(Unroll::Full) => &[LoopControl::UNROLL.bits()],
                    Some(Unroll::Never | Unroll::By(0 | 1)) => &[LoopControl::DONT_UNROLL.bits()],
                    Some(Unroll::By(count)) if self.module.version >= 4 => &[LoopControl::PARTIAL_COUNT.bits(), count],
                    Some(Unroll::By(_)) | None => &[0],
                };
                self.module.statement(Op::LoopMerge, &[&[self.labels[exit], self.labels[latch]], control].concat());
            }
            None => {}
        }
    }

    fn terminator(&mut self, terminator: &Terminator) {
        let mut operands: Vec<u32> = terminator.operands().iter().map(|&value| self.id(value)).collect();
        let mut targets = terminator.edges().iter().map(|edge| self.labels[edge.to]);
        let op = match terminator {
            Terminator::Jump(_) => Op::Branch,
            Terminator::Branch(..) => Op::BranchConditional,
            Terminator::Switch(on, cases, _) => {
                operands.extend(targets.next_back());
                for (&case, target) in cases.iter().zip(&mut targets) {
                    operands.push(case as u32);
                    operands.extend((self.func[*on].ty == Ty::I64).then_some((case >> 32) as u32));
                    operands.push(target);
                }
                Op::Switch
            }
            Terminator::Return(_) => Op::Return,
            Terminator::Unreachable => Op::Unreachable,
        };
        operands.extend(targets);
        self.module.statement(op, &operands);
    }

    fn execution_modes(&mut self) -> Vec<Vec<u32>> {
        let (module, target) = (&mut self.module, self.job.target);
        let mut modes = Vec::new();
        let half = target.features.half.filter(|_| module.has(Capability::Float16));
        let double = target.features.double.filter(|_| module.has(Capability::Float64));
        let mut single = target.features.single;
        single.round_to_nearest &=
            !self.job.target.quirks.has(Quirk::SlowRoundingMode) || converts_from_64_bits(self.func);
        for (bits, controls) in [(16, half), (32, Some(single)), (64, double)] {
            let Some(controls) = controls else { continue };
            for (wanted, capability, mode) in [
                (
                    controls.preserve_specials,
                    Capability::SignedZeroInfNanPreserve,
                    ExecutionMode::SignedZeroInfNanPreserve,
                ),
                (controls.round_to_nearest, Capability::RoundingModeRTE, ExecutionMode::RoundingModeRTE),
                (controls.preserve_denormals, Capability::DenormPreserve, ExecutionMode::DenormPreserve),
            ] {
                if wanted {
                    module.require_from(capability, "SPV_KHR_float_controls", 4);
                    modes.push(vec![mode as u32, bits]);
                }
            }
        }
        if target.features.maximal_reconvergence && module.has(Capability::GroupNonUniform) {
            module.extension("SPV_KHR_maximal_reconvergence");
            modes.push(vec![ExecutionMode::MaximallyReconvergesKHR as u32]);
        }
        modes
    }

    fn finish(mut self, main: u32) -> Result<Vec<u32>> {
        let modes = self.execution_modes();
        let module = &mut self.module;
        module.require(Capability::Shader);
        module.require_from(Capability::PhysicalStorageBufferAddresses, "SPV_KHR_physical_storage_buffer", 5);
        let mut memory_model = MemoryModel::GLSL450;
        if self.job.target.features.vulkan_memory_model {
            module.require_from(Capability::VulkanMemoryModel, "SPV_KHR_vulkan_memory_model", 5);
            module.require(Capability::VulkanMemoryModelDeviceScope);
            memory_model = MemoryModel::Vulkan;
        }
        let entry =
            [vec![ExecutionModel::GLCompute as u32, main], string(ENTRY_POINT.to_bytes()), module.interface.clone()];
        module.entry_points.push(Op::EntryPoint, &entry.concat());
        for mode in modes {
            module.execution_modes.push_parts(Op::ExecutionMode, &[main], &mode);
        }
        let version = [1, module.version.into()];
        let assembler = self.module.end_function(main, self.labels[Function::ENTRY]);
        let words = assembler.finish(version, AddressingModel::PhysicalStorageBuffer64, memory_model);
        words.map_err(|error| Error::Limit(error.to_string()))
    }
}
