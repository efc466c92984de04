//! Semaphores.

use std::sync::Arc;

use super::handle_types::{self, Form, HandleType, SEMAPHORES};
use super::prelude::*;
use super::queue::{Events, enqueue_for_event, refuse_failed};
use crate::command::SemaphoreOperation;
use crate::command::{Command, External};
use crate::device::Device;
use crate::ffi::properties::Properties;
use crate::object::Context;
use crate::os::SyncFile;
use crate::queue::{Event, Queue, Semaphore};
use crate::vk::SharedSemaphore;

const TYPE: u32 = CL_SEMAPHORE_TYPE_KHR;
const DEVICES: u32 = CL_SEMAPHORE_DEVICE_HANDLE_LIST_KHR;
const EXPORTS: u32 = CL_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR as u32;
const SYNC_FILE: u32 = CL_SEMAPHORE_HANDLE_SYNC_FD_KHR;

/// The types of handle that the device imports.
pub(super) fn imports(device: &Device) -> Vec<u32> {
    handle_types::on_device(SEMAPHORES, device).map(|kind| kind.number).collect()
}

fn exportable(device: &Device) -> impl Iterator<Item = HandleType> {
    handle_types::on_device(SEMAPHORES, device).filter(|kind| kind.form != Form::Name)
}

pub(super) fn exports(device: &Device) -> Vec<u32> {
    exportable(device).map(|kind| kind.number).collect()
}

/// # Safety
/// The devices in `properties` are as for [`handle::borrow`], a descriptor there is given away, and a name
/// is as OpenCL demands.
unsafe fn create(context: &Arc<Context>, properties: Properties) -> Result<Arc<Semaphore>> {
    let kind = properties.value(TYPE).ok_or_else(|| error!(CL_INVALID_VALUE, "the semaphore's type is not given"))?;
    ensure!(kind == u64::from(CL_SEMAPHORE_TYPE_BINARY_KHR), CL_INVALID_PROPERTY, "the semaphore's type is unknown");
    let device = match (properties.list(DEVICES), &context.devices[..]) {
        (None, &[only]) => only,
        (None, _) => return Err(error!(CL_INVALID_PROPERTY, "the context has several devices, and none is named")),
        // SAFETY: by this function's contract.
        (Some(&[device]), _) => unsafe { handle::borrow::<Device>(device as *mut c_void) }?,
        (Some(_), _) => return Err(error!(CL_INVALID_DEVICE, "a semaphore has one device")),
    };
    let executor = context.executor(device)?;
    let exports = properties.list(EXPORTS).unwrap_or_default();
    let imports: Vec<_> = SEMAPHORES.iter().filter_map(|kind| Some((kind, properties.value(kind.number)?))).collect();
    ensure!(exports.is_empty() || imports.is_empty(), CL_INVALID_OPERATION, "an imported semaphore cannot be exported");
    ensure!(exports.len() <= 1, CL_INVALID_VALUE, "a semaphore has one type of handle");
    ensure!(imports.len() <= 1, CL_INVALID_PROPERTY, "there are several handles");
    let exported_as = exportable(device).find(|kind| exports.contains(&kind.number.into()));
    ensure!(
        exports.is_empty() || exported_as.is_some(),
        CL_INVALID_PROPERTY,
        "the device cannot export this type of handle"
    );
    let known = imports.iter().all(|(kind, _)| kind.is_on(device));
    ensure!(known, CL_INVALID_DEVICE, "the device cannot import this type of handle");
    // SAFETY: by this function's contract.
    let imported = imports.first().map(|&(kind, value)| unsafe { kind.read(value) }).transpose()?.flatten();
    let gpu = executor.stream.gpu;
    let shared = imported
        .map(|handle| SharedSemaphore::import(gpu, &handle))
        .or_else(|| Some(SharedSemaphore::to_export(gpu, exported_as?.export()?)))
        .transpose()
        .map_err(|why| error!(CL_INVALID_PROPERTY, format!("the driver refuses the semaphore: {why}")))?;
    // SAFETY: by this function's contract.
    let file = properties.value(SYNC_FILE).map(|descriptor| unsafe { SyncFile::adopt(descriptor as i32) });
    let file =
        file.map(|file| file.ok_or_else(|| error!(CL_INVALID_PROPERTY, "the descriptor is not open"))).transpose()?;
    Ok(Semaphore::new(executor, properties.into_words(), shared, exported_as.map(|kind| kind.number), file))
}

/// Checks a signal or a wait, and gives its semaphores and its command.
///
/// # Safety
/// The parameters are as OpenCL demands.
unsafe fn prepare<'a>(
    queue: &Queue,
    (count, list): (cl_uint, *const cl_semaphore_khr),
    &Events(waits, wait_list, _): &Events,
    operation: SemaphoreOperation,
) -> Result<(Vec<&'a Semaphore>, Command)> {
    // SAFETY: by this function's contract.
    let (semaphores, events) =
        unsafe { (lists::objects::<Semaphore>(lists::required(count, list)?)?, lists::wait_list(waits, wait_list)?) };
    semaphores.iter().try_for_each(|semaphore| semaphore.check_executor(&queue.executor))?;
    refuse_failed(events)?;
    let all: Vec<_> = semaphores.iter().filter_map(|semaphore| semaphore.shared.clone()).collect();
    let command =
        if all.is_empty() { Command::Marker } else { Command::External(External::Semaphores { all, operation }) };
    Ok((semaphores.into_vec(), command))
}

entry_points!(
    fn clCreateSemaphoreWithPropertiesKHR(context: cl_context, list: *const cl_properties) -> Created {
        let context = trusted!(handle::shared::<Context>(context))?;
        let names = handle_types::property_names(SEMAPHORES, &[TYPE]);
        trusted!(create(&context, Properties::read(list, &names, &[DEVICES, EXPORTS])?)).map(handle::publish)
    }

    fn clRetainSemaphoreKHR(semaphore: cl_semaphore_khr) -> Status {
        trusted!(handle::retain::<Semaphore>(semaphore))
    }

    fn clReleaseSemaphoreKHR(semaphore: cl_semaphore_khr) -> Status {
        trusted!(handle::release::<Semaphore>(semaphore, |_| ()))
    }

    fn clEnqueueSignalSemaphoresKHR(
        queue: cl_command_queue,
        count: cl_uint,
        list: *const cl_semaphore_khr,
        _payloads: *const cl_ulong,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        let (queue, events) = (trusted!(handle::shared::<Queue>(queue))?, Events(waits, wait_list, event));
        let (semaphores, command) = trusted!(prepare(&queue, (count, list), &events, SemaphoreOperation::Signal))?;
        let signal = trusted!(enqueue_for_event(&queue, CL_COMMAND_SEMAPHORE_SIGNAL_KHR, command, &[], events))?;
        semaphores.into_iter().for_each(|semaphore| semaphore.note_signal(&signal));
        Ok(())
    }

    fn clEnqueueWaitSemaphoresKHR(
        queue: cl_command_queue,
        count: cl_uint,
        list: *const cl_semaphore_khr,
        _payloads: *const cl_ulong,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        let (queue, events) = (trusted!(handle::shared::<Queue>(queue))?, Events(waits, wait_list, event));
        let (semaphores, command) = trusted!(prepare(&queue, (count, list), &events, SemaphoreOperation::Wait))?;
        let taken: Vec<_> = semaphores.into_iter().filter_map(|one| Some((one, one.take_signal()?))).collect();
        let signals: Vec<&Event> = taken.iter().map(|(_, signal)| &**signal).collect();
        let wait = trusted!(enqueue_for_event(&queue, CL_COMMAND_SEMAPHORE_WAIT_KHR, command, &signals, events));
        taken.into_iter().for_each(|(semaphore, signal)| semaphore.note_wait(signal, wait.as_ref().ok()));
        wait.map(drop)
    }

    fn clGetSemaphoreInfoKHR(
        semaphore: cl_semaphore_khr,
        name: cl_uint,
        capacity: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Status {
        let semaphore = trusted!(handle::borrow::<Semaphore>(semaphore))?;
        let answer = match name {
            CL_SEMAPHORE_CONTEXT_KHR => info::object(Some(&*semaphore.executor.context)),
            CL_SEMAPHORE_REFERENCE_COUNT_KHR => info::uint(semaphore.header.reference_count()),
            CL_SEMAPHORE_PROPERTIES_KHR => info::array(&semaphore.properties),
            CL_SEMAPHORE_PAYLOAD_KHR => info::ulong(semaphore.is_signalled().into()),
            CL_SEMAPHORE_EXPORTABLE_KHR => info::boolean(semaphore.exported_as.is_some()),
            TYPE => info::uint(CL_SEMAPHORE_TYPE_BINARY_KHR),
            DEVICES => info::object(Some(semaphore.executor.device)),
            EXPORTS => info::array(semaphore.exported_as.as_slice()),
            _ => return Err(info::unknown(name)),
        };
        trusted!(answer.write(capacity, value, size))
    }

    fn clGetSemaphoreHandleForTypeKHR(
        semaphore: cl_semaphore_khr,
        device: cl_device_id,
        kind: cl_uint,
        capacity: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Status {
        let (semaphore, device) =
            (trusted!(handle::borrow::<Semaphore>(semaphore))?, trusted!(handle::borrow::<Device>(device))?);
        ensure!(device == semaphore.executor.device, CL_INVALID_DEVICE, "the semaphore is of another device");
        let kind = exportable(device).find(|known| known.number == kind && semaphore.exported_as == Some(kind));
        let kind = kind.ok_or_else(|| error!(CL_INVALID_VALUE, "the semaphore was not made for this export"))?;
        // Each export opens a handle, so there is none that the application would not receive.
        let receives = |bytes| !value.is_null() && capacity >= bytes;
        let answer = match semaphore.shared.as_ref().filter(|_| kind.is_of_windows()) {
            Some(shared) => info::array(&[if receives(size_of::<isize>()) { shared.export_to_windows()? } else { 0 }]),
            None => info::int(if receives(size_of::<i32>()) { semaphore.export()? } else { -1 }),
        };
        trusted!(answer.write(capacity, value, size))
    }

    fn clReImportSemaphoreSyncFdKHR(
        semaphore: cl_semaphore_khr,
        list: *const cl_properties,
        descriptor: i32,
    ) -> Status {
        let semaphore = trusted!(handle::borrow::<Semaphore>(semaphore))?;
        ensure!(semaphore.takes_sync_files, CL_INVALID_SEMAPHORE_KHR, "the semaphore was not made from a sync file");
        trusted!(lists::properties(list, &[], CL_INVALID_VALUE))?;
        let file = trusted!(SyncFile::adopt(descriptor));
        semaphore.import_again(file.ok_or_else(|| error!(CL_INVALID_VALUE, "the descriptor is not open"))?);
        Ok(())
    }
);
