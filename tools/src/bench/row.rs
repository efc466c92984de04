//! What is measured, and how each measurement is shown.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::samples::{MICROSECONDS, MILLISECONDS, Scale};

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
    /// The same with unified shared memory, as an argument and inside a struct
    LaunchUsm,
    /// A launch among many, each followed by clFlush
    LaunchFlush,
    /// A launch with a local size that the kernel has not had, and clFinish
    LaunchNewSize,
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
    /// Sixteen loads of float16 to a work-item, in a loop that asks to be unrolled
    WideLoads,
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
    /// The same with one buffer at a time, of 1 MiB to 512 MiB
    TemporaryBuffer,
    /// The same with an image
    TemporaryImage,
    /// A write, a launch and a blocking read, of 4 KiB to 32 MiB
    RoundTrip,
    /// A launch, a blocking map for reading and writing, and an unmap, of 4 KiB to 32 MiB
    MapTrip,
    /// Long kernels of one work-item, on two queues at once
    TwoQueues,
    /// Kernels on one queue, while another writes and reads other buffers
    TransferBeside,
    /// The share of a core that the process uses while it waits for a long kernel
    WaitLoad,
    /// OpenCV's filters on a picture of 3840 x 2160
    Opencv,
    /// A step of OpenMM's dynamics in a box of water
    Openmm,
    /// tinygrad's training step, matrix product and attention
    Tinygrad,
    /// PyOpenCL's scans, sorts and sum
    Pyopencl,
    /// darktable's export of a raw file
    Darktable,
    /// CLBlast's routines of levels 1, 2 and 3
    Clblast,
    /// Fourier transforms by VkFFT's OpenCL back end
    Vkfft,
    /// The same by its Vulkan back end, on Clinker's device
    VulkanVkfft,
    /// hashcat's benchmark, in ten modes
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

/// Those that users run, with their own settings.
pub const APPLICATIONS: [Row; 8] =
    [Row::Opencv, Row::Openmm, Row::Tinygrad, Row::Pyopencl, Row::Darktable, Row::Hashcat, Row::Vkfft, Row::Clblast];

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
    pub fn is_foreign(self) -> bool {
        APPLICATIONS.contains(&self) || self == Self::VulkanVkfft || self.clpeak_test().is_some()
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

    pub fn scale(self) -> Scale {
        use Row::*;
        match self {
            Startup | BuildCold | BuildCached | FirstResultCold | FirstResultWarm | TwoQueues | TransferBeside
            | Darktable => MILLISECONDS,
            LaunchWait | VulkanWait | LaunchChained | LaunchIndependent | LaunchUsm | LaunchFlush | LaunchNewSize
            | ReplayChained | ReplayIndependent | ReplayCallShort | ReplayCallLong | RecordAll | UpdateOne
            | WriteSmall | ReadSmall | BufferCreate | TemporaryBuffer | TemporaryImage | RoundTrip | MapTrip
            | Opencv | Openmm | Tinygrad | Pyopencl | Clblast => MICROSECONDS,
            WaitLoad => Scale::Time(100.0, "%"),
            Triad | Reduction | Scan | Histogram | Stencil | WideLoads | ImageWrite | ImageRead | Write | Read
            | VulkanRead | ClpeakBandwidth => Scale::Rate(1e-9, "GB/s"),
            Sgemm | Spmv | Vkfft | VulkanVkfft | ClpeakFp32 | ClpeakFp64 => Scale::Rate(1e-9, "GFLOPS"),
            ResidentGroups | VulkanResident => Scale::Rate(1.0, "groups"),
            ClpeakInteger => Scale::Rate(1e-9, "GIOPS"),
            Hashcat => Scale::Rate(1e-6, "M hashes/s"),
            Nbody => Scale::Rate(1e-9, "G pairs/s"),
            Maths | MathsSparse | Convolution => Scale::Rate(1e-6, "M items/s"),
        }
    }
}
