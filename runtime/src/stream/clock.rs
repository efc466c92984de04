//! Turns device timestamps into times on the host's clock.

use std::collections::VecDeque;

use crate::sync;
use crate::vk::Gpu;

/// The two clocks drift apart by a few microseconds in this time.
const RECALIBRATE_AFTER: u64 = 100_000_000;

/// How closely the rates of the two clocks agree, at worst.
const SURE_TO_ONE_IN: i64 = 1000;

const REMEMBERED_ENDS: usize = 128;

#[derive(Clone, Copy)]
struct Counter {
    bits: u32,
    tick_nanoseconds: f64,
}

impl Counter {
    /// In nanoseconds. The counter may have wrapped.
    fn between(self, from: u64, to: u64) -> i64 {
        let unused_bits = 64 - self.bits;
        let ticks = ((to.wrapping_sub(from) << unused_bits) as i64) >> unused_bits;
        (ticks as f64 * self.tick_nanoseconds) as i64
    }
}

#[derive(Default)]
pub struct Clock {
    /// A device timestamp and the host's time at the same moment, if the host can read the device's counter.
    anchor: Option<(u64, u64)>,
    /// The first timestamp of the last batch, and the time that it was given.
    last_start: Option<(u64, u64)>,
    /// The end of the last command, which calibration errors must not put after the start of the next.
    floor: u64,
    /// The same after each of the last timed batches, by ticket, for the streams that wait for them.
    ends: VecDeque<(u64, u64)>,
}

impl Clock {
    pub fn end_of(&self, ticket: u64) -> u64 {
        self.ends.iter().rfind(|&&(timed, _)| timed <= ticket).map_or(0, |&(_, end)| end)
    }

    /// Later commands start no earlier than `end`.
    pub fn follow(&mut self, end: u64) {
        self.floor = self.floor.max(end);
    }

    /// Converts the timestamps of a batch that ran after `submitted` and has finished.
    pub fn convert(&mut self, gpu: &Gpu, ticket: u64, submitted: u64, mut stamps: Vec<u64>) -> Vec<u64> {
        if stamps.is_empty() {
            return stamps;
        }
        let before = sync::now();
        if self.anchor.is_none_or(|(_, time)| before - time > RECALIBRATE_AFTER) {
            self.anchor = gpu.ticks().map(|ticks| (ticks, before.midpoint(sync::now())));
        }
        let counter = Counter { bits: gpu.caps.timestamp_bits, tick_nanoseconds: gpu.caps.tick_nanoseconds };
        self.place(counter, submitted, sync::now(), &mut stamps);
        self.remember_end(ticket);
        stamps
    }

    fn place(&mut self, counter: Counter, submitted: u64, now: u64, stamps: &mut [u64]) {
        let (first, last) = (stamps[0], stamps[stamps.len() - 1]);
        let likely_start = match (self.anchor, self.last_start) {
            (Some((ticks, time)), _) => time as i64 + counter.between(ticks, first),
            // The host may see a batch end long after it did, so a late guess would leave the next ones no room.
            (None, Some((ticks, time))) => {
                let since = counter.between(ticks, first);
                time as i64 + since - since / SURE_TO_ONE_IN
            }
            (None, None) => 0,
        };
        // Moving the whole batch into the interval in which it must have run keeps its durations.
        let earliest = self.floor.max(submitted).min(now) as i64;
        let start = likely_start.min(now as i64 - counter.between(first, last)).max(earliest);
        self.last_start = Some((first, start as u64));
        for stamp in stamps {
            let time = (start + counter.between(first, *stamp)).clamp(earliest, now as i64);
            self.floor = self.floor.max(time as u64);
            *stamp = self.floor;
        }
    }

    /// The start and the end of such a batch on a device without timestamps, as the host sees them.
    pub fn estimate(&mut self, ticket: u64, submitted: u64) -> [u64; 2] {
        let start = self.floor.max(submitted);
        self.floor = start.max(sync::now());
        self.remember_end(ticket);
        [start, self.floor]
    }

    fn remember_end(&mut self, ticket: u64) {
        if self.ends.len() == REMEMBERED_ENDS {
            self.ends.pop_front();
        }
        self.ends.push_back((ticket, self.floor));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const COUNTER: Counter = Counter { bits: 36, tick_nanoseconds: 10.0 };

    fn place(clock: &mut Clock, submitted: u64, now: u64, mut stamps: [u64; 2]) -> [u64; 2] {
        clock.place(COUNTER, submitted, now, &mut stamps);
        stamps
    }

    #[test]
    fn batches_that_are_seen_to_end_together_keep_their_durations() {
        let clock = &mut Clock::default();
        assert_eq!(place(clock, 1000, 9000, [500, 700]), [1000, 3000]);
        assert_eq!(place(clock, 1010, 9000, [700, 900]), [3000, 5000]);
        assert_eq!(place(clock, 1020, 9000, [900, 1100]), [5000, 7000]);
    }

    #[test]
    fn a_batch_behind_untimed_work_starts_after_it() {
        let clock = &mut Clock::default();
        place(clock, 1000, 2000, [0, 50]);
        assert_eq!(place(clock, 3000, 200_000, [10_000, 10_100]), [100_900, 101_900]);
    }

    #[test]
    fn a_counter_that_stops_jumps_or_wraps_leaves_a_batch_between_its_submission_and_now() {
        let clock = &mut Clock::default();
        place(clock, 1000, 2000, [0, 50]);
        assert_eq!(place(clock, 50_000, 60_000, [60, 160]), [50_000, 51_000]);
        assert_eq!(place(clock, 70_000, 80_000, [1 << 30, (1 << 30) + 100]), [79_000, 80_000]);
        assert_eq!(place(clock, 90_000, 99_000, [(1 << 36) - 40, 60]), [90_000, 91_000]);
    }

    #[test]
    fn a_calibrated_batch_has_its_true_times() {
        let clock = &mut Clock { anchor: Some((1000, 20_000)), ..Clock::default() };
        assert_eq!(place(clock, 1000, 21_000, [500, 700]), [15_000, 17_000]);
    }
}
