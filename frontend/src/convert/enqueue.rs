//! Clang's four calls for `enqueue_kernel`. They name a function, so they must become SPIR-V's own instruction.

use spirv::{Capability, Op, StorageClass};

use super::cursor::Cursor;
use super::types::Type;
use super::{Converter, Id, Result};

impl<'a> Converter<'a> {
    /// Gives the operands of `OpEnqueueKernel`. `form` is what follows `__enqueue_kernel_` in the callee's name.
    pub(super) fn parse_enqueue(&mut self, form: &str, at: &mut Cursor<'a>) -> Result<Vec<Id>> {
        self.out.require(Capability::DeviceEnqueue);
        at.expect("(")?;
        // The queue, the flags and the range, and perhaps the wait list with its length and the place for an event.
        let mut operands = Vec::new();
        for _ in 0..if form.contains("events") { 6 } else { 3 } {
            operands.push(self.parse_argument(at)?);
            at.expect(",")?;
        }
        if operands.len() == 3 {
            let pointer = self.out.ty(Type::Pointer(StorageClass::Generic));
            operands.extend([self.out.integer(32, 0), self.out.zero(pointer), self.out.zero(pointer)]);
        }
        let function = at.after("@").ok_or_else(|| at.unexpected("a block's function"))?.name("")?;
        self.parse_argument(at)?;
        let literal = self.parse_next(at)?;
        // A literal starts with its size and alignment.
        let word = self.out.ty(Type::Int(32));
        let [size, alignment] = [0, 1].map(|index| {
            let field = self.element(literal.ty, literal.id, word, index);
            self.temporary(Op::Load, word, &[field])
        });
        operands.extend([self.use_symbol(function)?, literal.id, size, alignment]);
        if form.contains("varargs") {
            at.expect(",")?;
            at.expect("i32")?;
            let (count, sizes, size) = (at.number()?, self.parse_next(at)?, self.out.ty(Type::Int(64)));
            operands.extend((0..count).map(|index| self.element(sizes.ty, sizes.id, size, index)));
        }
        Ok(operands)
    }

    fn element(&mut self, pointer_type: Id, array: Id, element_type: Id, index: u64) -> Id {
        let index = self.out.integer(32, index);
        self.temporary(Op::UntypedInBoundsPtrAccessChainKHR, pointer_type, &[element_type, array, index])
    }
}
