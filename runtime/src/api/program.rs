//! Programs.

use super::context::{ObjectCallback, bind};
use super::prelude::*;
use crate::compile::Binary;
use crate::device::Device;
use crate::object::{Build, BuildTask, Context, Origin, Program};

/// The listed devices, which must be among `all`; or `all` for an empty list.
///
/// # Safety
/// `list` is null or holds `count` handles.
unsafe fn devices_among(
    all: &[&'static Device],
    count: cl_uint,
    list: *const cl_device_id,
) -> Result<Vec<&'static Device>> {
    // SAFETY: by this function's contract; devices are never destroyed.
    let listed = unsafe { lists::objects::<Device>(lists::optional(count, list)?) }?;
    ensure!(listed.iter().all(|device| all.contains(device)), CL_INVALID_DEVICE, "a device does not belong here");
    Ok(if listed.is_empty() { all.to_vec() } else { listed.to_vec() })
}

fn check_callback(callback: ObjectCallback, data: *mut c_void) -> Result<()> {
    ensure!(callback.is_some() || data.is_null(), CL_INVALID_VALUE, "there is user data but no callback");
    Ok(())
}

/// Runs `task` here, or with a callback in the pool.
///
/// # Safety
/// `callback` may be called, on any thread, with the task's program and `data`.
unsafe fn run(task: BuildTask, callback: ObjectCallback, data: *mut c_void) -> Result<()> {
    if callback.is_none() {
        return task.run();
    }
    // The application may release the program meanwhile, and the callback still gets a handle.
    let program = task.program().clone();
    // SAFETY: by this function's contract.
    let callback = unsafe { bind(callback, handle::of(&*program), data) }?;
    task.run_in_pool(move || {
        callback();
        drop(program);
    });
    Ok(())
}

fn query(program: &Program, name: cl_program_info) -> Result<info::Info> {
    let kernel_names = || -> Result<Vec<String>> {
        Ok(program.executables()?[0].linked.info.named_kernels().map(|(_, kernel)| kernel.name.clone()).collect())
    };
    Ok(match (name, &program.origin) {
        (CL_PROGRAM_REFERENCE_COUNT, _) => info::uint(program.header.reference_count()),
        (CL_PROGRAM_CONTEXT, _) => info::object(Some(&*program.context)),
        (CL_PROGRAM_NUM_DEVICES, _) => info::uint(program.devices.len() as u32),
        (CL_PROGRAM_DEVICES, _) => info::objects(program.devices.iter().copied()),
        (CL_PROGRAM_SOURCE, Origin::Source(source)) => info::string(source),
        (CL_PROGRAM_SOURCE, _) => info::string(""),
        (CL_PROGRAM_IL, Origin::Il(il, _)) => info::array(il),
        (CL_PROGRAM_IL, _) => info::array::<u8>(&[]),
        (CL_PROGRAM_BINARY_SIZES, _) => info::sizes(program.binaries().iter().map(|binary| binary.len() as u64)),
        (CL_PROGRAM_NUM_KERNELS, _) => info::size(kernel_names()?.len() as u64),
        (CL_PROGRAM_KERNEL_NAMES, _) => info::string(kernel_names()?.join(";")),
        (CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT, _) => {
            info::boolean(program.executables()?.iter().any(|built| built.linked.info.initialiser.is_some()))
        }
        // It asks for those that will be run.
        (CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT, _) => info::boolean(false),
        _ => return Err(info::unknown(name)),
    })
}

fn query_build(build: &Build, name: cl_program_build_info) -> Result<info::Info> {
    Ok(match name {
        CL_PROGRAM_BUILD_OPTIONS => info::string(&build.options),
        CL_PROGRAM_BUILD_LOG => info::string(&build.log),
        CL_PROGRAM_BINARY_TYPE => {
            info::uint(build.binary.as_ref().map_or(CL_PROGRAM_BINARY_TYPE_NONE, |binary| binary.kind as u32))
        }
        CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE => {
            info::size(build.executable.as_ref().map_or(0, |built| built.linked.info.globals.variable_bytes.into()))
        }
        _ => return Err(info::unknown(name)),
    })
}

entry_points!(
    fn clCreateProgramWithSource(
        context: cl_context,
        count: cl_uint,
        strings: *const *const c_char,
        lengths: *const usize,
    ) -> Created {
        let (context, mut source) = (trusted!(handle::owned(context))?, Vec::new());
        for (at, &string) in trusted!(lists::required(count, strings))?.iter().enumerate() {
            let part = match if lengths.is_null() { 0 } else { trusted!(*lengths.add(at)) } {
                0 => trusted!(lists::bytes(string))?,
                len => trusted!(lists::required(len, string.cast::<u8>()))?,
            };
            // Lengths often count the terminator.
            source.extend(part.split(|&byte| byte == 0).next().unwrap_or_default());
        }
        Ok(handle::publish(Program::from_source(context, source)))
    }

    fn clCreateProgramWithIL(context: cl_context, il: *const u8, len: usize) -> Created {
        Program::from_il(trusted!(handle::owned(context))?, trusted!(lists::required(len, il))?).map(handle::publish)
    }

    fn clCreateProgramWithBinary(
        context: cl_context,
        count: cl_uint,
        devices: *const cl_device_id,
        lengths: *const usize,
        binaries: *const *const u8,
        statuses: *mut cl_int,
    ) -> Created {
        let context = trusted!(handle::owned::<Context>(context))?;
        trusted!(lists::required(count, devices))?;
        let devices = trusted!(devices_among(&context.devices, count, devices))?;
        let read = |(at, (&len, &bytes))| {
            let refuse = |why| error!(CL_INVALID_BINARY, format!("the binary is not valid: {why}"));
            let binary =
                trusted!(lists::required(len, bytes)).and_then(|bytes| Binary::from_bytes(bytes).map_err(refuse));
            if !statuses.is_null() {
                trusted!(lists::store(
                    statuses.add(at),
                    binary.as_ref().map_or_else(|error| error.code, |_| CL_SUCCESS)
                ));
            }
            binary
        };
        let pairs = trusted!(lists::required(count, lengths))?.iter().zip(trusted!(lists::required(count, binaries))?);
        // Every binary gets its status, also after a bad one.
        let binaries: Vec<_> = pairs.enumerate().map(read).collect();
        Ok(handle::publish(Program::from_binaries(context, devices, binaries.into_iter().collect::<Result<_>>()?)))
    }

    fn clCreateProgramWithBuiltInKernels(
        context: cl_context,
        count: cl_uint,
        devices: *const cl_device_id,
        _names: *const c_char,
    ) -> Created {
        trusted!(devices_among(&handle::borrow::<Context>(context)?.devices, count, devices))?;
        Err(error!(CL_INVALID_VALUE, "there are no built-in kernels"))
    }

    fn clRetainProgram(program: cl_program) -> Status {
        trusted!(handle::retain::<Program>(program))
    }

    fn clReleaseProgram(program: cl_program) -> Status {
        trusted!(handle::release::<Program>(program, |_| ()))
    }

    fn clSetProgramSpecializationConstant(program: cl_program, id: cl_uint, size: usize, value: *const u8) -> Status {
        trusted!(handle::borrow::<Program>(program))?
            .specialise(id, trusted!(lists::required(size, value)).unwrap_or_default())
    }

    fn clBuildProgram(
        program: cl_program,
        count: cl_uint,
        devices: *const cl_device_id,
        options: *const c_char,
        callback: ObjectCallback,
        data: *mut c_void,
    ) -> Status {
        let object = trusted!(handle::owned::<Program>(program))?;
        let devices = trusted!(devices_among(&object.devices, count, devices))?;
        check_callback(callback, data)?;
        trusted!(run(object.build(&devices, &lists::text(options))?, callback, data))
    }

    fn clCompileProgram(
        program: cl_program,
        count: cl_uint,
        devices: *const cl_device_id,
        options: *const c_char,
        header_count: cl_uint,
        headers: *const cl_program,
        header_names: *const *const c_char,
        callback: ObjectCallback,
        data: *mut c_void,
    ) -> Status {
        let object = trusted!(handle::owned::<Program>(program))?;
        let devices = trusted!(devices_among(&object.devices, count, devices))?;
        check_callback(callback, data)?;
        let (names, mut named) = (trusted!(lists::optional(header_count, header_names))?, Vec::new());
        for (&name, header) in
            names.iter().zip(trusted!(lists::objects::<Program>(lists::optional(header_count, headers)?))?)
        {
            let Origin::Source(source) = &header.origin else {
                return Err(error!(CL_INVALID_OPERATION, "a header has no source"));
            };
            named.push((String::from_utf8_lossy(trusted!(lists::bytes(name))?).into_owned(), source.clone()));
        }
        trusted!(run(object.compile(&devices, &lists::text(options), named)?, callback, data))
    }

    fn clLinkProgram(
        context: cl_context,
        count: cl_uint,
        devices: *const cl_device_id,
        options: *const c_char,
        input_count: cl_uint,
        inputs: *const cl_program,
        callback: ObjectCallback,
        data: *mut c_void,
    ) -> Attempted {
        let context = trusted!(handle::owned::<Context>(context))?;
        let devices = trusted!(devices_among(&context.devices, count, devices))?;
        let inputs = trusted!(lists::objects(lists::required(input_count, inputs)?))?;
        check_callback(callback, data)?;
        let task = Program::link(context, devices, &trusted!(lists::text(options)), &inputs)?;
        Ok((handle::publish(task.program().clone()), trusted!(run(task, callback, data))))
    }

    fn clGetProgramInfo(
        program: cl_program,
        name: cl_program_info,
        capacity: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Status {
        let program = trusted!(handle::borrow::<Program>(program))?;
        if name != CL_PROGRAM_BINARIES {
            return trusted!(query(program, name)?.write(capacity, value, size));
        }
        // This query fills the buffers that `value` points at.
        let needed = program.devices.len() * size_of::<*mut u8>();
        if !value.is_null() {
            ensure!(capacity >= needed, CL_INVALID_VALUE, "there must be a pointer for each device");
            let targets = trusted!(lists::required(program.devices.len(), value.cast::<*mut u8>()))?;
            for (binary, target) in program.binaries().iter().zip(targets).filter(|(_, target)| !target.is_null()) {
                trusted!(target.copy_from_nonoverlapping(binary.as_ptr(), binary.len()));
            }
        }
        trusted!(lists::store(size, needed));
        Ok(())
    }

    fn clGetProgramBuildInfo(
        program: cl_program,
        device: cl_device_id,
        name: cl_program_build_info,
        capacity: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Status {
        let (program, device) = (trusted!(handle::borrow::<Program>(program))?, trusted!(handle::borrow(device))?);
        let answer = match name {
            CL_PROGRAM_BUILD_STATUS => info::int(program.build_status(device)?),
            _ => query_build(&program.build_for(device)?, name)?,
        };
        trusted!(answer.write(capacity, value, size))
    }
);
