//! OpenCL's built-in functions, by name. Mangled imports, `OpenCL.std` and SPIR-V's own instructions all meet here.
//!
//! Most become a few IR instructions per lane. The maths functions are calls into `shaders/builtins`.

pub mod any_width;
pub mod atomic;
mod block_copy;
mod c_library;
pub mod clock;
mod common;
pub mod convert;
pub mod demangle;
pub mod enqueue;
mod events;
mod geometric;
pub mod image;
pub mod integer;
mod intel_sub_group;
mod intrinsics;
mod math;
mod nd_range;
mod pipe;
pub mod pointers;
mod printf;
mod relational;
mod sub_group;
mod vector;
mod word;
mod work_group;
mod work_item;

use self::any_width::Integer;
use crate::abi::PrintfArgument;
use crate::error::{Error, Result, invalid};
use crate::ir::{Builder, Expr, FunctionId, Op, Space, Ty, VariableId};
use crate::{MathOptions, Target};

/// What expansions need from the program that is being linked.
pub trait Linker {
    fn library_function(&self, name: &str) -> Result<Option<Callee>>;
    /// Local memory of at least this size, which all work-group functions share.
    fn local_scratch(&self, bytes: u32) -> Result<VariableId>;
    /// Gives the call's index.
    fn add_printf_call(&self, arguments: Vec<PrintfArgument>) -> u32;
}

pub struct Callee {
    pub id: FunctionId,
    pub params: Vec<Ty>,
    pub results: Vec<Ty>,
}

impl Callee {
    pub fn call<'b>(&self, b: &'b Builder, args: &[Expr]) -> Result<Vec<Expr<'b>>> {
        if !args.iter().map(|arg| arg.ty()).eq(self.params.iter().copied()) {
            invalid!("a call's arguments do not match the function's parameters");
        }
        let tuple = b.emit(Op::Call(self.id), Ty::Tuple, args);
        Ok(self.results.iter().zip(0..).map(|(&ty, index)| tuple.extract(index, ty)).collect())
    }
}

#[derive(Clone, Copy)]
pub struct Context<'b> {
    pub b: &'b Builder,
    pub target: &'b Target,
    pub math: MathOptions,
    pub linker: &'b dyn Linker,
}

#[derive(Clone)]
pub struct Argument<'b> {
    /// Never empty.
    pub lanes: Vec<Expr<'b>>,
    /// Whether it is, or points to, a signed integer.
    pub signed: bool,
    /// The width of its elements, if they are integers that fill no lane exactly.
    pub odd_bits: Option<u32>,
    pub space: Space,
    pub pointee_bytes: u32,
    /// The alignment that the pointer is decorated with.
    pub align: u32,
}

impl<'b> Argument<'b> {
    pub fn new(lanes: Vec<Expr<'b>>) -> Self {
        Self { lanes, signed: false, odd_bits: None, space: Space::Private, pointee_bytes: 0, align: 1 }
    }

    fn integers(&self) -> Result<Vec<Integer<'b>>> {
        Integer::elements(&self.lanes, self.odd_bits)
    }

    /// A scalar serves every lane.
    pub fn lane(&self, index: usize) -> Expr<'b> {
        self.lanes[index.min(self.lanes.len() - 1)]
    }
}

pub struct Call<'n, 'b> {
    pub name: &'n str,
    pub args: Vec<Argument<'b>>,
    /// The type and number of the result's lanes.
    pub ty: Ty,
    pub lanes: usize,
    pub odd_bits: Option<u32>,
}

/// The lanes of the result, or `None` from a family that does not have the function.
type Expansion<'b> = Result<Option<Vec<Expr<'b>>>>;

impl<'b> Call<'_, 'b> {
    fn arg(&self, index: usize) -> Result<&Argument<'b>> {
        let Some(arg) = self.args.get(index) else { invalid!("`{}` needs more arguments", self.name) };
        Ok(arg)
    }

    fn scalar(&self, index: usize) -> Result<Expr<'b>> {
        Ok(self.arg(index)?.lane(0))
    }

    fn signed(&self) -> bool {
        self.args.first().is_some_and(|arg| arg.signed)
    }

    fn result_bits(&self) -> u32 {
        self.odd_bits.unwrap_or(self.ty.bits())
    }

    fn has_odd_widths(&self) -> bool {
        self.odd_bits.is_some() || self.args.iter().any(|arg| arg.odd_bits.is_some())
    }

    /// The type of the first argument's lanes.
    fn operand_type(&self) -> Ty {
        self.args.first().map_or(Ty::Void, |arg| arg.lane(0).ty())
    }

    /// Computes each lane of the result from that lane of each argument.
    fn lanewise(&self, mut compute: impl FnMut(&[Expr<'b>]) -> Result<Option<Expr<'b>>>) -> Expansion<'b> {
        let lanes =
            (0..self.lanes).map(|lane| compute(&self.args.iter().map(|arg| arg.lane(lane)).collect::<Vec<_>>()));
        Ok(lanes.collect::<Result<Option<Vec<_>>>>()?.filter(|lanes| !lanes.is_empty()))
    }
}

impl<'b> Context<'b> {
    pub fn expand(self, call: &Call<'_, 'b>) -> Result<Vec<Expr<'b>>> {
        let Some(lanes) = self.try_expand(call)? else { return Err(undefined(call.name)) };
        Ok(lanes)
    }

    /// The built-in `name` on scalars, where the result has the type of the first.
    fn call(self, name: &str, args: &[Expr<'b>]) -> Result<Expr<'b>> {
        let (ty, args) = (args[0].ty(), args.iter().map(|&arg| Argument::new(vec![arg])).collect());
        let [result] = self.expand(&Call { name, args, ty, lanes: 1, odd_bits: None })?[..] else {
            invalid!("`{name}` does not give a scalar")
        };
        Ok(result)
    }

    /// `None` if no built-in has the name, or takes such arguments.
    pub fn try_expand(self, call: &Call<'_, 'b>) -> Expansion<'b> {
        if call.has_odd_widths() {
            let families = [intrinsics::expand, printf::expand, any_width::functions::expand];
            return families.into_iter().find_map(|family| family(self, call).transpose()).transpose();
        }
        let families = [
            intrinsics::expand,
            work_item::expand,
            vector::expand,
            convert::expand,
            integer::expand,
            relational::expand,
            common::expand,
            geometric::expand,
            atomic::expand,
            intel_sub_group::expand,
            sub_group::expand,
            work_group::expand,
            block_copy::expand,
            clock::expand,
            pointers::expand,
            printf::expand,
            image::expand,
            pipe::expand,
            enqueue::expand,
            events::expand,
            nd_range::expand,
            math::expand,
            c_library::expand,
        ];
        families.into_iter().find_map(|family| family(self, call).transpose()).transpose()
    }
}

pub fn undefined(function: &str) -> Error {
    Error::Invalid(format!("the function `{function}` is not defined, and is not a built-in that Clinker has"))
}
