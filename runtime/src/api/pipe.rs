//! Pipes.

use super::prelude::*;
use crate::memory::Pipe;
use crate::object::Context;

/// Where a pipe's answer differs from that of the buffer behind it.
pub(super) fn query_memory(pipe: &Pipe, name: cl_mem_info) -> Option<info::Info> {
    Some(match name {
        CL_MEM_TYPE => info::uint(CL_MEM_OBJECT_PIPE),
        CL_MEM_REFERENCE_COUNT => info::uint(pipe.header.reference_count()),
        _ => return None,
    })
}

entry_points!(
    fn clCreatePipe(
        context: cl_context,
        flags: cl_mem_flags,
        packet_bytes: cl_uint,
        capacity: cl_uint,
        list: *const cl_pipe_properties,
    ) -> Created {
        let context = trusted!(handle::shared::<Context>(context))?;
        let properties = trusted!(lists::properties(list, &[], CL_INVALID_VALUE))?;
        Pipe::new(&context, flags, packet_bytes, capacity, properties).map(handle::publish)
    }

    fn clGetPipeInfo(
        pipe: cl_mem,
        name: cl_pipe_info,
        capacity: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Status {
        let pipe = trusted!(handle::borrow::<Pipe>(pipe))?;
        let answer = match name {
            CL_PIPE_PACKET_SIZE => info::uint(pipe.packet_bytes),
            CL_PIPE_MAX_PACKETS => info::uint(pipe.capacity),
            CL_PIPE_PROPERTIES => info::array(&pipe.properties),
            _ => return Err(info::unknown(name)),
        };
        trusted!(answer.write(capacity, value, size))
    }
);
