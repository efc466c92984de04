//! Reads an expression from calls, such as `max(min(neg(a_int), b_int), 2)`.
//!
//! A function is an operation's name, a type for a cast, or a comparison such as `lt`, which with four operands
//! chooses. A number has the type of the operand beside it, or that of the cast around it.

use std::iter::Peekable;

use super::Number::*;
use super::operations::{OF_INTEGERS, OF_REALS};
use super::{COMPARISONS, Expression, Form, Kind};

enum Operand<'a> {
    Typed(Expression),
    Number(&'a str),
}

impl Expression {
    pub fn parse(text: &str) -> Option<Self> {
        let spaced = text.replace('(', " ( ").replace(')', " ) ").replace(',', " ");
        let mut tokens = spaced.split_whitespace().peekable();
        match operand(&mut tokens)? {
            Operand::Typed(whole) if tokens.next().is_none() => Some(whole),
            _ => None,
        }
    }
}

fn operand<'a>(tokens: &mut Peekable<impl Iterator<Item = &'a str>>) -> Option<Operand<'a>> {
    let word = tokens.next()?;
    if tokens.next_if_eq(&"(").is_none() {
        let Some((letter, kind)) = word.split_once('_') else { return Some(Operand::Number(word)) };
        return Some(Operand::Typed(Expression::leaf(kind.parse().ok()?, Form::Variable(letter.parse().ok()?))));
    }
    let mut operands = Vec::new();
    while tokens.next_if_eq(&")").is_none() {
        operands.push(operand(tokens)?);
    }
    call(word, operands).map(Operand::Typed)
}

fn call(name: &str, operands: Vec<Operand>) -> Option<Expression> {
    let (cast, count) = (name.parse::<Kind>().ok(), operands.len());
    let kind_of = |operands: &[Operand]| {
        operands.iter().find_map(|operand| if let Operand::Typed(typed) = operand { Some(typed.kind) } else { None })
    };
    let first = kind_of(&operands).or(cast)?;
    let last = if count == 4 { kind_of(&operands[2..]).unwrap_or(first) } else { first };
    let takes = |text: &str| text.matches("{}").count() == count;
    let form = match (cast, COMPARISONS.iter().find(|comparison| comparison.name == name), count) {
        (Some(_), _, 1) => Form::Cast,
        (_, Some(&comparison), 2) => Form::Comparison(comparison),
        (_, Some(&comparison), 4) => Form::Choice(comparison),
        _ if first.is_real() => Form::OfReals(OF_REALS.iter().find(|one| one.name == name && takes(one.text))?),
        _ => Form::OfIntegers(OF_INTEGERS.iter().find(|one| one.name == name && takes(one.text))?),
    };
    let typed = |(operand, kind): (Operand, Kind)| match operand {
        Operand::Typed(typed) => (typed.kind == kind).then_some(typed),
        Operand::Number(text) => {
            let number = if kind.is_real() { Real(text.parse().ok()?) } else { Integer(text.parse().ok()?) };
            Some(Expression::leaf(kind, Form::Constant(kind.cast(number)?)))
        }
    };
    let operands = operands.into_iter().zip([first, first, last, last]).map(typed).collect::<Option<_>>()?;
    Some(Expression { kind: cast.unwrap_or(last), form, operands })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_expression_has_its_text_and_its_exact_value() {
        let choice = Expression::parse("lt(a_float, 0.5, neg(a_uchar), 3)").unwrap();
        assert_eq!(choice.to_string(), "(uchar)(a_float < (float)(0.5f) ? (uchar)(-(uint)a_uchar) : (uchar)(3))");
        for (text, value) in [
            ("mul_hi(ulong(-1), -1)", Some(Integer(i128::from(u64::MAX) - 1))),
            ("mul_hi(long(-1), 2)", Some(Integer(-1))),
            ("rotate(char(-127), 9)", Some(Integer(3))),
            ("clz(short(1))", Some(Integer(15))),
            ("rem(int(-7), 2)", Some(Integer(-1))),
            ("div(int(-2147483648), -1)", None),
            ("uint(float(-1))", None),
            ("float(long(4611686293305294849))", Some(Real(4611686568183201792.0))),
            ("half(double(1.0004882812500002))", Some(Real(1.0009765625))),
            ("mul(float(1e-30), 1e-10)", None),
            ("fmin(float(0), -0)", None),
        ] {
            assert_eq!(Expression::parse(text).unwrap().value(&|_| unreachable!()), value, "{text}");
        }
        assert!(
            ["add(a_int)", "add(a_int, a_uint)", "floor(a_int)", "3"]
                .map(Expression::parse)
                .iter()
                .all(Option::is_none)
        );
    }
}
