//! Scalar expressions against their exact values. They find what a driver's optimiser rewrites wrongly.

use std::collections::{BTreeMap, BTreeSet};

use clinker_generator::Chance;
use clinker_generator::expression::{Expression, Generator, Number, Variable};

use super::{Case, Fails, cell, narrowed, pragmas, words_of};
use crate::check::worker::{Device, Launch, Request};

const EXPRESSIONS: usize = 50;
const GROUPS: u64 = 64;
const GROUP: usize = 4;

#[derive(Clone)]
pub struct Expressions {
    list: Vec<Expression>,
    /// Each work-group's seed, from which any variable has its values.
    groups: Vec<u64>,
}

impl Expressions {
    pub fn new(list: Vec<Expression>, seed: u64) -> Self {
        Self { list, groups: (0..GROUPS).map(|group| seed.wrapping_mul(GROUPS) + group).collect() }
    }

    pub fn random(seed: u64, device: &Device) -> Self {
        let chance = Chance::new(seed);
        let mut generator = Generator::new(&chance, |kind| device.computes_in(kind));
        Self::new((0..EXPRESSIONS).map(|_| generator.expression()).collect(), seed)
    }

    fn items(&self) -> usize {
        self.groups.len() * GROUP
    }

    /// A row of `in` for each variable. `c` is the same throughout a work-group, as a driver can see.
    fn rows(&self) -> BTreeMap<Variable, Vec<Number>> {
        let in_group = |Variable { letter, kind }, seed: u64| {
            let chance = Chance::new(seed << 12 | (kind as u64) << 8 | letter as u64);
            let values: [_; GROUP] = std::array::from_fn(|_| kind.random_value(&chance));
            if letter == 'c' { [values[0]; GROUP] } else { values }
        };
        let variables: BTreeSet<_> = self.list.iter().flat_map(Expression::variables).collect();
        let row = |variable| (variable, self.groups.iter().flat_map(|&seed| in_group(variable, seed)).collect());
        variables.into_iter().map(row).collect()
    }
}

impl Case for Expressions {
    fn request(&self) -> Request {
        let (rows, items) = (self.rows(), self.items());
        // Volatile, so that no expression shares work with another.
        let load = |variable: Variable| {
            let (kind, start) = (variable.kind, rows.range(..variable).count() * items);
            let item = if variable.letter == 'c' { format!("get_group_id(0) * {GROUP}") } else { "i".into() };
            format!("        {kind} {variable} = *(global volatile {kind} *)(in + {start} + {item});\n")
        };
        let block = |(row, expression): (usize, &Expression)| {
            let (loads, kind) = (expression.variables().into_iter().map(load).collect::<String>(), expression.kind);
            format!("    {{\n{loads}        *(global {kind} *)(out + {} + i) = {expression};\n    }}\n", row * items)
        };
        let body: String = self.list.iter().enumerate().map(block).collect();
        let cells = rows.iter().flat_map(|(variable, row)| row.iter().map(|&value| variable.kind.encode(value)));
        Request::Launch(Launch {
            source: format!(
                "#pragma OPENCL FP_CONTRACT OFF\n{}kernel void test(global ulong *out, global ulong *in) {{\n    \
                 size_t i = get_global_id(0);\n{body}}}",
                pragmas(&body)
            ),
            items,
            group: Some(GROUP),
            input: words_of(cells),
            output_words: 2 * self.list.len() * items,
            ..Launch::default()
        })
    }

    fn objection(&self, output: &[u32]) -> Option<String> {
        let (rows, items) = (self.rows(), self.items());
        (0..self.list.len() * items).find_map(|at| {
            let (expression, given) = (&self.list[at / items], |variable| rows[&variable][at % items]);
            let actual = expression.kind.decode(cell(output, at));
            let expected = expression.value(&given).filter(|expected| !expected.is_same(actual))?;
            let values: Vec<_> =
                expression.variables().into_iter().map(|one| format!("{one} = {}", given(one))).collect();
            Some(format!("out[{at}] is {actual}, not {expected}, for {expression} with {}", values.join(", ")))
        })
    }

    fn shrunk(&self, fails: Fails) -> Option<Box<dyn Case>> {
        let mut fails_with = |list: &[Expression], groups: &[u64]| {
            fails(&|| Some(Box::new(Self { list: list.into(), groups: groups.into() })))
        };
        let mut list = narrowed(self.list.clone(), |list| fails_with(list, &self.groups));
        while let [expression] = &list[..] {
            // They share a kernel, and so a compilation.
            let mut simpler = expression.simpler();
            simpler.retain(|simpler| !simpler.variables().is_empty());
            simpler.sort_by_cached_key(|simpler| simpler.to_string().len());
            if simpler.is_empty() || !fails_with(&simpler, &self.groups) {
                break;
            }
            match narrowed(simpler, |list| fails_with(list, &self.groups)) {
                one if one.len() == 1 => list = one,
                _ => break,
            }
        }
        let groups = narrowed(self.groups.clone(), |groups| fails_with(&list, groups));
        Some(Box::new(Self { list, groups }))
    }
}
