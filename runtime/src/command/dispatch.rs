//! Records kernel launches.

use clinker_translator::abi::PRINTF_HEADER_BYTES;
use smallvec::SmallVec;

use super::{RingSpace, printf};
use crate::compile::Addresses;
use crate::device::Device;
use crate::launch::{Plan, Snapshot};
use crate::stream::{Direction, Place, Recorder, Stage, Use, Work};

/// A record takes more room than the text that it stands for: 24 bytes for one `%c`.
const PRINTF_RING_BYTES: u64 = 4 * Device::PRINTF_BYTES;

fn spill_stride(plan: &Plan) -> u64 {
    u64::from(plan.code.shader.parameter_bytes).next_multiple_of(16)
}

/// What a launch borrows: staging memory for printf, and parameter memory if the push constants are too small.
#[inline]
pub fn ring_bytes(plan: &Plan) -> (u64, u64) {
    (
        if plan.code.prints { PRINTF_RING_BYTES } else { 0 },
        if plan.code.shader.spilled { plan.dispatch_count * spill_stride(plan) } else { 0 },
    )
}

#[inline]
pub fn encode(launch: &Snapshot, recorder: &mut Recorder<'_>, space: RingSpace) {
    let Some(bound) = &launch.images else { return encode_kernel(launch, recorder, space) };
    let exchange = |recorder: &mut Recorder<'_>, is_before: bool| {
        let (inward, outward) = (Direction::ToDevice, Direction::ToHost);
        let directions = if is_before { [inward, outward] } else { [outward, inward] };
        for image in bound.images.iter().filter(|image| image.writes || is_before) {
            for (pair, direction) in [&image.mirror, &image.unpacked].into_iter().zip(directions) {
                if let Some((texture, memory, layout)) = pair {
                    recorder.exchange(direction, Place::Texels(texture, texture.whole()), (memory, *layout));
                }
            }
        }
    };
    exchange(recorder, true);
    encode_kernel(launch, recorder, space);
    exchange(recorder, false);
}

#[inline]
fn encode_kernel(launch: &Snapshot, recorder: &mut Recorder<'_>, space: RingSpace) {
    let Snapshot { plan, memories, images, anywhere, .. } = launch;
    let shader = &plan.code.shader;
    let mut uses = SmallVec::<[Use; 8]>::new();
    for bound in memories {
        uses.push(Use { addresses: bound.addresses.clone(), writes: bound.writes });
    }
    for bound in images.iter().flat_map(|bound| &bound.images) {
        uses.push(Use { addresses: bound.addresses.clone(), writes: bound.writes });
    }
    if anywhere.reads || anywhere.writes {
        uses.push(Use { addresses: Use::ANYWHERE, writes: anywhere.writes });
    }
    if let Some(globals) = plan.globals.as_ref().filter(|_| shader.globals_access.reads || shader.globals_access.writes)
    {
        uses.push(Use { addresses: globals.addresses(0..globals.len()), writes: shader.globals_access.writes });
    }
    encode_using(launch, &uses, recorder, space);
}

/// Records the launch after all that conflicts with `uses`.
#[inline]
pub fn encode_using(launch: &Snapshot, uses: &[Use], recorder: &mut Recorder<'_>, space: RingSpace) {
    let Snapshot { plan, parameters, images, .. } = launch;
    let shader = &plan.code.shader;
    recorder.charge(Work { signature: launch.signature, steps: 1 });
    // The ring's memory is this launch's alone until it retires, so it is no hazard.
    let encoder = recorder.prepare(Stage::Compute, uses, plan.work_items);
    images.iter().flat_map(|bound| &bound.descriptors).for_each(|descriptors| encoder.bind(descriptors));
    if let (Some((pipeline, groups)), None, None) = (plan.only_dispatch(), &space.staging, &space.parameters) {
        return encoder.dispatch(pipeline, parameters, groups);
    }

    let addresses = Addresses {
        globals: plan.globals.as_ref().map_or(0, |memory| memory.address()),
        printf: space.staging.as_ref().map_or(0, |scratch| scratch.address()),
    };
    let (mut parameters, mut spilled_bytes) = (parameters.clone(), 0);
    plan.for_each_dispatch(|pipeline, first_group, groups| {
        plan.grid.describe(shader, first_group, addresses, &mut parameters);
        let Some(spill) = &space.parameters else { return encoder.dispatch(pipeline, &parameters, groups) };
        spill.host.write(spilled_bytes, &parameters);
        encoder.dispatch(pipeline, &(spill.address() + spilled_bytes).to_le_bytes(), groups);
        spilled_bytes += spill_stride(plan);
    });
    if let Some(scratch) = space.staging {
        scratch.host.write(0, [0, PRINTF_RING_BYTES as u32 - PRINTF_HEADER_BYTES].map(u32::to_le_bytes).as_flattened());
        recorder.publish(&scratch.memory, scratch.offset..scratch.offset + u64::from(PRINTF_HEADER_BYTES));
        recorder.fetch(&scratch.memory, scratch.offsets());
        let executable = plan.executable.clone();
        recorder.then_on_host(move || printf::flush(scratch.host, &executable.linked.info, addresses.globals));
    }
}
