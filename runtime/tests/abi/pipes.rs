//! Pipes.

use crate::harness::*;

fn pipe(s: &Session, packet_bytes: u32, capacity: u32) -> Result<cl_mem, cl_int> {
    create!(clCreatePipe(s.context, 0, packet_bytes, capacity, null()))
}

/// Runs `k(pipe, out)` on `queue`, and returns `out`: `per_item` words for each work-item.
fn run(
    s: &Session,
    queue: cl_command_queue,
    kernel: cl_kernel,
    pipe: cl_mem,
    items: usize,
    per_item: usize,
) -> Vec<i32> {
    let out = s.buffer(&vec![-7i32; items * per_item]);
    set(kernel, 0, &pipe);
    set(kernel, 1, &out);
    assert_eq!(launch(queue, kernel, &[items], Some(&[items.min(50)])), CL_SUCCESS);
    ok!(clFinish(queue));
    s.read(out)
}

#[test]
fn a_full_pipe_refuses_packets_and_loses_none() {
    in_modes(&[PLAIN, TWO_DISCRETE, MASKED], |s| {
        let packet = "typedef struct { uchar bytes[3]; } Packet;";
        let writer = "kernel void k(write_only pipe Packet p, global int *out) {
            int id = get_global_id(0);
            Packet packet = {{id, id >> 8, 0x55}};
            out[id] = write_pipe(p, &packet) == 0 ? id | 0x550000 : -1;
        }";
        let reader = "kernel void k(read_only pipe Packet p, global int *out) {
            Packet got;
            out[get_global_id(0)] = read_pipe(p, &got) == 0 ? got.bytes[0] | got.bytes[1] << 8 | got.bytes[2] << 16 : -1;
        }";
        let counter = "kernel void k(read_only pipe Packet p, global int *out) {
            out[0] = get_pipe_num_packets(p), out[1] = get_pipe_max_packets(p);
        }";
        let [writer, reader, counter] =
            [writer, reader, counter].map(|source| s.kernel(&format!("{packet}{source}"), "-cl-std=CL3.0"));
        let (pipe, other, mut held) = (pipe(s, 3, 700).unwrap(), s.other_queue(0), Vec::<i32>::new());
        // The ring wraps round, and the pipe is both overfilled and overdrawn.
        for (written, read) in [(1000, 250), (600, 700), (300, 100), (2000, 1500)] {
            let taken: Vec<_> =
                run(s, s.queue, writer, pipe, written, 1).into_iter().filter(|&one| one != -1).collect();
            assert_eq!(taken.len(), written.min(700 - held.len()));
            held.extend(taken);
            ok!(clEnqueueMigrateMemObjects(other, 1, &pipe, 0, 0, null(), null_mut()));
            ok!(clFinish(other));
            assert_eq!(run(s, s.queue, counter, pipe, 1, 2), [held.len() as i32, 700]);
            let got: Vec<_> = run(s, other, reader, pipe, read, 1).into_iter().filter(|&one| one != -1).collect();
            assert_eq!(got.len(), read.min(held.len()));
            for packet in got {
                held.remove(held.iter().position(|&one| one == packet).expect("a packet that was written"));
            }
        }
        assert!(held.is_empty());
    });
}

#[test]
fn packets_keep_their_order() {
    in_modes(&[PLAIN], |s| {
        let writer = "kernel void k(write_only pipe int p, global int *out) {
            for (int i = 0; i < 5; i++) out[i] = write_pipe(p, &i);
            reserve_id_t none = CLK_NULL_RESERVE_ID, many = reserve_write_pipe(p, 4), rest = reserve_write_pipe(p, 3);
            out[5] = is_valid_reserve_id(none), out[6] = is_valid_reserve_id(many), out[7] = is_valid_reserve_id(rest);
            for (int i = 2; i >= 0; i--) { int packet = 10 + i; write_pipe(p, rest, i, &packet); }
            commit_write_pipe(p, rest);
        }";
        let reader = "kernel void k(read_only pipe int p, global int *out) {
            for (int i = 0; i < 9; i++) read_pipe(p, out + i);
        }";
        let pipe = pipe(s, 4, 8).unwrap();
        let [writer, reader] = [writer, reader].map(|source| s.kernel(source, "-cl-std=CL3.0"));
        for _ in 0..2 {
            assert_eq!(run(s, s.queue, writer, pipe, 1, 8), [0, 0, 0, 0, 0, 0, 0, 1]);
            assert_eq!(run(s, s.queue, reader, pipe, 1, 9), [0, 1, 2, 3, 4, 10, 11, 12, -7]);
        }
    });
}

#[test]
fn a_group_reserves_packets_in_one_piece() {
    in_modes(&[PLAIN], |s| {
        let sub_groups = ("sub_group", "get_sub_group_size()", "get_sub_group_local_id()");
        let has_sub_groups = get!(u32, clGetDeviceInfo(s.device, CL_DEVICE_MAX_NUM_SUB_GROUPS)) > 0;
        let groups = [("work_group", "get_local_size(0)", "get_local_id(0)")].into_iter();
        for (group, size, id) in groups.chain(has_sub_groups.then_some(sub_groups)) {
            let writer = format!(
                "kernel void k(write_only pipe int2 p, global int *out) {{
                    reserve_id_t place = {group}_reserve_write_pipe(p, {size});
                    int2 packet = (int2)(get_global_id(0), {id});
                    out[get_global_id(0)] = write_pipe(p, place, {id}, &packet);
                    {group}_commit_write_pipe(p, place);
                }}"
            );
            let reader = "kernel void k(read_only pipe int2 p, global int2 *out) { while (!read_pipe(p, out)) out++; }";
            let pipe = pipe(s, 8, 500).unwrap();
            assert_eq!(run(s, s.queue, s.kernel(&writer, "-cl-std=CL3.0"), pipe, 500, 1), [0; 500]);
            let words = run(s, s.queue, s.kernel(reader, "-cl-std=CL3.0"), pipe, 1, 1000);
            let mut packets = words.as_chunks::<2>().0.to_vec();
            let follows = |pair: &[[i32; 2]]| pair[1][1] == 0 || pair[1] == pair[0].map(|number| number + 1);
            assert!(packets.windows(2).all(follows), "{group}: {packets:?}");
            packets.sort_unstable();
            assert!(packets.iter().map(|packet| packet[0]).eq(0..500), "{group}");
        }
    });
}

#[test]
fn a_pipe_is_no_buffer() {
    in_modes(&[PLAIN], |s| {
        assert_eq!([pipe(s, 0, 1), pipe(s, 1, 0), pipe(s, u32::MAX, 1)], [Err(CL_INVALID_PIPE_SIZE); 3]);
        assert_eq!(pipe(s, 1 << 16, u32::MAX), Err(CL_MEM_OBJECT_ALLOCATION_FAILURE));
        assert_eq!(create!(clCreatePipe(s.context, CL_MEM_READ_ONLY, 4, 4, null())), Err(CL_INVALID_VALUE));
        assert_eq!(create!(clCreatePipe(s.context, 0, 4, 4, [1, 1, 0].as_ptr())), Err(CL_INVALID_VALUE));
        let (pipe, buffer, mut word) = (pipe(s, 4, 5).unwrap(), s.buffer(&[0i32]), 0);
        assert_eq!(get!(u32, clGetMemObjectInfo(pipe, CL_MEM_TYPE)), CL_MEM_OBJECT_PIPE);
        assert_eq!([CL_PIPE_PACKET_SIZE, CL_PIPE_MAX_PACKETS].map(|name| get!(u32, clGetPipeInfo(pipe, name))), [4, 5]);
        assert_eq!(query!(clGetPipeInfo(buffer, CL_PIPE_PACKET_SIZE)), Err(CL_INVALID_MEM_OBJECT));
        let target = std::ptr::from_mut(&mut word).cast();
        let read = cl!(clEnqueueReadBuffer(s.queue, pipe, CL_TRUE, 0, 4, target, 0, null(), null_mut()));
        assert_eq!(read, CL_INVALID_MEM_OBJECT);

        let source =
            "kernel void k(write_only pipe long16 p, global int *out) { long16 x = 1; *out = write_pipe(p, &x); }";
        let kernel = s.kernel(source, "-cl-std=CL3.0");
        for (index, wrong) in [(0, buffer), (1, pipe)] {
            assert_eq!(cl!(clSetKernelArg(kernel, index, 8, std::ptr::from_ref(&wrong).cast())), CL_INVALID_MEM_OBJECT);
        }
        assert_eq!(run(s, s.queue, kernel, pipe, 1, 1), [-1], "a packet that is too large for the pipe is refused");
    });
}

/// Clang leaves the pipe functions as calls, so only IL brings SPIR-V's own instructions.
#[test]
fn spirv_pipe_instructions_run() {
    const TEXT: &str = r#"
        OpCapability Addresses OpCapability Kernel OpCapability Pipes OpCapability GenericPointer
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %k "k"
        %void = OpTypeVoid  %int = OpTypeInt 32 0  %pipe = OpTypePipe WriteOnly  %reservation = OpTypeReserveId
        %global = OpTypePointer CrossWorkgroup %int  %generic = OpTypePointer Generic %int
        %signature = OpTypeFunction %void %pipe %global
        %zero = OpConstant %int 0  %one = OpConstant %int 1  %group = OpConstant %int 2  %four = OpConstant %int 4
        %k = OpFunction %void None %signature
        %p = OpFunctionParameter %pipe  %out = OpFunctionParameter %global
        %entry = OpLabel
        %packet = OpPtrCastToGeneric %generic %out
        %first = OpWritePipe %int %p %packet %four %four
        %most = OpGetMaxPipePackets %int %p %four %four  OpStore %out %most
        %own = OpReserveWritePipePackets %reservation %p %one %four %four
        %second = OpReservedWritePipe %int %p %own %zero %packet %four %four
        OpCommitWritePipe %p %own %four %four
        %held = OpGetNumPipePackets %int %p %four %four  OpStore %out %held
        %shared = OpGroupReserveWritePipePackets %reservation %group %p %one %four %four
        %third = OpReservedWritePipe %int %p %shared %zero %packet %four %four
        OpGroupCommitWritePipe %group %p %shared %four %four
        OpReturn OpFunctionEnd"#;
    in_modes(&[PLAIN], |s| {
        let reader = "kernel void k(read_only pipe int p, global int *out) { while (!read_pipe(p, out)) out++; }";
        let pipe = pipe(s, 4, 9).unwrap();
        run(s, s.queue, s.assemble(TEXT), pipe, 1, 1);
        assert_eq!(run(s, s.queue, s.kernel(reader, "-cl-std=CL3.0"), pipe, 1, 4), [-7, 9, 2, -7]);
    });
}
