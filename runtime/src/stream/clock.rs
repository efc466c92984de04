//! Turns device timestamps into times on the host's clock.

use std::collections::VecDeque;

use crate::sync;
use crate::vk::Gpu;

/// The two clocks drift apart by a few microseconds in this time.
const RECALIBRATE_AFTER: u64 = 100_000_000;

const REMEMBERED_ENDS: usize = 128;

#[derive(Default)]
pub struct Clock {
    /// A device timestamp and the host's time at the same moment.
    anchor: Option<(u64, u64)>,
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

    /// Converts the timestamps of a batch that ran after `submitted` and has just finished.
    pub fn convert(&mut self, gpu: &Gpu, ticket: u64, submitted: u64, mut stamps: Vec<u64>) -> Vec<u64> {
        let (Some(&first), Some(&last)) = (stamps.first(), stamps.last()) else { return stamps };
        let before = sync::now();
        if self.anchor.is_none_or(|(_, time)| before - time > RECALIBRATE_AFTER) {
            self.anchor = gpu.ticks().map(|ticks| (ticks, before.midpoint(sync::now())));
        }
        let now = sync::now();
        let (anchor_ticks, anchor_time) = self.anchor.unwrap_or((last, now));
        let unused_bits = 64 - gpu.caps.timestamp_bits;
        let time_of = |ticks: u64| {
            let since = ((ticks.wrapping_sub(anchor_ticks) << unused_bits) as i64) >> unused_bits;
            anchor_time as i64 + (since as f64 * gpu.caps.tick_nanoseconds) as i64
        };
        // Moving the whole batch into the interval in which it must have run keeps its durations.
        let earliest = self.floor.max(submitted).min(now) as i64;
        let shift = (earliest - time_of(first)).max((now as i64 - time_of(last)).min(0));
        for stamp in &mut stamps {
            *stamp = (time_of(*stamp) + shift).clamp(earliest, now as i64) as u64;
            self.floor = self.floor.max(*stamp);
            *stamp = self.floor;
        }
        self.remember_end(ticket);
        stamps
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
