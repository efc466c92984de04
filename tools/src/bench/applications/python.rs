//! The applications that a Python script drives.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};

use super::Setting;
use crate::bench::Absent;
use crate::bench::programs::{find, output_of};
use crate::bench::samples::Samples;

pub struct Script {
    source: &'static str,
    /// Those that it imports, apart from NumPy.
    modules: &'static [&'static str],
    program: Option<&'static str>,
}

pub const OPENCV: Script = Script { source: include_str!("scripts/filters.py"), modules: &["cv2"], program: None };
pub const OPENMM: Script = Script { source: include_str!("scripts/water_box.py"), modules: &["openmm"], program: None };
pub const TINYGRAD: Script =
    Script { source: include_str!("scripts/training.py"), modules: &["tinygrad"], program: None };
pub const PYOPENCL: Script =
    Script { source: include_str!("scripts/scans_and_sorts.py"), modules: &["pyopencl", "mako"], program: None };
pub const DARKTABLE: Script =
    Script { source: include_str!("scripts/export.py"), modules: &[], program: Some("darktable-cli") };

const SHARED: [(&str, &str); 2] = [
    ("harness.py", include_str!("scripts/harness.py")),
    ("synthetic_raw.py", include_str!("scripts/synthetic_raw.py")),
];
const PRINT_MISSING: &str =
    "import importlib.util, sys; print(*[name for name in sys.argv[1:] if not importlib.util.find_spec(name)])";

impl Script {
    pub fn measure(&self, setting: &Setting<'_>) -> Result<Vec<Samples>> {
        self.program.map(find).transpose()?;
        let python = find("python3")?;
        let missing = output_of(Command::new(&python).args(["-c", PRINT_MISSING, "numpy"]).args(self.modules), &[0])?;
        ensure!(missing.trim().is_empty(), Absent(format!("no {} in python3", missing.trim())));
        for (name, source) in SHARED.into_iter().chain([("main.py", self.source)]) {
            fs::write(setting.folder().join(name), source)?;
        }
        setting.measure(|| {
            let mut command = Command::new(&python);
            command.arg(setting.folder().join("main.py")).args(setting.quick.then_some("--quick"));
            Ok(command)
        })
    }
}
