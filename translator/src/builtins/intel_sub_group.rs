//! The functions of `cl_intel_subgroups` that Khronos has no twin of: shuffles across two values, and blocks.

use super::sub_group::SubGroups;
use super::{Call, Context, Expansion};
use crate::abi::ImageValue;
use crate::ir::{Access, Expr, Op, Space, Ty};

pub fn expand<'b>(cx: Context<'b>, call: &Call<'_, 'b>) -> Expansion<'b> {
    let Some(name) = call.name.strip_prefix("intel_sub_group_") else { return Ok(None) };
    let groups = SubGroups::of(cx, call)?;
    if let "shuffle_up" | "shuffle_down" = name {
        // The two values of all lanes lie in one row, the first below the second.
        let delta = call.scalar(2)?.to(Ty::I32);
        let place = if name == "shuffle_up" { groups.lane() + groups.width - delta } else { groups.lane() + delta };
        let pairs = call.arg(0)?.lanes.iter().zip(&call.arg(1)?.lanes);
        let pick = |(&x, &y)| place.ult(groups.width).select(groups.shuffle(x, place), groups.shuffle(y, place));
        return Ok(Some(pairs.map(pick).collect()));
    }
    let element = |index: usize, ty: Ty| -> crate::error::Result<_> {
        let (start, place) = (call.arg(0)?, groups.lane() + groups.width * index as u32);
        Ok((Access::new(start.space, ty.bytes()), start.lane(0).offset(place.to(Ty::I64) * ty.bytes())))
    };
    let kind = ["block_read", "block_write"].into_iter().find(|kind| name.starts_with(kind));
    Ok(Some(match (kind, &call.args[..]) {
        (Some("block_read"), [_]) if call.ty.is_scalar() => {
            let load = |index| element(index, call.ty).map(|(access, pointer)| cx.b.load(access, call.ty, pointer));
            (0..call.lanes).map(load).collect::<Result<_, _>>()?
        }
        (Some("block_write"), [_, data]) => {
            for (index, &value) in data.lanes.iter().enumerate() {
                let (access, pointer) = element(index, value.ty())?;
                cx.b.store(access, pointer, value);
            }
            Vec::new()
        }
        (Some("block_read"), [image, corner]) if call.ty.is_scalar() => {
            let block = ImageBlock::new(groups, image.lane(0), [0, 1].map(|axis| corner.lane(axis)), call.ty);
            (0..call.lanes as u32).map(|row| block.read(row, call.ty)).collect()
        }
        (Some("block_write"), [image, corner, data]) => {
            let block = ImageBlock::new(groups, image.lane(0), [0, 1].map(|axis| corner.lane(axis)), data.lane(0).ty());
            data.lanes.iter().zip(0..).for_each(|(&value, row)| block.write(row, value));
            Vec::new()
        }
        _ => return Ok(None),
    }))
}

/// One work-item's column of a block. Vulkan converts every texel, so the runtime gives us the image's bytes in memory.
struct ImageBlock<'b> {
    image: Expr<'b>,
    /// The column's first byte in a row, and its first row.
    corner: [Expr<'b>; 2],
}

impl<'b> ImageBlock<'b> {
    fn new(groups: SubGroups<'b>, image: Expr<'b>, corner: [Expr<'b>; 2], ty: Ty) -> Self {
        let [x, y] = corner.map(|coordinate| coordinate.to(Ty::I32));
        Self { image, corner: [x + groups.lane() * ty.bytes(), y] }
    }

    fn value(&self, which: ImageValue) -> Expr<'b> {
        self.image.cast(Op::ImageValue(which), Ty::I32)
    }

    fn byte_at(&self, x: Expr<'b>, y: Expr<'b>) -> Expr<'b> {
        let start = self.value(ImageValue::AddressLow).concat(self.value(ImageValue::AddressHigh));
        start.offset(y.to(Ty::I64) * self.value(ImageValue::RowPitch).to(Ty::I64) + x.to(Ty::I64))
    }

    /// Outside the image, the word at its edge repeats.
    fn read(&self, row: u32, ty: Ty) -> Expr<'b> {
        let (b, width) = (self.image.b, self.value(ImageValue::RowBytes));
        let y = (self.corner[1] + row).max(0, true).min(self.value(ImageValue::Height) - 1, true);
        let load = |byte: u32| {
            let x = self.corner[0] + byte;
            let edge = x.lt(0).select(x.lit(0), (width - 1) & !3) + (x & 3);
            b.load(
                Access::new(Space::Global, 1),
                Ty::I8,
                self.byte_at(x.ult(width).select(x, edge.min(width - 1, false)), y),
            )
        };
        Expr::join(&(0..ty.bytes()).map(load).collect::<Vec<_>>(), ty)
    }

    fn write(&self, row: u32, value: Expr<'b>) {
        let (b, y) = (self.image.b, self.corner[1] + row);
        for (byte, offset) in Expr::reinterpret(&[value], Ty::I8).into_iter().zip(0..) {
            let x = self.corner[0] + offset;
            let is_inside = x.ult(self.value(ImageValue::RowBytes)) & y.ult(self.value(ImageValue::Height));
            b.when(is_inside, || b.store(Access::new(Space::Global, 1), self.byte_at(x, y), byte));
        }
    }
}
