//! Sub-devices.

use crate::harness::*;
use crate::svm::Shared;

/// A device that has several queues uses those.
const DIVISIBLE: Mode = &[("CLINKER_SUB_DEVICES", "1"), ("CLINKER_DUPLICATE_QUEUES", "1")];
const DIVISIBLE_DISCRETE: Mode =
    &[("CLINKER_SUB_DEVICES", "1"), ("CLINKER_DUPLICATE_QUEUES", "1"), ("CLINKER_FORCE_DISCRETE", "1")];
const EQUALLY: isize = CL_DEVICE_PARTITION_EQUALLY;
const BY_COUNTS: isize = CL_DEVICE_PARTITION_BY_COUNTS;

fn divide(device: cl_device_id, properties: &[isize]) -> Result<Vec<cl_device_id>, cl_int> {
    let mut count = 0;
    match cl!(clCreateSubDevices(device, properties.as_ptr(), 0, null_mut(), &mut count)) {
        CL_SUCCESS => {}
        code => return Err(code),
    }
    let mut parts = vec![NONE; count as usize];
    ok!(clCreateSubDevices(device, properties.as_ptr(), count, parts.as_mut_ptr(), null_mut()));
    Ok(parts)
}

fn number(device: cl_device_id, name: cl_device_info) -> isize {
    get!(u32, clGetDeviceInfo(device, name)) as isize
}

fn list(device: cl_device_id, name: cl_device_info) -> Vec<isize> {
    query!(clGetDeviceInfo(device, name)).unwrap().chunks(8).map(bytemuck::pod_read_unaligned).collect()
}

fn halves(device: cl_device_id) -> Vec<cl_device_id> {
    divide(device, &[EQUALLY, number(device, CL_DEVICE_MAX_COMPUTE_UNITS) / 2, 0]).unwrap()
}

fn session(devices: Vec<cl_device_id>) -> Session {
    let context = create!(clCreateContext(null(), devices.len() as u32, devices.as_ptr(), None, NONE)).unwrap();
    let queue = create!(clCreateCommandQueue(context, devices[0], 0)).unwrap();
    Session { device: devices[0], devices, context, queue }
}

#[test]
fn without_the_switch_no_device_is_divided() {
    in_modes(&[&DIVISIBLE[1..]], |s| {
        assert_eq!(list(s.device, CL_DEVICE_PARTITION_PROPERTIES), [0]);
        assert_eq!(number(s.device, CL_DEVICE_PARTITION_MAX_SUB_DEVICES), 0);
        assert_eq!(divide(s.device, &[EQUALLY, 1, 0]), Err(CL_INVALID_VALUE));
    });
}

#[test]
fn sub_devices_describe_themselves_and_count_references() {
    in_modes(&[DIVISIBLE], |s| {
        let units = number(s.device, CL_DEVICE_MAX_COMPUTE_UNITS);
        assert_eq!(list(s.device, CL_DEVICE_PARTITION_PROPERTIES), [EQUALLY, BY_COUNTS]);
        let scheme = [BY_COUNTS, 1, units - 1, 0, 0];
        let [small, large] = divide(s.device, &scheme).unwrap()[..] else { panic!() };
        assert_eq!([small, large].map(|part| number(part, CL_DEVICE_MAX_COMPUTE_UNITS)), [1, units - 1]);
        assert_eq!(list(large, CL_DEVICE_PARTITION_TYPE), scheme);
        assert_eq!(list(small, CL_DEVICE_PARTITION_PROPERTIES), [0]);
        assert_eq!(divide(small, &[EQUALLY, 1, 0]), Err(CL_INVALID_VALUE));
        let grandchildren = divide(large, &[EQUALLY, 1, 0]).unwrap();
        assert_eq!(grandchildren.len() as isize, number(large, CL_DEVICE_PARTITION_MAX_SUB_DEVICES));
        assert_eq!(list(grandchildren[1], CL_DEVICE_PARENT_DEVICE), [large as isize]);

        ok!(clRetainDevice(small));
        assert_eq!(number(small, CL_DEVICE_REFERENCE_COUNT), 2);
        assert!(!divide(s.device, &scheme).unwrap().contains(&small));
        ok!(clReleaseDevice(small));
        ok!(clReleaseDevice(small));
        assert_eq!(cl!(clReleaseDevice(small)), CL_INVALID_DEVICE);
        // Dividing and releasing in a loop takes no more memory.
        assert_eq!(divide(s.device, &scheme).unwrap()[0], small);
        assert_eq!(number(small, CL_DEVICE_REFERENCE_COUNT), 1);
        ok!(clReleaseDevice(s.device));
        assert_eq!(number(s.device, CL_DEVICE_REFERENCE_COUNT), 1);
    });
}

#[test]
fn bad_partitions_are_refused() {
    in_modes(&[DIVISIBLE], |s| {
        let units = number(s.device, CL_DEVICE_MAX_COMPUTE_UNITS);
        let ones = vec![1; number(s.device, CL_DEVICE_PARTITION_MAX_SUB_DEVICES) as usize + 1];
        let cases: [(&[isize], cl_int); _] = [
            (&[0], CL_INVALID_VALUE),
            (&[EQUALLY, 0, 0], CL_INVALID_VALUE),
            (&[EQUALLY, 1, EQUALLY, 2, 0], CL_INVALID_VALUE),
            (&[BY_COUNTS, 0, 0], CL_INVALID_VALUE),
            (&[CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN, 1, 0], CL_INVALID_VALUE),
            (&[EQUALLY, units + 1, 0], CL_INVALID_DEVICE_PARTITION_COUNT),
            (&[BY_COUNTS, -1, 0, 0], CL_INVALID_DEVICE_PARTITION_COUNT),
            (&[BY_COUNTS, units, 1, 0, 0], CL_INVALID_DEVICE_PARTITION_COUNT),
            (&[&[BY_COUNTS], &ones[..], &[0, 0]].concat(), CL_INVALID_DEVICE_PARTITION_COUNT),
        ];
        for (properties, code) in cases {
            assert_eq!(divide(s.device, properties), Err(code), "{properties:?}");
        }
        let mut only = NONE;
        assert_eq!(cl!(clCreateSubDevices(s.device, null(), 0, null_mut(), &mut 0)), CL_INVALID_VALUE);
        assert_eq!(cl!(clCreateSubDevices(s.device, [EQUALLY, 1, 0].as_ptr(), 1, &mut only, &mut 0)), CL_INVALID_VALUE);
        assert_eq!(divide(s.context, &[EQUALLY, 1, 0]), Err(CL_INVALID_DEVICE));
        assert_eq!(create!(clCreateCommandQueue(s.context, halves(s.device)[1], 0)), Err(CL_INVALID_DEVICE));
    });
}

#[test]
fn sub_devices_run_their_parents_program_on_shared_buffers() {
    in_modes(&[DIVISIBLE, DIVISIBLE_DISCRETE], |whole| {
        let halves = halves(whole.device);
        let s = session([&[whole.device, halves[0]], &self::halves(halves[1])[..]].concat());
        // The context keeps them.
        s.devices.iter().for_each(|&device| ok!(clReleaseDevice(device)));
        let program = s.source("kernel void k(global uint *p, uint n) { p += get_global_id(0); *p = *p * 3 + n; }");
        ok!(clBuildProgram(program, 1, &whole.device, null(), None, NONE));
        let kernel = create!(clCreateKernel(program, c"k".as_ptr())).unwrap();
        let queues: Vec<_> =
            s.devices.iter().map(|&on| create!(clCreateCommandQueue(s.context, on, 0)).unwrap()).collect();

        let mut expected: Vec<u32> = (0..1 << 16).collect();
        let (buffer, mut last) = (s.buffer(&expected), NONE);
        set(kernel, 0, &buffer);
        ok!(clEnqueueMarker(s.queue, &mut last));
        for (round, &queue) in (0..20u32).zip(queues.iter().cycle()) {
            set(kernel, 1, &round);
            ok!(clEnqueueNDRangeKernel(queue, kernel, 1, null(), &expected.len(), null(), 1, &{ last }, &mut last));
            expected.iter_mut().for_each(|value| *value = value.wrapping_mul(3).wrapping_add(round));
        }
        ok!(clWaitForEvents(1, &last));

        // Then all at once, each on its own part.
        let part = 4 * expected.len() / queues.len();
        for (index, &queue) in queues.iter().enumerate() {
            set(kernel, 0, &sub_buffer(buffer, 0, index * part, part).unwrap());
            assert_eq!(launch(queue, kernel, &[part / 4], None), CL_SUCCESS);
            ok!(clFlush(queue));
        }
        queues.iter().for_each(|&queue| ok!(clFinish(queue)));
        expected.iter_mut().for_each(|value| *value = value.wrapping_mul(3).wrapping_add(19));
        assert!(s.read::<u32>(buffer) == expected);
    });
}

#[test]
fn sub_devices_have_shared_virtual_memory_in_common() {
    in_modes(&[DIVISIBLE], |whole| {
        let s = session(halves(whole.device));
        let (kernel, other) =
            (s.kernel("kernel void k(global uint *p) { p[get_global_id(0)]++; }", ""), s.other_queue(0));
        for flags in [0, CL_MEM_SVM_FINE_GRAIN_BUFFER] {
            let shared = Shared::new(&s, flags, 3);
            shared.write(&[1, 2, 3]);
            ok!(clSetKernelArgSVMPointer(kernel, 0, shared.at(0)));
            for queue in [s.queue, other] {
                assert_eq!(launch(queue, kernel, &[3], None), CL_SUCCESS);
                ok!(clFinish(queue));
            }
            assert_eq!(shared.read(), [3, 4, 5]);
        }
    });
}
