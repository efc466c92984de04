//! Image objects and their formats.

use clinker_translator::abi::ImageShape;

use super::external;
use super::prelude::*;
use crate::memory::image::{Format, Geometry, Pitches, Request, shape_of};
use crate::memory::{Image, MemoryObject, check_flags};
use crate::object::Context;
use crate::os::HostSpan;
use crate::vk::ImageCapabilities;

pub(super) fn geometry(given: &cl_image_desc, texel_bytes: u64) -> Result<Geometry> {
    let shape = shape_of(given.image_type).ok_or_else(|| error!(CL_INVALID_IMAGE_DESCRIPTOR, "unknown image type"))?;
    ensure!(given.num_samples == 0, CL_INVALID_IMAGE_DESCRIPTOR, "multisampling is not supported");
    let size = [given.image_width, given.image_height, given.image_depth].map(|side| side as u64);
    Geometry::new(shape, size, given.image_array_size as u64, texel_bytes)?.with_levels(given.num_mip_levels)
}

pub(super) fn pitches(given: &cl_image_desc) -> Pitches {
    [given.image_row_pitch as u64, given.image_slice_pitch as u64]
}

/// # Safety
/// The arguments are those of `clCreateImageWithProperties`.
unsafe fn create(
    context: cl_context,
    properties: *const cl_mem_properties,
    flags: cl_mem_flags,
    format: *const cl_image_format,
    description: *const cl_image_desc,
    host: *mut c_void,
) -> Result<cl_mem> {
    // SAFETY: by this function's contract.
    let (context, properties, format, description) = unsafe {
        let context = handle::owned::<Context>(context)?;
        (context, external::read_properties(properties, &[]), format.as_ref(), description.as_ref())
    };
    context.check_image_support()?;
    let properties = properties?;
    // SAFETY: by this function's contract.
    let (import, properties) =
        (unsafe { external::import(&context, &properties, flags, host) }?, properties.into_words());
    check_flags(flags)?;
    let format = format.ok_or_else(|| error!(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "the format is null"))?;
    let format = Format::new(format.image_channel_order, format.image_channel_data_type)?;
    let given = description.ok_or_else(|| error!(CL_INVALID_IMAGE_DESCRIPTOR, "the descriptor is null"))?;
    // SAFETY: by this function's contract.
    let parent = (!given.buffer.is_null()).then(|| unsafe { handle::memory_object(given.buffer) }).transpose();
    let parent = parent.map_err(|error| error.with_code(CL_INVALID_IMAGE_DESCRIPTOR))?;
    let (geometry, pitches) = (geometry(given, format.texel.bytes())?, pitches(given));
    // SAFETY: the application's memory is as large as the image that it describes.
    let host = (!host.is_null()).then_some(|len| unsafe { HostSpan::new(host, len as usize) });
    Image::new(context, Request { properties, flags, format, geometry, pitches, parent, import }, host)
        .map(handle::publish)
}

/// For the two calls of OpenCL 1.0, which know no descriptor.
///
/// # Safety
/// The arguments are those of `clCreateImage3D`.
unsafe fn create_plainly(
    context: cl_context,
    flags: cl_mem_flags,
    format: *const cl_image_format,
    image_type: cl_mem_object_type,
    [image_width, image_height, image_depth, image_row_pitch, image_slice_pitch]: [usize; 5],
    host: *mut c_void,
) -> Result<cl_mem> {
    let description = cl_image_desc {
        image_type,
        image_width,
        image_height,
        image_depth,
        image_array_size: 0,
        image_row_pitch,
        image_slice_pitch,
        num_mip_levels: 0,
        num_samples: 0,
        buffer: std::ptr::null_mut(),
    };
    // SAFETY: by this function's contract.
    unsafe { create(context, std::ptr::null(), flags, format, &description, host) }.map_err(|error| match error.code {
        CL_INVALID_IMAGE_DESCRIPTOR => error.with_code(CL_INVALID_IMAGE_SIZE),
        _ => error,
    })
}

fn is_listed(format: &Format, device: &ImageCapabilities, shape: ImageShape, flags: cl_mem_flags) -> bool {
    let can = format.abilities(device, shape);
    if flags & (CL_MEM_READ_ONLY | CL_MEM_KERNEL_READ_AND_WRITE) == CL_MEM_READ_ONLY { can.read } else { can.write }
}

/// The answers of `clGetMemObjectInfo`.
pub(super) fn query_memory(image: &Image, name: cl_mem_info) -> Result<info::Info> {
    Ok(match name {
        CL_MEM_TYPE => info::uint(image.geometry.kind()),
        CL_MEM_FLAGS => info::ulong(image.flags),
        CL_MEM_SIZE => info::size(image.len()),
        CL_MEM_HOST_PTR => info::pointer(image.host.map_or(std::ptr::null_mut(), HostSpan::pointer)),
        CL_MEM_MAP_COUNT => info::uint(image.mappings.count()),
        CL_MEM_REFERENCE_COUNT => info::uint(image.header.reference_count()),
        CL_MEM_CONTEXT => info::object(Some(&*image.context)),
        CL_MEM_ASSOCIATED_MEMOBJECT => match &image.parent {
            Some(MemoryObject::Image(parent)) => info::object(Some(&**parent)),
            _ => info::object(image.given_buffer()),
        },
        CL_MEM_OFFSET => info::size(0),
        CL_MEM_USES_SVM_POINTER => info::boolean(image.buffer.as_ref().is_some_and(|buffer| buffer.uses_svm)),
        CL_MEM_PROPERTIES => info::array(&image.properties),
        _ => return Err(info::unknown(name)),
    })
}

entry_points!(
    fn clCreateImage(
        context: cl_context,
        flags: cl_mem_flags,
        format: *const cl_image_format,
        description: *const cl_image_desc,
        host: *mut c_void,
    ) -> Created {
        trusted!(create(context, std::ptr::null(), flags, format, description, host))
    }

    fn clCreateImageWithProperties(
        context: cl_context,
        properties: *const cl_mem_properties,
        flags: cl_mem_flags,
        format: *const cl_image_format,
        description: *const cl_image_desc,
        host: *mut c_void,
    ) -> Created {
        trusted!(create(context, properties, flags, format, description, host))
    }

    fn clCreateImage2D(
        context: cl_context,
        flags: cl_mem_flags,
        format: *const cl_image_format,
        width: usize,
        height: usize,
        row_pitch: usize,
        host: *mut c_void,
    ) -> Created {
        trusted!(create_plainly(context, flags, format, CL_MEM_OBJECT_IMAGE2D, [width, height, 1, row_pitch, 0], host))
    }

    fn clCreateImage3D(
        context: cl_context,
        flags: cl_mem_flags,
        format: *const cl_image_format,
        width: usize,
        height: usize,
        depth: usize,
        row_pitch: usize,
        slice_pitch: usize,
        host: *mut c_void,
    ) -> Created {
        trusted!(handle::borrow::<Context>(context))?;
        ensure!(depth > 1, CL_INVALID_IMAGE_SIZE, "this call needs a depth of at least 2");
        trusted!(create_plainly(
            context,
            flags,
            format,
            CL_MEM_OBJECT_IMAGE3D,
            [width, height, depth, row_pitch, slice_pitch],
            host,
        ))
    }

    fn clGetSupportedImageFormats(
        context: cl_context,
        flags: cl_mem_flags,
        kind: cl_mem_object_type,
        capacity: cl_uint,
        formats: *mut cl_image_format,
        count: *mut cl_uint,
    ) -> Status {
        let context = trusted!(handle::borrow::<Context>(context))?;
        check_flags(flags & !CL_MEM_KERNEL_READ_AND_WRITE)?;
        let shape = shape_of(kind).ok_or_else(|| error!(CL_INVALID_VALUE, "unknown image type"))?;
        ensure!(capacity > 0 || formats.is_null(), CL_INVALID_VALUE, "there is no room for a format");
        let devices = || context.devices.iter().filter_map(|device| device.images());
        let listed: Vec<_> =
            Format::all().filter(|format| devices().any(|device| is_listed(format, device, shape, flags))).collect();
        for (at, format) in listed.iter().take(if formats.is_null() { 0 } else { capacity as usize }).enumerate() {
            trusted!(lists::store(formats.add(at).cast(), [format.order, format.channel_type]));
        }
        trusted!(lists::store(count, listed.len() as cl_uint));
        Ok(())
    }

    fn clGetImageInfo(
        image: cl_mem,
        name: cl_image_info,
        capacity: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Status {
        let image = trusted!(handle::shared::<Image>(image))?;
        let answer = match name {
            CL_IMAGE_FORMAT => info::array(&[image.format.order, image.format.channel_type]),
            CL_IMAGE_ELEMENT_SIZE => info::size(image.geometry.texel_bytes),
            CL_IMAGE_ROW_PITCH => info::size(image.pitches[0]),
            CL_IMAGE_SLICE_PITCH => info::size(image.reported_pitches(0)[1]),
            CL_IMAGE_WIDTH => info::size(image.geometry.size[0].into()),
            CL_IMAGE_HEIGHT => info::size(image.geometry.height().into()),
            CL_IMAGE_DEPTH => info::size(image.geometry.depth().into()),
            CL_IMAGE_ARRAY_SIZE => info::size(image.geometry.layers().into()),
            CL_IMAGE_BUFFER => info::object(image.given_buffer()),
            CL_IMAGE_NUM_MIP_LEVELS => info::uint(image.geometry.given_levels),
            CL_IMAGE_NUM_SAMPLES => info::uint(0),
            #[cfg(windows)]
            cl_d3d10::CL_IMAGE_D3D10_SUBRESOURCE_KHR | cl_d3d11::CL_IMAGE_D3D11_SUBRESOURCE_KHR => {
                super::direct3d::query(&MemoryObject::Image((*image).clone()), name)?
            }
            _ => return Err(info::unknown(name)),
        };
        trusted!(answer.write(capacity, value, size))
    }
);
