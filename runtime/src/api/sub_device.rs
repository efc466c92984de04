//! Sub-devices.

use super::prelude::*;
use crate::device::{Device, Scheme};

/// # Safety
/// `list` is null or as `clCreateSubDevices` demands.
unsafe fn read_scheme(list: *const cl_device_partition_property) -> Result<Scheme> {
    ensure!(!list.is_null(), CL_INVALID_VALUE, "the partition properties are null");
    // SAFETY: nothing is read past the final zero.
    let at = |index| unsafe { list.add(index).read() };
    let (scheme, end) = match at(0) {
        // Zero may be the end of the list.
        CL_DEVICE_PARTITION_EQUALLY if at(1) == 0 => return Ok(Scheme::Equally(0)),
        CL_DEVICE_PARTITION_EQUALLY => (Scheme::Equally(at(1)), at(2)),
        // Applications often leave out the second zero.
        CL_DEVICE_PARTITION_BY_COUNTS => (Scheme::ByCounts((1..).map(at).take_while(|&count| count != 0).collect()), 0),
        _ => return Err(error!(CL_INVALID_VALUE, "a device is partitioned only equally or by counts")),
    };
    ensure!(end == 0, CL_INVALID_VALUE, "there is more than one partition scheme");
    Ok(scheme)
}

pub(super) fn query(device: &Device, name: cl_device_info) -> Option<info::Info> {
    let (share, origin) = (&device.partition.share, device.partition.origin.as_ref());
    Some(match name {
        CL_DEVICE_MAX_COMPUTE_UNITS => info::uint(share.compute_units),
        CL_DEVICE_REFERENCE_COUNT => info::uint(device.reference_count()),
        CL_DEVICE_PARENT_DEVICE => info::object(device.partition.parent()),
        CL_DEVICE_PARTITION_MAX_SUB_DEVICES => info::uint(share.max_parts()),
        CL_DEVICE_PARTITION_PROPERTIES => info::array(if share.max_parts() > 0 { &Scheme::NAMES[..] } else { &[0] }),
        CL_DEVICE_PARTITION_AFFINITY_DOMAIN => info::ulong(0),
        CL_DEVICE_PARTITION_TYPE => info::array(&origin.map(|origin| origin.1.properties()).unwrap_or_default()),
        _ => return None,
    })
}

entry_points!(
    fn clCreateSubDevices(
        device: cl_device_id,
        properties: *const cl_device_partition_property,
        capacity: cl_uint,
        devices: *mut cl_device_id,
        count: *mut cl_uint,
    ) -> Status {
        let (device, scheme) = (trusted!(handle::borrow::<Device>(device))?, trusted!(read_scheme(properties))?);
        let shares = device.partition.share.divide(&scheme)?;
        let fits = devices.is_null() || shares.len() <= capacity as usize;
        ensure!(fits, CL_INVALID_VALUE, "there is no room for all of the sub-devices");
        trusted!(lists::store(count, shares.len() as cl_uint));
        if !devices.is_null() {
            for (at, share) in shares.into_iter().enumerate() {
                trusted!(lists::store(devices.add(at), handle::of(device.sub_device(&scheme, share))));
            }
        }
        Ok(())
    }

    fn clRetainDevice(device: cl_device_id) -> Status {
        trusted!(handle::borrow::<Device>(device)).map(Device::retain)
    }

    fn clReleaseDevice(device: cl_device_id) -> Status {
        trusted!(handle::borrow::<Device>(device))?.release()
    }
);
