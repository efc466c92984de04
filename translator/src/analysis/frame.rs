//! What a kernel needs of the stack of a driver that runs it on the CPU. Past their limits, such drivers crash.

use crate::analysis::pressure;
use crate::error::{Error, Result};
use crate::ir::{Element, Function, ImageOp, Op, Space};
use crate::{Quirk, Quirks};

/// LLVM counts the parts of a value in 16 bits, and lavapipe clears an array as one value.
const ARRAY_SCALARS: u32 = u16::MAX as u32;
/// SwiftShader's `setStackSizeLimit`.
const FRAME_BYTES: u64 = 512 << 10;
/// The work-items that share one of SwiftShader's frames.
const LANES: u64 = 4;

pub fn check(func: &Function, quirks: Quirks) -> Result<()> {
    let refuse = |needed: u64, limit: u64, what: &str| {
        let cause = || Error::Limit(format!("it needs {needed} {what}, and the Vulkan driver's limit is {limit}"));
        if needed > limit { Err(cause()) } else { Ok(()) }
    };
    if quirks.has(Quirk::LongArrays) {
        refuse(longest_array(func).into(), ARRAY_SCALARS.into(), "scalars in one private array")?;
    }
    if quirks.has(Quirk::SmallStack) {
        refuse(frame_bytes(func), FRAME_BYTES, "bytes of stack by estimate")?;
    }
    Ok(())
}

fn longest_array(func: &Function) -> u32 {
    let length = |value| match func[value].op {
        Op::Read(element) | Op::Write(element) if element.space == Space::Private => {
            func.slots[element.slot].size / element.ty.bytes()
        }
        _ => 0,
    };
    func.instructions().map(length).max().unwrap_or(0)
}

/// The weights are a little above what each construct was measured to add to the frame, in Chromium 156.
fn frame_bytes(func: &Function) -> u64 {
    let access = |Element { space, lanes, .. }| match space {
        Space::Private | Space::Local => 24 * u64::from(lanes),
        _ => 56 + 80 * u64::from(lanes),
    };
    let weight = |value| match func[value].op {
        Op::Read(element) | Op::Write(element) => access(element),
        Op::Atomic(_) => 136,
        Op::Texel(ImageOp::Write, ..) => 208,
        Op::Texel(..) => 2240,
        _ => 2,
    };
    let arrays: u64 = func.slots.iter().map(|slot| u64::from(slot.size)).sum();
    let control: u64 = func.blocks.iter().map(|block| 16 + 48 * block.params.len() as u64).sum();
    let values = arrays + u64::from(pressure::live_bytes(func));
    LANES * values + control + func.instructions().map(weight).sum::<u64>()
}
