//! Work-items that pass values to each other. Each also works its result out alone, so any size of group will do.

use super::{Case, usual_input};
use crate::check::plan::Entry;
use crate::check::worker::{Device, Launch, Request};

/// Many sizes of group divide it.
const ITEMS: usize = 6144;
const LOCAL: &str = "barrier(CLK_LOCAL_MEM_FENCE);";

/// Each sets `shared` and `alone`, from its group's `n` values in `own`. `$` is a barrier.
const BODIES: [(&str, &str); 7] = [
    (
        "rotation",
        "shared = own[lid];
    for (uint round = 0; round < 1 + get_group_id(0) % 5; round++) {
        cells[lid] = shared; $
        shared = cells[(lid + 37) % n] + 1; $
    }
    alone = own[(lid + 37 * (1 + get_group_id(0) % 5)) % n] + 1 + get_group_id(0) % 5;",
    ),
    (
        "reduction",
        "cells[lid] = own[lid]; $
    for (uint step = 512; step; step /= 2) {
        if (lid < step && lid + step < n) cells[lid] += cells[lid + step];
        $
    }
    shared = cells[0];
    for (uint i = 0; i < n; i++) alone += own[i];",
    ),
    (
        "scan",
        "shared = own[lid];
    for (uint step = 1; step < n; step *= 2) {
        cells[lid] = shared; $
        if (lid >= step) shared += cells[lid - step];
        $
    }
    for (uint i = 0; i <= lid; i++) alone += own[i];",
    ),
    (
        "bytes",
        "((local uchar *)cells)[lid] = own[lid] >> 8; $
    shared = ((local uchar *)cells)[n - 1 - lid];
    alone = own[n - 1 - lid] >> 8 & 255;",
    ),
    (
        "global-memory",
        "out[0] = own[lid];
    barrier(CLK_GLOBAL_MEM_FENCE);
    shared = (out - 2 * lid)[2 * (n - 1 - lid)];
    barrier(CLK_GLOBAL_MEM_FENCE);
    alone = own[n - 1 - lid];",
    ),
    (
        "collectives",
        "shared = work_group_scan_inclusive_add(own[lid]) ^ work_group_broadcast(own[lid], n - 1);
    for (uint i = 0; i <= lid; i++) alone += own[i];
    alone ^= own[n - 1];",
    ),
    (
        SUB_GROUPS,
        "for (uint round = get_sub_group_id(); round < 2; round++) {
        sub_group_barrier(CLK_GLOBAL_MEM_FENCE);
        out[0] += 1;
    }
    shared = out[0] + sub_group_reduce_add(1);
    alone = 2 - min(get_sub_group_id(), 2u) + get_sub_group_size();",
    ),
];
pub const SUB_GROUPS: &str = "sub-groups";

#[derive(Clone, Copy)]
pub struct Exchange {
    body: &'static str,
    group: Option<usize>,
}

impl Exchange {
    /// None if the device lacks what it needs.
    pub fn named(name: &str, group: Option<usize>, device: &Device) -> Option<Self> {
        let &(_, body) = BODIES.iter().find(|(known, _)| *known == name)?;
        (name != SUB_GROUPS || device.has_sub_groups).then_some(Self { body, group })
    }
}

pub fn entries(device: &Device) -> Vec<Entry> {
    let entry = |(name, _): (&str, _), group: Option<usize>| {
        let exchange = Exchange::named(name, group, device)?;
        let size = group.map_or("largest".into(), |size| size.to_string());
        Some(Entry::new(format!("barriers/{name}/{size}"), move |_| Ok(exchange)))
    };
    let sizes = [None, Some(24), Some(128)];
    sizes.into_iter().flat_map(|group| BODIES.map(|body| entry(body, group))).flatten().collect()
}

impl Case for Exchange {
    fn request(&self) -> Request {
        let source = format!(
            "kernel void test(global uint *out, global const uint *in) {{
    local uint cells[1024];
    uint lid = get_local_id(0), n = get_local_size(0), shared, alone = 0;
    global const uint *own = in + get_group_id(0) * n;
    out += 2 * get_global_id(0);
    {}
    out[0] = shared;
    out[1] = ~alone;
}}",
            self.body.replace('$', LOCAL)
        );
        let (options, input) = ("-cl-std=CL3.0".into(), usual_input(ITEMS));
        Request::Launch(Launch {
            source,
            options,
            items: ITEMS,
            group: self.group,
            input,
            output_words: 2 * ITEMS,
            image: None,
        })
    }

    /// One of the two is inverted, so that a work-item that wrote nothing is wrong.
    fn objection(&self, output: &[u32]) -> Option<String> {
        let at = (0..output.len()).step_by(2).find(|&at| output[at] != !output[at + 1])?;
        Some(format!("out[{at}] is {}, not {}", output[at], !output[at + 1]))
    }
}
