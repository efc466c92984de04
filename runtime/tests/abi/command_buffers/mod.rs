//! Command buffers and mutable dispatch.

mod commands;
mod random;
mod updates;

use crate::harness::*;

const ADD: &str = "kernel void k(global uint *p, uint amount) { p[get_global_id(0)] += amount; }";

/// A `cl_mutable_dispatch_arg_khr` or a `cl_mutable_dispatch_exec_info_khr`.
#[repr(C)]
pub struct Setting(u32, usize, *const c_void);

impl Setting {
    pub fn of<T>(index: u32, value: &T) -> Self {
        Self(index, size_of::<T>(), std::ptr::from_ref(value).cast())
    }
}

/// The fields of a `cl_mutable_dispatch_config_khr`.
#[derive(Default)]
pub struct Change<'a> {
    pub arguments: &'a [Setting],
    pub svm: &'a [Setting],
    pub execution: &'a [Setting],
    pub dimensions: u32,
    pub offset: Option<&'a usize>,
    pub global: Option<&'a usize>,
    pub local: Option<&'a usize>,
}

#[repr(C)]
struct Config<'a>(*mut c_void, [u32; 4], [*const Setting; 3], [Option<&'a usize>; 3]);

#[derive(Clone, Copy)]
pub struct Commands(*mut c_void);

impl Commands {
    pub fn try_new(queue: cl_command_queue, properties: &[u64]) -> Result<Self, cl_int> {
        let mut code = 1;
        let handle = extension!(clCreateCommandBufferKHR(1, &queue, properties.as_ptr(), &mut code) -> *mut c_void);
        if code == CL_SUCCESS { Ok(Self(handle)) } else { Err(code) }
    }

    pub fn mutable(queue: cl_command_queue) -> Self {
        let flags = CL_COMMAND_BUFFER_MUTABLE_KHR | CL_COMMAND_BUFFER_SIMULTANEOUS_USE_KHR;
        Self::try_new(queue, &[CL_COMMAND_BUFFER_FLAGS_KHR, flags, 0]).unwrap()
    }

    fn try_launch(self, kernel: cl_kernel, sizes: [usize; 2], properties: &[u64]) -> Result<*mut c_void, cl_int> {
        let ([global, local], list, mut command) = (sizes, properties.as_ptr(), NONE);
        match extension!(clCommandNDRangeKernelKHR(
            self.0,
            NONE,
            list,
            kernel,
            1,
            NONE,
            &global,
            &local,
            0,
            NONE,
            NONE,
            &mut command
        )) {
            CL_SUCCESS => Ok(command),
            code => Err(code),
        }
    }

    /// `sizes` are the global and the local one.
    pub fn launch(self, kernel: cl_kernel, sizes: [usize; 2]) -> *mut c_void {
        self.try_launch(kernel, sizes, &[0]).unwrap()
    }

    pub fn finalise(self) -> Self {
        assert_eq!(extension!(clFinalizeCommandBufferKHR(self.0)), CL_SUCCESS);
        self
    }

    fn try_enqueue(self) -> cl_int {
        extension!(clEnqueueCommandBufferKHR(0, NONE, self.0, 0, NONE, NONE))
    }

    pub fn enqueue(self) {
        assert_eq!(self.try_enqueue(), CL_SUCCESS);
    }

    fn enqueue_on(self, queue: cl_command_queue, after: &[cl_event]) -> cl_event {
        let (mut event, list) = (NONE, if after.is_empty() { null() } else { after.as_ptr() });
        assert_eq!(extension!(clEnqueueCommandBufferKHR(1, &queue, self.0, after.len() as u32, list, &mut event)), 0);
        event
    }

    pub fn update(self, changes: &[(*mut c_void, Change<'_>)]) -> cl_int {
        let configs = changes.iter().map(|(command, change)| {
            let lists = [change.arguments, change.svm, change.execution];
            let [a, b, c] = lists.map(|list| list.len() as u32);
            let lists = lists.map(|list| if list.is_empty() { null() } else { list.as_ptr() });
            Config(*command, [a, b, c, change.dimensions], lists, [change.offset, change.global, change.local])
        });
        let configs: Vec<_> = configs.collect();
        let (pointers, kinds) = (configs.iter().collect::<Vec<_>>(), vec![0u32; configs.len()]);
        extension!(clUpdateMutableCommandsKHR(self.0, configs.len() as u32, kinds.as_ptr(), pointers.as_ptr()))
    }

    pub fn set<T>(self, command: *mut c_void, index: u32, value: &T) {
        assert_eq!(
            self.update(&[(command, Change { arguments: &[Setting::of(index, value)], ..Change::default() })]),
            0
        );
    }

    fn query(self, name: u32) -> Vec<u8> {
        answer(|capacity, value, size| extension!(clGetCommandBufferInfoKHR(self.0, name, capacity, value, size)))
            .unwrap()
    }

    fn state(self) -> u32 {
        bytemuck::pod_read_unaligned(&self.query(CL_COMMAND_BUFFER_STATE_KHR))
    }

    fn release(self) {
        assert_eq!(extension!(clReleaseCommandBufferKHR(self.0)), CL_SUCCESS);
    }
}

/// The kernel of [`ADD`], set to add `amount` to `buffer`.
fn adder(s: &Session, buffer: cl_mem, amount: u32) -> cl_kernel {
    let kernel = s.kernel(ADD, "");
    set(kernel, 0, &buffer);
    set(kernel, 1, &amount);
    kernel
}
