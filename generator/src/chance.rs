//! Seeded choices.

use std::cell::RefCell;

/// Choosing needs no `&mut`, so that the alternatives of one choice can each choose further.
pub struct Chance(RefCell<fastrand::Rng>);

impl Chance {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed).into())
    }

    pub fn below(&self, end: usize) -> usize {
        self.0.borrow_mut().u64(..end as u64) as usize
    }

    /// A number of at most `count` bits, from 1 to 64.
    pub fn bits(&self, count: u32) -> u64 {
        self.0.borrow_mut().u64(..) >> (64 - count)
    }

    /// From 0 up to 1.
    pub fn fraction(&self) -> f64 {
        self.0.borrow_mut().f64()
    }

    pub fn happens(&self, probability: f64) -> bool {
        self.fraction() < probability
    }

    pub fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// Runs one of `makers`.
    pub fn choose(&self, makers: &[&dyn Fn() -> String]) -> String {
        self.pick(makers)()
    }

    /// `count` of `choices`, or all if there are fewer, in any order.
    pub fn sample<T: Clone>(&self, choices: &[T], count: usize) -> Vec<T> {
        let mut chosen = choices.to_vec();
        (1..chosen.len()).rev().for_each(|last| chosen.swap(last, self.below(last + 1)));
        chosen.truncate(count);
        chosen
    }
}
