//! Pipes. Each is a buffer that only kernels see, laid out as [`clinker_translator::abi::pipe`] says.

use std::sync::Arc;

use clinker_translator::abi::pipe::{CAPACITY, HEADER_BYTES, INDEX_MASK, MAX_PACKETS, PACKET_BYTES};

use super::{Buffer, Intent};
use crate::error::{Result, ensure, error};
use crate::header::{Header, Tag};
use crate::object::Context;
use crate::os::HostBlock;
use crate::stream::{Direction, Transfer};
use crate::sync::Wait;
use crate::sys::*;

#[repr(C)]
pub struct Pipe {
    pub header: Header,
    pub packet_bytes: u32,
    pub capacity: u32,
    /// As the application gave them.
    pub properties: Vec<cl_pipe_properties>,
    pub buffer: Arc<Buffer>,
}

impl Pipe {
    pub const MAX_PACKET_BYTES: u32 = 1 << 16;
    /// Nothing limits these two but the size of a kernel's arguments and of the pipe.
    pub const MAX_ARGUMENTS: u32 = 64;
    pub const MAX_ACTIVE_RESERVATIONS: u32 = 64;
    const FLAGS: cl_mem_flags = CL_MEM_READ_WRITE | CL_MEM_HOST_NO_ACCESS;

    pub fn new(
        context: &Arc<Context>,
        flags: cl_mem_flags,
        packet_bytes: u32,
        capacity: u32,
        properties: Vec<cl_pipe_properties>,
    ) -> Result<Arc<Self>> {
        ensure!(flags & !Self::FLAGS == 0, CL_INVALID_VALUE, "a pipe is read and written by kernels alone");
        let sound = (1..=Self::MAX_PACKET_BYTES).contains(&packet_bytes) && capacity > 0;
        ensure!(sound, CL_INVALID_PIPE_SIZE, "a size is zero, or the packet is past CL_DEVICE_PIPE_MAX_PACKET_SIZE");
        let places = u64::from(capacity).next_power_of_two();
        let len = u64::from(HEADER_BYTES) + places * u64::from(packet_bytes);
        let home = context.devices.iter().find(|device| len <= device.caps().max_allocation_bytes);
        let home = home.filter(|_| capacity <= MAX_PACKETS);
        let home =
            home.ok_or_else(|| error!(CL_MEM_OBJECT_ALLOCATION_FAILURE, "the pipe is too large for any device"))?;
        let flags = if flags == 0 { Self::FLAGS } else { flags };
        let (executor, buffer) = (context.executor(home)?, Buffer::new(context, flags, len, None)?);

        let start = HostBlock::new(HEADER_BYTES.into())?;
        start.span().write(0, &[0; HEADER_BYTES as usize]);
        for (offset, value) in [(CAPACITY, capacity), (PACKET_BYTES, packet_bytes), (INDEX_MASK, places as u32 - 1)] {
            start.span().write(offset.into(), &value.to_le_bytes());
        }
        let memory = buffer.storage.memory(&executor)?;
        buffer.make_resident(&executor, Intent::Overwrite, Wait::Allowed)?;
        executor.stream.initialise(Transfer::linear(Direction::ToDevice, memory, 0, start.span()))?;
        let (header, buffer) = (Header::new(Tag::Pipe), Arc::new(buffer));
        Ok(Arc::new(Self { header, packet_bytes, capacity, properties, buffer }))
    }
}
