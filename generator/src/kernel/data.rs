//! The values and assignments of a random function.
//!
//! Arithmetic is unsigned or cannot overflow, and indices are reduced, so nothing is undefined.

use std::cell::RefCell;

use super::objects::{self, Object, UNIONS, UNSIGNED};
use crate::{Chance, marks};

/// Each function keeps to a few kinds of object, so that their combinations come up often and compile quickly.
pub struct Data<'a> {
    pub chance: &'a Chance,
    objects: Vec<Object>,
    /// One for each call that it may still make.
    callees: RefCell<Vec<String>>,
}

impl<'a> Data<'a> {
    pub fn new(chance: &'a Chance, in_kernel: bool, callees: &[String]) -> Self {
        let mut objects = vec![objects::base()];
        objects.extend(chance.sample(&objects::offered(in_kernel), chance.pick(&[0, 1, 1, 2, 2, 3, 5])));
        Self { chance, objects, callees: callees.to_vec().into() }
    }

    fn has(&self, name: &str) -> bool {
        self.objects.iter().any(|object| object.name == name)
    }

    pub fn take_callee(&self) -> Option<String> {
        self.callees.borrow_mut().pop()
    }

    pub fn declarations(&self) -> String {
        self.objects.iter().map(|object| marks::statement(&object.declaration)).collect()
    }

    pub fn digests(&self) -> Vec<String> {
        self.objects.iter().map(|object| marks::value(format!("(uint)({})", object.digest))).collect()
    }

    pub fn index(&self, count: usize, depth: usize) -> String {
        match self.chance.happens(0.6) {
            true => self.chance.below(count).to_string(),
            false => format!("{} % {count}", self.value(depth)),
        }
    }

    fn indexed(&self, pattern: &str, depth: usize) -> String {
        let split =
            pattern.split_once("[#").and_then(|(array, end)| Some((array, end.strip_suffix(']')?.parse().ok()?)));
        split.map_or(pattern.into(), |(array, count)| format!("{array}[{}]", self.index(count, depth)))
    }

    fn place(&self, depth: usize) -> String {
        let places: Vec<_> = self.objects.iter().flat_map(|object| &object.places).map(String::as_str).collect();
        self.indexed(self.chance.pick(&places), depth)
    }

    fn word_address(&self) -> String {
        let words: Vec<_> =
            self.objects.iter().flat_map(|object| &object.words).map(String::as_str).chain(["y"]).collect();
        format!("(uint *)&{}", self.indexed(self.chance.pick(&words), 0))
    }

    /// An expression of type `uint` or `ulong`, without side effects.
    fn value(&self, depth: usize) -> String {
        let chance = self.chance;
        if depth == 0 {
            let constant = chance.pick(&[0, 1, 2, 31, 255, 0x8000, 0xFFFF_FFFF, chance.bits(32)]);
            return chance.pick(&[&format!("{constant}u"), "gid", "x", "x", "y"]).into();
        }
        let (a, b) = (self.value(depth - 1), self.value(chance.below(depth)));
        let kind = &chance.pick(&UNSIGNED)[chance.below(2)..];
        let function = chance.pick(&["min", "max", "add_sat", "sub_sat", "hadd", "mul_hi", "rotate", "abs_diff"]);
        let wide = if kind.ends_with("long") { "(ulong)" } else { "(uint)" };
        let division = chance.pick(&["/", "%"]);
        let load = &|| format!("(0u + {})", self.place(depth - 1));
        let arithmetic = &|| format!("({a} {} {b})", chance.pick(&["+", "-", "*", "&", "|", "^"]));
        marks::value(chance.choose(&[
            load,
            load,
            load,
            load,
            arithmetic,
            arithmetic,
            arithmetic,
            &|| format!("({a} {} ({b} & 31))", chance.pick(&["<<", ">>"])),
            &|| format!("({a} {division} ({b} | 1))"),
            &|| format!("{wide}(({kind}){a} {division} ({kind})({b} % 100 + 2))"),
            &|| format!("{wide}(({kind}){a} >> ({b} & 7))"),
            &|| format!("{wide}{function}(({kind}){a}, ({kind}){b})"),
            &|| format!("{wide}convert_{kind}_sat((int){a})"),
            &|| format!("({} ? {a} : {b})", self.condition(depth - 1)),
            &|| format!("{}[{}]", chance.pick(&[&format!("tables[{a} & 1]"), "primes"]), self.index(8, depth - 1)),
            &|| format!("in[{a} & 1023]"),
        ]))
    }

    pub fn condition(&self, depth: usize) -> String {
        let chance = self.chance;
        chance.choose(&[
            &|| format!("({} & {})", self.value(depth), 1 << chance.below(8)),
            &|| format!("((short){} < (short){})", self.value(depth), self.value(depth)),
            &|| format!("({} % 3 == 1)", self.value(depth)),
            &|| format!("({} {} !{})", self.condition(0), chance.pick(&["&&", "||"]), self.condition(0)),
        ])
    }

    pub fn action(&self) -> String {
        let (chance, word) = (self.chance, || self.word_address());
        let unions: Vec<_> = UNIONS.iter().filter(|(name, _)| self.has(name)).map(|&(_, it)| it).collect();
        let assign = &|| format!("{} {} {};", self.place(1), chance.pick(&["=", "+=", "^="]), self.value(2));
        let has_callee = !self.callees.borrow().is_empty();
        let actions: [(bool, &dyn Fn() -> String); _] = [
            (true, &|| format!("bump({}, {});", word(), self.value(1))),
            // Some places start as constants, which an optimiser then follows round loops.
            (true, &|| {
                let (place, function) = (self.place(0), chance.pick(&["min", "max", "sub_sat", "hadd"]));
                format!("{place} = {function}((uint){place}, {}u) - 1;", chance.below(12))
            }),
            (has_callee, &|| {
                format!("x += {}(in, gid, {}, {});", self.take_callee().unwrap_or_default(), word(), self.value(1))
            }),
            (self.has("pointer"), &|| format!("pointer = {} ? {} : {};", self.condition(0), word(), word())),
            (self.has("cursors"), &|| format!("cursors[{}].target = {};", self.index(2, 0), word())),
            (self.has("cursors"), &|| format!("advance(&cursors[{}]);", self.index(2, 0))),
            (self.has("record"), &|| {
                format!("other = changed(record, {}); record = changed(other, y);", self.value(1))
            }),
            (unions.len() > 1, &|| chance.sample(&unions, 2).join(" = ") + ";"),
            (!unions.is_empty() && self.has("vector"), &|| {
                format!("vector = vector.wxzy + {}.v;", chance.pick(&unions))
            }),
            (!unions.is_empty(), &|| {
                format!("{0}.v = {0}.v > x ? y : as_uint4(as_uchar16({0}.v).s123456789abcdef0);", unions[0])
            }),
            (self.has("mine"), &|| format!("atomic_add(out + 768 + {}, (uint){});", self.index(4, 1), self.value(1))),
        ];
        let mut makers: Vec<&dyn Fn() -> String> = vec![assign; 5];
        makers.extend(actions.into_iter().filter_map(|(applies, make)| applies.then_some(make)));
        marks::statement(chance.choose(&makers))
    }
}
