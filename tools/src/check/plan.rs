//! Which cases run, and in which order.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, ensure};
use clinker_frontend::Compiler;
use clinker_translator::{Quirk, Quirks};
use wildmatch::WildMatch;

use super::cases::expressions::Expressions;
use super::cases::kernels::Interpreted;
use super::cases::{Case, atomics, barriers, images, maths, quirks, transfers};
use super::worker::Device;

const RANDOM_GROUPS: [&str; 2] = ["kernels", "expressions"];

/// What a case is made from.
pub struct Tools {
    pub device: Device,
    /// Those that the device gets.
    pub workarounds: Quirks,
    pub compiler: Arc<Compiler>,
}

/// A case is made only when its turn comes, since its expected values take time.
pub type Maker = Box<dyn Fn(&Tools) -> Result<Box<dyn Case>> + Send + Sync>;

pub struct Entry {
    /// `group/case`
    pub name: String,
    pub make: Maker,
    pub quirk: Option<Quirk>,
    pub may_be_large: bool,
}

impl Entry {
    pub fn new<C: Case + 'static>(name: String, make: impl Fn(&Tools) -> Result<C> + Send + Sync + 'static) -> Self {
        Self { name, make: Box::new(move |tools| Ok(Box::new(make(tools)?))), quirk: None, may_be_large: false }
    }
}

fn random(group: &str, seed: u64) -> Entry {
    let name = format!("{group}/{seed}");
    match group {
        "kernels" => Entry { may_be_large: true, ..Entry::new(name, move |tools| Interpreted::random(seed, tools)) },
        _ => Entry::new(name, move |tools| Ok(Expressions::random(seed, &tools.device))),
    }
}

pub struct Plan {
    /// Each group has a share of any stretch of them, so that a slow device still tries every kind.
    pub fixed: Vec<Entry>,
    /// The groups of which there are as many cases as there is time for.
    endless: Vec<&'static str>,
}

impl Plan {
    /// A filter is a group, or a case's name with `*` for anything. `count` ends the random groups.
    pub fn new(tools: &Tools, filters: &[String], first_seed: u64, count: Option<u64>) -> Result<Self> {
        let device = &tools.device;
        let matches = |filter: &str, name: &str| {
            WildMatch::new(filter).matches(name) || name.strip_prefix(filter).is_some_and(|rest| rest.starts_with('/'))
        };
        let is_wanted = |name: &str| filters.is_empty() || filters.iter().any(|filter| matches(filter, name));
        let whole_groups: Vec<_> = RANDOM_GROUPS.into_iter().filter(|group| is_wanted(&format!("{group}/"))).collect();
        let mut groups = vec![
            quirks::entries(device, tools.workarounds),
            maths::entries(device),
            atomics::entries(device),
            barriers::entries(device),
            images::entries(device),
            transfers::entries(),
        ];
        groups.iter_mut().for_each(|group| group.retain(|entry| is_wanted(&entry.name)));
        let seed_of = |filter: &str, group| filter.strip_prefix(group)?.strip_prefix('/')?.parse::<u64>().ok();
        for group in RANDOM_GROUPS {
            let steps = 0..count.filter(|_| whole_groups.contains(&group)).unwrap_or(0);
            let named = filters.iter().filter_map(|filter| seed_of(filter, group));
            let seeds: BTreeSet<_> = named.chain(steps.map(|step| first_seed.wrapping_add(step))).collect();
            groups.push(seeds.into_iter().map(|seed| random(group, seed)).collect());
        }
        for filter in filters {
            let names = groups.iter().flatten().map(|entry| entry.name.clone());
            let mut names = names.chain(whole_groups.iter().map(|group| format!("{group}/")));
            ensure!(
                names.any(|name| matches(filter, &name)),
                "this device has no case `{filter}`; --list shows them, with SEED for any one number"
            );
        }
        let mut placed: Vec<_> = groups.into_iter().flat_map(|group| group.into_iter().enumerate()).collect();
        placed.sort_by_key(|&(place, _)| place);
        let endless = if count.is_some() { Vec::new() } else { whole_groups };
        Ok(Self { fixed: placed.into_iter().map(|(_, entry)| entry).collect(), endless })
    }

    pub fn names(&self) -> impl Iterator<Item = String> {
        self.fixed
            .iter()
            .map(|entry| entry.name.clone())
            .chain(self.endless.iter().map(|group| format!("{group}/SEED")))
    }

    pub fn is_endless(&self) -> bool {
        !self.endless.is_empty()
    }

    /// While fixed cases are left, they get four turns in five.
    pub fn entries(self, first_seed: u64) -> impl Iterator<Item = Entry> {
        let (mut fixed, groups) = (self.fixed.into_iter(), self.endless);
        let steps = 0..if groups.is_empty() { 0 } else { u64::MAX };
        let mut random = steps.flat_map(move |step| {
            groups.clone().into_iter().map(move |group| random(group, first_seed.wrapping_add(step)))
        });
        (0_u64..).map_while(move |turn| match turn % 5 {
            4 => random.next().or_else(|| fixed.next()),
            _ => fixed.next().or_else(|| random.next()),
        })
    }
}
