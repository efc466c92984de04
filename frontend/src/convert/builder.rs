//! A Kernel SPIR-V module under construction.

use std::ops::{Deref, DerefMut};

use clinker_assembler::{Assembler, string};
use rustc_hash::FxHashMap;
use spirv::{AddressingModel, Capability, Decoration, FunctionControl, LinkageType, MemoryModel, Op};

use super::types::Type;
use super::{Id, Result};

#[derive(Default)]
pub(super) struct Builder {
    assembler: Assembler,
    pub(super) type_ids: FxHashMap<Type, Id>,
    pub(super) types: FxHashMap<Id, Type>,
}

impl Deref for Builder {
    type Target = Assembler;

    fn deref(&self) -> &Assembler {
        &self.assembler
    }
}

impl DerefMut for Builder {
    fn deref_mut(&mut self) -> &mut Assembler {
        &mut self.assembler
    }
}

impl Builder {
    pub fn link(&mut self, target: Id, name: &[u8], linkage: LinkageType) {
        if linkage == LinkageType::LinkOnceODR {
            self.extension("SPV_KHR_linkonce_odr");
        }
        let mut operands = string(name);
        operands.push(linkage as u32);
        self.decorate(target, Decoration::LinkageAttributes, &operands);
    }

    pub fn name(&mut self, target: Id, name: &[u8]) {
        self.names.push_parts(Op::Name, &[target], &string(name));
    }

    /// The id of the `OpenCL.std` instruction set.
    pub fn opencl_std(&mut self) -> Id {
        self.instruction_set("OpenCL.std")
    }

    /// Declares a function that the translator supplies. `signature` is its result, then its parameters.
    pub fn import(&mut self, name: &str, signature: &[Id]) -> Id {
        let ty = self.ty(Type::Other(Op::TypeFunction, signature.to_vec()));
        let id = self.id();
        self.declarations.push(Op::Function, &[signature[0], id, FunctionControl::NONE.bits(), ty]);
        for &parameter in &signature[1..] {
            let parameter_id = self.id();
            self.declarations.push(Op::FunctionParameter, &[parameter, parameter_id]);
        }
        self.declarations.push(Op::FunctionEnd, &[]);
        self.link(id, name.as_bytes(), LinkageType::Import);
        id
    }

    pub fn finish(mut self) -> Result<Vec<u32>> {
        for always in [Capability::Addresses, Capability::Linkage, Capability::Kernel, Capability::UntypedPointersKHR] {
            self.require(always);
        }
        self.extension("SPV_KHR_untyped_pointers");
        if self.has(Capability::ArbitraryPrecisionIntegersINTEL) {
            self.extension("SPV_INTEL_arbitrary_precision_integers");
        }
        let words = self.assembler.finish([1, 4], AddressingModel::Physical64, MemoryModel::OpenCL);
        words.map_err(|error| error.to_string())
    }
}
