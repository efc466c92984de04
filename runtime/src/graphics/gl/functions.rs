//! The functions and constants of OpenGL that Clinker uses.

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;

use super::Context;
use super::imported::{Imported, MemoryObjects};

/// Defines a table of C functions, and `load`, which fills it if every one is found.
macro_rules! functions {
    ($table:ident { $($name:ident($($parameter:ty),*) $(-> $result:ty)?;)* }) => {
        #[allow(non_snake_case)]
        pub(super) struct $table {
            $(pub $name: unsafe extern "system" fn($($parameter),*) $(-> $result)?,)*
        }

        impl $table {
            /// # Safety
            /// `find` gives null or the function of that name, which stays loaded.
            pub(super) unsafe fn load(find: impl Fn(&std::ffi::CStr) -> *const std::ffi::c_void) -> Option<Self> {
                Some(Self {$($name: {
                    let address = find(std::ffi::CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()).ok()?);
                    type Function = unsafe extern "system" fn($($parameter),*) $(-> $result)?;
                    // SAFETY: by this function's contract.
                    unsafe { std::mem::transmute::<*const std::ffi::c_void, Option<Function>>(address) }?
                },)*})
            }
        }
    };
}

/// Looks symbols up in the first of these system libraries that loads. It is never unloaded.
pub(super) fn library(names: &[&str]) -> impl Fn(&CStr) -> *const c_void + use<> {
    // SAFETY: the application has loaded the library already, or else loading it runs only its own initialisers.
    let library = names.iter().find_map(|name| unsafe { libloading::Library::new(name) }.ok());
    let library = std::mem::ManuallyDrop::new(library);
    move |name| {
        // SAFETY: the symbol is taken as an address and no more.
        let symbol = library.as_ref().and_then(|library| unsafe { library.get(name.to_bytes_with_nul()) }.ok());
        symbol.map_or(std::ptr::null(), |address| *address)
    }
}

functions!(Core {
    glBindBuffer(u32, u32);
    glBindFramebuffer(u32, u32);
    glBindRenderbuffer(u32, u32);
    glBindTexture(u32, u32);
    glBlitFramebuffer(i32, i32, i32, i32, i32, i32, i32, i32, u32, u32);
    glBufferData(u32, isize, *const c_void, u32);
    glBufferSubData(u32, isize, isize, *const c_void);
    glCheckFramebufferStatus(u32) -> u32;
    glCopyBufferSubData(u32, u32, isize, isize, isize);
    glDeleteBuffers(i32, *const u32);
    glDeleteFramebuffers(i32, *const u32);
    glDeleteTextures(i32, *const u32);
    glFinish();
    glFramebufferRenderbuffer(u32, u32, u32, u32);
    glFramebufferTexture2D(u32, u32, u32, u32, i32);
    glFramebufferTextureLayer(u32, u32, u32, i32, i32);
    glGenBuffers(i32, *mut u32);
    glGenFramebuffers(i32, *mut u32);
    glGenTextures(i32, *mut u32);
    glGetBufferParameteri64v(u32, u32, *mut i64);
    glGetError() -> u32;
    glGetIntegerv(u32, *mut i32);
    glGetRenderbufferParameteriv(u32, u32, *mut i32);
    glGetStringi(u32, u32) -> *const c_char;
    glGetTexLevelParameteriv(u32, i32, u32, *mut i32);
    glGetTexParameteriv(u32, u32, *mut i32);
    glIsBuffer(u32) -> u8;
    glIsRenderbuffer(u32) -> u8;
    glIsTexture(u32) -> u8;
    glMapBufferRange(u32, isize, isize, u32) -> *mut c_void;
    glPixelStorei(u32, i32);
    glReadPixels(i32, i32, i32, i32, u32, u32, *mut c_void);
    glTexImage2D(u32, i32, i32, i32, i32, i32, u32, u32, *const c_void);
    glTexParameteri(u32, u32, i32);
    glTexSubImage2D(u32, i32, i32, i32, i32, i32, u32, u32, *const c_void);
    glTexSubImage3D(u32, i32, i32, i32, i32, i32, i32, i32, u32, u32, *const c_void);
    glUnmapBuffer(u32) -> u8;
});

functions!(Desktop {
    glClampColor(u32, u32);
    glGetBufferSubData(u32, isize, isize, *mut c_void);
    glGetTexImage(u32, i32, u32, u32, *mut c_void);
    glTexSubImage1D(u32, i32, i32, i32, u32, u32, *const c_void);
});

functions!(RawCopies {
    glCopyImageSubData(u32, u32, i32, i32, i32, i32, u32, u32, i32, i32, i32, i32, i32, i32, i32);
});

pub const BUFFER_SIZE: u32 = 0x8764;
pub const BUFFER_STORAGE_FLAGS: u32 = 0x8220;
pub const CLAMP_READ_COLOR: u32 = 0x891C;
pub const COLOR_ATTACHMENT0: u32 = 0x8CE0;
pub const COLOR_BUFFER_BIT: u32 = 0x4000;
pub const COPY_READ_BUFFER: u32 = 0x8F36;
pub const COPY_WRITE_BUFFER: u32 = 0x8F37;
pub const DRAW_FRAMEBUFFER: u32 = 0x8CA9;
pub const DYNAMIC_STORAGE_BIT: u32 = 0x0100;
pub const EXTENSIONS: u32 = 0x1F03;
pub const FRAMEBUFFER_COMPLETE: u32 = 0x8CD5;
pub const IMPLEMENTATION_COLOR_READ_FORMAT: u32 = 0x8B9B;
pub const IMPLEMENTATION_COLOR_READ_TYPE: u32 = 0x8B9A;
pub const LINEAR: u32 = 0x2601;
pub const MAJOR_VERSION: u32 = 0x821B;
pub const MAP_READ_BIT: u32 = 1;
pub const MINOR_VERSION: u32 = 0x821C;
pub const NEAREST: u32 = 0x2600;
pub const NUM_EXTENSIONS: u32 = 0x821D;
pub const PACK_ALIGNMENT: u32 = 0x0D05;
pub const PIXEL_PACK_BUFFER: u32 = 0x88EB;
pub const PIXEL_UNPACK_BUFFER: u32 = 0x88EC;
pub const READ_FRAMEBUFFER: u32 = 0x8CA8;
pub const RENDERBUFFER: u32 = 0x8D41;
pub const RENDERBUFFER_HEIGHT: u32 = 0x8D43;
pub const RENDERBUFFER_INTERNAL_FORMAT: u32 = 0x8D44;
pub const RENDERBUFFER_RED_SIZE: u32 = 0x8D50;
pub const RENDERBUFFER_SAMPLES: u32 = 0x8CAB;
pub const RENDERBUFFER_WIDTH: u32 = 0x8D42;
pub const STREAM_COPY: u32 = 0x88E2;
pub const TEXTURE_1D: u32 = 0x0DE0;
pub const TEXTURE_1D_ARRAY: u32 = 0x8C18;
pub const TEXTURE_2D: u32 = 0x0DE1;
pub const TEXTURE_2D_ARRAY: u32 = 0x8C1A;
pub const TEXTURE_3D: u32 = 0x806F;
pub const TEXTURE_BASE_LEVEL: u32 = 0x813C;
pub const TEXTURE_BORDER: u32 = 0x1005;
pub const TEXTURE_BUFFER: u32 = 0x8C2A;
pub const TEXTURE_BUFFER_DATA_STORE_BINDING: u32 = 0x8C2D;
pub const TEXTURE_BUFFER_OFFSET: u32 = 0x919D;
pub const TEXTURE_CUBE_MAP: u32 = 0x8513;
pub const TEXTURE_CUBE_MAP_NEGATIVE_Z: u32 = 0x851A;
pub const TEXTURE_CUBE_MAP_POSITIVE_X: u32 = 0x8515;
pub const TEXTURE_DEPTH: u32 = 0x8071;
pub const TEXTURE_HEIGHT: u32 = 0x1001;
pub const TEXTURE_IMMUTABLE_LEVELS: u32 = 0x82DF;
pub const TEXTURE_INTERNAL_FORMAT: u32 = 0x1003;
pub const TEXTURE_MAG_FILTER: u32 = 0x2800;
pub const TEXTURE_MAX_LEVEL: u32 = 0x813D;
pub const TEXTURE_MIN_FILTER: u32 = 0x2801;
pub const TEXTURE_RECTANGLE: u32 = 0x84F5;
pub const TEXTURE_RED_SIZE: u32 = 0x805C;
pub const TEXTURE_WIDTH: u32 = 0x1000;
pub const UNPACK_ALIGNMENT: u32 = 0x0CF5;

/// OpenGL on the thread where our context is current, which is what every call needs.
pub struct Gl {
    pub(super) core: Core,
    /// `None` in OpenGL ES.
    pub(super) desktop: Option<Desktop>,
    /// From desktop OpenGL 4.3 on.
    pub(super) raw_copies: Option<RawCopies>,
    pub(super) memory_objects: Option<MemoryObjects>,
    pub(super) imports: RefCell<Vec<Imported>>,
    on_this_thread: PhantomData<*const ()>,
}

impl Gl {
    /// `context` is current, and stays so while the result lives. Fails if it is too old.
    pub(super) fn new(context: &dyn Context) -> Option<Self> {
        // SAFETY: the window system finds OpenGL's functions.
        let core = unsafe { Core::load(|name| context.find(name)) }?;
        let mut this = Self {
            core,
            desktop: None,
            raw_copies: None,
            memory_objects: None,
            imports: RefCell::default(),
            on_this_thread: PhantomData,
        };
        let version = (this.integer(MAJOR_VERSION), this.integer(MINOR_VERSION));
        if version < if context.is_embedded() { (3, 1) } else { (3, 2) } {
            return None;
        }
        // SAFETY: the context is current, and each index is that of an extension, whose name is a C string.
        unsafe {
            let name = |index| CStr::from_ptr((this.core.glGetStringi)(EXTENSIONS, index as u32));
            if (0..this.integer(NUM_EXTENSIONS)).any(|index| name(index) == c"GL_EXT_memory_object_fd") {
                this.memory_objects = MemoryObjects::load(|name| context.find(name));
            }
            (this.core.glPixelStorei)(PACK_ALIGNMENT, 1);
            (this.core.glPixelStorei)(UNPACK_ALIGNMENT, 1);
            if !context.is_embedded() {
                (this.desktop.insert(Desktop::load(|name| context.find(name))?).glClampColor)(CLAMP_READ_COLOR, 0);
                this.raw_copies = RawCopies::load(|name| context.find(name)).filter(|_| version >= (4, 3));
            }
        }
        Some(this)
    }

    pub(super) fn integer(&self, name: u32) -> i32 {
        let mut value = 0;
        // SAFETY: callers ask only for single values.
        unsafe { (self.core.glGetIntegerv)(name, &mut value) };
        value
    }

    /// The first error since the last call, if there was one.
    pub(super) fn take_error(&self) -> Option<u32> {
        // SAFETY: the context is current.
        let errors = std::iter::repeat_with(|| unsafe { (self.core.glGetError)() });
        // A lost context has errors for ever.
        errors.take(16).take_while(|&error| error != 0).reduce(|first, _| first)
    }
}
