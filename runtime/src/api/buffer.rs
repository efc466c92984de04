//! Buffer objects.

use std::sync::Arc;

use super::context::{ObjectCallback, bind};
use super::prelude::*;
use crate::object::Buffer;
use crate::vk::HostSpan;

entry_points!(
    fn clCreateBuffer(context: cl_context, flags: cl_mem_flags, size: usize, host: *mut c_void) -> Created {
        let host = (!host.is_null()).then(|| HostSpan::new(host, size));
        Buffer::new(handle::owned(context)?, Vec::new(), flags, size as u64, host).map(handle::publish)
    }

    fn clCreateBufferWithProperties(
        context: cl_context,
        properties: *const cl_mem_properties,
        flags: cl_mem_flags,
        size: usize,
        host: *mut c_void,
    ) -> Created {
        let (context, host) = (handle::owned(context)?, (!host.is_null()).then(|| HostSpan::new(host, size)));
        Buffer::new(context, lists::properties(properties, &[], CL_INVALID_PROPERTY)?, flags, size as u64, host)
            .map(handle::publish)
    }

    fn clCreateSubBuffer(
        buffer: cl_mem,
        flags: cl_mem_flags,
        kind: cl_buffer_create_type,
        region: *const cl_buffer_region,
    ) -> Created {
        let buffer = handle::shared::<Buffer>(buffer)?;
        let region = region.as_ref().filter(|_| kind == CL_BUFFER_CREATE_TYPE_REGION);
        let region = region.ok_or_else(|| error!(CL_INVALID_VALUE, "a sub-buffer needs a region"))?;
        buffer.sub_buffer(flags, region.origin as u64, region.size as u64).map(handle::publish)
    }

    fn clRetainMemObject(buffer: cl_mem) -> Status {
        handle::retain::<Buffer>(buffer)
    }

    fn clReleaseMemObject(buffer: cl_mem) -> Status {
        handle::release::<Buffer>(buffer, |buffer| {
            // The application may wait for the callback and do nothing else.
            if Arc::strong_count(buffer) > 1 && buffer.has_destructors() {
                buffer.context.watch_devices();
            }
        })
    }

    fn clSetMemObjectDestructorCallback(buffer: cl_mem, callback: ObjectCallback, data: *mut c_void) -> Status {
        handle::borrow::<Buffer>(buffer)?.destructors.push(bind(callback, buffer, data)?);
        Ok(())
    }

    fn clGetMemObjectInfo(
        buffer: cl_mem,
        name: cl_mem_info,
        capacity: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Status {
        let buffer = handle::borrow::<Buffer>(buffer)?;
        let answer = match name {
            CL_MEM_TYPE => info::uint(CL_MEM_OBJECT_BUFFER),
            CL_MEM_FLAGS => info::ulong(buffer.flags),
            CL_MEM_SIZE => info::size(buffer.len),
            CL_MEM_HOST_PTR => info::pointer(buffer.host.map_or(std::ptr::null_mut(), HostSpan::pointer)),
            CL_MEM_MAP_COUNT => info::uint(buffer.map_count()),
            CL_MEM_REFERENCE_COUNT => info::uint(buffer.header.reference_count()),
            CL_MEM_CONTEXT => info::object(Some(&*buffer.context)),
            CL_MEM_ASSOCIATED_MEMOBJECT => info::object(buffer.parent.as_deref()),
            CL_MEM_OFFSET => info::size(buffer.origin),
            CL_MEM_USES_SVM_POINTER => info::boolean(false),
            CL_MEM_PROPERTIES => info::array(&buffer.properties),
            _ => return Err(info::unknown(name)),
        };
        answer.write(capacity, value, size)
    }
);
