//! How long a batch may wait for more commands. A submission costs as much as recording dozens of them, and the device
//! idles between two. All times are in nanoseconds.

/// The first launch on an idle stream goes at once. Each further batch may gather for twice as long as the last.
const TIMES: [u64; 2] = [25_000, 200_000];
/// A submission that another follows within this time has gained less than it cost.
const WASTED: u64 = 15_000;
/// A launch that is this short loses little by starting late, should the application go on to other things.
const BRIEF: u64 = 100_000;

pub(super) struct Gathering {
    time: u64,
    /// 0 while nothing has happened since the stream was idle.
    until: u64,
    /// When the first launch since then was submitted or held back, until the next submission.
    first_launch: Option<u64>,
    /// Whether that submission came at once the last time, as it does when a program reads its result straight away.
    is_followed: bool,
}

impl Gathering {
    pub fn new() -> Self {
        Self { time: TIMES[0], until: 0, first_launch: None, is_followed: false }
    }

    pub fn until(&self) -> u64 {
        self.until
    }

    /// Whether a batch that ends with a launch should go `now`. `longest` is the expected time of its longest.
    #[inline]
    pub fn is_due(&mut self, now: u64, longest: u64) -> bool {
        if self.until == 0 && self.is_followed && longest < BRIEF {
            (self.until, self.first_launch) = (now + TIMES[0], Some(now));
        }
        now >= self.until
    }

    /// A submission has taken from `start` to `end`.
    pub fn note_submission(&mut self, [start, end]: [u64; 2]) {
        if let Some(first) = self.first_launch.take() {
            self.is_followed = start - first < WASTED;
        }
        self.first_launch = (self.until == 0).then_some(end);
        self.until = end + self.time;
        self.time = (self.time * 2).min(TIMES[1]);
    }

    pub fn note_idle(&mut self) {
        *self = Self { is_followed: self.is_followed, ..Self::new() };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A launch at `now` on an idle stream, and a read `pause` after it. Tells whether the launch went alone.
    fn round(gathering: &mut Gathering, mut now: u64, launch: u64, pause: u64) -> bool {
        let goes_alone = gathering.is_due(now, launch);
        if goes_alone {
            gathering.note_submission([now, now + 10_000]);
            now += 10_000;
        }
        gathering.note_submission([now + pause, now + pause + 10_000]);
        gathering.note_idle();
        goes_alone
    }

    #[test]
    fn only_a_brief_launch_that_is_usually_followed_waits() {
        let mut gathering = Gathering::new();
        let rounds = [(20, 1), (20, 1), (5000, 1), (20, 1), (20, 900), (20, 900), (20, 1), (20, 1)];
        let alone =
            (1..).zip(rounds).map(|(at, (launch, pause))| round(&mut gathering, at << 24, launch * 1000, pause * 1000));
        assert_eq!(alone.collect::<Vec<_>>(), [true, false, true, false, false, true, true, false]);
    }
}
