//! Sets of addresses.

use std::ops::Range;

use rangemap::RangeMap;

pub type Span = Range<u64>;

/// A set kept as sorted spans that neither overlap nor touch. It is quickest while they are few, so its users
/// bound their number.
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
}

/// Spans that may overlap and repeat. An operation takes time only for the edges inside its own span.
#[derive(Default)]
pub struct Coverage {
    /// How many spans hold each address, if any do.
    depths: RangeMap<u64, u32>,
}

impl Coverage {
    pub fn add(&mut self, span: &Span) {
        let gaps = self.gaps(span);
        self.parts(span).into_iter().for_each(|(part, depth)| self.depths.insert(part, depth + 1));
        gaps.into_iter().for_each(|gap| self.depths.insert(gap, 1));
    }

    /// Undoes one [`Self::add`] of `span`.
    pub fn remove(&mut self, span: &Span) {
        for (part, depth) in self.parts(span) {
            if depth > 1 { self.depths.insert(part, depth - 1) } else { self.depths.remove(part) }
        }
    }

    pub fn covers(&self, span: &Span) -> bool {
        span.is_empty() || self.depths.gaps(span).next().is_none()
    }

    pub fn gaps(&self, span: &Span) -> Vec<Span> {
        self.depths.gaps(span).filter(|gap| !gap.is_empty()).collect()
    }

    fn parts(&self, span: &Span) -> Vec<(Span, u32)> {
        let clip = |(held, &depth): (&Span, &u32)| (held.start.max(span.start)..held.end.min(span.end), depth);
        self.depths.overlapping(span).map(clip).filter(|(part, _)| !part.is_empty()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bits(span: &Span) -> u64 {
        span.clone().fold(0, |bits, at| bits | 1 << at)
    }

    fn random_spans() -> impl Iterator<Item = Span> {
        let next = |seed: &u64| Some(seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407));
        let span = |seed: u64| (seed >> 33) % 56..(seed >> 33) % 56 + (seed >> 50) % 8;
        std::iter::successors(Some(1), next).map(span).take(20_000)
    }

    #[test]
    fn a_set_behaves_like_a_bit_set() {
        let (mut set, mut model) = (RangeSet::default(), 0u64);
        for (round, span) in random_spans().enumerate() {
            if round % 16 == 0 {
                (set, model) = Default::default();
            }
            assert_eq!(set.overlaps(&span), model & bits(&span) != 0);
            model |= bits(&span);
            set.insert(span);
            assert!(set.spans.is_sorted_by(|left, right| left.end < right.start));
        }
    }

    #[test]
    fn an_address_is_covered_until_its_last_span_goes() {
        let (mut coverage, mut live) = (Coverage::default(), Vec::new());
        for span in random_spans() {
            let missing = live.iter().fold(bits(&span), |rest, other| rest & !bits(other));
            assert_eq!(coverage.gaps(&span).iter().map(bits).sum::<u64>(), missing);
            assert_eq!(coverage.covers(&span), missing == 0);
            coverage.add(&span);
            if live.len() == 16 {
                coverage.remove(&live.swap_remove(span.start as usize % 16));
            }
            live.push(span);
        }
    }
}
