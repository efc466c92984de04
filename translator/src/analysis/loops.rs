//! Natural loops. A cycle with several entries is not one.

use index_vec::{IndexVec, index_vec};

use crate::ir::Block;
use crate::ir::cfg::Cfg;

/// A loop is named by its header.
pub struct Loops {
    /// The innermost loop around each block. A header is in its own loop.
    pub innermost: IndexVec<Block, Option<Block>>,
    /// For a header, the loop around its own.
    pub parent: IndexVec<Block, Option<Block>>,
}

impl Loops {
    pub fn of(cfg: &Cfg) -> Self {
        let count = cfg.rank.len();
        let mut loops = Self { innermost: index_vec![None; count], parent: index_vec![None; count] };
        for &header in cfg.order.iter().rev() {
            let mut work: Vec<Block> =
                cfg.preds[header].iter().copied().filter(|&p| cfg.dominates(header, p)).collect();
            if !work.is_empty() {
                loops.innermost[header] = Some(header);
            }
            while let Some(block) = work.pop() {
                match loops.around(block).last() {
                    Some(outermost) if outermost == header => {}
                    Some(outermost) => {
                        loops.parent[outermost] = Some(header);
                        work.extend(&cfg.preds[outermost]);
                    }
                    None => {
                        loops.innermost[block] = Some(header);
                        work.extend(&cfg.preds[block]);
                    }
                }
            }
        }
        loops
    }

    pub fn is_header(&self, block: Block) -> bool {
        self.innermost[block] == Some(block)
    }

    /// The loops that hold `block`, from the inside out.
    pub fn around(&self, block: Block) -> impl Iterator<Item = Block> {
        std::iter::successors(self.innermost[block], |&header| self.parent[header])
    }

    pub fn contains(&self, header: Block, block: Block) -> bool {
        self.around(block).any(|outer| outer == header)
    }
}
