//! Control flow: branches, phis, unroll hints, and the order of blocks.

use clinker_assembler::Section;
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{LoopControl, Op};

use super::builder::Builder;
use super::cursor::Cursor;
use super::types::Type;
use super::value::parse_literal;
use super::{Converter, Id, Result};

#[derive(Default)]
struct Block {
    label: Id,
    code: Section,
    terminator: Option<(Op, Vec<u32>)>,
    successors: Vec<Id>,
}

struct UnrollHint {
    /// The position of the block that branches back.
    latch: usize,
    control: Vec<u32>,
}

/// The function being converted.
#[derive(Default)]
pub(super) struct Body {
    pub variables: Section,
    blocks: Vec<Block>,
    /// By the label of the loop's header.
    unroll_hints: FxHashMap<Id, UnrollHint>,
}

impl Body {
    pub fn start_block(&mut self, label: Id) {
        self.blocks.push(Block { label, ..Block::default() });
    }

    pub fn push(&mut self, op: Op, head: &[u32], tail: &[u32]) {
        if let Some(block) = self.blocks.last_mut() {
            block.code.push_parts(op, head, tail);
        }
    }

    pub fn end_block(&mut self, op: Op, operands: Vec<u32>, successors: Vec<Id>) {
        if let Some(block) = self.blocks.last_mut() {
            (block.terminator, block.successors) = (Some((op, operands)), successors);
        }
    }

    /// Writes all blocks, the first of them under the label `entry`.
    pub fn write(&mut self, entry: Id, out: &mut Builder, code: &mut Section) {
        self.blocks[0].label = entry;
        let mut merges = Vec::new();
        for position in self.dominators_first() {
            let block = &self.blocks[position];
            code.push(Op::Label, &[block.label]);
            if position == 0 {
                code.append(&self.variables);
            }
            code.append(&block.code);
            let (op, operands) =
                block.terminator.as_ref().map_or((Op::Unreachable, &[][..]), |(op, words)| (*op, words));
            if let (Op::Branch | Op::BranchConditional, Some(hint)) = (op, self.unroll_hints.get(&block.label)) {
                // Only the hint matters in a kernel, so the merge block is one that nothing reaches.
                let merge = out.id();
                merges.push(merge);
                code.push_parts(Op::LoopMerge, &[merge, self.blocks[hint.latch].label], &hint.control);
            }
            code.push(op, operands);
        }
        for merge in merges {
            code.push(Op::Label, &[merge]);
            code.push(Op::Unreachable, &[]);
        }
    }

    /// Reverse post-order, then the unreachable blocks. With `goto`, LLVM's order can put a use before its definition.
    fn dominators_first(&self) -> Vec<usize> {
        let positions: FxHashMap<Id, usize> = self.blocks.iter().map(|block| block.label).zip(0..).collect();
        let mut seen = vec![false; self.blocks.len()];
        let mut order = Vec::with_capacity(seen.len());
        let mut stack = vec![(0, self.blocks[0].successors.iter())];
        seen[0] = true;
        while let Some((position, successors)) = stack.last_mut() {
            if let Some(label) = successors.next_back() {
                if let Some(&next) = positions.get(label).filter(|&&next| !seen[next]) {
                    seen[next] = true;
                    stack.push((next, self.blocks[next].successors.iter()));
                }
            } else {
                order.push(*position);
                stack.pop();
            }
        }
        order.reverse();
        order.extend((0..seen.len()).filter(|&position| !seen[position]));
        order
    }
}

impl<'a> Converter<'a> {
    fn parse_label(&mut self, at: &mut Cursor<'a>) -> Result<Id> {
        at.eat(",");
        at.expect("label")?;
        Ok(self.local(at.name("%")?))
    }

    pub(super) fn convert_branch(&mut self, at: &mut Cursor<'a>) -> Result<()> {
        let condition = if at.peek_word() == "label" { None } else { Some(self.parse_typed(at)?.id) };
        let first = self.parse_label(at)?;
        if let Some(condition) = condition {
            let second = self.parse_label(at)?;
            self.body.end_block(Op::BranchConditional, vec![condition, first, second], vec![first, second]);
        } else {
            self.body.end_block(Op::Branch, vec![first], vec![first]);
        }
        // Clang puts the hint on the back edge, which is the first target of a `do` loop's test.
        if let Some(control) = self.unroll_control(*at) {
            self.body.unroll_hints.insert(first, UnrollHint { latch: self.body.blocks.len() - 1, control });
        }
        Ok(())
    }

    fn unroll_control(&self, at: Cursor<'a>) -> Option<Vec<u32>> {
        let mut properties = self.text.node(at.after("!llvm.loop !")?)?;
        loop {
            properties = properties.after("!")?;
            let Some(mut hint) = self.text.node(properties).and_then(|node| node.after("\"llvm.loop.unroll.")) else {
                continue;
            };
            match hint.word() {
                "enable" | "full" => return Some(vec![LoopControl::UNROLL.bits()]),
                "disable" => return Some(vec![LoopControl::DONT_UNROLL.bits()]),
                "count" => {
                    return Some(vec![LoopControl::PARTIAL_COUNT.bits(), hint.after("i32")?.number().ok()? as u32]);
                }
                _ => {}
            }
        }
    }

    pub(super) fn convert_switch(&mut self, at: &mut Cursor<'a>, lines: impl Iterator<Item = &'a str>) -> Result<()> {
        let selector = self.parse_typed(at)?;
        let Type::Int(bits) = *self.out.kind(selector.ty) else { return Err(at.unexpected("a switch on an integer")) };
        let default = self.parse_label(at)?;
        let (mut operands, mut successors) = (vec![selector.id, default], Vec::new());
        for mut case in lines.map(Cursor::new).take_while(|case| case.peek() != b']') {
            case.word();
            operands.extend(parse_literal(&mut case, bits)?);
            let target = self.parse_label(&mut case)?;
            operands.push(target);
            successors.push(target);
        }
        successors.push(default);
        self.body.end_block(Op::Switch, operands, successors);
        Ok(())
    }

    pub(super) fn convert_phi(&mut self, at: &mut Cursor<'a>, result: Id) -> Result<()> {
        let ty = self.parse_result_type(at)?;
        let mut operands = Vec::new();
        // LLVM lists a predecessor once for each edge, SPIR-V once.
        let mut listed = FxHashSet::default();
        while at.eat("[") {
            let value = self.parse_value(at, ty)?;
            at.expect(",")?;
            let from = self.local(at.name("%")?);
            at.expect("]")?;
            at.eat(",");
            if listed.insert(from) {
                operands.extend([value.id, from]);
            }
        }
        self.define(Op::Phi, ty, result, &operands);
        Ok(())
    }

    pub(super) fn convert_return(&mut self, at: &mut Cursor<'a>) -> Result<()> {
        let (op, operands) =
            if at.eat_word("void") { (Op::Return, vec![]) } else { (Op::ReturnValue, vec![self.parse_typed(at)?.id]) };
        self.body.end_block(op, operands, Vec::new());
        Ok(())
    }
}
