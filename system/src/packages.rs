//! How a user gets what is missing.

use crate::System;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Package {
    VulkanLoader,
    VulkanDriver,
    OpenClLoader,
}

impl System {
    /// A command, or where there is none, a sentence.
    pub fn how_to_get(&self, package: Package) -> &'static str {
        use Package::*;
        match (self, package) {
            (Self::Linux, VulkanLoader) => "sudo apt install libvulkan1",
            (Self::Linux, VulkanDriver) => {
                "sudo apt install mesa-vulkan-drivers    # or the Vulkan driver from the maker of your GPU"
            }
            (Self::Linux, OpenClLoader) => "sudo apt install ocl-icd-libopencl1",
            (Self::Termux(_), VulkanLoader) => "pkg install vulkan-loader",
            (Self::Termux(_), VulkanDriver) => {
                "pkg install mesa-vulkan-icd-freedreno    # for Adreno; mesa-vulkan-icd-swrast uses the CPU"
            }
            (Self::Termux(_), OpenClLoader) => "pkg install ocl-icd",
            (Self::Android, VulkanLoader | VulkanDriver) => "update Android, which brings the GPU's driver",
            (Self::Android, OpenClLoader) => "start programs with `clinker run`, or link them to libclinker.so",
            (Self::MacOs | Self::Homebrew(_), VulkanLoader | VulkanDriver) => "brew install molten-vk",
            (Self::MacOs | Self::Homebrew(_), OpenClLoader) => "brew install opencl-icd-loader",
            // It brings both loaders too.
            (Self::Windows, _) => "install the newest driver from the maker of your GPU",
        }
    }
}
