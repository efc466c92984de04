//! Every command on every kind of image, against a model on the host.

use super::*;

/// Where texels lie in some bytes.
#[derive(Clone, Copy)]
struct Grid {
    offset: usize,
    /// From one texel to the next, along each axis.
    steps: [usize; 3],
}

impl Grid {
    fn packed(offset: usize, texel: usize, extent: [usize; 3]) -> Self {
        Self { offset, steps: [texel, texel * extent[0], texel * extent[0] * extent[1]] }
    }

    fn pitched(kind: cl_mem_object_type, texel: usize, [row, slice]: [usize; 2]) -> Self {
        Self { offset: 0, steps: [texel, if kind == LINES { slice } else { row }, slice] }
    }

    fn from(self, origin: [usize; 3]) -> Self {
        Self { offset: self.offset + (0..3).map(|axis| origin[axis] * self.steps[axis]).sum::<usize>(), ..self }
    }

    fn bytes(self, extent: [usize; 3]) -> impl Iterator<Item = usize> {
        positions(extent).flat_map(move |at| self.from(at).offset..self.from(at).offset + self.steps[0])
    }

    fn gather(self, memory: &[u8], extent: [usize; 3]) -> Vec<u8> {
        self.bytes(extent).map(|at| memory[at]).collect()
    }

    fn scatter(self, memory: &mut [u8], extent: [usize; 3], bytes: impl IntoIterator<Item = u8>) {
        self.bytes(extent).zip(bytes).for_each(|(at, byte)| memory[at] = byte);
    }
}

fn has_slices(kind: cl_mem_object_type) -> bool {
    [LINES, PLANES, VOLUME].contains(&kind)
}

struct Subject {
    image: cl_mem,
    kind: cl_mem_object_type,
    size: [usize; 3],
    grid: Grid,
    /// What the image, or its buffer with the gaps between the rows, should hold.
    model: Vec<u8>,
    buffer: Option<cl_mem>,
}

struct Trial<'a> {
    s: &'a Session,
    random: Random,
    format: Format,
    texel: usize,
    subjects: Vec<Subject>,
    queues: [cl_command_queue; 2],
    last: cl_event,
}

impl Trial<'_> {
    fn add(&mut self, kind: cl_mem_object_type, size: [usize; 3], flags: cl_mem_flags, over_buffer: bool) {
        let row = (size[0] + self.random.below(4)) * self.texel;
        let slice = row * (if kind == LINES { 1 } else { size[1] } + self.random.below(3));
        let model = self.random.bytes(slice * size[1].max(size[2]));
        // A sub-buffer, so that the image does not start where its memory does.
        let origin = self.s.alignment();
        let host = [&vec![0; origin], &model[..]].concat().leak();
        let parent =
            || create!(clCreateBuffer(self.s.context, flags, host.len(), host.as_ptr().cast_mut().cast())).unwrap();
        let buffer = over_buffer.then(|| sub_buffer(parent(), 0, origin, model.len()).unwrap());
        let shape = cl_image_desc { image_row_pitch: row, image_slice_pitch: slice, ..description(kind, size) };
        let image = match buffer {
            Some(buffer) => self.s.try_image(0, self.format, cl_image_desc { buffer, ..shape }, null_mut()),
            None => self.s.try_image(flags, self.format, shape, host[origin..].as_mut_ptr().cast()),
        };
        let grid = Grid::pitched(kind, self.texel, [row, slice]);
        self.subjects.push(Subject { image: image.unwrap(), kind, size, grid, model, buffer });
    }

    fn extent(&mut self, most: [usize; 3]) -> [usize; 3] {
        let whole = self.random.below(4) == 0;
        most.map(|side| if whole { side } else { 1 + self.random.below(side) })
    }

    fn origin(&mut self, subject: usize, extent: [usize; 3]) -> [usize; 3] {
        std::array::from_fn(|axis| self.random.below(self.subjects[subject].size[axis] - extent[axis] + 1))
    }

    /// Runs one random command on a random queue, after the one before it.
    fn step(&mut self, kernels: &[(cl_mem_object_type, cl_kernel)]) {
        let (queue, before, done) = (self.queues[self.random.below(2)], &{ self.last }, &raw mut self.last);
        let [index, other] = [(); 2].map(|()| self.random.below(self.subjects.len()));
        let (&Subject { image, kind, size, grid, buffer, .. }, texel) = (&self.subjects[index], self.texel);
        let action = self.random.below(9);
        let extent = self.extent(std::array::from_fn(|axis| match action {
            0 => size[axis].min(self.subjects[other].size[axis]),
            _ => size[axis],
        }));
        let (origin, source) =
            (self.origin(index, extent), if action == 0 { self.origin(other, extent) } else { ORIGIN });
        let (at, region, grid) = (origin.as_ptr(), extent.as_ptr(), grid.from(origin));
        let held = grid.gather(&self.subjects[index].model, extent);
        let mut fresh = self.random.bytes(held.len());
        // Host pitches and buffer offsets need not be whole texels.
        let row = extent[0] * texel + self.random.below(7);
        let slice = row * if kind == LINES { 1 } else { extent[1] } + self.random.below(7);
        let (host_grid, slice) = (Grid::pitched(kind, texel, [row, slice]), if has_slices(kind) { slice } else { 0 });
        let packed = Grid::packed(self.random.below(3) * [1, texel][self.random.below(2)], texel, extent);
        let mut host = self.random.bytes(host_grid.from(extent).offset + packed.offset);
        match action {
            0 if index != other => {
                let from = &self.subjects[other];
                ok!(clEnqueueCopyImage(queue, from.image, image, source.as_ptr(), at, region, 1, before, done));
                fresh = from.grid.from(source).gather(&from.model, extent);
            }
            0 | 1 => {
                let mut expected = host.clone();
                host_grid.scatter(&mut expected, extent, held);
                ok!(clEnqueueReadImage(
                    queue,
                    image,
                    CL_TRUE,
                    at,
                    region,
                    row,
                    slice,
                    host.as_mut_ptr().cast(),
                    1,
                    before,
                    done
                ));
                return assert!(host == expected, "read {extent:?} at {origin:?} of image {index}");
            }
            2 => {
                host_grid.scatter(&mut host, extent, fresh.clone());
                let host = host.leak().as_mut_ptr().cast();
                ok!(clEnqueueWriteImage(queue, image, CL_FALSE, at, region, row, slice, host, 1, before, done));
            }
            3 => {
                let lanes = fresh[..texel].chunks(if texel == 16 { 4 } else { 1 });
                let mut colour: Vec<u32> =
                    lanes.map(|lane| lane.iter().rfold(0, |sum, &byte| sum << 8 | u32::from(byte))).collect();
                colour.resize(4, 0);
                ok!(clEnqueueFillImage(queue, image, colour.as_ptr().cast(), at, region, 1, before, done));
                fresh = fresh[..texel].repeat(held.len() / texel);
            }
            4 => {
                packed.scatter(&mut host, extent, fresh.clone());
                ok!(clEnqueueCopyBufferToImage(
                    queue,
                    self.s.buffer(&host),
                    image,
                    packed.offset,
                    at,
                    region,
                    1,
                    before,
                    done
                ));
            }
            5 => {
                let target = self.s.buffer(&host);
                ok!(clEnqueueCopyImageToBuffer(queue, image, target, at, region, packed.offset, 1, before, done));
                ok!(clWaitForEvents(1, done));
                packed.scatter(&mut host, extent, held);
                return assert!(self.s.read::<u8>(target) == host, "copy {extent:?} at {origin:?} of image {index}");
            }
            6 => {
                let flags = [CL_MAP_READ, CL_MAP_WRITE, CL_MAP_WRITE_INVALIDATE_REGION][self.random.below(3)];
                let (mut row, mut slice) = (0, 1);
                let start = create!(clEnqueueMapImage(
                    queue,
                    image,
                    CL_TRUE,
                    flags,
                    at,
                    region,
                    &mut row,
                    &mut slice,
                    1,
                    before,
                    null_mut()
                ))
                .unwrap();
                assert_eq!(slice != 0, has_slices(kind));
                let mapped = Grid::pitched(kind, texel, [row, slice]);
                let bytes =
                    unsafe { std::slice::from_raw_parts_mut(start.cast(), mapped.bytes(extent).last().unwrap() + 1) };
                assert!(
                    flags == CL_MAP_WRITE_INVALIDATE_REGION || mapped.gather(bytes, extent) == held,
                    "map of image {index}"
                );
                match flags {
                    CL_MAP_READ => fresh = held,
                    _ => mapped.scatter(bytes, extent, fresh.clone()),
                }
                ok!(clEnqueueUnmapMemObject(queue, image, start, 0, null(), done));
            }
            7 if buffer.is_some() => {
                let bytes = self.random.bytes(self.subjects[index].model.len()).leak();
                ok!(clEnqueueWriteBuffer(
                    queue,
                    buffer.unwrap(),
                    CL_FALSE,
                    0,
                    bytes.len(),
                    bytes.as_ptr().cast(),
                    1,
                    before,
                    done
                ));
                return self.subjects[index].model.copy_from_slice(bytes);
            }
            _ => {
                let kernel = kernels.iter().find(|row| row.0 == kind).unwrap().1;
                set(kernel, 0, &image);
                set(kernel, 1, &if texel == 16 { u32::MAX } else { 255 });
                set(kernel, 2, &[origin[0] as u32, origin[1] as u32, origin[2] as u32, 0]);
                // One local size, since each costs a pipeline.
                ok!(clEnqueueNDRangeKernel(queue, kernel, 3, null(), region, [1; 3].as_ptr(), 1, before, done));
                fresh = held.iter().map(|byte| !byte).collect();
            }
        }
        grid.scatter(&mut self.subjects[index].model, extent, fresh);
    }
}

fn inverter(s: &Session, kind: cl_mem_object_type) -> (cl_mem_object_type, cl_kernel) {
    let (name, lanes) = spelling(kind);
    let source = format!(
        "kernel void k(read_write {name} image, uint mask, int4 origin) {{
            int4 at = origin + (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0);
            write_imageui(image, at.{lanes}, read_imageui(image, at.{lanes}) ^ mask);
        }}"
    );
    (kind, s.kernel(&source, "-cl-std=CL3.0"))
}

#[test]
fn random_commands_match_a_model() {
    in_modes(&[PLAIN, MASKED, TWO_DEVICES, TWO_DISCRETE], |s| {
        let kernels = [LINE, LINE_BUFFER, LINES, PLANE, PLANES, VOLUME].map(|kind| inverter(s, kind));
        let formats =
            [([CL_R, CL_UNSIGNED_INT8], 1), ([CL_RG, CL_UNSIGNED_INT8], 2), ([CL_RGBA, CL_UNSIGNED_INT32], 16)];
        for (format, texel) in formats {
            let (queues, last) = ([s.queue, s.other_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)], s.user_event());
            ok!(clSetUserEventStatus(last, CL_COMPLETE));
            let mut trial =
                Trial { s, random: Random(texel as u64), format, texel, subjects: Vec::new(), queues, last };
            for flags in [CL_MEM_COPY_HOST_PTR, CL_MEM_USE_HOST_PTR, CL_MEM_COPY_HOST_PTR | CL_MEM_ALLOC_HOST_PTR] {
                for (kind, size) in [
                    (LINE, [19, 1, 1]),
                    (LINES, [11, 5, 1]),
                    (PLANE, [13, 7, 1]),
                    (PLANES, [9, 6, 4]),
                    (VOLUME, [7, 5, 6]),
                ] {
                    trial.add(kind, size, flags, false);
                }
                trial.add(LINE_BUFFER, [23, 1, 1], flags, true);
                trial.add(PLANE, [10, 9, 1], flags, true);
            }
            (0..1200).for_each(|_| trial.step(&kernels));
            ok!(clWaitForEvents(1, &trial.last));
            for (index, Subject { image, size, grid, model, buffer, .. }) in trial.subjects.iter().enumerate() {
                assert!(s.read_image::<u8>(*image, *size) == grid.gather(model, *size), "image {index}");
                assert!(buffer.is_none_or(|buffer| s.read::<u8>(buffer) == *model), "the buffer of image {index}");
            }
        }
    });
}

/// These pass in pieces that end in the middle of rows and slices.
#[test]
fn large_images_move_whole() {
    in_modes(&[PLAIN, TWO_DISCRETE], |s| {
        for (kind, size) in
            [(PLANE, [1999, 1201, 1]), (VOLUME, [131, 67, 293]), (LINES, [4001, 301, 1]), (PLANES, [301, 211, 19])]
        {
            let mut expected: Vec<u32> = (0..size.iter().product::<usize>() as u32).collect();
            let (image, queue) = (s.image(kind, WORDS, size, &expected), s.other_queue(0));
            let (origin, extent) = (size.map(|side| side / 5), size.map(|side| side - side / 3));
            ok!(clEnqueueFillImage(
                queue,
                image,
                [7u32; 4].as_ptr().cast(),
                origin.as_ptr(),
                extent.as_ptr(),
                0,
                null(),
                null_mut()
            ));
            ok!(clFinish(queue));
            let inside =
                |at: [usize; 3]| (0..3).all(|axis| (origin[axis]..origin[axis] + extent[axis]).contains(&at[axis]));
            positions(size).zip(&mut expected).filter(|(at, _)| inside(*at)).for_each(|(_, texel)| *texel = 7);
            assert!(s.read_image::<u32>(image, size) == expected, "{size:?}");
            ok!(clReleaseMemObject(image));
        }
    });
}

#[test]
fn an_image_keeps_what_it_was_made_from() {
    unsafe extern "C" fn note(object: *mut c_void, log: *mut c_void) {
        unsafe { &mut *log.cast::<Vec<cl_mem>>() }.push(object);
    }
    in_modes(&[PLAIN], |s| {
        let (buffer, shape, mut log) =
            (s.buffer(&[0x8040_2010u32; 4]), description(PLANE, [2, 2, 1]), Vec::<cl_mem>::new());
        let first = s.try_image(0, [CL_RGBA, CL_UNORM_INT8], cl_image_desc { buffer, ..shape }, null_mut()).unwrap();
        let second =
            s.try_image(0, [CL_sRGBA, CL_UNORM_INT8], cl_image_desc { buffer: first, ..shape }, null_mut()).unwrap();
        assert_eq!(get!(usize, clGetMemObjectInfo(second, CL_MEM_ASSOCIATED_MEMOBJECT)), first as usize);
        assert_eq!(get!(usize, clGetImageInfo(first, CL_IMAGE_BUFFER)), buffer as usize);
        for object in [buffer, first, second] {
            ok!(clSetMemObjectDestructorCallback(object, Some(note), (&raw mut log).cast()));
        }
        ok!(clReleaseMemObject(buffer));
        ok!(clReleaseMemObject(first));
        assert_eq!(s.read_image::<u32>(second, [2, 2, 1]), [0x8040_2010; 4]);
        assert!(log.is_empty());
        ok!(clReleaseMemObject(second));
        assert_eq!(log, [second, first, buffer]);
    });
}
