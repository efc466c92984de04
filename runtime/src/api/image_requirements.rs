//! `cl_ext_image_requirements_info`.

use clinker_translator::abi::ImageShape::{self, Buffer, Line, LineArray, Plane, PlaneArray, Volume};

use super::prelude::*;
use super::{external, image};
use crate::memory::check_flags;
use crate::memory::image::{Format, Geometry, shape_of};
use crate::object::Context;

/// Those of `CL_RGBA` and `CL_FLOAT`.
const LARGEST_TEXEL_BYTES: u64 = 16;

/// For a query of a largest size, the shapes that have that size, each with its axis there.
fn axes(name: cl_image_requirements_info_ext) -> Option<&'static [(ImageShape, usize)]> {
    Some(match name {
        CL_IMAGE_REQUIREMENTS_MAX_WIDTH_EXT => {
            &[(Line, 0), (Buffer, 0), (LineArray, 0), (Plane, 0), (PlaneArray, 0), (Volume, 0)]
        }
        CL_IMAGE_REQUIREMENTS_MAX_HEIGHT_EXT => &[(Plane, 1), (PlaneArray, 1), (Volume, 1)],
        CL_IMAGE_REQUIREMENTS_MAX_DEPTH_EXT => &[(Volume, 2)],
        CL_IMAGE_REQUIREMENTS_MAX_ARRAY_SIZE_EXT => &[(LineArray, 1), (PlaneArray, 2)],
        _ => return None,
    })
}

/// What every device takes along `axes`. A `kind` of zero stands for all types.
fn largest(context: &Context, axes: &[(ImageShape, usize)], kind: cl_mem_object_type) -> Result<info::Info> {
    let axes = axes.iter().filter(|(shape, _)| kind == 0 || shape_of(kind) == Some(*shape));
    let devices = || context.devices.iter().filter_map(|device| device.images());
    let least = axes.flat_map(|&(shape, axis)| devices().map(move |can| Geometry::limits(shape, can)[axis])).min();
    least.map(info::uint).ok_or_else(|| error!(CL_INVALID_IMAGE_DESCRIPTOR, "the image type has no such size"))
}

fn query(
    context: &Context,
    format: Option<Format>,
    given: Option<&cl_image_desc>,
    name: cl_image_requirements_info_ext,
) -> Result<info::Info> {
    if let Some(axes) = axes(name) {
        return largest(context, axes, given.map_or(0, |given| given.image_type));
    }
    let texel_bytes = format.map_or(LARGEST_TEXEL_BYTES, |format| format.texel.bytes());
    let invalid = |error: crate::error::ClError| error.with_code(CL_INVALID_IMAGE_DESCRIPTOR);
    let geometry = given.map(|given| image::geometry(given, texel_bytes)).transpose().map_err(invalid)?;
    Ok(info::size(match (name, geometry.zip(given).filter(|_| format.is_some())) {
        // A buffer copies host memory that is not aligned.
        (CL_IMAGE_REQUIREMENTS_BASE_ADDRESS_ALIGNMENT_EXT, _) => 1,
        (CL_IMAGE_REQUIREMENTS_ROW_PITCH_ALIGNMENT_EXT | CL_IMAGE_REQUIREMENTS_SLICE_PITCH_ALIGNMENT_EXT, _) => {
            texel_bytes
        }
        (CL_IMAGE_REQUIREMENTS_SIZE_EXT, Some((geometry, given))) => {
            geometry.len(geometry.buffer_pitches(image::pitches(given)).map_err(invalid)?)
        }
        (CL_IMAGE_REQUIREMENTS_SIZE_EXT, None) => {
            return Err(error!(CL_INVALID_VALUE, "the size needs a format and a descriptor"));
        }
        _ => return Err(info::unknown(name)),
    }))
}

entry_points!(
    fn clGetImageRequirementsInfoEXT(
        context: cl_context,
        properties: *const cl_mem_properties,
        flags: cl_mem_flags,
        format: *const cl_image_format,
        description: *const cl_image_desc,
        name: cl_image_requirements_info_ext,
        capacity: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Status {
        let context = trusted!(handle::borrow::<Context>(context))?;
        context.check_image_support()?;
        trusted!(external::read_properties(properties, &[]))?;
        check_flags(flags & !CL_MEM_KERNEL_READ_AND_WRITE)?;
        let format = trusted!(format.as_ref())
            .map(|given| Format::new(given.image_channel_order, given.image_channel_data_type));
        let answer = query(context, format.transpose()?, trusted!(description.as_ref()), name)?;
        trusted!(answer.write(capacity, value, size))
    }
);
