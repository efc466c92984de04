//! Sets of addresses.

use std::ops::Range;

pub type Span = Range<u64>;

/// A set kept as sorted spans that neither overlap nor touch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RangeSet {
    spans: Vec<Span>,
}

impl RangeSet {
    pub fn clear(&mut self) {
        self.spans.clear();
    }

    pub fn span_count(&self) -> usize {
        self.spans.len()
    }

    #[inline]
    pub fn overlaps(&self, span: &Span) -> bool {
        let first = self.spans.partition_point(|held| held.end <= span.start);
        !span.is_empty() && self.spans.get(first).is_some_and(|held| held.start < span.end)
    }

    pub fn intersects(&self, other: &Self) -> bool {
        let hull = self.spans.first().zip(self.spans.last()).map(|(first, last)| first.start..last.end);
        hull.is_some_and(|hull| other.overlaps(&hull)) && self.spans.iter().any(|span| other.overlaps(span))
    }

    /// The parts of `span` that are in the set.
    pub fn within(&self, span: &Span) -> Vec<Span> {
        let clipped = self.spans.iter().map(|held| held.start.max(span.start)..held.end.min(span.end));
        clipped.filter(|part| !part.is_empty()).collect()
    }

    #[inline]
    pub fn insert(&mut self, span: Span) {
        if span.is_empty() {
            return;
        }
        let first = self.spans.partition_point(|held| held.end < span.start);
        let touched = self.spans[first..].iter().take_while(|held| held.start <= span.end).count();
        if touched == 0 {
            return self.spans.insert(first, span);
        }
        self.spans[first] = self.spans[first].start.min(span.start)..self.spans[first + touched - 1].end.max(span.end);
        if touched > 1 {
            self.spans.drain(first + 1..first + touched);
        }
    }

    pub fn remove(&mut self, span: &Span) {
        if self.overlaps(span) {
            let sides = |held: &Span| [held.start..held.end.min(span.start), held.start.max(span.end)..held.end];
            self.spans = self.spans.iter().flat_map(sides).filter(|part| !part.is_empty()).collect();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn behaves_like_a_bit_set() {
        let bits = |span: &Span| span.clone().fold(0u64, |bits, at| bits | 1 << at);
        let (mut set, mut model, mut seed) = (RangeSet::default(), 0u64, 1u64);
        for _ in 0..20_000 {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            let start = (seed >> 33) % 56;
            let span = start..start + (seed >> 50) % 8;
            assert_eq!(set.overlaps(&span), model & bits(&span) != 0);
            assert_eq!(set.within(&span).iter().map(bits).sum::<u64>(), model & bits(&span));
            if seed >> 63 == 0 {
                model |= bits(&span);
                set.insert(span);
            } else {
                model &= !bits(&span);
                set.remove(&span);
            }
            assert!(set.spans.is_sorted_by(|left, right| left.end < right.start));
        }
    }
}
