//! Buffers, and the calls that take any memory object.

use std::sync::Arc;

use super::context::{ObjectCallback, bind};
use super::external;
use super::prelude::*;
use crate::memory::{Buffer, Image, Pipe};
use crate::object::Context;
use crate::os::HostSpan;

/// A buffer, or the one behind a pipe.
///
/// # Safety
/// As for [`handle::borrow`].
unsafe fn buffer_of<'a>(object: cl_mem) -> Result<&'a Buffer> {
    // SAFETY: by this function's contract.
    unsafe { handle::find(object).map_or_else(|| handle::borrow(object), |pipe: &Pipe| Ok(&*pipe.buffer)) }
}

entry_points!(
    fn clCreateBuffer(context: cl_context, flags: cl_mem_flags, size: usize, host: *mut c_void) -> Created {
        let host = (!host.is_null()).then(|| trusted!(HostSpan::new(host, size)));
        Buffer::new(&*trusted!(handle::shared(context))?, flags, size as u64, host).map(Arc::new).map(handle::publish)
    }

    fn clCreateBufferWithProperties(
        context: cl_context,
        properties: *const cl_mem_properties,
        flags: cl_mem_flags,
        size: usize,
        host: *mut c_void,
    ) -> Created {
        let context = trusted!(handle::shared::<Context>(context))?;
        const ADDRESSED: u32 = CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT as u32;
        let properties = trusted!(external::read_properties(properties, &[ADDRESSED]))?;
        let mut buffer = match trusted!(external::import(&context, &properties, flags, host))? {
            Some(import) => Buffer::import(&import, flags, size as u64)?,
            None => Buffer::new(
                &context,
                flags,
                size as u64,
                (!host.is_null()).then(|| trusted!(HostSpan::new(host, size))),
            )?,
        };
        buffer.addressed = properties.value(ADDRESSED).is_some_and(|wanted| wanted != 0);
        buffer.properties = properties.into_words();
        let buffer = Arc::new(buffer);
        if buffer.addressed {
            context.pointers.add_addressed(&buffer)?;
        }
        Ok(handle::publish(buffer))
    }

    fn clCreateSubBuffer(
        buffer: cl_mem,
        flags: cl_mem_flags,
        kind: cl_buffer_create_type,
        region: *const cl_buffer_region,
    ) -> Created {
        let buffer = trusted!(handle::shared::<Buffer>(buffer))?;
        let region = trusted!(region.as_ref()).filter(|_| kind == CL_BUFFER_CREATE_TYPE_REGION);
        let region = region.ok_or_else(|| error!(CL_INVALID_VALUE, "a sub-buffer needs a region"))?;
        buffer.sub_buffer(flags, region.origin as u64, region.size as u64).map(handle::publish)
    }

    fn clRetainMemObject(object: cl_mem) -> Status {
        match trusted!(handle::find::<Image>(object)) {
            Some(_) => trusted!(handle::retain::<Image>(object)),
            None if trusted!(handle::find::<Pipe>(object)).is_some() => trusted!(handle::retain::<Pipe>(object)),
            None => trusted!(handle::retain::<Buffer>(object)),
        }
    }

    fn clReleaseMemObject(object: cl_mem) -> Status {
        let on_last = |buffer: &Arc<Buffer>| {
            buffer.note_release();
            // The application may wait for a destructor callback and do nothing else.
            if Arc::strong_count(buffer) > 1 && buffer.has_destructors() {
                buffer.context.watch_devices();
            }
        };
        match trusted!(handle::find::<Image>(object)) {
            Some(_) => trusted!(handle::release::<Image>(object, |image| {
                image.note_release();
                if image.has_destructors() {
                    image.context.watch_devices();
                }
            })),
            None if trusted!(handle::find::<Pipe>(object)).is_some() => {
                trusted!(handle::release::<Pipe>(object, |pipe| on_last(&pipe.buffer)))
            }
            None => trusted!(handle::release::<Buffer>(object, on_last)),
        }
    }

    fn clSetMemObjectDestructorCallback(object: cl_mem, callback: ObjectCallback, data: *mut c_void) -> Status {
        let destructors = match trusted!(handle::find::<Image>(object)) {
            Some(image) => &image.destructors,
            None => &trusted!(buffer_of(object))?.destructors,
        };
        destructors.push(trusted!(bind(callback, object, data))?);
        Ok(())
    }

    fn clGetMemObjectInfo(
        object: cl_mem,
        name: cl_mem_info,
        capacity: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Status {
        #[cfg(windows)]
        if name == cl_d3d10::CL_MEM_D3D10_RESOURCE_KHR || name == cl_d3d11::CL_MEM_D3D11_RESOURCE_KHR {
            return trusted!(
                super::direct3d::query(&handle::memory_object(object)?, name)?.write(capacity, value, size)
            );
        }
        if let Some(image) = trusted!(handle::find(object)) {
            return trusted!(super::image::query_memory(image, name)?.write(capacity, value, size));
        }
        if let Some(answer) = trusted!(handle::find(object)).and_then(|pipe| super::pipe::query_memory(pipe, name)) {
            return trusted!(answer.write(capacity, value, size));
        }
        let buffer = trusted!(buffer_of(object))?;
        let answer = match name {
            CL_MEM_TYPE => info::uint(CL_MEM_OBJECT_BUFFER),
            CL_MEM_FLAGS => info::ulong(buffer.flags),
            CL_MEM_SIZE => info::size(buffer.len),
            CL_MEM_HOST_PTR => info::pointer(buffer.host.map_or(std::ptr::null_mut(), HostSpan::pointer)),
            CL_MEM_MAP_COUNT => info::uint(buffer.mappings.count()),
            CL_MEM_REFERENCE_COUNT => info::uint(buffer.header.reference_count()),
            CL_MEM_CONTEXT => info::object(Some(&*buffer.context)),
            CL_MEM_ASSOCIATED_MEMOBJECT => info::object(buffer.parent.as_deref()),
            CL_MEM_OFFSET => info::size(buffer.offset()),
            CL_MEM_USES_SVM_POINTER => info::boolean(buffer.uses_svm),
            CL_MEM_DEVICE_ADDRESS_EXT => {
                ensure!(buffer.addressed, CL_INVALID_OPERATION, "the buffer was not made to have its address known");
                info::array(&buffer.device_addresses()?)
            }
            CL_MEM_PROPERTIES => info::array(&buffer.properties),
            _ => return Err(info::unknown(name)),
        };
        trusted!(answer.write(capacity, value, size))
    }
);
