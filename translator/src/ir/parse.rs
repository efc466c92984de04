//! Reads the text that `print` writes. Only tests do, so bad text panics.

use std::collections::HashMap;

use super::print::attributes;
use super::{Block, Edge, Function, Lanes, Merge, Op, Slot, SlotId, Terminator, Ty, Unroll, Value};

pub fn parse(text: &str) -> Function {
    let mut parser = Parser { func: Function::default(), values: HashMap::new(), blocks: HashMap::new() };
    let mut block = Function::ENTRY;
    for line in
        text.lines().map(|line| line.split(';').next().unwrap_or_default().trim()).filter(|line| !line.is_empty())
    {
        let spaced = line.trim_end_matches(':').replace(',', " ").replace('(', " ( ").replace(')', " ) ");
        let words: Vec<&str> = spaced.split_whitespace().collect();
        match words[..] {
            _ if line.ends_with(':') => block = parser.header(&words),
            ["slot", id, "size", size, "align", align, ref calls @ ..] => {
                let (id, slots) = (id.parse::<SlotId>().unwrap(), &mut parser.func.slots);
                slots.resize(id.index() + 1, Slot::new(0, 1));
                slots[id] = Slot::new(size.parse().unwrap(), align.parse().unwrap());
                if let ["calls", start, end] = calls {
                    slots[id].calls = (start.parse().unwrap(), end.parse().unwrap());
                }
            }
            ["jump" | "branch" | "switch" | "return" | "unreachable", ..] => {
                parser.func.blocks[block].terminator = parser.terminator(&words);
            }
            [name, "=", op, ty, ref args @ ..] => parser.instruction(block, Some(name), op, ty.parse().unwrap(), args),
            _ => parser.instruction(block, None, words[0], Ty::Void, &words[1..]),
        }
    }
    parser.func
}

fn parse_op(text: &str) -> Op {
    let mut words = text.split('.');
    let mut op: Op = words.next().and_then(|name| name.parse().ok()).unwrap_or_else(|| panic!("no operation `{text}`"));
    for (attribute, word) in attributes(&mut op).into_iter().zip(words) {
        attribute.set(word).unwrap_or_else(|| panic!("bad attribute `{word}` in `{text}`"));
    }
    op
}

struct Parser {
    func: Function,
    values: HashMap<String, Value>,
    blocks: HashMap<String, Block>,
}

impl Parser {
    fn value(&mut self, word: &str) -> Value {
        let Some((ty, text)) = word.split_once(':') else {
            return *self.values.entry(word.into()).or_insert_with(|| self.func.create(Op::Alias, Ty::Void, &[]));
        };
        let hexadecimal = text.strip_prefix("0x").map(|digits| u64::from_str_radix(digits, 16).unwrap());
        match hexadecimal.or(text.parse::<i64>().ok().map(|number| number as u64)) {
            Some(bits) => self.func.constant(ty.parse().unwrap(), bits),
            None => self.func.leaf(parse_op(text), ty.parse().unwrap()),
        }
    }

    fn define(&mut self, name: &str, op: Op, ty: Ty, args: Lanes) -> Value {
        let value = self.value(name);
        self.func.values[value] = super::Inst { op, ty, args };
        value
    }

    fn instruction(&mut self, block: Block, name: Option<&str>, op: &str, ty: Ty, args: &[&str]) {
        let args: Lanes = args.iter().map(|arg| self.value(arg)).collect();
        let value = match name {
            Some(name) => self.define(name, parse_op(op), ty, args),
            None => self.func.create(parse_op(op), ty, &args),
        };
        self.func.blocks[block].insts.push(value);
    }

    /// The first block that is named is the entry.
    fn block(&mut self, name: &str) -> Block {
        let is_first = self.blocks.is_empty();
        *self
            .blocks
            .entry(name.into())
            .or_insert_with(|| if is_first { Function::ENTRY } else { self.func.add_block() })
    }

    fn header(&mut self, words: &[&str]) -> Block {
        let (block, (params, mut rest)) = (self.block(words[0]), parenthesised(&words[1..]));
        for [name, ty] in params.as_chunks().0 {
            let param = self.define(name, Op::Param, ty.parse().unwrap(), Lanes::new());
            self.func.blocks[block].params.push(param);
        }
        if let ["unroll", count, more @ ..] = rest {
            self.func.blocks[block].unroll = Some(match *count {
                "full" => Unroll::Full,
                "never" => Unroll::Never,
                _ => Unroll::By(count.parse().unwrap()),
            });
            rest = more;
        }
        self.func.blocks[block].merge = match rest {
            ["merge", merge] => Some(Merge::Selection(self.block(merge))),
            ["loop", exit, latch] => Some(Merge::Loop { exit: self.block(exit), latch: self.block(latch) }),
            _ => None,
        };
        block
    }

    /// Takes an edge from the front of `words`.
    fn edge(&mut self, words: &mut &[&str]) -> Edge {
        let (to, args);
        (to, (args, *words)) = (self.block(words[0]), parenthesised(&words[1..]));
        Edge { to, args: args.iter().map(|arg| self.value(arg)).collect() }
    }

    fn terminator(&mut self, words: &[&str]) -> Terminator {
        match *words {
            ["jump", ref rest @ ..] => Terminator::Jump(self.edge(&mut &*rest)),
            ["branch", on, ref rest @ ..] => {
                let rest = &mut &*rest;
                Terminator::Branch(self.value(on), [self.edge(rest), self.edge(rest)])
            }
            ["switch", on, ref rest @ ..] => {
                let (mut rest, mut cases, mut edges) = (rest, Vec::new(), Vec::new());
                while let Some(label) = rest.split_off_first() {
                    cases.extend(label.parse::<u64>().ok());
                    edges.push(self.edge(&mut rest));
                }
                Terminator::Switch(self.value(on), cases, edges)
            }
            ["return", ref values @ ..] => Terminator::Return(values.iter().map(|word| self.value(word)).collect()),
            _ => Terminator::Unreachable,
        }
    }
}

/// The words in the parentheses at the front, if there are any, and those after them.
fn parenthesised<'a, 'w>(words: &'a [&'w str]) -> (&'a [&'w str], &'a [&'w str]) {
    match words.iter().position(|&word| word == ")").filter(|_| words[0] == "(") {
        Some(close) => (&words[1..close], &words[close + 1..]),
        None => (&[], words),
    }
}
