//! Vulkan's memory as an OpenGL buffer, through `GL_EXT_memory_object_fd`.

use super::functions::*;
use crate::error::{Result, error};
use crate::vk::Export;

functions!(MemoryObjects {
    glBufferStorageMemEXT(u32, isize, u32, u64);
    glCreateMemoryObjectsEXT(i32, *mut u32);
    glDeleteMemoryObjectsEXT(i32, *const u32);
    glGetUnsignedBytei_vEXT(u32, u32, *mut [u8; 16]);
    glGetUnsignedBytevEXT(u32, *mut [u8; 16]);
    glImportMemoryFdEXT(u32, u64, u32, i32);
});

const HANDLE_TYPE_OPAQUE_FD: u32 = 0x9586;
const NUM_DEVICE_UUIDS: u32 = 0x9596;
const DEVICE_UUID: u32 = 0x9597;
const DRIVER_UUID: u32 = 0x9598;

/// Memory can be shared only where both UUIDs are Vulkan's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    pub device: [u8; 16],
    pub driver: [u8; 16],
}

/// Our buffer over imported memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Imported {
    pub buffer: u32,
    memory: u32,
}

impl Gl {
    pub(super) fn identity(&self) -> Option<Identity> {
        let functions = self.memory_objects.as_ref().filter(|_| self.integer(NUM_DEVICE_UUIDS) == 1)?;
        let mut identity = Identity::default();
        // SAFETY: a UUID has 16 bytes.
        unsafe {
            (functions.glGetUnsignedBytei_vEXT)(DEVICE_UUID, 0, &mut identity.device);
            (functions.glGetUnsignedBytevEXT)(DRIVER_UUID, &mut identity.driver);
        }
        Some(identity)
    }

    pub(super) fn import(&self, mut export: Export) -> Result<Imported> {
        let (gl, functions) = (&self.core, self.memory_objects.as_ref().expect("only they give an identity"));
        let mut imported = Imported { buffer: 0, memory: 0 };
        self.take_error();
        // SAFETY: the descriptor is of memory of this size, from the same driver and device.
        let failure = unsafe {
            (functions.glCreateMemoryObjectsEXT)(1, &mut imported.memory);
            (functions.glImportMemoryFdEXT)(imported.memory, export.size, HANDLE_TYPE_OPAQUE_FD, export.descriptor());
            self.take_error().or_else(|| {
                export.give_away();
                (gl.glGenBuffers)(1, &mut imported.buffer);
                (gl.glBindBuffer)(COPY_READ_BUFFER, imported.buffer);
                (functions.glBufferStorageMemEXT)(COPY_READ_BUFFER, export.len as isize, imported.memory, 0);
                (gl.glBindBuffer)(COPY_READ_BUFFER, 0);
                self.take_error()
            })
        };
        self.imports.borrow_mut().push(imported);
        let Some(failure) = failure else { return Ok(imported) };
        self.delete(imported);
        Err(error!(CL_OUT_OF_RESOURCES, format!("OpenGL cannot import the memory: error {failure:#x}")))
    }

    /// They belong to the share group, so they would outlive our context.
    pub(super) fn delete_imports(&self) {
        self.imports.take().into_iter().for_each(|imported| self.delete(imported));
        // SAFETY: the context is current.
        unsafe { (self.core.glFinish)() };
    }

    pub(super) fn delete(&self, imported @ Imported { buffer, memory }: Imported) {
        self.imports.borrow_mut().retain(|&other| other != imported);
        // SAFETY: each list has one name.
        unsafe {
            (self.core.glDeleteBuffers)(1, &buffer);
            self.memory_objects.iter().for_each(|functions| (functions.glDeleteMemoryObjectsEXT)(1, &memory));
        }
    }
}
