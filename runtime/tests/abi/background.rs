//! Builds and pipelines that are compiled while the application goes on.

use std::sync::mpsc::{Sender, channel};

use crate::harness::*;

extern "C" fn send_status(program: cl_program, sender: *mut c_void) {
    let device = get!(usize, clGetProgramInfo(program, CL_PROGRAM_DEVICES)) as cl_device_id;
    let status = get!(i32, clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_STATUS));
    unsafe { Box::from_raw(sender.cast::<Sender<i32>>()) }.send(status).unwrap();
}

#[cfg(unix)]
#[test]
fn a_build_with_a_callback_returns_before_it_ends() {
    if !is_child() {
        // A clang that waits for a file.
        let (folder, real) =
            (tempfile::tempdir().unwrap(), std::env::var("CLINKER_CLANG").unwrap_or("clang-22".into()));
        let [clang, gate] = ["clang", "gate"].map(|name| folder.path().join(name).to_str().unwrap().to_owned());
        std::fs::write(&clang, "#!/bin/sh\nuntil [ -e \"$GATE\" ]; do sleep 0.01; done\nexec \"$REAL\" \"$@\"")
            .unwrap();
        std::fs::set_permissions(&clang, std::os::unix::fs::PermissionsExt::from_mode(0o700)).unwrap();
        return drop(rerun(&[("CLINKER_CACHE", "0"), ("CLINKER_CLANG", &clang), ("GATE", &gate), ("REAL", &real)]));
    }
    run_child(|| {
        let (s, gate) = (Session::new(), std::env::var("GATE").unwrap());
        for (value, outcome) in [("7", CL_BUILD_SUCCESS), ("no_value", CL_BUILD_ERROR)] {
            let program = s.source(&format!("kernel void k(global uint *p) {{ *p = {value}; }}"));
            let (sender, statuses) = channel::<i32>();
            ok!(clBuildProgram(program, 0, null(), null(), Some(send_status), Box::into_raw(Box::new(sender)).cast()));
            assert_eq!(
                get!(i32, clGetProgramBuildInfo(program, s.device, CL_PROGRAM_BUILD_STATUS)),
                CL_BUILD_IN_PROGRESS
            );
            assert_eq!(build(program, ""), CL_INVALID_OPERATION);
            std::fs::write(&gate, "").unwrap();
            match outcome {
                CL_BUILD_SUCCESS => assert_eq!(s.results(program, 1), [7]),
                _ => assert!(s.log(program).contains("no_value")),
            }
            assert_eq!(statuses.recv(), Ok(outcome));
            std::fs::remove_file(&gate).unwrap();
        }
    });
}

/// Builds a program with a callback, and waits for that.
fn build_and_wait(s: &Session) -> i32 {
    let (program, (sender, statuses)) = (s.source("kernel void k() {}"), channel::<i32>());
    ok!(clBuildProgram(program, 0, null(), null(), Some(send_status), Box::into_raw(Box::new(sender)).cast()));
    statuses.recv_timeout(std::time::Duration::from_secs(60)).unwrap()
}

#[test]
fn a_callback_may_wait_for_another() {
    extern "C" fn build_another(_: cl_program, sender: *mut c_void) {
        unsafe { Box::from_raw(sender.cast::<Sender<i32>>()) }.send(build_and_wait(&Session::new())).unwrap();
    }
    in_modes(&[PLAIN], |s| {
        let (program, (sender, statuses)) = (s.source("kernel void k() {}"), channel::<i32>());
        ok!(clBuildProgram(program, 0, null(), null(), Some(build_another), Box::into_raw(Box::new(sender)).cast()));
        assert_eq!(statuses.recv(), Ok(CL_BUILD_SUCCESS));
    });
}

#[test]
fn a_required_or_remembered_local_size_is_compiled_before_the_first_launch() {
    if is_child() {
        return run_child(|| {
            let (s, variable) = (Session::new(), |name| std::env::var(name).unwrap());
            let source = variable("ATTRIBUTE") + " kernel void k(global uint *p) { p[get_global_id(0)] = 9; }";
            let (buffer, kernel) = (s.buffer(&[0u32; 24]), s.kernel(&source, ""));
            if variable("EXPECTED") == "ready" {
                eventually("a pipeline is compiled with no launch", || {
                    // A call lets the trace be written.
                    ok!(clFlush(s.queue));
                    pipelines(variable("CLINKER_TRACE")) > 0
                });
            }
            set(kernel, 0, &buffer);
            assert_eq!(launch(s.queue, kernel, &[24], Some(&[12])), CL_SUCCESS);
            assert_eq!(s.read::<u32>(buffer), [9; 24]);
        });
    }
    let folder = tempfile::tempdir().unwrap();
    let [cache, trace] = ["cache", "trace"].map(|name| folder.path().join(name).to_str().unwrap().to_owned());
    let required = "__attribute__((reqd_work_group_size(12, 1, 1)))";
    for (attribute, expected) in [("", "unknown"), ("", "ready"), (required, "ready")] {
        let files = [("CLINKER_CACHE_DIR", &*cache), ("CLINKER_TRACE", &*trace)];
        rerun(&[files, [("ATTRIBUTE", attribute), ("EXPECTED", expected)]].concat());
        assert_eq!(pipelines(trace.clone()), 1, "the launch has compiled another");
    }
}

fn pipelines(trace: String) -> usize {
    std::fs::read_to_string(trace).unwrap().matches("\"pipeline k\"").count()
}
