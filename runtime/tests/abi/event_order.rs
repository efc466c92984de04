//! Every kind of command against every way of waiting.
//!
//! A *producer* kernel fills the sources with `PRODUCED`, and the targets with `CLOBBERED`. The command under test
//! follows it. If it ran early, it would copy `INITIAL`, or lose its own values to the producer.

use crate::harness::*;
use crate::images::{ORIGIN, PLANE, VOLUME, WORDS};

const INITIAL: u32 = 1;
const PRODUCED: u32 = 2;
const CLOBBERED: u32 = 3;
const COUNT: usize = 16;
const BYTES: usize = 4 * COUNT;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Object {
    Buffer,
    Plane,
    Volume,
}
use Object::*;

const OBJECTS: [Object; 3] = [Buffer, Plane, Volume];
/// Of both images, so that either can be copied to the other.
const SIZE: [usize; 3] = [4, 4, 1];

#[derive(Clone, Copy, Debug)]
enum Kind {
    Launch(Object),
    Read(Object),
    Write(Object),
    Fill(Object),
    Map(Object),
    Unmap(Object),
    Copy(Object, Object),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    InOrderQueue,
    Barrier,
    SameQueue,
    OtherQueue,
    OtherDevice,
    UserEvent,
}

/// What holds the producer back, and with it the command.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Gate {
    None,
    Opens,
    Fails,
}

struct Bench<'a> {
    s: &'a Session,
    producer: cl_kernel,
    /// For each kind of object, a kernel that copies from it to a buffer.
    consumers: [cl_kernel; 3],
}

struct Case {
    sources: [cl_mem; 3],
    targets: [cl_mem; 3],
    host: *mut u32,
}

fn map(
    queue: cl_command_queue,
    object: Object,
    memory: cl_mem,
    flags: cl_map_flags,
    waits: &[cl_event],
    event: *mut cl_event,
) -> *mut u32 {
    let (count, list) = (waits.len() as u32, if waits.is_empty() { null() } else { waits.as_ptr() });
    let (blocking, mut row, mut slice) = (event.is_null().into(), 4 * SIZE[0], 0);
    let mapped = match object {
        Buffer => create!(clEnqueueMapBuffer(queue, memory, blocking, flags, 0, BYTES, count, list, event)),
        _ => create!(clEnqueueMapImage(
            queue,
            memory,
            blocking,
            flags,
            ORIGIN.as_ptr(),
            SIZE.as_ptr(),
            &mut row,
            &mut slice,
            count,
            list,
            event
        )),
    };
    assert_eq!(row, 4 * SIZE[0]);
    mapped.unwrap().cast()
}

impl Bench<'_> {
    /// Returns the command's event, and the type that it should report.
    fn enqueue(
        &self,
        kind: Kind,
        case: &mut Case,
        q: cl_command_queue,
        waits: &[cl_event],
    ) -> (cl_event, cl_command_type) {
        let (n, list, mut event) =
            (waits.len() as u32, if waits.is_empty() { null() } else { waits.as_ptr() }, null_mut());
        let (from, to) = (|object| case.sources[object as usize], |object| case.targets[object as usize]);
        let (host, at, size, out) = (case.host.cast(), ORIGIN.as_ptr(), SIZE.as_ptr(), &raw mut event);
        let (code, command_type) = match kind {
            Kind::Launch(object) => {
                let kernel = self.consumers[object as usize];
                set(kernel, 0, &from(object));
                set(kernel, 1, &to(Buffer));
                (
                    cl!(clEnqueueNDRangeKernel(q, kernel, 2, null(), size, null(), n, list, out)),
                    CL_COMMAND_NDRANGE_KERNEL,
                )
            }
            Kind::Read(Buffer) => {
                (cl!(clEnqueueReadBuffer(q, from(Buffer), 0, 0, BYTES, host, n, list, out)), CL_COMMAND_READ_BUFFER)
            }
            Kind::Read(image) => {
                (cl!(clEnqueueReadImage(q, from(image), 0, at, size, 0, 0, host, n, list, out)), CL_COMMAND_READ_IMAGE)
            }
            Kind::Write(Buffer) => {
                (cl!(clEnqueueWriteBuffer(q, to(Buffer), 0, 0, BYTES, host, n, list, out)), CL_COMMAND_WRITE_BUFFER)
            }
            Kind::Write(image) => {
                (cl!(clEnqueueWriteImage(q, to(image), 0, at, size, 0, 0, host, n, list, out)), CL_COMMAND_WRITE_IMAGE)
            }
            Kind::Fill(Buffer) => {
                (cl!(clEnqueueFillBuffer(q, to(Buffer), host, 4, 0, BYTES, n, list, out)), CL_COMMAND_FILL_BUFFER)
            }
            Kind::Fill(image) => {
                (cl!(clEnqueueFillImage(q, to(image), host, at, size, n, list, out)), CL_COMMAND_FILL_IMAGE)
            }
            Kind::Map(object) => {
                case.host = map(q, object, from(object), CL_MAP_READ, waits, out);
                (CL_SUCCESS, if object == Buffer { CL_COMMAND_MAP_BUFFER } else { CL_COMMAND_MAP_IMAGE })
            }
            Kind::Unmap(object) => {
                (cl!(clEnqueueUnmapMemObject(q, to(object), host, n, list, out)), CL_COMMAND_UNMAP_MEM_OBJECT)
            }
            Kind::Copy(Buffer, Buffer) => (
                cl!(clEnqueueCopyBuffer(q, from(Buffer), to(Buffer), 0, 0, BYTES, n, list, out)),
                CL_COMMAND_COPY_BUFFER,
            ),
            Kind::Copy(Buffer, image) => (
                cl!(clEnqueueCopyBufferToImage(q, from(Buffer), to(image), 0, at, size, n, list, out)),
                CL_COMMAND_COPY_BUFFER_TO_IMAGE,
            ),
            Kind::Copy(image, Buffer) => (
                cl!(clEnqueueCopyImageToBuffer(q, from(image), to(Buffer), at, size, 0, n, list, out)),
                CL_COMMAND_COPY_IMAGE_TO_BUFFER,
            ),
            Kind::Copy(source, target) => (
                cl!(clEnqueueCopyImage(q, from(source), to(target), at, at, size, n, list, out)),
                CL_COMMAND_COPY_IMAGE,
            ),
        };
        assert_eq!(code, CL_SUCCESS);
        (event, command_type)
    }

    /// What the command has left where its values go.
    fn outcome(&self, kind: Kind, case: &Case) -> Vec<u32> {
        match kind {
            Kind::Read(_) | Kind::Map(_) => unsafe { std::slice::from_raw_parts(case.host, COUNT) }.to_vec(),
            Kind::Launch(_)
            | Kind::Write(Buffer)
            | Kind::Fill(Buffer)
            | Kind::Unmap(Buffer)
            | Kind::Copy(_, Buffer) => self.s.read(case.targets[0]),
            Kind::Write(image) | Kind::Fill(image) | Kind::Unmap(image) | Kind::Copy(_, image) => {
                self.s.read_image(case.targets[image as usize], SIZE)
            }
        }
    }

    fn check(&self, kind: Kind, way: Way, gate: Gate) {
        let (s, what) = (self.s, format!("{kind:?} by {way:?}, gate {gate:?}"));
        let objects = || {
            [
                s.buffer(&[INITIAL; COUNT]),
                s.image(PLANE, WORDS, SIZE, &[INITIAL; COUNT]),
                s.image(VOLUME, WORDS, SIZE, &[INITIAL; COUNT]),
            ]
        };
        let mut host = [if matches!(kind, Kind::Read(_)) { INITIAL } else { PRODUCED }; COUNT];
        let mut case = Case { sources: objects(), targets: objects(), host: host.as_mut_ptr() };
        let order = if way == Way::InOrderQueue { 0 } else { CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE };
        let [queue, other] = [s.device, if way == Way::OtherDevice { s.devices[1] } else { s.device }]
            .map(|device| create!(clCreateCommandQueue(s.context, device, order | CL_QUEUE_PROFILING_ENABLE)).unwrap());
        let producers = if [Way::InOrderQueue, Way::Barrier, Way::SameQueue].contains(&way) { queue } else { other };
        // A kernel must not write a mapped object.
        let mut clobbered = case.targets;
        if let Kind::Unmap(object) = kind {
            case.host = map(queue, object, case.targets[object as usize], CL_MAP_WRITE, &[], null_mut());
            unsafe { case.host.copy_from(host.as_ptr(), COUNT) };
            clobbered = objects();
        }
        (0..).zip(case.sources.iter().chain(&clobbered)).for_each(|(at, object)| set(self.producer, at, object));

        let (user, mut produced) = (s.user_event(), null_mut());
        let mut produce = |waits: u32| {
            let list = if waits == 0 { null() } else { &raw const user };
            ok!(clEnqueueNDRangeKernel(
                producers,
                self.producer,
                2,
                null(),
                SIZE.as_ptr(),
                null(),
                waits,
                list,
                &mut produced
            ));
            produced
        };
        let waits = match way {
            Way::UserEvent => vec![user],
            Way::InOrderQueue | Way::Barrier => {
                produce((gate != Gate::None).into());
                assert!(way == Way::InOrderQueue || cl!(clEnqueueBarrier(queue)) == CL_SUCCESS);
                Vec::new()
            }
            _ => vec![produce((gate != Gate::None).into())],
        };
        let (event, command_type) = self.enqueue(kind, &mut case, queue, &waits);
        assert_eq!(get!(u32, clGetEventInfo(event, CL_EVENT_COMMAND_TYPE)), command_type, "{what}");
        // Mapped memory has no defined contents before a map ends, or after an unmap fails.
        let untouched =
            |case: &Case| matches!(kind, Kind::Map(_) | Kind::Unmap(_)) || self.outcome(kind, case) == [INITIAL; COUNT];
        if gate != Gate::None {
            [queue, other].into_iter().for_each(|queue| ok!(clFlush(queue)));
            assert!(untouched(&case) && status(event) > CL_RUNNING, "{what}");
            if way == Way::UserEvent && gate == Gate::Opens {
                ok!(clWaitForEvents(1, &produce(0)));
            }
            ok!(clSetUserEventStatus(user, if gate == Gate::Opens { CL_COMPLETE } else { -1000 }));
        }

        let times = |event| {
            let names = CL_PROFILING_COMMAND_QUEUED..=CL_PROFILING_COMMAND_END;
            names.map(|name| get!(u64, clGetEventProfilingInfo(event, name))).collect::<Vec<_>>()
        };
        if gate == Gate::Fails {
            assert_eq!(cl!(clWaitForEvents(1, &event)), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "{what}");
            assert!(status(event) < CL_COMPLETE && untouched(&case), "{what}");
        } else {
            ok!(clWaitForEvents(1, &event));
            assert_eq!([produced, event].map(status), [CL_COMPLETE; 2], "{what}");
            assert_eq!(self.outcome(kind, &case), [PRODUCED; COUNT], "{what}");
            let (before, own) = (times(produced), times(event));
            assert!(own[0] > 0 && own.is_sorted() && before[3] <= own[2], "{what}: {before:?}, then {own:?}");
        }
        case.sources.into_iter().chain(case.targets).for_each(|object| ok!(clReleaseMemObject(object)));
        [queue, other].into_iter().for_each(|queue| ok!(clReleaseCommandQueue(queue)));
    }
}

#[test]
fn every_command_waits_in_every_way() {
    in_modes(&[PLAIN, DISCRETE, TWO_DEVICES, TWO_DISCRETE], |s| {
        let kernel = |parameters: &str, body: &str| {
            let start = "int4 at = (int4)(get_global_id(0), get_global_id(1), 0, 0); int index = 4 * at.y + at.x;";
            s.kernel(&format!("kernel void k({parameters}) {{ {start} {body} }}"), "-cl-std=CL3.0")
        };
        let producer = kernel(
            "global uint *a, write_only image2d_t b, write_only image3d_t c, global uint *d, write_only image2d_t e, write_only image3d_t f",
            &format!(
                "a[index] = {PRODUCED}; write_imageui(b, at.xy, {PRODUCED}); write_imageui(c, at, {PRODUCED});
                d[index] = {CLOBBERED}; write_imageui(e, at.xy, {CLOBBERED}); write_imageui(f, at, {CLOBBERED});"
            ),
        );
        let consumers = [
            ("global uint *", "from[index]"),
            ("image2d_t", "read_imageui(from, at.xy).x"),
            ("image3d_t", "read_imageui(from, at).x"),
        ]
        .map(|(kind, value)| kernel(&format!("{kind} from, global uint *to"), &format!("to[index] = {value};")));
        let bench = Bench { s, producer, consumers };

        let singles =
            [Kind::Launch, Kind::Read, Kind::Write, Kind::Fill, Kind::Map, Kind::Unmap].map(|kind| OBJECTS.map(kind));
        let copies = OBJECTS.map(|from| OBJECTS.map(|to| Kind::Copy(from, to)));
        for kind in singles.into_iter().chain(copies).flatten() {
            for way in
                [Way::InOrderQueue, Way::Barrier, Way::SameQueue, Way::OtherQueue, Way::OtherDevice, Way::UserEvent]
            {
                for gate in [Gate::None, Gate::Opens, Gate::Fails] {
                    if (way != Way::OtherDevice || s.devices.len() > 1) && (way, gate) != (Way::UserEvent, Gate::None) {
                        bench.check(kind, way, gate);
                    }
                }
            }
        }
    });
}
