//! Turns loads and stores into the accesses that the device has, and pointers into plain integers.
//!
//! Global memory is reached by address. Local memory is one arena, and private memory a few arrays: a pointer into
//! either holds a tag above a 32-bit address, from which an index is computed.
//! Requires: no calls, copies or fills; every access is private, local or global; no atomic is private.
//! Ensures:  no loads, stores or pointer operations; the slots are the private arrays.

mod layout;
mod lives;

use rustc_hash::FxHashMap;

use self::layout::Layout;
use crate::Target;
use crate::abi::{ArgumentKind, KernelInfo, SystemValue};
use crate::analysis::address::Linear;
use crate::ir::{
    Access, Atomic, AtomicOp, Builder, Element, Expr, Function, Inst, LOCAL_TAG, Op, PRIVATE_TAG, Scope, SlotId, Space,
    Ty, Value, Variables, tuple_load_words,
};
use crate::parameters::{self, Parameters};

/// Gives the bytes of local memory that the kernel's variables take.
pub fn run(
    func: &mut Function,
    variables: &Variables,
    kernel: &KernelInfo,
    target: &Target,
    parameters: &mut Parameters,
) -> u64 {
    let layout = Layout::of(func, variables);
    let lowering = Lowering { layout: &layout, target };
    let mut tuples: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    func.rewrite(|b, value, inst| {
        let at = |access| Place { access, pointer: b.expr(inst.args[0]), array: layout.array_of.get(&value).copied() };
        match inst.op {
            Op::Load(access) if inst.ty == Ty::Tuple => {
                let words = lowering.read_words(at(access), tuple_load_words(access));
                let tuple = b.func_mut().create(Op::Undef, Ty::Tuple, &[]);
                tuples.insert(tuple, words.iter().map(|word| word.id).collect());
                Some(b.expr(tuple))
            }
            Op::Extract(index) => tuples.get(&inst.args[0]).map(|words| b.expr(words[index as usize])),
            Op::Load(access) => Some(lowering.load(at(access), inst.ty)),
            Op::Store(access) => {
                match inst.args[1..].iter().map(|&id| b.expr(id)).collect::<Vec<_>>()[..] {
                    [single] => lowering.store(at(access), single),
                    ref words => lowering.write_words(at(access), words),
                }
                Some(b.void())
            }
            Op::Atomic(atomic) if atomic.space == Space::Local => {
                let bytes = inst.args.get(1).map_or(inst.ty, |&operand| b.expr(operand).ty()).bytes();
                let mut args = inst.args.clone();
                args[0] = lowering.index(at(Access::new(Space::Local, bytes)), bytes).0.id;
                Some(b.emit_ids(inst.op, inst.ty, &args))
            }
            _ => None,
        }
    });
    lower_pointers(func, variables, kernel, &layout, parameters);
    func.slots = layout.arrays.iter().map(|array| array.storage()).collect();
    layout.local_bytes
}

fn lower_pointers(
    func: &mut Function,
    variables: &Variables,
    kernel: &KernelInfo,
    layout: &Layout,
    parameters: &mut Parameters,
) {
    func.replace_leaves(|op, ty| match op {
        Op::Slot(id) => Some((Op::Const(PRIVATE_TAG << 32 | layout.slot_addresses[id]), ty)),
        Op::Variable(id) => layout.local_offsets.get(&id).map(|offset| (Op::Const(LOCAL_TAG << 32 | offset), ty)),
        _ => None,
    });
    // The addresses of program-scope variables are computed once, ahead of all their uses.
    let used: std::collections::BTreeSet<Value> =
        func.uses().filter(|&value| matches!(func[value].op, Op::Variable(_))).collect();
    let body = std::mem::take(&mut func.blocks[Function::ENTRY].insts);
    let b = Builder::new(std::mem::take(func));
    for value in used {
        if let Op::Variable(id) = b.expr(value).op() {
            let address = parameters.system(&b, SystemValue::GlobalsAddress) + variables.list[id].offset;
            b.func_mut().alias(value, address.id);
        }
    }
    body.into_iter().for_each(|value| b.place(value));
    *func = b.finish();
    func.rewrite(|b, _, inst| lower_pointer(b, inst, kernel, parameters));
}

fn lower_pointer<'b>(
    b: &'b Builder,
    inst: &Inst,
    kernel: &KernelInfo,
    parameters: &mut Parameters,
) -> Option<Expr<'b>> {
    Some(match inst.op {
        Op::PtrAdd => b.emit_ids(Op::Add, Ty::I64, &inst.args),
        Op::PrintfBuffer => parameters.system(b, SystemValue::PrintfAddress),
        Op::Argument(index) => match &kernel.arguments[index as usize] {
            local if matches!(local.kind, ArgumentKind::Local { .. }) => {
                parameters::read(b, local.offset, Ty::I32).concat(b.u32(LOCAL_TAG as u32))
            }
            global => parameters::read(b, global.offset, Ty::I64),
        },
        _ => return None,
    })
}

#[derive(Clone, Copy)]
struct Place<'b> {
    access: Access,
    pointer: Expr<'b>,
    /// The array, in private memory.
    array: Option<SlotId>,
}

impl Place<'_> {
    fn at(self, offset: u32) -> Self {
        Self { access: self.access.at(offset.into()), pointer: self.pointer.offset(offset), ..self }
    }
}

struct Lowering<'a> {
    layout: &'a Layout,
    target: &'a Target,
}

impl Lowering<'_> {
    /// The index of the element of `stride` bytes that holds the place, and a number whose low bits are the offset in
    /// that element. Whole multiples of the stride are divided here rather than shifted on the device.
    fn index<'b>(&self, place: Place<'b>, stride: u32) -> (Expr<'b>, Expr<'b>) {
        let b = place.pointer.b;
        let Linear { root, terms, constant } = Linear::of(&b.func(), place.pointer.id);
        let (mut exact, mut rest) = (b.u32(0), b.u32(0));
        let start = match b.expr(root).op() {
            Op::Slot(id) => self.layout.slot_addresses[id],
            Op::Variable(id) => self.layout.local_offsets.get(&id).copied().unwrap_or(0),
            _ => {
                rest = b.expr(root).to(Ty::I32);
                0
            }
        };
        let base = place.array.map_or(0, |array| self.layout.arrays[array].base);
        let constant = constant.wrapping_add(start.wrapping_sub(base) as i64);
        let stride = i64::from(stride);
        // The undivided terms may pass 32 bits if something else cancels them, and then the shift loses their top.
        let undivided = terms.iter().filter(|(_, factor)| factor % stride != 0).count();
        let may_wrap = undivided > 0 && (undivided < terms.len() || constant.unsigned_abs() >= 1 << 24);
        for (term, factor) in terms.into_iter().map(|(term, factor)| (b.expr(term).to(Ty::I32), factor)) {
            if factor % stride == 0 { exact = exact + term * (factor / stride) } else { rest = rest + term * factor }
        }
        let rest = rest + constant.rem_euclid(stride);
        let index = exact + rest.shift_right(stride.ilog2(), true) + constant.div_euclid(stride);
        (if may_wrap { index & (u32::MAX >> stride.ilog2()) } else { index }, rest)
    }

    /// The type that the device reads or writes to move a naturally aligned `ty` in one piece, if it can.
    fn direct(&self, place: Place, ty: Ty) -> Option<Ty> {
        let target = self.target;
        if let Some(array) = place.array {
            let element = self.layout.arrays[array].uniform.unwrap_or(Ty::I32);
            return (element.bytes() == ty.bytes()).then_some(if ty.bytes() < 4 { Ty::I32 } else { element });
        }
        match (place.access.space, ty.bytes()) {
            (Space::Local, 4) => Some(Ty::I32),
            (Space::Local, 8) => None,
            (Space::Local, _) => {
                (target.features.local_views && target.features.narrow_local_views).then_some(ty.as_int())
            }
            (_, 1) => target.features.storage8.then_some(Ty::I8),
            (_, 2) => target.features.storage16.then_some(Ty::I16),
            _ => Some(ty),
        }
    }

    /// The element of `stride` bytes at the place, and its address or index.
    fn element<'b>(&self, place: Place<'b>, ty: Ty, lanes: u32, stride: u32) -> (Element, Expr<'b>) {
        let Access { space, mutability, .. } = place.access;
        let element = Element { space, slot: place.array.unwrap_or_default(), ty, lanes: lanes as u8, mutability };
        (element, if space == Space::Global { place.pointer } else { self.index(place, stride).0 })
    }

    /// The word around a narrow value: the element, its address or index, and the value's bit position in it.
    fn word_around<'b>(&self, place: Place<'b>) -> (Element, Expr<'b>, Expr<'b>) {
        let element = self.element(place, Ty::I32, 1, 4).0;
        let (position, offset) = match place.access.space {
            Space::Global => (place.pointer & !3, place.pointer.to(Ty::I32)),
            _ => self.index(place, 4),
        };
        let offset = if place.access.align >= 4 { offset.lit(0) } else { offset & 3 };
        (element, position, offset << 3)
    }

    fn has_vectors(&self, place: Place) -> bool {
        place.access.space == Space::Global || place.access.space == Space::Local && self.target.features.local_views
    }

    fn read_words<'b>(&self, place: Place<'b>, count: u32) -> Vec<Expr<'b>> {
        if !self.has_vectors(place) {
            return (0..count).map(|index| self.load(place.at(index * 4), Ty::I32)).collect();
        }
        let (element, position) = self.element(place, Ty::I32, count, count * 4);
        let tuple = position.cast(Op::Read(element), Ty::Tuple);
        (0..count).map(|index| tuple.extract(index, Ty::I32)).collect()
    }

    fn write_words<'b>(&self, place: Place<'b>, words: &[Expr<'b>]) {
        if !self.has_vectors(place) {
            return words.iter().zip(0..).for_each(|(&word, index)| self.store(place.at(index * 4), word));
        }
        let (element, position) = self.element(place, Ty::I32, words.len() as u32, words.len() as u32 * 4);
        position.b.emit(Op::Write(element), Ty::Void, &[&[position], words].concat());
    }

    fn load<'b>(&self, place: Place<'b>, ty: Ty) -> Expr<'b> {
        let align = place.access.align;
        if align < ty.bytes() {
            let parts =
                (0..ty.bytes()).step_by(align as usize).map(|offset| self.load(place.at(offset), Ty::int(align)));
            return Expr::join(&parts.collect::<Vec<_>>(), ty);
        }
        match self.direct(place, ty) {
            Some(stored) => {
                let (element, position) = self.element(place, stored, 1, ty.bytes());
                match ty.bytes() {
                    4.. => position.cast(Op::Read(element), stored).bitcast(ty),
                    _ => position.cast(Op::Read(element), Ty::I32).slice(0, ty),
                }
            }
            None if ty.bytes() == 8 => Expr::join(&self.read_words(place, 2), ty),
            None => {
                let (element, position, shift) = self.word_around(place);
                (position.cast(Op::Read(element), Ty::I32) >> shift).slice(0, ty)
            }
        }
    }

    fn store<'b>(&self, place: Place<'b>, value: Expr<'b>) {
        let (b, ty, align) = (value.b, value.ty(), place.access.align);
        if align < ty.bytes() {
            let parts = Expr::reinterpret(&[value], Ty::int(align));
            return parts.into_iter().zip(0..).for_each(|(part, index)| self.store(place.at(index * align), part));
        }
        match self.direct(place, ty) {
            Some(stored) => {
                let (element, position) = self.element(place, stored, 1, ty.bytes());
                let value = if ty.bytes() < 4 { value.bits().to(Ty::I32) } else { value.bitcast(stored) };
                b.emit(Op::Write(element), Ty::Void, &[position, value]);
            }
            None if ty.bytes() == 8 => self.write_words(place, &Expr::reinterpret(&[value], Ty::I32)),
            None => self.store_into_word(place, value),
        }
    }

    /// Other work-items may store to the rest of a shared word at the same time, so that takes atomics.
    fn store_into_word<'b>(&self, place: Place<'b>, value: Expr<'b>) {
        let (element, position, shift) = self.word_around(place);
        let (b, space) = (value.b, element.space);
        let (kept, new) = (!(shift.lit(value.ty().mask()) << shift), value.bits().to(Ty::I32) << shift);
        if space == Space::Private {
            let old = position.cast(Op::Read(element), Ty::I32);
            b.emit(Op::Write(element), Ty::Void, &[position, old & kept | new]);
            return;
        }
        let scope = if space == Space::Local { Scope::WorkGroup } else { Scope::Device };
        for (op, operand) in [(AtomicOp::And, kept | new), (AtomicOp::Or, new)] {
            b.emit(Op::Atomic(Atomic { op, space, scope }), Ty::I32, &[position, operand]);
        }
    }
}
