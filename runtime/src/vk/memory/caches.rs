//! Memory that the host caches without the device's knowledge. For any other, these calls do nothing.
//!
//! Caches move whole *atoms*. So the host may write only atoms that the device does not write meanwhile, and must have
//! flushed them before it invalidates them.

use ash::vk;

use super::Memory;
use crate::ranges::Span;
use crate::vk::Result;

impl Memory {
    pub fn needs_flushes(&self) -> bool {
        self.needs_flushes
    }

    /// Whether no other bytes share an atom with those at `offsets`. An allocation is made of whole ones.
    pub fn has_own_atoms(&self, offsets: Span) -> bool {
        let atom = self.gpu.caps.atom_bytes;
        offsets.start.is_multiple_of(atom) && (offsets.end.is_multiple_of(atom) || offsets.end == self.len)
    }

    /// Lets later submissions see what the host has written at `offsets`.
    #[inline]
    pub fn flush(&self, offsets: Span) -> Result<()> {
        // SAFETY: the range is mapped, and made of whole atoms.
        Ok(self
            .atoms(offsets)
            .map_or(Ok(()), |range| unsafe { self.gpu.device.flush_mapped_memory_ranges(&[range]) })?)
    }

    /// Lets the host see what finished submissions have written at `offsets`.
    #[inline]
    pub fn invalidate(&self, offsets: Span) -> Result<()> {
        let device = &self.gpu.device;
        // SAFETY: the range is mapped, and made of whole atoms.
        Ok(self.atoms(offsets).map_or(Ok(()), |range| unsafe { device.invalidate_mapped_memory_ranges(&[range]) })?)
    }

    fn atoms(&self, offsets: Span) -> Option<vk::MappedMemoryRange<'static>> {
        if !self.needs_flushes || offsets.is_empty() || crate::os::exit::has_begun() {
            return None;
        }
        assert!(offsets.end <= self.len, "a range lies inside its memory");
        let ((memory, base), atom) = (self.backing.location(), self.gpu.caps.atom_bytes);
        let (start, end) = (offsets.start / atom * atom, offsets.end.next_multiple_of(atom));
        Some(vk::MappedMemoryRange::default().memory(memory).offset(base + start).size(end - start))
    }
}
