//! The statements of a random function. Every loop is counted or spends fuel, so each function ends.

use std::cell::Cell;

use super::data::Data;
use crate::Chance;
use crate::marks::statement;

/// The sizes of wide and deep shapes, with their weights. They pass the 80 levels that lavapipe nests, and each
/// threshold of the translator.
const SIZES: [(&[usize], usize); 8] = [
    (&[3, 4, 5, 7, 9, 12], 600),
    (&[15, 17], 160),
    (&[20, 26], 120),
    (&[34], 40),
    (&[50, 100], 30),
    (&[85], 25),
    (&[130], 5),
    (&[300], 1),
];
const LOOP: &[&str] = &["break;", "continue;"];

/// The ways out of the place where a statement stands.
#[derive(Clone, Default)]
pub struct Exits {
    labels: Vec<String>,
    jumps: Vec<String>,
}

impl Exits {
    pub fn within(&self, jumps: &[&str]) -> Self {
        let mut exits = self.clone();
        exits.jumps.extend(jumps.iter().map(|&jump| jump.into()));
        exits
    }
}

pub struct Flow<'a> {
    data: &'a Data<'a>,
    chance: &'a Chance,
    names: Cell<u32>,
    /// How many more wide or deep shapes the function may have.
    large_shapes: Cell<u32>,
    /// A driver takes far longer to compile a store than a sum.
    share_of_stores: f64,
}

impl<'a> Flow<'a> {
    pub fn new(data: &'a Data<'a>) -> Self {
        let chance = data.chance;
        let (large_shapes, share_of_stores) =
            (chance.pick(&[0, 1, 1, 1, 1, 1, 2]), chance.pick(&[0., 0., 0.1, 0.1, 1.]));
        Self { data, chance, names: 0.into(), large_shapes: large_shapes.into(), share_of_stores }
    }

    pub fn name(&self, stem: &str) -> String {
        format!("{stem}{}", self.names.replace(self.names.get() + 1))
    }

    pub fn may_have_large_shape(&self) -> bool {
        self.large_shapes.get() > 0
    }

    pub fn statements(&self, depth: u32, exits: &Exits) -> String {
        (0..self.chance.pick(&[1, 1, 1, 2, 2])).map(|_| self.statement(depth, exits)).collect()
    }

    fn statement(&self, depth: u32, exits: &Exits) -> String {
        let Self { chance, data, .. } = *self;
        if self.may_have_large_shape() && chance.happens(0.25) {
            return self.large_shape(exits);
        }
        if depth == 0 || chance.happens(0.25) {
            return data.action();
        }
        let (i, test) = (self.name("i"), data.condition(1));
        let body = |jumps| format!("{{\n{}}}", self.statements(depth - 1, &exits.within(jumps)));
        let leave = &|| {
            let gotos = exits.labels.iter().map(|label| format!("if (fuel && --fuel) goto {label};"));
            let ways: Vec<_> = gotos.chain(exits.jumps.clone()).chain([String::new()]).collect();
            format!("if {test} {{ {} {} }}", data.action(), chance.pick(&ways))
        };
        statement(chance.choose(&[
            leave,
            leave,
            &|| format!("if {test} {}", body(&[])),
            &|| format!("if {test} {} else {}", body(&[]), body(&[])),
            &|| format!("for (uint {i} = {}; {i} < 3; {i}++) {{ y += {i}; {} }}", data.index(3, 1), body(LOOP)),
            &|| format!("do {} while (fuel && --fuel && {test});", body(LOOP)),
            &|| self.switch((0..3).map(|_| body(&["break;"])).collect()),
        ]))
    }

    /// Labelled statements that jump among themselves, so that their loops have several entries.
    pub fn tangle(&self, exits: &Exits) -> String {
        let exits =
            &Exits { labels: (0..=self.chance.below(3)).map(|_| self.name("label")).collect(), ..exits.clone() };
        let mut text = statement(format!("if {} goto {};", self.data.condition(1), self.chance.pick(&exits.labels)));
        text.extend(exits.labels.iter().map(|label| statement(format!("{label}:;")) + &self.statements(2, exits)));
        statement(text)
    }

    /// Spreads the work-items over `count` arms, with a few left over.
    fn selector(&self, count: usize) -> String {
        format!("(in[(gid + {} + (y & 1))] >> 8) % {}", self.chance.below(900), count + 1 + count / 8)
    }

    fn switch(&self, arms: Vec<String>) -> String {
        let (chance, count) = (self.chance, arms.len());
        let (stride, first) = chance.pick(&[(1, 0), (1, 0), (3, -7), (0x0101_0101, 5)]);
        let kind = chance.pick(&["uint", "uint", "int", "ulong"]);
        let mut cases: Vec<_> =
            (0..count - 1).map(|at| format!("case ({kind})({at}u * {stride}u + {first}):")).collect();
        cases.push("default:".into());
        if chance.happens(0.5) {
            cases = chance.sample(&cases, count);
        }
        let falls = chance.pick(&[0., 0., 0.2, 0.8]);
        let case =
            |(case, arm)| statement(format!("{case} {arm} {}", if chance.happens(falls) { "" } else { "break;" }));
        let body: String = cases.iter().zip(arms).map(case).collect();
        format!("switch (({kind})({} * {stride}u + {first})) {{\n{body}}}", self.selector(count))
    }

    /// Mostly a mere trace that it ran, which is too much work to be done without a branch.
    fn arm(&self, number: usize, exits: &Exits) -> String {
        if self.chance.happens(0.04) {
            self.statement(1, exits)
        } else if self.chance.happens(self.share_of_stores) {
            self.chance.pick(&[format!("*trace = {};", number + 1), format!("*trace = x; x += {};", number + 1)])
        } else {
            format!("x = (x ^ x >> 3) * 5 + y + {number};")
        }
    }

    pub fn large_shape(&self, exits: &Exits) -> String {
        self.large_shapes.set(self.large_shapes.get() - 1);
        let chance = self.chance;
        let weighted: Vec<_> = SIZES.iter().flat_map(|&(sizes, weight)| std::iter::repeat_n(sizes, weight)).collect();
        let count = chance.pick(chance.pick(&weighted));
        let (key, i, end, in_loop) = (&self.name("key"), &self.name("i"), &self.name("end"), &exits.within(LOOP));
        let row = |exits: &Exits, jumps: &[String]| -> String {
            let jumps = chance.sample(jumps, 1 + chance.below(2));
            let line =
                |at| statement(format!("if ({key} == {at}) {{ {} {} }}", self.arm(at, exits), chance.pick(&jumps)));
            (0..count).map(line).collect()
        };
        let switch =
            |exits: &Exits| self.switch((0..count).map(|at| self.arm(at, &exits.within(&["break;"]))).collect());
        let link = |at| statement(format!("if ({key} == {at}) {{ {} }} else", self.arm(at, exits)));
        let text = chance.choose(&[
            &|| switch(exits),
            &|| format!("for (uint {i} = 0; {i} < 3; {i}++) {{ {} y += x; }}", switch(in_loop)),
            &|| (0..count).map(link).collect::<String>() + " { y++; }",
            &|| format!("{} y++; {end}:;", row(exits, &exits.within(&[&format!("goto {end};")]).jumps)),
            &|| format!("for (uint {i} = 0; {i} < 3; {i}++, {key}++) {{ {} y += x; }}", row(in_loop, &in_loop.jumps)),
            &|| self.unrolled(count, key, i, in_loop),
            &|| self.machine(count, end),
            &|| self.nest(count, key, exits),
        ]);
        statement(format!("{{ uint {key} = {};\n{text} }}", self.selector(count)))
    }

    fn unrolled(&self, count: usize, key: &str, i: &str, exits: &Exits) -> String {
        let hint = self.chance.pick(&["#pragma unroll", "#pragma unroll", "#pragma unroll 4", ""]);
        let leave = format!("if ({key} == {i}) {{ *trace = {i}; {} }}", self.chance.pick(&exits.jumps));
        let (more, body) = self.chance.pick(&[(String::new(), leave), (format!(" && {i} != {key}"), String::new())]);
        format!(
            "\n{hint}\nfor (uint {i} = 0; {i} < {count}{more}; {i}++) {{ {body} x += {i}; {} }}",
            self.arm(0, exits)
        )
    }

    /// States that jump to each other.
    fn machine(&self, count: usize, end: &str) -> String {
        let chance = self.chance;
        let label = || if chance.happens(0.125) { end.into() } else { format!("{end}_{}", chance.below(count)) };
        let state = |at: usize| {
            let otherwise = chance.pick(&[String::new(), format!("goto {};", label())]);
            let jumps =
                format!("if (!fuel || !--fuel) goto {end}; if (x >> {} & 1) goto {};{otherwise}", at % 16, label());
            statement(format!("{end}_{at}:;{}{}", statement(format!("x = x * 5 + {at};")), statement(jumps)))
        };
        format!("{} {end}:;", (0..count).map(state).collect::<String>())
    }

    fn nest(&self, count: usize, key: &str, exits: &Exits) -> String {
        #[derive(Clone, PartialEq)]
        enum Level {
            If,
            Else,
            Loop,
        }
        use Level::*;
        let levels = self.chance.pick(&[&[If][..], &[If], &[If, Else, Loop], &[Else], &[Loop]]);
        // Clang's own limit is 256 brackets.
        let depth = count.min(if levels.contains(&Loop) { 40 } else { 100 });
        (0..depth).rev().fold(self.arm(0, exits), |inner, at| {
            statement(match self.chance.pick(levels) {
                If => format!("if ({key} > {at}) {{ {}\n{inner}y += 3; }}", self.arm(at, exits)),
                Else => format!("if ({key} == {at}) {{ {} }} else {{\n{inner}x ^= y; }}", self.arm(at, exits)),
                Loop => format!("do {{ x += {at};\n{inner}}} while ({key} == {at} && fuel && --fuel % 3);"),
            })
        })
    }
}
