//! Sub-devices. Vulkan cannot set compute units aside, so a partition deals out the device's Vulkan queues, and the
//! compute units are only bookkeeping.

use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use parking_lot::Mutex;

use super::Device;
use crate::error::{Result, ensure, error};
use crate::sys::*;
use crate::vk::Capabilities;

/// How the application asks for a device to be divided.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scheme {
    /// The compute units of each part.
    Equally(cl_device_partition_property),
    ByCounts(Vec<cl_device_partition_property>),
}

/// What a device has of its Vulkan device.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Share {
    pub compute_units: u32,
    /// The Vulkan queues that it may deal out to sub-devices.
    pub(super) queues: Range<u32>,
}

/// A device's place among the sub-devices.
pub struct Partition {
    pub share: Share,
    /// The parent, and how that was divided.
    pub origin: Option<(&'static Device, Scheme)>,
    /// Contexts do not count their references to devices, so a sub-device is never freed. One that the application
    /// has released serves the next request for the same.
    children: Mutex<Vec<&'static Device>>,
}

impl Scheme {
    pub const NAMES: [cl_device_partition_property; 2] = [CL_DEVICE_PARTITION_EQUALLY, CL_DEVICE_PARTITION_BY_COUNTS];

    /// As the application gave it.
    pub fn properties(&self) -> Vec<cl_device_partition_property> {
        match self {
            Self::Equally(units) => vec![CL_DEVICE_PARTITION_EQUALLY, *units, 0],
            Self::ByCounts(counts) => [&[CL_DEVICE_PARTITION_BY_COUNTS], &counts[..], &[0, 0]].concat(),
        }
    }
}

impl Share {
    /// `CL_DEVICE_PARTITION_MAX_SUB_DEVICES`, which is 0 unless the device can be divided.
    pub fn max_parts(&self) -> u32 {
        Some(self.compute_units.min(self.queues.len() as u32)).filter(|&parts| parts > 1).unwrap_or(0)
    }

    pub fn divide(&self, scheme: &Scheme) -> Result<Vec<Self>> {
        ensure!(self.max_parts() > 0, CL_INVALID_VALUE, "the device cannot be partitioned; see CLINKER_SUB_DEVICES");
        let checked = |&units: &cl_device_partition_property| {
            let units = u32::try_from(units).ok().filter(|units| (1..=self.compute_units).contains(units));
            units.ok_or_else(|| error!(CL_INVALID_DEVICE_PARTITION_COUNT, "a count is negative or past the device's"))
        };
        let counts = match scheme {
            Scheme::Equally(0) => Vec::new(),
            Scheme::Equally(units) => {
                let units = checked(units)?;
                vec![units; (self.compute_units / units).min(self.max_parts()) as usize]
            }
            Scheme::ByCounts(counts) => counts.iter().map(checked).collect::<Result<_>>()?,
        };
        ensure!(!counts.is_empty(), CL_INVALID_VALUE, "no compute units are asked for");
        let fits = counts.len() <= self.max_parts() as usize && counts.iter().sum::<u32>() <= self.compute_units;
        ensure!(fits, CL_INVALID_DEVICE_PARTITION_COUNT, "too many sub-devices or compute units are asked for");

        // Each part has a queue, and every further one goes to the part with the most compute units for each.
        let mut queues = vec![1; counts.len()];
        for _ in counts.len()..self.queues.len() {
            let neediest = (0..counts.len()).max_by_key(|&part| counts[part].div_ceil(queues[part]));
            queues[neediest.expect("there is a part")] += 1;
        }
        let mut end = self.queues.start;
        let share = |(compute_units, queues)| {
            end += queues;
            Self { compute_units, queues: end - queues..end }
        };
        Ok(counts.into_iter().zip(queues).map(share).collect())
    }
}

impl Partition {
    pub(super) fn whole(caps: &Capabilities) -> Self {
        let queues = 0..if crate::config::get().sub_devices { caps.queue_count } else { 1 };
        let share = Share { compute_units: caps.compute_units, queues };
        Self { share, origin: None, children: Mutex::default() }
    }

    pub fn parent(&self) -> Option<&'static Device> {
        self.origin.as_ref().map(|origin| origin.0)
    }
}

impl Device {
    /// A sub-device with one reference of the application's. `share` comes from dividing this device's by `scheme`.
    pub fn sub_device(&'static self, scheme: &Scheme, share: Share) -> &'static Self {
        let mut children = self.partition.children.lock();
        let take_if_unused = |child: &&Self| {
            child.partition.share == share
                && child.partition.origin.as_ref().is_some_and(|origin| origin.1 == *scheme)
                && child.header.references.compare_exchange(0, 1, AcqRel, Relaxed).is_ok()
        };
        children.iter().copied().find(take_if_unused).unwrap_or_else(|| {
            let partition = Partition { share, origin: Some((self, scheme.clone())), children: Mutex::default() };
            let child = &*Box::leak(Box::new(self.twin(partition)));
            child.retain();
            children.push(child);
            child
        })
    }

    /// The device that `clGetDeviceIDs` lists.
    pub fn root(&self) -> &Self {
        self.partition.parent().map_or(self, Self::root)
    }

    /// Whether this is `other`, or comes from dividing it.
    pub fn is_within(&self, other: &Self) -> bool {
        self == other || self.partition.parent().is_some_and(|parent| parent.is_within(other))
    }

    pub fn reference_count(&self) -> u32 {
        self.partition.parent().map_or(1, |_| self.header.reference_count())
    }

    pub fn retain(&self) {
        if self.partition.parent().is_some() {
            self.header.references.fetch_add(1, AcqRel);
        }
    }

    pub fn release(&self) -> Result<()> {
        let counted = || self.header.references.fetch_update(AcqRel, Relaxed, |count| count.checked_sub(1)).is_ok();
        ensure!(self.partition.parent().is_none() || counted(), CL_INVALID_DEVICE, "the sub-device has been released");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_have_queues_of_their_own_in_step_with_their_size() {
        let parts = |scheme| {
            let parts = Share { compute_units: 132, queues: 2..10 }.divide(&scheme).unwrap();
            parts.into_iter().map(|part| (part.compute_units, part.queues)).collect::<Vec<_>>()
        };
        assert_eq!(parts(Scheme::Equally(66)), [(66, 2..6), (66, 6..10)]);
        assert_eq!(parts(Scheme::ByCounts(vec![1, 131])), [(1, 2..3), (131, 3..10)]);
        assert_eq!(parts(Scheme::Equally(1)), (2..10).map(|queue| (1, queue..queue + 1)).collect::<Vec<_>>());
    }
}
