//! What a kernel needs of the stack of a driver that runs it on the CPU. Past their limits, such drivers crash.

use crate::abi::{Excess, Shader};
use crate::ir::{Element, Function, ImageOp, Op, Space};
use crate::{Quirk, Quirks};

/// LLVM counts the parts of a value in 16 bits, and lavapipe clears an array as one value.
const ARRAY_SCALARS: u32 = u16::MAX as u32;
/// SwiftShader's `setStackSizeLimit`.
const FRAME_BYTES: u32 = 512 << 10;
/// The work-items that share one of SwiftShader's frames.
const LANES: u64 = 4;

pub fn excess(func: &Function, shader: &Shader, quirks: Quirks) -> Option<Excess> {
    let array = || Excess::of(longest_array(func).into(), ARRAY_SCALARS, "scalars in one private array");
    let frame = || Excess::of(frame_bytes(func, shader), FRAME_BYTES, "bytes of stack by estimate");
    quirks.has(Quirk::LongArrays).then(array).flatten().or_else(|| quirks.has(Quirk::SmallStack).then(frame)?)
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
fn frame_bytes(func: &Function, shader: &Shader) -> u64 {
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
    let control: u64 = func.blocks.iter().map(|block| 16 + 48 * block.params.len() as u64).sum();
    let values = u64::from(shader.private_bytes) + u64::from(shader.live_bytes);
    LANES * values + control + func.instructions().map(weight).sum::<u64>()
}
