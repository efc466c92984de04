//! Scalar expressions of OpenCL C, with the exact value that each must have.

mod generate;
mod notation;
mod number;
mod operations;

use std::collections::BTreeSet;
use std::fmt;

pub use generate::Generator;
pub use number::{Kind, Number};
use operations::Operation;

use Number::*;

pub const LETTERS: [char; 3] = ['a', 'b', 'c'];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Variable {
    pub letter: char,
    pub kind: Kind,
}

#[derive(Clone, Copy)]
struct Comparison {
    name: &'static str,
    sign: &'static str,
    holds: fn(&Number, &Number) -> bool,
}

const COMPARISONS: [Comparison; 6] = [
    Comparison { name: "lt", sign: "<", holds: Number::lt },
    Comparison { name: "le", sign: "<=", holds: Number::le },
    Comparison { name: "gt", sign: ">", holds: Number::gt },
    Comparison { name: "ge", sign: ">=", holds: Number::ge },
    Comparison { name: "eq", sign: "==", holds: Number::eq },
    Comparison { name: "ne", sign: "!=", holds: Number::ne },
];

#[derive(Clone, Copy)]
enum Form {
    Variable(char),
    Constant(Number),
    OfIntegers(&'static Operation<i128>),
    OfReals(&'static Operation<f64>),
    Cast,
    Saturation,
    Reinterpretation,
    Comparison(Comparison),
    /// Of the last two operands, by comparing the first two.
    Choice(Comparison),
}

#[derive(Clone)]
pub struct Expression {
    pub kind: Kind,
    form: Form,
    operands: Vec<Expression>,
}

impl Expression {
    fn leaf(kind: Kind, form: Form) -> Self {
        Self { kind, form, operands: Vec::new() }
    }

    /// None where the specification leaves it open.
    pub fn value(&self, given: &impl Fn(Variable) -> Number) -> Option<Number> {
        let (kind, mut operands) = (self.kind, [Integer(0); 4]);
        for (value, operand) in operands.iter_mut().zip(&self.operands) {
            *value = operand.value(given)?;
        }
        let [x, y, z, w] = operands;
        kind.cast(match self.form {
            Form::Variable(letter) => given(Variable { letter, kind }),
            Form::Constant(number) => number,
            Form::OfIntegers(operation) => Integer((operation.compute)(kind, [x, y, z].map(Number::whole))?),
            Form::OfReals(operation) => Real((operation.compute)(kind, [x, y, z].map(Number::real))?),
            Form::Cast => x,
            Form::Saturation => Integer(kind.saturated(x.whole())),
            Form::Reinterpretation => Some(kind.decode(self.operands[0].kind.encode(x)))
                .filter(|result| !x.real().is_nan() && !result.real().is_nan())?,
            Form::Comparison(comparison) => Integer((comparison.holds)(&x, &y).into()),
            Form::Choice(comparison) => [w, z][usize::from((comparison.holds)(&x, &y))],
        })
    }

    pub fn variables(&self) -> BTreeSet<Variable> {
        match self.form {
            Form::Variable(letter) => [Variable { letter, kind: self.kind }].into(),
            _ => self.operands.iter().flat_map(Self::variables).collect(),
        }
    }

    /// The expressions that lack one part of this one.
    pub fn simpler(&self) -> Vec<Self> {
        let mut simpler = self.operands.clone();
        for (at, operand) in self.operands.iter().enumerate().filter(|(_, operand)| !operand.operands.is_empty()) {
            let leaves =
                LETTERS.map(Form::Variable).into_iter().chain(operand.kind.cast(Integer(1)).map(Form::Constant));
            let parts = operand.simpler().into_iter().filter(|part| part.kind == operand.kind);
            for stand_in in leaves.map(|form| Self::leaf(operand.kind, form)).chain(parts) {
                let mut whole = self.clone();
                whole.operands[at] = stand_in;
                simpler.push(whole);
            }
        }
        simpler
    }
}

impl fmt::Display for Variable {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}_{}", self.letter, self.kind)
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = self.kind;
        let text = match self.form {
            Form::Variable(letter) => return Variable { letter, kind }.fmt(out),
            Form::Constant(number) => number.literal(kind),
            Form::OfIntegers(operation) => {
                operation.text.replace('U', if kind.bits() == 64 { "ulong" } else { "uint" })
            }
            Form::OfReals(operation) => operation.text.into(),
            Form::Cast => "{}".into(),
            Form::Saturation => format!("convert_{kind}_sat({{}})"),
            Form::Reinterpretation => format!("as_{kind}({{}})"),
            Form::Comparison(Comparison { sign, .. }) => format!("{{}} {sign} {{}}"),
            Form::Choice(Comparison { sign, .. }) => format!("{{}} {sign} {{}} ? {{}} : {{}}"),
        };
        write!(out, "({kind})(")?;
        for (at, piece) in text.split("{}").enumerate() {
            out.write_str(piece)?;
            self.operands.get(at).map_or(Ok(()), |operand| operand.fmt(out))?;
        }
        out.write_str(")")
    }
}
