//! The free parts of some blocks of memory. Every operation takes logarithmic time, however many there are.

use std::collections::{BTreeMap, BTreeSet};

/// A block's number, and an offset in it.
pub type Position = (u64, u64);

/// How many of the tightest holes are tried, before one that is large enough for any alignment.
const CLOSE_FITS: usize = 4;

#[derive(Default)]
pub struct Holes {
    by_position: BTreeMap<Position, u64>,
    by_len: BTreeSet<(u64, Position)>,
}

impl Holes {
    /// Cuts `len` bytes out of the smallest hole that has them.
    pub fn take(&mut self, len: u64, alignment: u64) -> Option<Position> {
        let at_least = |len| self.by_len.range((len, (0, 0))..).copied();
        let fits = |&(room, (_, start)): &(u64, Position)| start.next_multiple_of(alignment) + len <= start + room;
        let (room, (block, start)) =
            at_least(len).take(CLOSE_FITS).find(fits).or_else(|| at_least(len + alignment).next())?;
        let offset = start.next_multiple_of(alignment);
        self.remove((block, start), room);
        self.insert((block, start), offset - start);
        self.insert((block, offset + len), start + room - offset - len);
        Some((block, offset))
    }

    /// Frees `len` bytes, and gives the length of the hole that they are then part of.
    pub fn give(&mut self, (block, mut start): Position, mut len: u64) -> u64 {
        if let Some(&after) = self.by_position.get(&(block, start + len)) {
            self.remove((block, start + len), after);
            len += after;
        }
        if let Some((&(_, earlier), &before)) = self.by_position.range((block, 0)..(block, start)).next_back()
            && earlier + before == start
        {
            self.remove((block, earlier), before);
            (start, len) = (earlier, len + before);
        }
        self.insert((block, start), len);
        len
    }

    /// Forgets a whole hole.
    pub fn remove(&mut self, position: Position, len: u64) {
        self.by_position.remove(&position);
        self.by_len.remove(&(len, position));
    }

    fn insert(&mut self, position: Position, len: u64) {
        if len > 0 {
            self.by_position.insert(position, len);
            self.by_len.insert((len, position));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_aligned_and_apart_and_join_up_again() {
        const BLOCK: u64 = 1 << 12;
        let (mut holes, mut live, mut seed) = (Holes::default(), Vec::<(Position, u64)>::new(), 1u64);
        (0..2).for_each(|block| _ = holes.give((block, 0), BLOCK));
        for _ in 0..20_000 {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            let (len, alignment) = (1 + (seed >> 33) % 200, 1 << ((seed >> 50) % 7));
            match holes.take(len, alignment) {
                Some((block, start)) => {
                    assert!(start.is_multiple_of(alignment) && start + len <= BLOCK);
                    let apart = |&((other, at), size): &(Position, u64)| {
                        other != block || at + size <= start || start + len <= at
                    };
                    assert!(live.iter().all(apart));
                    live.push(((block, start), len));
                }
                None => {
                    let (position, len) = live.swap_remove((seed >> 20) as usize % live.len());
                    holes.give(position, len);
                }
            }
        }
        live.into_iter().for_each(|(position, len)| _ = holes.give(position, len));
        assert_eq!(Vec::from_iter(holes.by_len), [(BLOCK, (0, 0)), (BLOCK, (1, 0))]);
    }
}
