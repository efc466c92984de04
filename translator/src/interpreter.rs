//! Runs IR at any stage, as the tests' oracle for the passes and for drivers. It panics on anything that a device would
//! not forgive: an access out of bounds or misaligned, or work-items that part ways at a barrier.

use index_vec::{IndexVec, index_vec};
use smallvec::smallvec;

use crate::Program;
use crate::abi::SystemValue;
use crate::ir::{
    Access, AtomicOp, Block, Element, Function, FunctionId, Inst, LOCAL_TAG, Op, PRIVATE_TAG, SlotId, Space,
    Terminator, Ty, Value, VariableId, Variables, WorkItem, eval, tuple_load_words,
};

/// What memory holds before it is written, and what an undefined value is.
const GARBAGE: u8 = 0xa5;
const FUEL: u64 = 200_000_000;

/// Operands, or the lanes of a result.
type Numbers = smallvec::SmallVec<[u64; 4]>;

impl Program {
    /// Runs a kernel, untouched by any pass, as `tests/cases/README.md` describes, and gives `out`.
    pub fn interpret_case(&self, kernel: usize) -> Vec<u8> {
        self.interpret(&self.entries[kernel], &[])
    }

    pub(crate) fn interpret(&self, func: &Function, system_values: &[(SystemValue, u32)]) -> Vec<u8> {
        let input = (0..1024_u32).flat_map(|index| index.wrapping_mul(2_654_435_761).to_le_bytes()).collect();
        let mut machine = Machine {
            callees: &|id| &self.functions[id].0,
            variables: &self.variables,
            system_values,
            group_count: 4,
            group_size: 16,
            buffers: vec![vec![0; 4096], input],
        };
        machine.load_variables();
        machine.run(func, &[]);
        machine.buffers.swap_remove(0)
    }
}

/// A one-dimensional launch of a kernel whose arguments are all buffers.
pub struct Machine<'a> {
    pub callees: &'a dyn Fn(FunctionId) -> &'a Function,
    pub variables: &'a Variables,
    pub system_values: &'a [(SystemValue, u32)],
    pub group_count: u64,
    pub group_size: u64,
    /// One buffer per argument, then the program's variables.
    pub buffers: Vec<Vec<u8>>,
}

/// Each buffer has a 4 GiB range of its own.
fn buffer_address(index: usize) -> u64 {
    (index as u64 + 1) << 32
}

struct Frame<'a> {
    func: &'a Function,
    values: IndexVec<Value, Numbers>,
    slots: IndexVec<SlotId, usize>,
    block: Block,
    next: usize,
}

struct Item<'a> {
    group: u64,
    local_id: u64,
    frames: Vec<Frame<'a>>,
    private: Vec<u8>,
    results: Vec<u64>,
}

impl<'a> Item<'a> {
    fn enter(&mut self, func: &'a Function, args: &[u64]) {
        let slots = func.slots.iter().map(|slot| {
            let start = self.private.len().next_multiple_of(slot.align.max(8) as usize);
            self.private.resize(start + slot.size as usize, GARBAGE);
            start
        });
        let values = index_vec![Default::default(); func.values.len()];
        let mut frame = Frame { func, values, slots: slots.collect(), block: Function::ENTRY, next: 0 };
        frame.jump(Function::ENTRY, args);
        self.frames.push(frame);
    }
}

impl Frame<'_> {
    fn jump(&mut self, to: Block, args: &[u64]) {
        self.func.blocks[to].params.iter().zip(args).for_each(|(&param, &arg)| self.values[param] = smallvec![arg]);
        (self.block, self.next) = (to, 0);
    }
}

impl<'a> Machine<'a> {
    /// Adds the buffer of the program's variables after those of the arguments.
    pub fn load_variables(&mut self) {
        let (mut bytes, base) = (self.variables.buffer.bytes.clone(), buffer_address(self.buffers.len()));
        for &at in &self.variables.buffer.relocations {
            let field = &mut bytes[at as usize..][..8];
            field.copy_from_slice(&(number(field) + base).to_le_bytes());
        }
        self.buffers.push(bytes);
    }

    /// Gives what the last work-item returns.
    pub fn run(&mut self, func: &'a Function, args: &[u64]) -> Vec<u64> {
        let mut results = Vec::new();
        for group in 0..self.group_count {
            let mut local = vec![GARBAGE; 1 << 16];
            let start = |local_id| {
                let mut item = Item { group, local_id, frames: Vec::new(), private: Vec::new(), results: Vec::new() };
                item.enter(func, args);
                item
            };
            let mut items: Vec<Item> = (0..self.group_size).map(start).collect();
            while !items[0].frames.is_empty() {
                let stops: Vec<_> = items.iter_mut().map(|item| self.run_to_barrier(item, &mut local)).collect();
                assert!(stops.iter().all(|stop| *stop == stops[0]), "work-items wait at different barriers");
            }
            results = items.pop().unwrap().results;
        }
        results
    }

    fn run_to_barrier(&mut self, item: &mut Item<'a>, local: &mut [u8]) -> Option<Value> {
        for _ in 0..FUEL {
            let frame = item.frames.last_mut()?;
            let (func, block) = (frame.func, frame.block);
            frame.next += 1;
            let Some(&value) = func.blocks[block].insts.get(frame.next - 1) else {
                self.leave_block(item, &func.blocks[block].terminator);
                continue;
            };
            let inst = &func[value];
            let args = self.operands(frame, &inst.args);
            let result = match inst.op {
                Op::Barrier(barrier) if barrier.execution == crate::ir::Scope::WorkGroup => return Some(value),
                Op::Call(callee) => {
                    item.enter((self.callees)(callee), &args);
                    continue;
                }
                Op::Extract(index) => smallvec![frame.values[inst.args[0]][index as usize]],
                _ => self.execute(item, local, inst, &args),
            };
            item.frames.last_mut()?.values[value] = result;
        }
        panic!("the kernel does not end");
    }

    fn leave_block(&self, item: &mut Item, terminator: &Terminator) {
        let frame = item.frames.last_mut().unwrap();
        let operands = self.operands(frame, terminator.operands());
        if let Terminator::Return(_) = terminator {
            item.frames.pop();
            match item.frames.last_mut() {
                Some(caller) => caller.values[caller.func.blocks[caller.block].insts[caller.next - 1]] = operands,
                None => item.results = operands.into_vec(),
            }
            return;
        }
        let edge = terminator
            .edges()
            .get(terminator.taken(operands.first().copied().unwrap_or(0)))
            .expect("reached `unreachable`");
        let args = self.operands(frame, &edge.args);
        frame.jump(edge.to, &args);
    }

    fn operands(&self, frame: &Frame, values: &[Value]) -> Numbers {
        let each = |&value: &Value| match frame.func[value].op {
            Op::Const(bits) => bits,
            Op::Undef => number(&[GARBAGE; 8]) & frame.func[value].ty.mask(),
            Op::Slot(id) => PRIVATE_TAG << 32 | frame.slots[id] as u64,
            Op::Variable(id) => self.variable_address(id),
            _ => frame.values[value].first().copied().unwrap_or(0),
        };
        values.iter().map(each).collect()
    }

    fn variable_address(&self, id: VariableId) -> u64 {
        let list = &self.variables.list;
        if list[id].space != Space::Local {
            return buffer_address(self.buffers.len() - 1) + u64::from(list[id].offset);
        }
        let earlier = list[..id].iter().filter(|variable| variable.space == Space::Local);
        LOCAL_TAG << 32 | earlier.map(|variable| u64::from(variable.size.next_multiple_of(128))).sum::<u64>()
    }

    fn work_item(&self, item: &Item, which: WorkItem, dimension: u8) -> u64 {
        match (which, dimension) {
            (WorkItem::GlobalId, 0) => item.group * self.group_size + item.local_id,
            (WorkItem::LocalId, 0) => item.local_id,
            (WorkItem::GroupId, 0) => item.group,
            (WorkItem::GlobalSize, 0) => self.group_count * self.group_size,
            (WorkItem::LocalSize | WorkItem::EnqueuedLocalSize, 0) => self.group_size,
            (WorkItem::GroupCount, 0) => self.group_count,
            (WorkItem::GlobalId | WorkItem::LocalId | WorkItem::GroupId | WorkItem::GlobalOffset, _) => 0,
            _ => 1,
        }
    }

    fn parameter(&self, item: &Item, offset: u32) -> u64 {
        let system = self.system_values.iter().find(|(value, at)| (*at..at + value.size()).contains(&offset));
        let Some(&(value, at)) = system else { return buffer_address(offset as usize / 8) >> (offset % 8 * 8) };
        let whole = match value {
            SystemValue::GlobalsAddress => buffer_address(self.buffers.len() - 1),
            SystemValue::GlobalSize(dimension) => self.work_item(item, WorkItem::GlobalSize, dimension),
            SystemValue::GroupCount(dimension) => self.work_item(item, WorkItem::GroupCount, dimension),
            SystemValue::EnqueuedLocalSize(dimension) | SystemValue::LocalSize(dimension) => {
                self.work_item(item, WorkItem::LocalSize, dimension)
            }
            SystemValue::WorkDim => 1,
            _ => 0,
        };
        whole >> ((offset - at) * 8)
    }

    fn execute(&mut self, item: &mut Item, local: &mut [u8], inst: &Inst, args: &[u64]) -> Numbers {
        let func = item.frames.last().unwrap().func;
        let operand_type = |index: usize| inst.args.get(index).map_or(inst.ty, |&arg| func[arg].ty);
        let single = match inst.op {
            Op::Argument(index) => buffer_address(index as usize),
            Op::Parameter(offset) => self.parameter(item, offset) & Ty::I32.mask(),
            Op::WorkItem(which, dimension) => self.work_item(item, which, dimension),
            Op::Input(which, dimension) => {
                self.work_item(item, which.to_string().parse().expect("no sub-groups"), dimension)
            }
            Op::Barrier(_) => 0,
            Op::Load(access) if inst.ty == Ty::Tuple => {
                return numbers(self.memory(item, local, access, args[0], tuple_load_words(access) * 4), Ty::I32);
            }
            Op::Load(access) => number(self.memory(item, local, access, args[0], inst.ty.bytes())),
            Op::Store(access) => {
                let bytes = bytes_of(&args[1..], operand_type(1));
                self.memory(item, local, access, args[0], bytes.len() as u32).copy_from_slice(&bytes);
                0
            }
            Op::Copy(to, from) => {
                let bytes = self.memory(item, local, from, args[1], args[2] as u32).to_vec();
                self.memory(item, local, to, args[0], args[2] as u32).copy_from_slice(&bytes);
                0
            }
            Op::Fill(to) => {
                self.memory(item, local, to, args[0], args[2] as u32).fill(args[1] as u8);
                0
            }
            Op::Read(element) => return numbers(self.element(item, local, element, args[0]), element.ty),
            Op::Write(element) => {
                self.element(item, local, element, args[0]).copy_from_slice(&bytes_of(&args[1..], element.ty));
                0
            }
            Op::Atomic(atomic) => {
                let ty = operand_type(1);
                let memory = match operand_type(0) {
                    Ty::I32 => self.element(
                        item,
                        local,
                        Element { space: atomic.space, ty, lanes: 1, ..Element::default() },
                        args[0],
                    ),
                    _ => self.memory(item, local, Access::new(atomic.space, ty.bytes()), args[0], ty.bytes()),
                };
                let old = number(memory);
                let new = match (atomic.op, atomic.op.arithmetic()) {
                    (_, Some(op)) => eval::evaluate(op, ty, ty, &[old, args[1]]).unwrap(),
                    (AtomicOp::Load, _) => old,
                    (AtomicOp::CompareExchange, _) if old != args[2] => old,
                    _ => args[1],
                };
                memory.copy_from_slice(&bytes_of(&[new], ty));
                old
            }
            op => {
                eval::evaluate(op, inst.ty, operand_type(0), args).unwrap_or_else(|| panic!("cannot interpret `{op}`"))
            }
        };
        smallvec![single]
    }

    fn memory<'m>(
        &'m mut self,
        item: &'m mut Item,
        local: &'m mut [u8],
        access: Access,
        address: u64,
        size: u32,
    ) -> &'m mut [u8] {
        assert!(address.is_multiple_of(access.align.into()), "{access:?} at {address:#x}");
        let (memory, spaces): (&mut [u8], &[Space]) = match address >> 32 {
            PRIVATE_TAG => (&mut item.private, &[Space::Private, Space::Generic]),
            LOCAL_TAG => (local, &[Space::Local, Space::Generic]),
            buffer => (&mut self.buffers[buffer as usize - 1], &[Space::Global, Space::Constant, Space::Generic]),
        };
        assert!(spaces.contains(&access.space), "{access:?} at {address:#x}");
        &mut memory[address as u32 as usize..][..size as usize]
    }

    fn element<'m>(
        &'m mut self,
        item: &'m mut Item,
        local: &'m mut [u8],
        element: Element,
        position: u64,
    ) -> &'m mut [u8] {
        let size = element.ty.bytes() * u32::from(element.lanes);
        let address = match element.space {
            Space::Local => LOCAL_TAG << 32 | (position * u64::from(size)),
            Space::Private => {
                let frame = item.frames.last().unwrap();
                assert!(position < (frame.func.slots[element.slot].size / size).into(), "{element:?} at {position}");
                PRIVATE_TAG << 32 | (frame.slots[element.slot] as u64 + position * u64::from(size))
            }
            _ => position,
        };
        self.memory(item, local, Access::new(element.space, size), address, size)
    }
}

fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

fn numbers(bytes: &[u8], ty: Ty) -> Numbers {
    bytes.chunks(ty.bytes() as usize).map(number).collect()
}

fn bytes_of(values: &[u64], ty: Ty) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes().into_iter().take(ty.bytes() as usize)).collect()
}
