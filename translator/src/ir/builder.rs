//! Appends instructions and control flow to a function.

use std::cell::{Cell, Ref, RefCell, RefMut};

use super::{Access, Block, Edge, Expr, Function, Lanes, Op, Slot, Terminator, Ty, Value, eval, fold};

/// The cells let expressions nest, as in `b.select(x.eq(0), y, x + y)`.
pub struct Builder {
    func: RefCell<Function>,
    block: Cell<Block>,
}

impl Builder {
    pub fn new(func: Function) -> Self {
        Self { func: RefCell::new(func), block: Cell::new(Function::ENTRY) }
    }

    pub fn finish(self) -> Function {
        self.func.into_inner()
    }

    pub fn func(&self) -> Ref<'_, Function> {
        self.func.borrow()
    }

    pub fn func_mut(&self) -> RefMut<'_, Function> {
        self.func.borrow_mut()
    }

    pub fn block(&self) -> Block {
        self.block.get()
    }

    pub fn switch_to(&self, block: Block) {
        self.block.set(block);
    }

    pub fn add_block(&self) -> Block {
        self.func_mut().add_block()
    }

    pub fn add_param(&self, block: Block, ty: Ty) -> Expr<'_> {
        self.expr(self.func_mut().add_param(block, ty))
    }

    pub fn terminate(&self, terminator: Terminator) {
        self.func_mut().blocks[self.block()].terminator = terminator;
    }

    pub fn jump(&self, to: Block, args: &[Expr]) {
        self.terminate(Terminator::Jump(Edge { to, args: args.iter().map(|arg| arg.id).collect() }));
    }

    /// Appends an instruction that exists already.
    pub fn place(&self, value: Value) {
        self.func_mut().blocks[self.block()].insts.push(value);
    }

    pub fn expr(&self, id: Value) -> Expr<'_> {
        Expr { b: self, id }
    }

    pub fn leaf(&self, op: Op, ty: Ty) -> Expr<'_> {
        self.expr(self.func_mut().leaf(op, ty))
    }

    pub fn constant(&self, ty: Ty, bits: u64) -> Expr<'_> {
        self.expr(self.func_mut().constant(ty, bits))
    }

    pub fn u32(&self, value: u32) -> Expr<'_> {
        self.constant(Ty::I32, value.into())
    }

    pub fn u64(&self, value: u64) -> Expr<'_> {
        self.constant(Ty::I64, value)
    }

    pub fn float(&self, ty: Ty, value: f64) -> Expr<'_> {
        self.constant(ty, eval::float_bits(ty, value))
    }

    /// What stands for an instruction without a result.
    pub fn void(&self) -> Expr<'_> {
        self.leaf(Op::Undef, Ty::Void)
    }

    /// The address of new private memory.
    pub fn slot(&self, size: u32, align: u32) -> Expr<'_> {
        let id = self.func_mut().slots.push(Slot::new(size, align));
        self.leaf(Op::Slot(id), Ty::I64)
    }

    /// Appends an instruction, or gives something simpler with the same value.
    pub fn emit_ids(&self, op: Op, ty: Ty, args: &[Value]) -> Expr<'_> {
        fold::simplify(self, op, ty, args)
            .unwrap_or_else(|| self.expr(self.func_mut().append(self.block(), op, ty, args)))
    }

    pub fn emit(&self, op: Op, ty: Ty, args: &[Expr]) -> Expr<'_> {
        self.emit_ids(op, ty, &args.iter().map(|arg| arg.id).collect::<Lanes>())
    }

    /// Something simpler than the instruction, if there is such a thing.
    pub fn simplify(&self, op: Op, ty: Ty, args: &[Value]) -> Option<Expr<'_>> {
        fold::simplify(self, op, ty, args)
    }

    pub fn load(&self, access: Access, ty: Ty, pointer: Expr) -> Expr<'_> {
        match ty {
            Ty::Bool => self.load(access, Ty::I8, pointer).ne(0),
            _ => self.emit(Op::Load(access), ty, &[pointer]),
        }
    }

    pub fn store(&self, access: Access, pointer: Expr, value: Expr) {
        let value = if value.ty() == Ty::Bool { value.resize(Ty::I8, false) } else { value };
        self.emit(Op::Store(access), Ty::Void, &[pointer, value]);
    }

    /// Emits `if condition { yes() } else { no() }`. Both sides give values of the same types.
    pub fn choose<'b>(
        &'b self,
        condition: Expr,
        yes: impl FnOnce() -> Vec<Expr<'b>>,
        no: impl FnOnce() -> Vec<Expr<'b>>,
    ) -> Vec<Expr<'b>> {
        let [yes_block, no_block, join] = [(); 3].map(|()| self.add_block());
        self.terminate(Terminator::Branch(condition.id, [yes_block.into(), no_block.into()]));
        self.switch_to(yes_block);
        self.jump(join, &yes());
        self.switch_to(no_block);
        let values = no();
        self.jump(join, &values);
        self.switch_to(join);
        values.iter().map(|value| self.add_param(join, value.ty())).collect()
    }

    pub fn when(&self, condition: Expr, body: impl FnOnce()) {
        let yes = || {
            body();
            Vec::new()
        };
        self.choose(condition, yes, Vec::new);
    }

    /// Emits a loop that runs `body` at least once. `body` gives whether to go on, and the next state. The last state
    /// is the result.
    pub fn repeat<'b, const N: usize>(
        &'b self,
        first: [Expr<'b>; N],
        body: impl FnOnce([Expr<'b>; N]) -> (Expr<'b>, [Expr<'b>; N]),
    ) -> [Expr<'b>; N] {
        let last = self.repeat_with(&first, |state| {
            let (again, next) = body(std::array::from_fn(|index| state[index]));
            (again, next.to_vec())
        });
        std::array::from_fn(|index| last[index])
    }

    /// Like [`Self::repeat`], for a state of any length.
    pub fn repeat_with<'b>(
        &'b self,
        first: &[Expr<'b>],
        body: impl FnOnce(Vec<Expr<'b>>) -> (Expr<'b>, Vec<Expr<'b>>),
    ) -> Vec<Expr<'b>> {
        let [header, exit] = [(); 2].map(|()| self.add_block());
        self.jump(header, first);
        self.switch_to(header);
        let (again, next) = body(first.iter().map(|value| self.add_param(header, value.ty())).collect());
        let back = Edge { to: header, args: next.iter().map(|value| value.id).collect() };
        self.terminate(Terminator::Branch(again.id, [back, exit.into()]));
        self.switch_to(exit);
        next
    }

    /// Emits `for (i = start; i < end; i += step) body(i)`, unsigned.
    pub fn for_range<'b>(&'b self, start: Expr<'b>, end: Expr<'b>, step: Expr<'b>, body: impl FnOnce(Expr<'b>)) {
        self.when(start.ult(end), || {
            self.repeat([start], |[index]| {
                body(index);
                let next = index + step;
                (next.ult(end), [next])
            });
        });
    }
}
