//! The image functions. They stay whole until `bind_images` knows which image and sampler each one uses.

use super::{Argument, Call, Context, Expansion};
use crate::abi::ImageValue;
use crate::error::{Result, invalid, unsupported};
use crate::ir::{Builder, Colour, Expr, ImageOp, Op, Ty};

pub fn expand<'b>(cx: Context<'b>, call: &Call<'_, 'b>) -> Expansion<'b> {
    let b = cx.b;
    let colour = |suffix: &str| match suffix {
        "f" | "h" => Some(Colour::Float),
        "i" => Some(Colour::Signed),
        "ui" => Some(Colour::Unsigned),
        _ => None,
    };
    if let Some(colour) = call.name.strip_prefix("read_image").and_then(colour) {
        let Some((handles, [position, detail @ ..])) = call.args.split_at_checked(call.args.len().clamp(2, 3) - 1)
        else {
            invalid!("`{}` needs more arguments", call.name)
        };
        let (handles, place): (Vec<Expr>, _) =
            (handles.iter().map(|handle| handle.lane(0)).collect(), place(position, detail));
        return Ok(Some(read(read_op(&handles, call.lanes)?, &handles, &place, colour, call.ty, call.lanes)));
    }
    if let Some(colour) = call.name.strip_prefix("write_image").and_then(colour) {
        let [image, position, level @ .., value] = &call.args[..] else {
            invalid!("`{}` needs more arguments", call.name)
        };
        write(b, image.lane(0), &place(position, level), value, colour);
        return Ok(Some(Vec::new()));
    }
    let values: &[ImageValue] = match call.name {
        "__translate_sampler_initializer" => return Ok(Some(vec![call.scalar(0)?.to(Ty::I64)])),
        "get_image_width" => &[ImageValue::Width],
        "get_image_height" => &[ImageValue::Height],
        "get_image_depth" => &[ImageValue::Depth],
        "get_image_array_size" => &[ImageValue::Layers],
        "get_image_num_mip_levels" => &[ImageValue::Levels],
        "get_image_channel_order" => &[ImageValue::ChannelOrder],
        "get_image_channel_data_type" => &[ImageValue::ChannelType],
        "get_image_dim" => &[ImageValue::Width, ImageValue::Height, ImageValue::Depth],
        _ => return Ok(None),
    };
    Ok(Some(query(call.scalar(0)?, values, call.ty, call.lanes)))
}

/// `lanes` numbers of type `ty`: the image's `values`, then zeros.
pub fn query<'b>(image: Expr<'b>, values: &[ImageValue], ty: Ty, lanes: usize) -> Vec<Expr<'b>> {
    let value = |which: &ImageValue| image.cast(Op::ImageValue(*which), Ty::I32);
    (0..lanes).map(|lane| values.get(lane).map_or(image.b.u32(0), value).to(ty)).collect()
}

/// The operands of [`Op::Image`] that say where. `detail` is nothing, a level, or two gradients.
pub fn place<'b>(position: &Argument<'b>, detail: &[Argument<'b>]) -> Vec<Expr<'b>> {
    let axes = |vector: &Argument<'b>| [0, 1, 2].map(|axis| vector.lane(axis));
    match detail {
        [level] => [&axes(position)[..], &[level.lane(0)]].concat(),
        gradients => [position].into_iter().chain(gradients).flat_map(axes).collect(),
    }
}

/// `handles` are the image's and, if there is one, the sampler's.
pub fn read_op(handles: &[Expr], lanes: usize) -> Result<ImageOp> {
    match handles.len() {
        1 if lanes <= 4 => Ok(ImageOp::Read),
        2 if lanes <= 4 => Ok(ImageOp::Sample),
        _ => unsupported!("this form of image read"),
    }
}

/// `op` is what [`read_op`] gives.
pub fn read<'b>(
    op: ImageOp,
    handles: &[Expr<'b>],
    place: &[Expr<'b>],
    colour: Colour,
    ty: Ty,
    lanes: usize,
) -> Vec<Expr<'b>> {
    let texel = handles[0].b.emit(Op::Image(op, colour), Ty::Tuple, &[handles, place].concat());
    let lanes = (0..lanes as u32).map(|lane| texel.extract(lane, colour.ty()));
    lanes.map(|lane| if ty == Ty::F16 { lane.cast(Op::FConvert, ty) } else { lane }).collect()
}

pub fn write<'b>(b: &'b Builder, image: Expr<'b>, place: &[Expr<'b>], value: &Argument<'b>, colour: Colour) {
    let widened = |lane: Expr<'b>| if lane.ty() == Ty::F16 { lane.cast(Op::FConvert, Ty::F32) } else { lane };
    let value = [0, 1, 2, 3].map(|lane| widened(value.lane(lane)));
    b.emit(Op::Image(ImageOp::Write, colour), Ty::Void, &[&[image][..], place, &value].concat());
}
