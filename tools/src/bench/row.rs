//! What is measured, and how each measurement is shown.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum, Serialize, Deserialize)]
pub enum Row {
    /// From opening the library to a usable queue
    Startup,
    /// Building four kernels that no cache has seen, and their first run
    BuildCold,
    /// The same in a later process
    BuildCached,
    /// Start-up, buffers, that build and reading a result, with nothing cached
    FirstResultCold,
    /// The same in a later process
    FirstResultWarm,
    /// One small launch and clFinish
    LaunchWait,
    /// The same in plain Vulkan on Clinker's device: its lower bound
    VulkanWait,
    /// A launch among many on one buffer
    LaunchChained,
    /// A launch among many, each with its own buffer set as the argument
    LaunchIndependent,
    /// A launch among many on one buffer, replayed from a command buffer where there are any
    ReplayChained,
    /// The same, each with its own buffer
    ReplayIndependent,
    /// The host's time in clEnqueueCommandBufferKHR, with 10 commands
    ReplayCallShort,
    /// The same with 1,000
    ReplayCallLong,
    /// Recording, finalising and enqueueing 1,000 mutable commands
    RecordAll,
    /// Changing an argument of one of them, and enqueueing
    UpdateOne,
    /// a = b + 3 c on floats
    Triad,
    /// A tiled matrix product
    Sgemm,
    /// Sums of floats, by a tree in local memory
    Reduction,
    /// A prefix sum of integers
    Scan,
    /// A histogram of bytes, with local and global atomics
    Histogram,
    /// A five-point stencil
    Stencil,
    /// Gravity between all pairs of bodies
    Nbody,
    /// A sparse matrix times a vector
    Spmv,
    /// Eight rounds of accurate sin, exp, log, sqrt and a division
    Maths,
    /// The same on a device that rests between launches, and may lower its clock
    MathsSparse,
    /// The work-groups that run at once, when each holds 32 KiB of local memory
    ResidentGroups,
    /// The same in plain Vulkan on Clinker's device: its upper bound
    VulkanResident,
    /// A 5 x 5 filter on a sampled RGBA8 image
    Convolution,
    /// A blocking write of a large image, and clFinish
    ImageWrite,
    /// A blocking read of a large image
    ImageRead,
    /// A large blocking write from ordinary memory, and clFinish
    Write,
    /// A large blocking read into ordinary memory
    Read,
    /// The same in plain Vulkan on Clinker's device, through mapped memory
    VulkanRead,
    /// A blocking write of 4 KiB, and clFinish
    WriteSmall,
    /// A blocking read of 4 KiB
    ReadSmall,
    /// Creating a buffer, running a kernel on it and releasing it: 1 MiB, and other sizes from 4 KiB to 256 MiB
    BufferCreate,
    /// CLBlast's matrix product, with the same tuning parameters on every platform
    Clblast,
    /// Fourier transforms by VkFFT's OpenCL back end
    Vkfft,
    /// The same by its Vulkan back end, on Clinker's device
    VulkanVkfft,
    /// hashcat's SHA-256, from its generic source and from the vendor's
    Hashcat,
    /// clpeak's global bandwidth, at each vector width
    ClpeakBandwidth,
    /// clpeak's single precision
    ClpeakFp32,
    /// clpeak's double precision
    ClpeakFp64,
    /// clpeak's integers
    ClpeakInteger,
}

/// The rows whose ratios have a geometric mean.
pub const KERNEL_SET: [Row; 9] = [
    Row::Triad,
    Row::Sgemm,
    Row::Reduction,
    Row::Scan,
    Row::Histogram,
    Row::Stencil,
    Row::Nbody,
    Row::Spmv,
    Row::Maths,
];

/// The times that the same work took.
#[derive(Clone, Serialize, Deserialize)]
pub struct Samples {
    /// Which of a row's several figures this is; empty if it has one.
    pub part: String,
    /// In the row's own terms: bytes, operations, items or calls.
    pub work: f64,
    /// The size of the problem, where it depends on the device.
    pub size: String,
    pub seconds: Vec<f64>,
}

impl Samples {
    pub fn new(work: f64, size: String, seconds: Vec<f64>) -> Self {
        Self { part: String::new(), work, size, seconds }
    }

    pub fn per_call(seconds: Vec<f64>) -> Self {
        Self::new(1.0, String::new(), seconds)
    }

    /// The time per unit of work that `share` of the samples stay within.
    pub fn quantile(&self, share: f64) -> f64 {
        let mut sorted = self.seconds.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[((sorted.len() - 1) as f64 * share).round() as usize] / self.work
    }
}

impl Row {
    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }

    /// Whether only a fresh process shows what the row measures.
    pub fn needs_process_per_sample(self) -> bool {
        self.needs_new_source() || matches!(self, Self::Startup | Self::BuildCached | Self::FirstResultWarm)
    }

    pub fn is_plain_vulkan(self) -> bool {
        matches!(self, Self::VulkanWait | Self::VulkanResident | Self::VulkanRead | Self::VulkanVkfft)
    }

    /// Whether the work is another project's, which may not be installed.
    pub fn is_application(self) -> bool {
        matches!(self, Self::Clblast | Self::Vkfft | Self::VulkanVkfft | Self::Hashcat) || self.clpeak_test().is_some()
    }

    pub fn clpeak_test(self) -> Option<&'static str> {
        match self {
            Self::ClpeakBandwidth => Some("--global-bandwidth"),
            Self::ClpeakFp32 => Some("--compute-sp"),
            Self::ClpeakFp64 => Some("--compute-dp"),
            Self::ClpeakInteger => Some("--compute-integer"),
            _ => None,
        }
    }

    pub fn needs_new_source(self) -> bool {
        matches!(self, Self::BuildCold | Self::FirstResultCold)
    }

    /// A time per unit of work as the row's figure, with its unit.
    pub fn figure(self, seconds: f64) -> (f64, &'static str) {
        use Row::*;
        match self {
            Startup | BuildCold | BuildCached | FirstResultCold | FirstResultWarm => (seconds * 1e3, "ms"),
            LaunchWait | VulkanWait | LaunchChained | LaunchIndependent | ReplayChained | ReplayIndependent
            | ReplayCallShort | ReplayCallLong | RecordAll | UpdateOne | WriteSmall | ReadSmall | BufferCreate => {
                (seconds * 1e6, "µs")
            }
            Triad | Reduction | Scan | Histogram | Stencil | ImageWrite | ImageRead | Write | Read | VulkanRead
            | ClpeakBandwidth => (1e-9 / seconds, "GB/s"),
            Sgemm | Spmv | Clblast | Vkfft | VulkanVkfft | ClpeakFp32 | ClpeakFp64 => (1e-9 / seconds, "GFLOPS"),
            ResidentGroups | VulkanResident => (1.0 / seconds, "groups"),
            ClpeakInteger => (1e-9 / seconds, "GIOPS"),
            Hashcat => (1e-6 / seconds, "M hashes/s"),
            Nbody => (1e-9 / seconds, "G pairs/s"),
            Maths | MathsSparse | Convolution => (1e-6 / seconds, "M items/s"),
        }
    }
}
