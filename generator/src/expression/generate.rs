//! Random expressions, and values for their variables.

use super::Number::*;
use super::operations::{OF_INTEGERS, OF_REALS};
use super::{COMPARISONS, Expression, Form, Kind, LETTERS, Number};
use crate::Chance;

const SMALL_INTEGERS: [i128; 15] = [0, 0, 1, 1, -1, -1, 2, -2, 3, 5, 7, -7, 8, 24, 33];
/// Their powers of two, and the neighbours of those, are special too.
const BORDERS: [u32; 10] = [4, 5, 7, 8, 15, 16, 24, 31, 32, 63];
const SPECIAL_REALS: [f64; 14] =
    [0., -0., 0., 1., -1., 0.5, -0.5, 2., 2.5, -7.25, 255., f64::INFINITY, f64::NEG_INFINITY, f64::NAN];

impl Kind {
    fn special_value(self, chance: &Chance) -> Number {
        let value = match self.is_real() {
            true => Real(chance.pick(&SPECIAL_REALS)),
            false if chance.happens(1. / 3.) => Integer(chance.pick(&SMALL_INTEGERS)),
            false => Integer((1 << chance.pick(&BORDERS)) + chance.pick(&[-1, 0, 1])),
        };
        self.cast(value).expect("none is a denormal")
    }

    pub fn random_value(self, chance: &Chance) -> Number {
        if chance.happens(0.4) {
            return self.special_value(chance);
        }
        let bits = chance.pick(&[self.bits(), 1 + chance.below(self.bits() as usize) as u32]);
        let whole = i128::from(chance.bits(bits)) * chance.pick(&[1, 1, -1]);
        let value = if self.is_real() { Real(whole as f64 / chance.pick(&[1., 4., 1024.])) } else { Integer(whole) };
        self.cast(value).expect("none is a denormal")
    }
}

/// It keeps to a few types and operations, so that each of their combinations comes up often.
pub struct Generator<'a> {
    chance: &'a Chance,
    kinds: Vec<Kind>,
    /// With the number of their operands.
    of_integers: Vec<(Form, usize)>,
    of_reals: Vec<(Form, usize)>,
    /// Those of the expression under way.
    parts: Vec<Expression>,
}

impl<'a> Generator<'a> {
    pub fn new(chance: &'a Chance, has: impl Fn(Kind) -> bool) -> Self {
        use Kind::*;
        // The widths that a device computes in come more often.
        let often = [Int, Uint, Long, Ulong, Float, Float];
        let kinds: Vec<_> = Kind::all().filter(|&kind| has(kind)).collect();
        let arity = |text: &str| text.matches("{}").count();
        let of_integers: Vec<_> = OF_INTEGERS.iter().map(|one| (Form::OfIntegers(one), arity(one.text))).collect();
        let of_reals: Vec<_> = OF_REALS.iter().map(|one| (Form::OfReals(one), arity(one.text))).collect();
        Self {
            chance,
            kinds: chance.sample(&[&kinds[..], &often].concat(), chance.pick(&[1, 1, 2, 2, 3, 8])),
            of_integers: chance.sample(&of_integers, chance.pick(&[3, 5, 8, 99])),
            of_reals: chance.sample(&of_reals, chance.pick(&[3, 5, 99])),
            parts: Vec::new(),
        }
    }

    pub fn expression(&mut self) -> Expression {
        self.parts.clear();
        self.operation(self.chance.pick(&self.kinds), self.chance.pick(&[2, 2, 3, 3, 4]))
    }

    /// Often a part that is there already, since an optimiser's patterns name a value twice.
    fn operand(&mut self, kind: Kind, depth: u32) -> Expression {
        let (chance, draw) = (self.chance, self.chance.fraction());
        let known: Vec<_> =
            self.parts.iter().filter(|part| part.kind == kind && part.to_string().len() < 120).collect();
        if !known.is_empty() && draw < 0.2 {
            return chance.pick(&known).clone();
        }
        let part = if depth > 0 && draw < 0.75 {
            self.operation(kind, depth)
        } else if chance.happens(0.45) {
            Expression::leaf(kind, Form::Constant(kind.special_value(chance)))
        } else {
            Expression::leaf(kind, Form::Variable(chance.pick(&LETTERS)))
        };
        self.parts.push(part.clone());
        part
    }

    fn operation(&mut self, kind: Kind, depth: u32) -> Expression {
        let chance = self.chance;
        let (other, draw) = (chance.pick(&self.kinds), chance.fraction());
        let (form, kinds) = if draw < 0.2 && other != kind {
            let mut ways = vec![Form::Cast; 2];
            ways.extend((!kind.is_real()).then_some(Form::Saturation));
            ways.extend((kind.bits() == other.bits()).then_some(Form::Reinterpretation));
            (chance.pick(&ways), vec![other])
        } else if draw > 0.82 {
            let (comparison, compared) = (chance.pick(&COMPARISONS), chance.pick(&[kind, kind, other]));
            match chance.happens(0.25) {
                true => (Form::Comparison(comparison), vec![compared; 2]),
                false => (Form::Choice(comparison), vec![compared, compared, kind, kind]),
            }
        } else {
            let (form, arity) = chance.pick(if kind.is_real() { &self.of_reals } else { &self.of_integers });
            (form, vec![kind; arity])
        };
        let operands = kinds.into_iter().map(|kind| self.operand(kind, depth - 1)).collect();
        let whole = Expression { kind, form, operands };
        if whole.variables().is_empty() { self.operation(kind, depth) } else { whole }
    }
}
