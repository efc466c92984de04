//! Loads the library with `dlopen`, and runs each test in processes of its own.
//!
//! The tests' `unsafe` is all of one kind: calls of the C API with arguments that the test owns.

use std::collections::HashMap;
pub use std::ffi::{CStr, CString, c_void};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
pub use std::ptr::{null, null_mut};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use bytemuck::Pod;
use opencl_sys::cl_icd::cl_icd_dispatch;
pub use opencl_sys::*;

pub fn library_path() -> PathBuf {
    std::env::current_exe().unwrap().with_file_name(libloading::library_filename("clinker"))
}

pub fn symbol(name: &'static str) -> usize {
    static LIBRARY: LazyLock<libloading::Library> =
        LazyLock::new(|| unsafe { libloading::Library::new(library_path()) }.unwrap());
    static FOUND: LazyLock<Mutex<HashMap<&str, usize>>> = LazyLock::new(Mutex::default);
    *FOUND.lock().unwrap().entry(name).or_insert_with(|| *unsafe { LIBRARY.get::<usize>(name.as_bytes()) }.expect(name))
}

/// The exported function `name`, with the type of its slot in Khronos's dispatch table.
pub fn function<F>(name: &'static str, _slot: fn(&cl_icd_dispatch) -> Option<F>) -> F {
    unsafe { std::mem::transmute_copy(&symbol(name)) }
}

/// Calls an exported function.
macro_rules! cl {
    ($name:ident($($argument:expr),* $(,)?)) => {
        match ($crate::harness::function(stringify!($name), |table| table.$name),) {
            #[allow(unused_unsafe)]
            (function,) => unsafe { function($($argument),*) },
        }
    };
}

/// Calls a function of an extension, whose parameters have the types of the arguments.
macro_rules! extension {
    (@type $argument:expr) => { _ };
    ($name:ident($($argument:expr),* $(,)?) -> $result:ty) => {{
        let name = CString::new(stringify!($name)).unwrap();
        let address = cl!(clGetExtensionFunctionAddressForPlatform(platform(), name.as_ptr()));
        assert!(!address.is_null(), stringify!($name));
        #[allow(unused_unsafe)]
        let function: extern "system" fn($(extension!(@type $argument)),*) -> $result =
            unsafe { std::mem::transmute_copy(&address) };
        function($($argument),*)
    }};
    ($name:ident $arguments:tt) => { extension!($name $arguments -> cl_int) };
}

/// A null pointer, for [`extension`].
pub const NONE: *mut c_void = null_mut();

/// Calls a function that must succeed.
macro_rules! ok {
    ($name:ident $arguments:tt) => { assert_eq!(cl!($name $arguments), CL_SUCCESS, stringify!($name)) };
}

/// Calls a function whose last parameter, left out here, takes the error. Yields the object or that error.
macro_rules! create {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let mut code = 1;
        let object = cl!($name($($argument,)* &mut code));
        assert_eq!(object.is_null(), code != CL_SUCCESS, "{} returned {code}", stringify!($name));
        if code == CL_SUCCESS { Ok(object) } else { Err(code) }
    }};
}

/// The bytes of a `clGet*Info` query, or its error. Checks the size protocol on the way.
macro_rules! query {
    ($name:ident($($argument:expr),*)) => {
        $crate::harness::answer(|capacity, value, size| cl!($name($($argument,)* capacity, value, size)))
    };
}

/// The value of a query that must succeed.
macro_rules! get {
    ($type:ty, $name:ident $arguments:tt) => { bytemuck::pod_read_unaligned::<$type>(&query!($name $arguments).unwrap()) };
}

/// The text of a query that must succeed.
macro_rules! text {
    ($name:ident $arguments:tt) => {
        CString::from_vec_with_nul(query!($name $arguments).unwrap()).unwrap().into_string().unwrap()
    };
}

pub fn answer(call: impl Fn(usize, *mut c_void, *mut usize) -> cl_int) -> Result<Vec<u8>, cl_int> {
    let mut size = usize::MAX;
    match call(0, null_mut(), &mut size) {
        CL_SUCCESS => {}
        code => return Err(code),
    }
    let mut bytes = vec![0xA5u8; size + 1];
    if size > 0 {
        assert_eq!(call(size - 1, bytes.as_mut_ptr().cast(), null_mut()), CL_INVALID_VALUE);
        assert!(bytes.iter().all(|&byte| byte == 0xA5), "a refused query wrote something");
    }
    assert_eq!(call(size + 1, bytes.as_mut_ptr().cast(), null_mut()), CL_SUCCESS);
    assert_eq!(bytes.pop(), Some(0xA5), "a query wrote past its size");
    Ok(bytes)
}

/// Environment variables for one process.
pub type Mode<'a> = &'a [(&'a str, &'a str)];
pub const PLAIN: Mode = &[];
pub const DISCRETE: Mode = &[("CLINKER_FORCE_DISCRETE", "1")];
pub const TWO_DEVICES: Mode = &[("CLINKER_DUPLICATE_DEVICES", "1")];
pub const TWO_DISCRETE: Mode = &[("CLINKER_DUPLICATE_DEVICES", "1"), ("CLINKER_FORCE_DISCRETE", "1")];
/// The least device that Clinker accepts.
pub const MASKED: Mode = &[("CLINKER_MASK_FEATURES", "all"), ("CLINKER_FORCE_DISCRETE", "1")];
/// Each OpenCL queue has its own stream, also on a device with one Vulkan queue.
pub const STREAMS: Mode = &[("CLINKER_DUPLICATE_QUEUES", "1")];
/// With fewer streams than some tests have queues.
pub const DISCRETE_STREAMS: Mode =
    &[("CLINKER_DUPLICATE_QUEUES", "1"), ("CLINKER_QUEUES", "2"), ("CLINKER_FORCE_DISCRETE", "1")];
pub const MEMORY_KINDS: &[Mode] = &[PLAIN, DISCRETE, DISCRETE_STREAMS, TWO_DISCRETE];

/// Whether the device is cut down to a small GPU.
pub fn is_model() -> bool {
    std::env::var("CLINKER_MASK_DEVICE").is_ok_and(|model| !model.is_empty())
}

pub fn is_swiftshader() -> bool {
    std::env::var("VK_DRIVER_FILES").is_ok_and(|files| files.contains("swiftshader"))
}

/// Whether the whole run lacks this Vulkan feature, under `tools/test-masked` or on SwiftShader.
pub fn is_masked(feature: &str) -> bool {
    let masks = std::env::var("CLINKER_MASK_FEATURES").unwrap_or_default();
    masks.split(',').any(|mask| mask == feature || mask == "all" || (mask, feature) == ("vulkan_1_1", "sub_groups"))
        || ((is_model() || is_swiftshader()) && ["fp64", "host_import", "sub_groups"].contains(&feature))
}

const CHILD: &str = "CLINKER_TEST_CHILD";

pub fn is_child() -> bool {
    std::env::var_os(CHILD).is_some()
}

/// Runs the current test again in a new process, since the library reads its variables once.
pub fn rerun(mode: Mode<'_>) -> String {
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args([std::thread::current().name().unwrap(), "--exact", "--nocapture"]).env(CHILD, "1");
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache");
    for (name, value) in
        [("CLINKER_VALIDATE", "1".as_ref()), ("CLINKER_LOG", "1".as_ref()), ("CLINKER_CACHE_DIR", cache.as_os_str())]
    {
        child.env(name, std::env::var_os(name).as_deref().unwrap_or(value));
    }
    let Output { status, stdout, stderr } = child.envs(mode.iter().copied()).output().unwrap();
    let (stdout, stderr) = (String::from_utf8_lossy(&stdout), String::from_utf8_lossy(&stderr));
    assert!(status.success() && stdout.contains("1 passed"), "with {mode:?}: {status}\n{stdout}{stderr}");
    stdout.into_owned()
}

/// Runs the current test in `mode`, and returns its command log.
pub fn logged(mode: Mode<'_>) -> String {
    let log = tempfile::NamedTempFile::new().unwrap();
    rerun(&[mode, &[("CLINKER_COMMAND_LOG", log.path().to_str().unwrap())]].concat());
    std::fs::read_to_string(log).unwrap()
}

/// In the child, runs `body`. A hang ends the process.
pub fn run_child(body: impl FnOnce()) {
    std::thread::spawn(|| {
        std::thread::sleep(Duration::from_secs(if std::env::var_os("CLINKER_TEST_FULL").is_some() {
            3600
        } else {
            300
        }));
        eprintln!("the test hangs");
        std::process::abort();
    });
    body();
}

/// Runs `body` once in each mode.
pub fn in_modes(modes: &[Mode<'_>], body: impl FnOnce(&Session)) {
    if is_child() {
        run_child(|| body(&Session::new()));
    } else {
        modes.iter().for_each(|mode| drop(rerun(mode)));
    }
}

/// For what another thread is about to do.
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(30), "never true: {what}");
        std::thread::sleep(Duration::from_millis(1));
    }
}

pub fn platform() -> cl_platform_id {
    let mut platform = null_mut();
    ok!(clGetPlatformIDs(1, &mut platform, null_mut()));
    platform
}

/// A context on the best device, or on both halves of it, with an in-order queue on the first.
pub struct Session {
    pub devices: Vec<cl_device_id>,
    pub device: cl_device_id,
    pub context: cl_context,
    pub queue: cl_command_queue,
}

impl Session {
    pub fn new() -> Self {
        let wanted = if std::env::var_os("CLINKER_DUPLICATE_DEVICES").is_some() { 2 } else { 1 };
        let mut devices = vec![null_mut(); wanted as usize];
        ok!(clGetDeviceIDs(platform(), CL_DEVICE_TYPE_ALL, wanted, devices.as_mut_ptr(), null_mut()));
        let context = create!(clCreateContext(null(), wanted, devices.as_ptr(), None, null_mut())).unwrap();
        let queue = create!(clCreateCommandQueue(context, devices[0], 0)).unwrap();
        Self { device: devices[0], devices, context, queue }
    }

    /// A queue on the last device.
    pub fn other_queue(&self, properties: cl_command_queue_properties) -> cl_command_queue {
        create!(clCreateCommandQueue(self.context, *self.devices.last().unwrap(), properties)).unwrap()
    }

    pub fn buffer<T: Pod>(&self, items: &[T]) -> cl_mem {
        create!(clCreateBuffer(
            self.context,
            CL_MEM_COPY_HOST_PTR,
            size_of_val(items),
            items.as_ptr().cast_mut().cast()
        ))
        .unwrap()
    }

    pub fn read<T: Pod>(&self, buffer: cl_mem) -> Vec<T> {
        let size = get!(usize, clGetMemObjectInfo(buffer, CL_MEM_SIZE));
        let mut items = vec![T::zeroed(); size / size_of::<T>()];
        ok!(clEnqueueReadBuffer(
            self.queue,
            buffer,
            CL_TRUE,
            0,
            size,
            items.as_mut_ptr().cast(),
            0,
            null(),
            null_mut()
        ));
        items
    }

    /// In bytes, what the origin of a sub-buffer must be a multiple of.
    pub fn alignment(&self) -> usize {
        get!(u32, clGetDeviceInfo(self.device, CL_DEVICE_MEM_BASE_ADDR_ALIGN)) as usize / 8
    }

    pub fn user_event(&self) -> cl_event {
        create!(clCreateUserEvent(self.context)).unwrap()
    }

    pub fn source(&self, source: &str) -> cl_program {
        create!(clCreateProgramWithSource(self.context, 1, &mut source.as_ptr().cast(), &source.len())).unwrap()
    }

    pub fn log(&self, program: cl_program) -> String {
        text!(clGetProgramBuildInfo(program, self.device, CL_PROGRAM_BUILD_LOG))
    }

    /// The kernel `k` of `source`.
    pub fn kernel(&self, source: &str, options: &str) -> cl_kernel {
        let program = self.source(source);
        assert_eq!(build(program, options), CL_SUCCESS, "{}", self.log(program));
        let kernel = create!(clCreateKernel(program, c"k".as_ptr())).unwrap();
        ok!(clReleaseProgram(program));
        kernel
    }

    /// The kernel `k` of SPIR-V assembly.
    pub fn assemble(&self, text: &str) -> cl_kernel {
        let mut assembler = Command::new("spirv-as");
        assembler.args(["--target-env", "spv1.0", "-o", "-", "-"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut assembler = assembler.spawn().expect("spirv-as is missing; run tools/setup");
        assembler.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
        let il = assembler.wait_with_output().unwrap().stdout;
        let program = create!(clCreateProgramWithIL(self.context, il.as_ptr().cast(), il.len())).unwrap();
        assert_eq!(build(program, ""), CL_SUCCESS, "{}", self.log(program));
        create!(clCreateKernel(program, c"k".as_ptr())).unwrap()
    }

    /// Runs the kernel `k` of `program` on `items` zeros, and returns them.
    pub fn results(&self, program: cl_program, items: usize) -> Vec<u32> {
        let (kernel, buffer) =
            (create!(clCreateKernel(program, c"k".as_ptr())).unwrap(), self.buffer(&vec![0u32; items]));
        set(kernel, 0, &buffer);
        assert_eq!(launch(self.queue, kernel, &[items], None), CL_SUCCESS);
        ok!(clReleaseKernel(kernel));
        self.read(buffer)
    }
}

pub fn build(program: cl_program, options: &str) -> cl_int {
    cl!(clBuildProgram(program, 0, null(), CString::new(options).unwrap().as_ptr(), None, null_mut()))
}

pub fn set<T>(kernel: cl_kernel, index: u32, value: &T) {
    ok!(clSetKernelArg(kernel, index, size_of::<T>(), std::ptr::from_ref(value).cast()));
}

pub fn launch(queue: cl_command_queue, kernel: cl_kernel, global: &[usize], local: Option<&[usize]>) -> cl_int {
    let local = local.map_or(null(), <[_]>::as_ptr);
    cl!(clEnqueueNDRangeKernel(
        queue,
        kernel,
        global.len() as u32,
        null(),
        global.as_ptr(),
        local,
        0,
        null(),
        null_mut()
    ))
}

pub fn sub_buffer(buffer: cl_mem, flags: cl_mem_flags, origin: usize, size: usize) -> Result<cl_mem, cl_int> {
    let region = cl_buffer_region { origin, size };
    create!(clCreateSubBuffer(buffer, flags, CL_BUFFER_CREATE_TYPE_REGION, std::ptr::from_ref(&region).cast()))
}

pub fn status(event: cl_event) -> cl_int {
    get!(i32, clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS))
}

/// A seeded generator: SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.next() % bound as u64) as usize
    }

    pub fn bytes(&mut self, len: usize) -> Vec<u8> {
        let words: Vec<u64> = (0..len.div_ceil(8)).map(|_| self.next()).collect();
        bytemuck::cast_slice(&words)[..len].to_vec()
    }
}
