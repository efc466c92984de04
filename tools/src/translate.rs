//! `clinker translate`: the front end and the translator, without a device.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clinker_frontend::{Features, Options};
use clinker_translator::abi::Launch;
use clinker_translator::{FloatControls, Fma, Module, Program, Quirk, Target, Tuning};
use serde_json::json;

const SPIRV_MAGIC: u32 = 0x0723_0203;

#[derive(clap::Args)]
pub struct Arguments {
    /// OpenCL C source, or a Kernel SPIR-V module
    input: PathBuf,
    /// The folder that receives KERNEL.vulkan.spv for each kernel. Without it, only the description is printed
    #[arg(short, long, value_name = "FOLDER")]
    output: Option<PathBuf>,
    /// OpenCL build options, as one argument
    #[arg(long, default_value = "", allow_hyphen_values = true, hide_default_value = true)]
    options: String,
    /// Translate only this kernel
    #[arg(short, long, value_name = "NAME")]
    kernel: Option<String>,
    /// Print the IR to standard error after this pass, or after `all`
    #[arg(long, value_name = "PASS")]
    print_after: Vec<String>,
    /// Make shaders that also serve global offsets, non-uniform work-groups and split dispatches
    #[arg(long)]
    general: bool,
    /// Assume no optional Vulkan feature, rather than those of a current desktop GPU
    #[arg(long)]
    minimal: bool,
    /// Work around this fault of a driver, as docs/drivers.md names it
    #[arg(long, value_name = "NAME")]
    quirk: Vec<Quirk>,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let program = link(arguments)?;
    let info = program.info();
    let launch = if arguments.general { Launch::General } else { Launch::Plain };
    let mut passes: Vec<String> = Vec::new();
    let mut kernels = Vec::new();
    for (index, kernel) in info.kernels.iter().enumerate() {
        if arguments.kernel.as_ref().is_some_and(|name| *name != kernel.name) {
            continue;
        }
        let shader = program.translate_traced(index, launch, &mut |pass, ir| {
            if !passes.iter().any(|seen| seen == pass) {
                passes.push(pass.to_owned());
            }
            if arguments.print_after.iter().any(|wanted| wanted == pass || wanted == "all") {
                eprintln!("; {} after {pass}\n{ir}", kernel.name);
            }
        });
        let mut shader = shader.with_context(|| format!("kernel {}", kernel.name))?;
        if let Some(excess) = &shader.stack_excess {
            bail!("kernel {}: {excess}", kernel.name);
        }
        let words = std::mem::take(&mut shader.words);
        let mut description = json!(shader);
        description.as_object_mut().map(|fields| fields.remove("words"));
        if let Some(folder) = &arguments.output {
            // A module may name its kernels as it likes; a file's name must stay inside the folder.
            let name = kernel.name.replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
            // The names of C++ templates outgrow a file's.
            let name = if name.len() > 200 { format!("{name:.50}-{index}") } else { name };
            let path = folder.join(format!("{name}.vulkan.spv"));
            let bytes: Vec<u8> = words.into_iter().flat_map(u32::to_le_bytes).collect();
            let written = fs::create_dir_all(folder).and_then(|()| fs::write(&path, bytes));
            written.with_context(|| format!("cannot write {}", path.display()))?;
            description["file"] = json!(path.to_string_lossy());
        }
        let mut entry = json!(kernel);
        entry["shader"] = description;
        kernels.push(entry);
    }

    if let Some(name) = &arguments.kernel {
        let names: Vec<&str> = info.kernels.iter().map(|kernel| kernel.name.as_str()).collect();
        ensure!(!kernels.is_empty(), "there is no kernel `{name}`; the kernels are: {}", names.join(", "));
    }
    if let Some(unknown) = arguments.print_after.iter().find(|pass| *pass != "all" && !passes.contains(pass)) {
        bail!("no pass `{unknown}` ran; the passes are: {}", passes.join(", "));
    }
    println!("{:#}", json!({ "kernels": kernels, "globals": info.globals, "printf_calls": info.printf_calls }));
    Ok(ExitCode::SUCCESS)
}

fn link(arguments: &Arguments) -> Result<Program> {
    let mut bytes = fs::read(&arguments.input).with_context(|| format!("cannot read {}", arguments.input.display()))?;
    let options = Options::parse(&arguments.options)?;
    let is_spirv = bytes.starts_with(&SPIRV_MAGIC.to_le_bytes()) || bytes.starts_with(&SPIRV_MAGIC.to_be_bytes());
    if !is_spirv && arguments.input.extension().is_none_or(|extension| extension != "spv") {
        let folder = std::path::absolute(&arguments.input)?.with_file_name("");
        let options = options.clone().with_include_folder(&folder.to_string_lossy());
        let compiled = crate::libraries::compiler(crate::libraries::clinker().as_deref().ok())?.compile(
            &bytes,
            &[],
            &options,
            &Features::all(),
        )?;
        eprint!("{}", compiled.log);
        bytes = compiled.spirv;
    }
    let mut target = if arguments.minimal { Target::default() } else { desktop_target() };
    target.quirks = arguments.quirk.iter().copied().collect();
    Ok(Program::link(&[Module::new(&bytes, options.math())?], &target)?)
}

fn desktop_target() -> Target {
    let mut controls = FloatControls::default();
    controls.preserve_specials = true;
    controls.round_to_nearest = true;
    controls.fma = Fma::Extended;
    let mut target = Target { tuning: Tuning::MANY_REGISTERS, ..Target::default() };
    target.features.spirv_minor_version = 5;
    target.features.int64 = true;
    target.features.push_constant_bytes = 256;
    target.features.storage8 = true;
    target.features.storage16 = true;
    target.features.local_views = true;
    target.features.narrow_local_views = true;
    target.features.device_clock = true;
    target.features.half = Some(controls);
    target.features.single = controls;
    target.features.double = Some(controls);
    target.features.orders_denormals = true;
    target.features.accurate_exp2 = true;
    target.features.accurate_sqrt = true;
    target.features.extended_keeps_specials = true;
    target.features.int64_atomics = true;
    target.features.local_int64_atomics = true;
    target.features.float32_atomic_add = true;
    target.features.vulkan_memory_model = true;
    target.features.maximal_reconvergence = true;
    target.features.sub_group_size = Some(32);
    target
}
