// The classes of the C++ bindings that need a full OpenCL 2.x driver. Each part prints whether its results are right.
#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_TARGET_OPENCL_VERSION 300
#include <CL/opencl.hpp>
#include <iostream>
#include <numeric>

// After the bindings, because Xlib defines macros with common names.
#include "gl_window.h"

namespace {

struct Session {
    cl::Context context{CL_DEVICE_TYPE_DEFAULT, gl_properties};
    cl::Device device{context.getInfo<CL_CONTEXT_DEVICES>()[0]};
    cl::CommandQueue queue{context};

    // A device without sub-groups has pipes and queues only as features of OpenCL C 3.
    const char *language() const {
        const std::string version = device.getInfo<CL_DEVICE_OPENCL_C_VERSION>();
        return version.rfind("OpenCL C 2.0", 0) == 0 ? "-cl-std=CL2.0" : "-cl-std=CL3.0";
    }

    cl::Program build(const std::string &source, const char *options = "") const {
        cl::Program program(context, source);
        program.build(options);
        return program;
    }

    // Runs a kernel whose only argument is an object of OpenGL's.
    void run_on_shared(const std::string &source, const cl::Memory &object, const cl::NDRange &range) {
        cl::Kernel kernel(build(source), "k");
        kernel.setArg(0, object);
        const std::vector<cl::Memory> objects{object};
        glFinish();
        queue.enqueueAcquireGLObjects(&objects);
        queue.enqueueNDRangeKernel(kernel, cl::NullRange, range);
        queue.enqueueReleaseGLObjects(&objects);
        queue.finish();
    }
};

bool gl_buffer(Session &session) {
    std::vector<cl_int> numbers(1000);
    std::iota(numbers.begin(), numbers.end(), 1);
    const GLsizeiptr size = numbers.size() * sizeof numbers[0];
    GLuint name;
    GL(GENBUFFERS, GenBuffers)(1, &name);
    GL(BINDBUFFER, BindBuffer)(GL_ARRAY_BUFFER, name);
    GL(BUFFERDATA, BufferData)(GL_ARRAY_BUFFER, size, numbers.data(), GL_DYNAMIC_DRAW);

    cl::BufferGL buffer(session.context, CL_MEM_READ_WRITE, name);
    session.run_on_shared("kernel void k(global int *p) { p += get_global_id(0); *p *= *p; }", buffer, numbers.size());
    GL(GETBUFFERSUBDATA, GetBufferSubData)(GL_ARRAY_BUFFER, 0, size, numbers.data());
    return std::accumulate(numbers.begin(), numbers.end(), 0) == 1000 * 1001 / 2 * 2001 / 3;
}

bool gl_renderbuffer(Session &session) {
    GLuint name, framebuffer;
    GL(GENRENDERBUFFERS, GenRenderbuffers)(1, &name);
    GL(BINDRENDERBUFFER, BindRenderbuffer)(GL_RENDERBUFFER, name);
    GL(RENDERBUFFERSTORAGE, RenderbufferStorage)(GL_RENDERBUFFER, GL_R32F, 4, 1);
    GL(GENFRAMEBUFFERS, GenFramebuffers)(1, &framebuffer);
    GL(BINDFRAMEBUFFER, BindFramebuffer)(GL_FRAMEBUFFER, framebuffer);
    GL(FRAMEBUFFERRENDERBUFFER, FramebufferRenderbuffer)(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_RENDERBUFFER, name);
    glClearColor(0.25f, 0, 0, 0);
    glClear(GL_COLOR_BUFFER_BIT);

    cl::BufferRenderGL image(session.context, CL_MEM_WRITE_ONLY, name);
    session.run_on_shared(R"(
        kernel void k(write_only image2d_t image) {
            int x = get_global_id(0);
            write_imagef(image, (int2)(x, 0), (float4)(x + 1));
        })", image, 3);
    std::vector<float> pixels(4);
    glReadPixels(0, 0, 4, 1, GL_RED, GL_FLOAT, pixels.data());
    return pixels == std::vector<float>{1, 2, 3, 0.25f};
}

// One kernel puts the multiples of three into a pipe, and another adds up what it finds there.
bool packet_pipe(Session &session) {
    const cl::Program program = session.build(R"(
        kernel void produce(write_only pipe int numbers) {
            int number = get_global_id(0);
            if (number % 3 == 0) write_pipe(numbers, &number);
        }
        kernel void consume(read_only pipe int numbers, global int *sum) {
            int number;
            if (read_pipe(numbers, &number) == 0) atomic_add(sum, number);
        })", session.language());
    cl::Pipe numbers(session.context, sizeof(cl_int), 1000);
    std::vector<cl_int> sum(1);
    cl::Buffer result(session.context, sum.begin(), sum.end(), false);
    const cl::EnqueueArgs range(session.queue, cl::NDRange(3000));
    cl::KernelFunctor<cl::Pipe>(program, "produce")(range, numbers);
    cl::KernelFunctor<cl::Pipe, cl::Buffer>(program, "consume")(range, numbers, result);
    cl::copy(session.queue, result, sum.begin(), sum.end());
    return sum[0] == 3 * 999 * 1000 / 2 && numbers.getInfo<CL_PIPE_MAX_PACKETS>() == 1000;
}

// Each launch folds the upper half of the numbers onto the lower, and enqueues the next.
bool device_queue(Session &session) {
    const cl::Program program = session.build(R"(
        void fold(global int *numbers, queue_t queue) {
            size_t id = get_global_id(0), count = get_global_size(0);
            numbers[id] += numbers[id + count];
            if (id == 0 && count > 1)
                enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(count / 2), ^{ fold(numbers, queue); });
        }
        kernel void add_up(global int *numbers, queue_t queue) { fold(numbers, queue); })", session.language());
    cl::DeviceCommandQueue on_device(session.context, session.device);
    std::vector<cl_int> numbers(1024);
    std::iota(numbers.begin(), numbers.end(), 1);
    cl::Buffer buffer(session.context, numbers.begin(), numbers.end(), false);
    const cl::EnqueueArgs half(session.queue, cl::NDRange(512));
    cl::KernelFunctor<cl::Buffer, cl::DeviceCommandQueue>(program, "add_up")(half, buffer, on_device);
    cl::copy(session.queue, buffer, numbers.begin(), numbers.end());
    return numbers[0] == 1024 * 1025 / 2;
}

const std::pair<const char *, bool (*)(Session &)> PARTS[] = {
    {"cl::BufferGL", gl_buffer},
    {"cl::BufferRenderGL", gl_renderbuffer},
    {"cl::Pipe", packet_pipe},
    {"cl::DeviceCommandQueue", device_queue},
};

} // namespace

int main() {
    open_gl("egl");
    {
        Session session;
        for (const auto &[name, is_right] : PARTS) std::cout << name << (is_right(session) ? " right\n" : " WRONG\n");
    }
    close_gl();
}
