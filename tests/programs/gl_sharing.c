// Shares each kind of OpenGL object, and tries the wrong ones. Usage: gl_sharing egl|gles|glx|wgl [exit]
// With `exit`, it ends early and releases nothing.
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#include "gl_window.h"
#ifndef _WIN32
#include <glob.h>
#include <unistd.h>
#endif

#define OK(call) CHECK((call) == CL_SUCCESS)
// A call whose last argument is `&status`.
#define REFUSED(call, code) CHECK(!(call) && status == (code))
#define COUNT(array) (sizeof array / sizeof array[0])
#define MOST_BYTES 4096

static cl_int status;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_program program;
static int is_embedded;
static clGetGLContextInfoKHR_fn context_info;

static const char *SOURCE =
    "kernel void add(global uint *p) { p[get_global_id(0)] += get_global_id(0); }\n"
    "kernel void paint(write_only image2d_t image) {\n"
    "    int x = get_global_id(0), y = get_global_id(1);\n"
    "    write_imagef(image, (int2)(x, y), (float4)(x, y, 7, 255) / 255);\n"
    "}\n";

typedef struct { GLenum internal, format, type; size_t bytes; cl_image_format opencl; } Format;

#define OF_EACH_ORDER(bits, integer, type, bytes, channel_type) \
    {GL_R##bits, GL_RED##integer, type, bytes, {CL_R, channel_type}}, \
    {GL_RG##bits, GL_RG##integer, type, 2 * bytes, {CL_RG, channel_type}}, \
    {GL_RGBA##bits, GL_RGBA##integer, type, 4 * bytes, {CL_RGBA, channel_type}}

static const Format RGBA8 = {GL_RGBA8, GL_RGBA, GL_UNSIGNED_BYTE, 4, {CL_RGBA, CL_UNORM_INT8}};
static const Format FORMATS[] = {
    OF_EACH_ORDER(8, , GL_UNSIGNED_BYTE, 1, CL_UNORM_INT8),
    OF_EACH_ORDER(16, , GL_UNSIGNED_SHORT, 2, CL_UNORM_INT16),
    OF_EACH_ORDER(8_SNORM, , GL_BYTE, 1, CL_SNORM_INT8),
    OF_EACH_ORDER(16_SNORM, , GL_SHORT, 2, CL_SNORM_INT16),
    OF_EACH_ORDER(16F, , GL_HALF_FLOAT, 2, CL_HALF_FLOAT),
    OF_EACH_ORDER(32F, , GL_FLOAT, 4, CL_FLOAT),
    OF_EACH_ORDER(8I, _INTEGER, GL_BYTE, 1, CL_SIGNED_INT8),
    OF_EACH_ORDER(16I, _INTEGER, GL_SHORT, 2, CL_SIGNED_INT16),
    OF_EACH_ORDER(32I, _INTEGER, GL_INT, 4, CL_SIGNED_INT32),
    OF_EACH_ORDER(8UI, _INTEGER, GL_UNSIGNED_BYTE, 1, CL_UNSIGNED_INT8),
    OF_EACH_ORDER(16UI, _INTEGER, GL_UNSIGNED_SHORT, 2, CL_UNSIGNED_INT16),
    OF_EACH_ORDER(32UI, _INTEGER, GL_UNSIGNED_INT, 4, CL_UNSIGNED_INT32),
    {GL_RGBA, GL_RGBA, GL_UNSIGNED_BYTE, 4, {CL_RGBA, CL_UNORM_INT8}},
    {GL_SRGB8_ALPHA8, GL_RGBA, GL_UNSIGNED_BYTE, 4, {CL_sRGBA, CL_UNORM_INT8}},
};

// Bytes of both signs that make no NaN, no denormal and no lowest integer, which drivers may change.
static unsigned char before[MOST_BYTES], after[MOST_BYTES], seen[MOST_BYTES];

static void shuffle(void) {
    for (int at = 0; at < MOST_BYTES; at++) {
        before[at] = (8 + rand() % 100) | (rand() & 128);
        after[at] = (8 + rand() % 100) | (rand() & 128);
    }
    memset(seen, 0, sizeof seen);
}

static void acquire(cl_mem object) {
    OK(clEnqueueAcquireGLObjects(queue, 1, &object, 0, NULL, NULL));
}

static void release(cl_mem object) {
    OK(clEnqueueReleaseGLObjects(queue, 1, &object, 0, NULL, NULL));
    OK(clFinish(queue));
}

static void launch(const char *name, cl_mem object, size_t width, size_t height) {
    cl_kernel kernel = clCreateKernel(program, name, NULL);
    OK(clSetKernelArg(kernel, 0, sizeof object, &object));
    OK(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, (size_t[]){width, height}, NULL, 0, NULL, NULL));
    OK(clReleaseKernel(kernel));
}

static void check_origin(cl_mem object, cl_gl_object_type kind, GLuint name) {
    cl_gl_object_type its_kind;
    GLuint its_name;
    OK(clGetGLObjectInfo(object, &its_kind, &its_name));
    CHECK(its_kind == kind && its_name == name);
}

static GLuint new_buffer(size_t size, const void *data) {
    GLuint name;
    GL(GENBUFFERS, GenBuffers)(1, &name);
    GL(BINDBUFFER, BindBuffer)(GL_ARRAY_BUFFER, name);
    if (size) GL(BUFFERDATA, BufferData)(GL_ARRAY_BUFFER, size, data, GL_DYNAMIC_DRAW);
    return name;
}

static void read_buffer(GLuint name, size_t size, void *to) {
    GL(BINDBUFFER, BindBuffer)(GL_ARRAY_BUFFER, name);
    memcpy(to, GL(MAPBUFFERRANGE, MapBufferRange)(GL_ARRAY_BUFFER, 0, size, GL_MAP_READ_BIT), size);
    GL(UNMAPBUFFER, UnmapBuffer)(GL_ARRAY_BUFFER);
}

static GLuint new_texture(GLenum target) {
    GLuint name;
    glGenTextures(1, &name);
    glBindTexture(target, name);
    if (target == GL_TEXTURE_BUFFER) return name;
    glTexParameteri(target, GL_TEXTURE_MIN_FILTER, GL_NEAREST);
    glTexParameteri(target, GL_TEXTURE_MAG_FILTER, GL_NEAREST);
    return name;
}

static GLuint new_renderbuffer(GLenum format, int samples, int width, int height) {
    GLuint name;
    GL(GENRENDERBUFFERS, GenRenderbuffers)(1, &name);
    GL(BINDRENDERBUFFER, BindRenderbuffer)(GL_RENDERBUFFER, name);
    GL(RENDERBUFFERSTORAGEMULTISAMPLE, RenderbufferStorageMultisample)(GL_RENDERBUFFER, samples, format, width, height);
    return name;
}

// OpenCL must find `before` in the image, and leaves `after` there. Returns their length.
static size_t exchange(cl_mem image, const Format *format, size_t width, size_t height, size_t depth) {
    size_t origin[3] = {0}, region[] = {width, height, depth}, size = width * height * depth * format->bytes;
    cl_image_format its;
    OK(status);
    OK(clGetImageInfo(image, CL_IMAGE_FORMAT, sizeof its, &its, NULL));
    CHECK(!memcmp(&its, &format->opencl, sizeof its));
    acquire(image);
    OK(clEnqueueReadImage(queue, image, CL_FALSE, origin, region, 0, 0, seen, 0, NULL, NULL));
    OK(clEnqueueWriteImage(queue, image, CL_FALSE, origin, region, 0, 0, after, 0, NULL, NULL));
    release(image);
    CHECK(!memcmp(seen, before, size));
    OK(clReleaseMemObject(image));
    return size;
}

static void buffers(void) {
    enum { WORDS = 700001 };
    static cl_uint words[WORDS];
    GLuint name = new_buffer(sizeof words, words);
    cl_mem buffer = clCreateFromGLBuffer(context, CL_MEM_READ_WRITE, name, NULL);
    check_origin(buffer, CL_GL_OBJECT_BUFFER, name);
    for (cl_uint round = 1; round <= 3; round++) {
        GL(BUFFERSUBDATA, BufferSubData)(GL_ARRAY_BUFFER, 0, 4, &round);
        acquire(buffer);
        launch("add", buffer, WORDS, 1);
        // A second acquisition must not bring the old contents back.
        acquire(buffer);
        release(buffer);
        read_buffer(name, sizeof words, words);
        for (cl_uint at = 0; at < WORDS; at++) CHECK(words[at] == (at ? round * at : round));
    }

    // Neither call waits, and both are timed.
    cl_event gate = clCreateUserEvent(context, NULL), events[2];
    OK(clEnqueueAcquireGLObjects(queue, 1, &buffer, 1, &gate, &events[0]));
    launch("add", buffer, WORDS, 1);
    OK(clEnqueueReleaseGLObjects(queue, 1, &buffer, 0, NULL, &events[1]));
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(clWaitForEvents(2, events));
    read_buffer(name, sizeof words, words);
    CHECK(words[WORDS - 1] == 4 * (WORDS - 1));
    for (int at = 0; at < 2; at++) {
        cl_command_type type;
        cl_ulong start, end;
        OK(clGetEventInfo(events[at], CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL));
        OK(clGetEventProfilingInfo(events[at], CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
        OK(clGetEventProfilingInfo(events[at], CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
        CHECK(type == (at ? CL_COMMAND_RELEASE_GL_OBJECTS : CL_COMMAND_ACQUIRE_GL_OBJECTS) && start < end);
        OK(clReleaseEvent(events[at]));
    }
    OK(clReleaseEvent(gate));
    OK(clReleaseMemObject(buffer));
}

static void a_failed_acquisition_is_tried_again(void) {
    cl_uint words[] = {1, 2, 3};
    GLuint name = new_buffer(sizeof words, words);
    cl_mem buffer = clCreateFromGLBuffer(context, CL_MEM_READ_WRITE, name, NULL);
    cl_event gate = clCreateUserEvent(context, NULL), event;
    OK(clEnqueueAcquireGLObjects(queue, 1, &buffer, 1, &gate, &event));
    OK(clSetUserEventStatus(gate, -1));
    CHECK(clWaitForEvents(1, &event) != CL_SUCCESS);
    acquire(buffer);
    launch("add", buffer, 3, 1);
    release(buffer);
    read_buffer(name, sizeof words, words);
    CHECK(words[0] == 1 && words[1] == 3 && words[2] == 5);
    OK(clReleaseEvent(gate) || clReleaseEvent(event) || clReleaseMemObject(buffer));
}

static void a_read_only_twin_undoes_nothing(void) {
    cl_uint words[] = {1, 2, 3};
    GLuint name = new_buffer(sizeof words, words);
    cl_mem writable = clCreateFromGLBuffer(context, CL_MEM_READ_WRITE, name, NULL);
    cl_mem read_only = clCreateFromGLBuffer(context, CL_MEM_READ_ONLY, name, NULL);
    acquire(writable);
    acquire(read_only);
    launch("add", writable, 3, 1);
    release(writable);
    release(read_only);
    read_buffer(name, sizeof words, words);
    CHECK(words[2] == 5);
    OK(clReleaseMemObject(writable) || clReleaseMemObject(read_only));
}

static void a_buffer_that_the_host_cannot_write(void) {
    shuffle();
    GLuint name = new_buffer(0, NULL);
    GL(BUFFERSTORAGE, BufferStorage)(GL_ARRAY_BUFFER, 99, before, GL_MAP_READ_BIT);
    cl_mem buffer = clCreateFromGLBuffer(context, CL_MEM_WRITE_ONLY, name, NULL);
    acquire(buffer);
    OK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, 50, after, 0, NULL, NULL));
    release(buffer);
    read_buffer(name, 99, seen);
    CHECK(!memcmp(seen, after, 50) && !memcmp(seen + 50, before + 50, 49));
    OK(clReleaseMemObject(buffer));
}

static void a_kernel_paints_a_texture_and_a_renderbuffer(void) {
    GLuint framebuffer, texture = new_texture(GL_TEXTURE_2D), renderbuffer = new_renderbuffer(GL_RGBA8, 0, 9, 5);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA8, 9, 5, 0, GL_RGBA, GL_UNSIGNED_BYTE, NULL);
    GL(GENFRAMEBUFFERS, GenFramebuffers)(1, &framebuffer);
    GL(BINDFRAMEBUFFER, BindFramebuffer)(GL_FRAMEBUFFER, framebuffer);
    cl_mem images[] = {clCreateFromGLTexture2D(context, CL_MEM_WRITE_ONLY, GL_TEXTURE_2D, 0, texture, NULL),
                       clCreateFromGLRenderbuffer(context, CL_MEM_WRITE_ONLY, renderbuffer, NULL)};
    check_origin(images[1], CL_GL_OBJECT_RENDERBUFFER, renderbuffer);
    for (int which = 0; which < 2; which++) {
        if (which) GL(FRAMEBUFFERRENDERBUFFER, FramebufferRenderbuffer)(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_RENDERBUFFER, renderbuffer);
        else GL(FRAMEBUFFERTEXTURE2D, FramebufferTexture2D)(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D, texture, 0);
        glClearColor(1, 0, 1, 0);
        glClear(GL_COLOR_BUFFER_BIT);
        OK(clEnqueueAcquireGLObjects(queue, 2, images, 0, NULL, NULL));
        // The last row keeps what OpenGL drew.
        launch("paint", images[which], 9, 4);
        OK(clEnqueueReleaseGLObjects(queue, 2, images, 0, NULL, NULL));
        OK(clFinish(queue));
        cl_uint pixels[5][9];
        glReadPixels(0, 0, 9, 5, GL_RGBA, GL_UNSIGNED_BYTE, pixels);
        for (cl_uint y = 0; y < 5; y++)
            for (cl_uint x = 0; x < 9; x++) CHECK(pixels[y][x] == (y < 4 ? 0xFF070000 | y << 8 | x : 0xFF00FF));
    }
    OK(clReleaseMemObject(images[0]));
    OK(clReleaseMemObject(images[1]));
}

// OpenGL ES promises to read back only these.
static int is_excused(const Format *f) {
    int promised = f->bytes == 16 || (f->format == GL_RGBA && f->type == GL_UNSIGNED_BYTE);
    return is_embedded && !promised && status == CL_INVALID_IMAGE_FORMAT_DESCRIPTOR;
}

// Into `seen`. The texture is bound.
static void read_texture(GLuint name, GLenum target, int level, const Format *f, int width, int height, int depth) {
    if (!is_embedded) glGetTexImage(target, level, f->format, f->type, seen);
    for (int layer = 0; is_embedded && layer < depth; layer++) {
        if (depth > 1) GL(FRAMEBUFFERTEXTURELAYER, FramebufferTextureLayer)(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, name, level, layer);
        else GL(FRAMEBUFFERTEXTURE2D, FramebufferTexture2D)(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, target, name, level);
        glReadPixels(0, 0, width, height, f->format, f->type, seen + layer * width * height * f->bytes);
    }
}

static void texture_of(GLenum target, cl_gl_object_type kind, const Format *f, int level, int width, int height, int depth) {
    shuffle();
    int is_face = target >= GL_TEXTURE_CUBE_MAP_POSITIVE_X && target <= GL_TEXTURE_CUBE_MAP_NEGATIVE_Z;
    GLuint name = new_texture(is_face ? GL_TEXTURE_CUBE_MAP : target);
    for (int face = 0; face < (is_face ? 6 : 1); face++) {
        for (int at = 0; at <= level; at++) {
            GLenum part = is_face ? GL_TEXTURE_CUBE_MAP_POSITIVE_X + face : target;
            const void *data = part == target && at == level ? before : seen;
            int w = width << (level - at), h = height << (level - at);
            if (target == GL_TEXTURE_1D) glTexImage1D(part, at, f->internal, w, 0, f->format, f->type, data);
            else if (depth > 1) GL(TEXIMAGE3D, TexImage3D)(part, at, f->internal, w, h, depth, 0, f->format, f->type, data);
            else glTexImage2D(part, at, f->internal, w, h, 0, f->format, f->type, data);
        }
    }
    // OpenGL ES reads a level only if the texture has all of them.
    if (level) glTexParameteri(is_face ? GL_TEXTURE_CUBE_MAP : target, GL_TEXTURE_MAX_LEVEL, level);
    cl_mem image = clCreateFromGLTexture(context, CL_MEM_READ_ONLY, target, level, name, &status);
    if (is_excused(f)) return;
    GLint answers[2];
    check_origin(image, kind, name);
    OK(clGetGLTextureInfo(image, CL_GL_TEXTURE_TARGET, 4, &answers[0], NULL));
    OK(clGetGLTextureInfo(image, CL_GL_MIPMAP_LEVEL, 4, &answers[1], NULL));
    CHECK(answers[0] == target && answers[1] == level);
    size_t size = exchange(image, f, width, height, depth);
    glBindTexture(is_face ? GL_TEXTURE_CUBE_MAP : target, name);
    read_texture(name, target, level, f, width, height, depth);
    CHECK(!memcmp(seen, after, size));
}

// Three levels from the texture's base level on. OpenCL reads each, and writes it anew.
static void a_whole_mipmap(GLenum target, int depth) {
    enum { BASE = 1, LEVELS = 3, STEP = 1024 };
    shuffle();
    GLuint name = new_texture(target), count;
    glTexParameteri(target, GL_TEXTURE_BASE_LEVEL, BASE);
    glTexParameteri(target, GL_TEXTURE_MAX_LEVEL, BASE + LEVELS - 1);
    for (int at = 0; at < LEVELS; at++) {
        const void *data = before + at * STEP;
        int level = BASE + at, w = 11 >> at, h = 6 >> at;
        if (depth > 1) GL(TEXIMAGE3D, TexImage3D)(target, level, GL_RGBA8, w, h, depth, 0, GL_RGBA, RGBA8.type, data);
        else glTexImage2D(target, level, GL_RGBA8, w, h, 0, GL_RGBA, RGBA8.type, data);
    }
    cl_mem image = clCreateFromGLTexture(context, 0, target, -1, name, &status);
    OK(clGetImageInfo(image, CL_IMAGE_NUM_MIP_LEVELS, sizeof count, &count, NULL));
    CHECK(count == LEVELS);
    acquire(image);
    for (int at = 0; at < LEVELS; at++) {
        size_t origin[4] = {0}, region[] = {11 >> at, 6 >> at, depth};
        origin[depth > 1 ? 3 : 2] = at;
        OK(clEnqueueReadImage(queue, image, CL_TRUE, origin, region, 0, 0, seen, 0, NULL, NULL));
        CHECK(!memcmp(seen, before + at * STEP, 4 * region[0] * region[1] * depth));
        OK(clEnqueueWriteImage(queue, image, CL_TRUE, origin, region, 0, 0, after + at * STEP, 0, NULL, NULL));
    }
    release(image);
    OK(clReleaseMemObject(image));
    glBindTexture(target, name);
    for (int at = 0; at < LEVELS; at++) {
        read_texture(name, target, BASE + at, &RGBA8, 11 >> at, 6 >> at, depth);
        CHECK(!memcmp(seen, after + at * STEP, 4 * (11 >> at) * (6 >> at) * depth));
    }
}

static void renderbuffer_of(const Format *f) {
    shuffle();
    GLuint texture = new_texture(GL_TEXTURE_2D), name = new_renderbuffer(f->internal, 0, 5, 3);
    glTexImage2D(GL_TEXTURE_2D, 0, f->internal, 5, 3, 0, f->format, f->type, before);
    PFNGLCOPYIMAGESUBDATAPROC copy = GL(COPYIMAGESUBDATA, CopyImageSubData);
    copy(texture, GL_TEXTURE_2D, 0, 0, 0, 0, name, GL_RENDERBUFFER, 0, 0, 0, 0, 5, 3, 1);
    cl_mem image = clCreateFromGLRenderbuffer(context, CL_MEM_READ_ONLY, name, &status);
    if (is_excused(f)) return;
    size_t size = exchange(image, f, 5, 3, 1);
    copy(name, GL_RENDERBUFFER, 0, 0, 0, 0, texture, GL_TEXTURE_2D, 0, 0, 0, 0, 5, 3, 1);
    read_texture(texture, GL_TEXTURE_2D, 0, f, 5, 3, 1);
    CHECK(!memcmp(seen, after, size));
}

static void every_target_and_format(void) {
    glPixelStorei(GL_PACK_ALIGNMENT, 1);
    glPixelStorei(GL_UNPACK_ALIGNMENT, 1);
    for (const Format *format = FORMATS; format < FORMATS + COUNT(FORMATS); format++) {
        // These are extensions of OpenGL ES.
        cl_channel_type type = format->opencl.image_channel_data_type;
        if (is_embedded && (type == CL_UNORM_INT16 || type == CL_SNORM_INT16 || type == CL_SNORM_INT8)) continue;
        texture_of(GL_TEXTURE_2D, CL_GL_OBJECT_TEXTURE2D, format, 0, 7, 3, 1);
        // The driver chooses the size of this one anew for each object, and OpenGL then cannot copy between them.
        if (format->internal != GL_RGBA) renderbuffer_of(format);
    }
    if (!is_embedded) {
        texture_of(GL_TEXTURE_1D, CL_GL_OBJECT_TEXTURE1D, &RGBA8, 1, 9, 1, 1);
        texture_of(GL_TEXTURE_1D_ARRAY, CL_GL_OBJECT_TEXTURE1D_ARRAY, &RGBA8, 0, 9, 4, 1);
        texture_of(GL_TEXTURE_RECTANGLE, CL_GL_OBJECT_TEXTURE2D, &RGBA8, 0, 5, 3, 1);
    }
    texture_of(GL_TEXTURE_2D, CL_GL_OBJECT_TEXTURE2D, &RGBA8, 2, 5, 3, 1);
    texture_of(GL_TEXTURE_CUBE_MAP_NEGATIVE_Y, CL_GL_OBJECT_TEXTURE2D, &RGBA8, 1, 4, 4, 1);
    texture_of(GL_TEXTURE_2D_ARRAY, CL_GL_OBJECT_TEXTURE2D_ARRAY, &RGBA8, 1, 5, 3, 4);
    texture_of(GL_TEXTURE_3D, CL_GL_OBJECT_TEXTURE3D, &RGBA8, 0, 5, 3, 4);

    shuffle();
    GLuint buffer = new_buffer(1024, seen), name = new_texture(GL_TEXTURE_BUFFER);
    GL(BUFFERSUBDATA, BufferSubData)(GL_ARRAY_BUFFER, 256, 40, before);
    GL(TEXBUFFERRANGE, TexBufferRange)(GL_TEXTURE_BUFFER, GL_RGBA8, buffer, 256, 40);
    exchange(clCreateFromGLTexture(context, 0, GL_TEXTURE_BUFFER, 0, name, &status), &RGBA8, 10, 1, 1);
    read_buffer(buffer, 1024, seen);
    CHECK(!memcmp(seen + 256, after, 40) && !seen[255] && !seen[296]);
}

static void wrong_contexts(void) {
    cl_context_properties wrong[9];
    size_t size;
    memcpy(wrong, gl_properties, sizeof gl_properties);
    wrong[3] = 0;
    REFUSED(clCreateContext(wrong, 1, &device, NULL, NULL, &status), CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR);
    wrong[3] = (cl_context_properties)seen;
    REFUSED(clCreateContext(wrong, 1, &device, NULL, NULL, &status), CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR);
    wrong[3] = gl_properties[3];
    wrong[6] = wrong[4] == CL_EGL_DISPLAY_KHR ? CL_GLX_DISPLAY_KHR : CL_EGL_DISPLAY_KHR, wrong[7] = 1, wrong[8] = 0;
    REFUSED(clCreateContext(wrong, 1, &device, NULL, NULL, &status), CL_INVALID_OPERATION);
    wrong[6] = 1;
    CHECK(context_info(wrong, CL_DEVICES_FOR_GL_CONTEXT_KHR, 0, NULL, &size) == CL_INVALID_VALUE);
    CHECK(context_info(gl_properties, 0, 0, NULL, &size) == CL_INVALID_VALUE);

    cl_context plain = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue its_queue = clCreateCommandQueueWithProperties(plain, device, NULL, NULL);
    REFUSED(clCreateFromGLBuffer(plain, 0, new_buffer(4, NULL), &status), CL_INVALID_CONTEXT);
    CHECK(clEnqueueAcquireGLObjects(its_queue, 0, NULL, 0, NULL, NULL) == CL_INVALID_CONTEXT);
}

static void wrong_objects(void) {
    REFUSED(clCreateFromGLBuffer(context, 0, 0, &status), CL_INVALID_GL_OBJECT);
    REFUSED(clCreateFromGLBuffer(context, 0, 9999, &status), CL_INVALID_GL_OBJECT);
    REFUSED(clCreateFromGLBuffer(context, 0, new_buffer(0, NULL), &status), CL_INVALID_GL_OBJECT);
    REFUSED(clCreateFromGLBuffer(context, CL_MEM_USE_HOST_PTR, new_buffer(4, NULL), &status), CL_INVALID_VALUE);
    REFUSED(clCreateFromGLRenderbuffer(context, 0, 9999, &status), CL_INVALID_GL_OBJECT);
    REFUSED(clCreateFromGLRenderbuffer(context, 0, new_renderbuffer(GL_RGBA8, 0, 0, 0), &status), CL_INVALID_GL_OBJECT);
    REFUSED(clCreateFromGLRenderbuffer(context, 0, new_renderbuffer(GL_RGBA8, 4, 4, 4), &status), CL_INVALID_OPERATION);
    REFUSED(clCreateFromGLRenderbuffer(context, 0, new_renderbuffer(GL_DEPTH24_STENCIL8, 0, 4, 4), &status),
            CL_INVALID_IMAGE_FORMAT_DESCRIPTOR);

    GLuint texture = new_texture(GL_TEXTURE_2D);
    REFUSED(clCreateFromGLTexture(context, 0, GL_TEXTURE_2D, 0, 9999, &status), CL_INVALID_GL_OBJECT);
    REFUSED(clCreateFromGLTexture(context, 0, GL_TEXTURE_2D, 0, texture, &status), CL_INVALID_GL_OBJECT);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA8, 4, 4, 0, GL_RGBA, GL_UNSIGNED_BYTE, NULL);
    REFUSED(clCreateFromGLTexture(context, 0, GL_TEXTURE_3D, 0, texture, &status), CL_INVALID_GL_OBJECT);
    REFUSED(clCreateFromGLTexture(context, 0, GL_TEXTURE_CUBE_MAP, 0, texture, &status), CL_INVALID_VALUE);
    REFUSED(clCreateFromGLTexture3D(context, 0, GL_TEXTURE_2D, 0, texture, &status), CL_INVALID_VALUE);
    REFUSED(clCreateFromGLTexture(context, 0, GL_TEXTURE_2D, 3, texture, &status), CL_INVALID_MIP_LEVEL);
    REFUSED(clCreateFromGLTexture(context, 0, GL_TEXTURE_2D, 1, texture, &status), CL_INVALID_GL_OBJECT);
    cl_mem image = clCreateFromGLTexture(context, 0, GL_TEXTURE_2D, 0, texture, NULL);
    glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_LINEAR_MIPMAP_LINEAR);
    REFUSED(clCreateFromGLTexture(context, 0, GL_TEXTURE_2D, 0, texture, &status), CL_INVALID_GL_OBJECT);
    acquire(image);
    release(image);
    glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_NEAREST);

    cl_mem plain = clCreateBuffer(context, 0, 4, NULL, NULL), mixed[] = {image, plain};
    size_t size;
    CHECK(clGetGLObjectInfo(plain, NULL, NULL) == CL_INVALID_GL_OBJECT);
    CHECK(clGetGLTextureInfo(plain, CL_GL_MIPMAP_LEVEL, 0, NULL, &size) == CL_INVALID_GL_OBJECT);
    CHECK(clGetGLTextureInfo(image, 0, 0, NULL, &size) == CL_INVALID_VALUE);
    CHECK(clEnqueueAcquireGLObjects(queue, 2, mixed, 0, NULL, NULL) == CL_INVALID_GL_OBJECT);
    CHECK(clEnqueueAcquireGLObjects(queue, 1, (cl_mem[]){NULL}, 0, NULL, NULL) == CL_INVALID_MEM_OBJECT);
    CHECK(clEnqueueAcquireGLObjects(queue, 0, mixed, 0, NULL, NULL) == CL_INVALID_VALUE);
    CHECK(clEnqueueAcquireGLObjects(queue, 1, mixed, 1, NULL, NULL) == CL_INVALID_EVENT_WAIT_LIST);
    // None of those calls has acquired it.
    CHECK(clEnqueueReleaseGLObjects(queue, 1, &image, 0, NULL, NULL) == CL_INVALID_GL_OBJECT);
    OK(clEnqueueAcquireGLObjects(queue, 0, NULL, 0, NULL, NULL));

    // A texture that has grown would overrun the image.
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA8, 512, 512, 0, GL_RGBA, GL_UNSIGNED_BYTE, NULL);
    acquire(image);
    CHECK(clFinish(queue) == CL_INVALID_GL_OBJECT);
    OK(clReleaseMemObject(image));
}

#ifndef _WIN32
static int threads_for_opengl(void) {
    glob_t names;
    int count = 0;
    CHECK(glob("/proc/self/task/*/comm", 0, NULL, &names) == 0);
    for (size_t at = 0; at < names.gl_pathc; at++) {
        char name[32];
        FILE *file = fopen(names.gl_pathv[at], "r");
        count += file && fgets(name, sizeof name, file) && !strcmp(name, "clinker-gl\n");
        if (file) fclose(file);
    }
    globfree(&names);
    return count;
}

static int a_thread_for_opengl_ends(int count_before) {
    for (int waited = 0; waited < 1000 && threads_for_opengl() >= count_before; waited++) usleep(10000);
    return threads_for_opengl() < count_before;
}
#endif

int main(int count, char **arguments) {
    CHECK(count >= 2);
    is_embedded = !strcmp(arguments[1], "gles");
    open_gl(arguments[1]);
    // Khronos's loader does not export it.
    context_info = clGetExtensionFunctionAddressForPlatform((cl_platform_id)gl_properties[1], "clGetGLContextInfoKHR");
    OK(context_info(gl_properties, CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR, sizeof device, &device, NULL));
    context = clCreateContextFromType(gl_properties, CL_DEVICE_TYPE_ALL, NULL, NULL, &status);
    OK(status);
    cl_queue_properties timed[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
    queue = clCreateCommandQueueWithProperties(context, device, timed, NULL);
    program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, NULL);
    OK(clBuildProgram(program, 0, NULL, "", NULL, NULL));

    buffers();
    a_kernel_paints_a_texture_and_a_renderbuffer();
    if (count > 2) {
        acquire(clCreateFromGLBuffer(context, 0, new_buffer(4096, NULL), NULL));
        return puts("all right") < 0;
    }
    if (!is_embedded) a_buffer_that_the_host_cannot_write();
    a_failed_acquisition_is_tried_again();
    a_read_only_twin_undoes_nothing();
    every_target_and_format();
    a_whole_mipmap(GL_TEXTURE_2D, 1);
    a_whole_mipmap(GL_TEXTURE_2D_ARRAY, 2);
    wrong_contexts();
    wrong_objects();
    CHECK(glGetError() == GL_NO_ERROR);

    // Only the queue and the program refer to one context when the display closes. Another is released too late.
    cl_context late = clCreateContext(gl_properties, 1, &device, NULL, NULL, NULL);
    cl_mem late_buffer = clCreateFromGLBuffer(late, 0, new_buffer(4, NULL), NULL);
    OK(clReleaseContext(context));
    close_gl();
#ifndef _WIN32
    int threads = threads_for_opengl();
#endif
    OK(clReleaseMemObject(late_buffer));
    OK(clReleaseContext(late));
    OK(clReleaseProgram(program));
    OK(clReleaseCommandQueue(queue));
#ifndef _WIN32
    if (strcmp(arguments[1], "glx")) CHECK(a_thread_for_opengl_ends(threads));
#endif
    puts("all right");
}
