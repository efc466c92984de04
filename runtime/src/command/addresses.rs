//! Where a command may reach, before it is recorded.

use smallvec::{SmallVec, smallvec};

use super::Command;
use crate::ranges::Span;
use crate::stream::Use;

pub type Spans = SmallVec<[Span; 2]>;

impl Command {
    /// The addresses that it may use, on the device and on the host. An allocation's are the same on both.
    pub fn addresses(&self) -> Spans {
        match self {
            Self::Marker | Self::Migrate(..) | Self::Tally(_) | Self::External(_) => Spans::new(),
            Self::Keep(_, used) => used.iter().map(|used| used.addresses.clone()).collect(),
            Self::Dispatch(launch) if launch.anywhere == Default::default() => {
                let images = launch.images.iter().flat_map(|bound| &bound.images).map(|bound| &bound.addresses);
                launch.memories.iter().map(|bound| &bound.addresses).chain(images).cloned().collect()
            }
            Self::Copy(copy) => smallvec![copy.from.addresses(), copy.to.addresses()],
            Self::Fill(fill) => smallvec![fill.target.addresses()],
            Self::CopyImage(copy) => smallvec![copy.from.place().addresses(), copy.to.place().addresses()],
            Self::FillImage(fill) => smallvec![fill.target.place().addresses()],
            Self::HostCopy(copy) => smallvec![copy.device_use().addresses, copy.host_addresses()],
            Self::Play(run) => run.commands().flat_map(Self::addresses).collect(),
            Self::Sequence { steps, .. } => steps.iter().flat_map(Self::addresses).collect(),
            Self::OnHost(_, spans) => spans.iter().cloned().collect(),
            Self::Dispatch(_) => smallvec![Use::ANYWHERE],
        }
    }
}
