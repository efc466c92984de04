//! Predicts how long a batch will run, since a watchdog resets a GPU that spends too long on one submission.
//!
//! The times come from the host's looks at the timeline, so they cost the device nothing. Each is an upper bound: a
//! launch is blamed for all the time of the batches that were seen to finish with its own. A bound that is too high
//! makes batches short, which makes the next bound tight.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::Seen;
use crate::vk::Capabilities;

/// Past this many signatures, all are measured anew.
const MAX_ESTIMATES: usize = 7000;
/// One quick run lowers an estimate by at most this factor, since a kernel's time may depend on its data.
const DECAY: u64 = 4;

/// Commands that should take about as long as the last ones with the same signature: a launch, or a replay.
#[derive(Clone, Copy, Debug)]
pub struct Work {
    pub signature: u64,
    /// How many commands it has. They may be spread over several batches.
    pub steps: u64,
}

impl Work {
    /// A signature is the wrapping sum of the terms of what it depends on, so that one can be replaced.
    #[inline]
    pub fn term(name: u64, value: u64) -> u64 {
        let product = u128::from(name ^ 0x9E37_79B9_7F4A_7C15) * u128::from(value ^ 0xC2B2_AE3D_27D4_EB4F);
        (product as u64 ^ (product >> 64) as u64).wrapping_mul(0xD6E8_FEB8_6659_FD93).swap_bytes()
    }
}

/// In nanoseconds.
#[derive(Clone, Copy)]
struct Limits {
    /// A batch that is expected to take this long is closed.
    batch: u64,
    /// What a step that was never measured counts as.
    unknown: u64,
    /// What any launch counts as. No measurement foresees one that new data make slow.
    least: u64,
}

/// The shortest watchdog, Adreno's, waits for half a second.
const WATCHED: Limits = Limits { batch: 50_000_000, unknown: 25_000_000, least: 50_000_000 / 64 };
const UNWATCHED: Limits = Limits { batch: 200_000_000, unknown: 25_000_000, least: 0 };

#[derive(Default)]
struct Estimate {
    step_time: Option<u64>,
    /// The steps of the whole work, all of which a measurement must cover.
    steps: u64,
    /// The measurement so far.
    seen_time: u64,
    seen_steps: u64,
    /// The last ticket whose time it has.
    seen_until: u64,
    /// The position after its newest tally.
    tally_end: usize,
}

struct Submitted {
    ticket: u64,
    at: u64,
    expected: u64,
    tally_end: usize,
}

pub(super) struct Pacer {
    limits: Limits,
    estimates: FxHashMap<u64, Estimate>,
    /// For each unfinished batch in turn, its signatures with their steps. Positions count from the first ever.
    tallies: VecDeque<(u64, u64)>,
    first_tally: usize,
    first_open_tally: usize,
    /// The time of the open batch.
    expected: u64,
    running: VecDeque<Submitted>,
    looked_at: u64,
    /// The oldest running batch started no earlier.
    earliest_start: u64,
}

impl Pacer {
    pub fn new(caps: &Capabilities) -> Self {
        Self::within(if caps.has_watchdog { WATCHED } else { UNWATCHED })
    }

    fn within(limits: Limits) -> Self {
        Self {
            limits,
            estimates: FxHashMap::default(),
            tallies: VecDeque::new(),
            first_tally: 0,
            first_open_tally: 0,
            expected: 0,
            running: VecDeque::new(),
            looked_at: 0,
            earliest_start: 0,
        }
    }

    /// Adds all of `work` to the open batch, and gives its expected time.
    #[inline]
    pub fn charge(&mut self, work: Work) -> u64 {
        let time = self.tally(work, work.steps).saturating_mul(work.steps);
        self.expected = self.expected.saturating_add(time.max(self.limits.least));
        time
    }

    /// Has `steps` of `work` measured with the open batch. Gives the expected time of one.
    #[inline]
    pub fn tally(&mut self, work: Work, steps: u64) -> u64 {
        let estimate = self.estimates.entry(work.signature).or_default();
        if estimate.tally_end <= self.first_open_tally {
            self.tallies.push_back((work.signature, steps));
            (estimate.steps, estimate.tally_end) = (work.steps, self.first_tally + self.tallies.len());
        } else {
            self.tallies[estimate.tally_end - 1 - self.first_tally].1 += steps;
        }
        estimate.step_time.unwrap_or(self.limits.unknown)
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.expected >= self.limits.batch
    }

    /// Whether `work` may go into one batch.
    pub fn fits(&self, work: Work) -> bool {
        work.steps == 1
            || self.step_time(work).unwrap_or(self.limits.unknown).saturating_mul(work.steps) <= self.limits.batch
    }

    pub fn step_time(&self, work: Work) -> Option<u64> {
        self.estimates.get(&work.signature)?.step_time
    }

    /// The signature of all that was ever added.
    pub fn signature(&self) -> u64 {
        self.tallies.iter().fold(0, |sum, &(signature, steps)| sum.wrapping_add(signature.wrapping_mul(steps)))
    }

    pub fn close(&mut self, ticket: u64, now: u64) {
        self.first_open_tally = self.first_tally + self.tallies.len();
        let expected = std::mem::take(&mut self.expected);
        self.running.push_back(Submitted { ticket, at: now, expected, tally_end: self.first_open_tally });
        if self.estimates.len() > MAX_ESTIMATES {
            self.estimates.clear();
        }
    }

    /// Learns from the timeline's value `now`.
    pub fn observe(&mut self, reached: u64, now: u64, seen: Seen) {
        let last_look = std::mem::replace(&mut self.looked_at, now);
        let Some(first) = self.running.front().filter(|batch| batch.ticket <= reached) else { return };
        let time = now.saturating_sub(first.at.max(self.earliest_start));
        self.earliest_start = if seen == Seen::OnArrival { now } else { last_look };
        let (mut expected, mut count, mut ticket) = (0u64, 0, 0);
        while let Some(batch) = self.running.pop_front_if(|batch| batch.ticket <= reached) {
            expected = expected.saturating_add(batch.expected);
            (count, ticket) = (batch.tally_end - self.first_tally, batch.ticket);
        }
        for (signature, steps) in self.tallies.range(..count) {
            if let Some(estimate) = self.estimates.get_mut(signature) {
                estimate.seen_steps += steps;
                estimate.seen_time += if estimate.seen_until < ticket { time } else { 0 };
                estimate.seen_until = ticket;
            }
        }
        for (signature, _) in self.tallies.drain(..count) {
            if let Some(estimate) = self.estimates.get_mut(&signature) {
                estimate.conclude(time > expected, DECAY * self.limits.batch);
            }
        }
        self.first_tally += count;
    }
}

impl Estimate {
    /// A launch is not blamed for its neighbours unless together they have `overrun` their estimates.
    fn conclude(&mut self, overrun: bool, most: u64) {
        if self.seen_steps < self.steps {
            return;
        }
        let bound = (std::mem::take(&mut self.seen_time) / std::mem::take(&mut self.seen_steps)).min(most);
        self.step_time = Some(match self.step_time {
            Some(old) if bound > old && !overrun && self.steps == 1 => old,
            Some(old) => bound.max(old / DECAY),
            None => bound,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLISECOND: u64 = 1_000_000;

    fn launch(signature: u64) -> Work {
        Work { signature, steps: 1 }
    }

    /// Fills a batch with `work` and submits it at `now`. Gives the number that went in.
    fn fill(pacer: &mut Pacer, work: Work, ticket: u64, now: u64) -> u64 {
        let mut count = 0;
        while !pacer.is_full() && count < 1000 {
            pacer.charge(work);
            count += 1;
        }
        pacer.close(ticket, now);
        count
    }

    #[test]
    fn batches_grow_for_quick_launches_and_shrink_when_they_turn_slow() {
        let (mut pacer, mut now) = (Pacer::within(UNWATCHED), 0);
        let times = [2_000, 2_000, 30 * MILLISECOND, 30 * MILLISECOND, 2_000, 2_000];
        let sizes = (1..).zip(times).map(|(ticket, time)| {
            let count = fill(&mut pacer, launch(1), ticket, now);
            now += count * time;
            pacer.observe(ticket, now, Seen::OnArrival);
            count
        });
        assert_eq!(sizes.collect::<Vec<_>>(), [8, 1000, 1000, 7, 7, 27]);
    }

    #[test]
    fn a_late_look_does_not_make_the_next_batch_seem_quick() {
        let mut pacer = Pacer::within(WATCHED);
        assert_eq!([1, 2].map(|ticket| fill(&mut pacer, launch(ticket), ticket, 0)), [2, 2]);
        pacer.observe(1, 60 * MILLISECOND, Seen::Later);
        pacer.observe(2, 61 * MILLISECOND, Seen::Later);
        assert_eq!(fill(&mut pacer, launch(2), 3, 0), 2);
    }

    #[test]
    fn a_replay_is_judged_by_all_of_its_steps() {
        for (first_time, fits) in [(MILLISECOND, true), (100 * MILLISECOND, false)] {
            let (mut pacer, replay) = (Pacer::within(WATCHED), Work { signature: 1, steps: 100 });
            for (ticket, steps, start, end) in [(1, 1, 0, first_time), (2, 99, first_time, first_time + 1000)] {
                assert!(!pacer.fits(replay));
                pacer.tally(replay, steps);
                pacer.close(ticket, start);
                pacer.observe(ticket, end, Seen::OnArrival);
            }
            assert_eq!(pacer.fits(replay), fits);
        }
    }
}
