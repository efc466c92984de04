"""The GPUs, and how each one's drivers are started without it."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Driver:
    manifest: str
    """The start of the name of its Vulkan manifest."""
    shim: str | None
    gallium: str
    """The driver that rusticl uses for the same GPUs."""
    model_variable: str | None = None
    architecture: str = "amd64"
    settings: dict[str, str] = field(default_factory=dict)
    is_intel: bool = False


IRIS = {"MESA_LOADER_DRIVER_OVERRIDE": "iris"}
DRIVERS = {
    "v3dv": Driver("broadcom", "v3d", "v3d", "V3D_GPU_ID", "arm64"),
    "panvk": Driver(
        "panfrost", "panfrost", "panfrost", "PAN_GPU_ID", "arm64", {"PAN_I_WANT_A_BROKEN_VULKAN_DRIVER": "1"}
    ),
    "pvr": Driver("powervr_mesa", "powervr", "zink", None, "arm64", {"PVR_I_WANT_A_BROKEN_VULKAN_DRIVER": "1"}),
    "turnip": Driver("freedreno", "freedreno", "freedreno", "FD_GPU_ID"),
    "hk": Driver("asahi", "asahi", "asahi"),
    "radv": Driver("radeon", "amdgpu", "radeonsi", "AMDGPU_GPU_ID"),
    "nvk": Driver("nouveau", "nouveau", "zink", "NOUVEAU_CHIPSET"),
    "hasvk": Driver("intel_hasvk", "nouveau", "iris", "INTEL_PCI_ID", settings=IRIS, is_intel=True),
    "anv": Driver("intel", "nouveau", "iris", "INTEL_PCI_ID", settings=IRIS, is_intel=True),
    "lavapipe": Driver("lvp", None, "llvmpipe"),
}


@dataclass(frozen=True)
class Model:
    name: str
    """A key of `DRIVERS`, and after a colon what its shim calls the GPU."""
    gpu: str
    refusal: str | None = None
    """If Clinker must leave the device out, a pattern that its reason must match."""

    @property
    def driver(self) -> Driver:
        return DRIVERS[self.name.partition(":")[0]]

    @property
    def settings(self) -> dict[str, str]:
        variable = self.driver.model_variable
        return self.driver.settings | ({variable: self.name.partition(":")[2]} if variable else {})


MODELS = [
    Model("v3dv:42", "Raspberry Pi 4"),
    Model("v3dv:71", "Raspberry Pi 5"),
    Model("panvk:7212", "Mali G52"),
    Model("panvk:a867", "Mali G610"),
    Model("turnip:610", "Adreno 610"),
    Model("turnip:618", "Adreno 618"),
    Model("turnip:750", "Adreno 750"),
    Model("turnip:830", "Adreno 830"),
    Model("hk", "Apple M1"),
    Model("radv:pitcairn", "Radeon HD 7800"),
    Model("radv:polaris10", "Radeon RX 580"),
    Model("radv:navi21", "Radeon RX 6800"),
    Model("radv:gfx1201", "Radeon RX 9070"),
    Model("nvk:e4", "GeForce, Kepler"),
    Model("nvk:174", "GeForce, Ampere"),
    Model("hasvk:1616", "Intel Broadwell"),
    Model("anv:1912", "Intel Skylake"),
    Model("anv:9a49", "Intel Tiger Lake"),
    Model("pvr", "PowerVR", refusal="address"),
    Model("hasvk:0416", "Intel Haswell", refusal="address"),
]
# Not a subject: it only lists the kernels of each program.
LAVAPIPE = Model("lavapipe", "the CPU")
