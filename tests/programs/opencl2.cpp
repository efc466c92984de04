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
    cl::CommandQueue queue{context};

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

const std::pair<const char *, bool (*)(Session &)> PARTS[] = {
    {"cl::BufferGL", gl_buffer},
    {"cl::BufferRenderGL", gl_renderbuffer},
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
