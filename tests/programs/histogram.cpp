// A histogram through the C++ bindings: separate compilation, binaries, local memory, atomics, events and maps.
#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_TARGET_OPENCL_VERSION 300
#include <CL/opencl.hpp>
#include <algorithm>
#include <iostream>
#include <random>
#include <vector>

constexpr cl_uint BINS = 64;

const char *const LIBRARY = "uint bin_of(uchar value, uint bins) { return value * bins / 256; }";

const char *const KERNEL = R"(
uint bin_of(uchar value, uint bins);

kernel void histogram(global const uchar *values, global uint *totals, local uint *counts, uint bins) {
    for (uint i = get_local_id(0); i < bins; i += get_local_size(0)) counts[i] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&counts[bin_of(values[get_global_id(0)], bins)]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = get_local_id(0); i < bins; i += get_local_size(0)) atomic_add(&totals[i], counts[i]);
})";

int main() try {
    std::vector<cl_uchar> values(1 << 16);
    std::vector<cl_uint> expected(BINS);
    std::mt19937 random;
    for (auto &value : values) expected[(value = random() % 251) * BINS / 256]++;

    cl::Program library(LIBRARY), unlinked(KERNEL);
    library.compile();
    unlinked.compile();
    cl::Program linked = cl::linkProgram(library, unlinked);
    cl::Program program(cl::Context::getDefault(), linked.getInfo<CL_PROGRAM_DEVICES>(),
                        linked.getInfo<CL_PROGRAM_BINARIES>());
    program.build();

    cl::CommandQueue queue(cl::QueueProperties::Profiling);
    cl::Buffer input(values.begin(), values.end(), true), totals(CL_MEM_READ_WRITE, BINS * sizeof(cl_uint));
    cl::UserEvent gate(cl::Context::getDefault());
    queue.enqueueFillBuffer(totals, cl_uint{0}, 0, BINS * sizeof(cl_uint));
    cl::KernelFunctor<cl::Buffer, cl::Buffer, cl::LocalSpaceArg, cl_uint> histogram(program, "histogram");
    cl::Event done = histogram(cl::EnqueueArgs(queue, gate, values.size(), 128), input, totals,
                               cl::Local(BINS * sizeof(cl_uint)), BINS);
    gate.setStatus(CL_COMPLETE);

    auto *counts = static_cast<cl_uint *>(queue.enqueueMapBuffer(totals, CL_TRUE, CL_MAP_READ, 0, BINS * sizeof(cl_uint)));
    bool right = std::equal(expected.begin(), expected.end(), counts);
    queue.enqueueUnmapMemObject(totals, counts);
    queue.finish();
    bool timed = done.getProfilingInfo<CL_PROFILING_COMMAND_START>() < done.getProfilingInfo<CL_PROFILING_COMMAND_END>();
    std::cout << "counts " << (right ? "right" : "wrong") << ", times " << (timed ? "right" : "wrong") << '\n';
} catch (const cl::Error &error) {
    std::cerr << error.what() << " returned " << error.err() << '\n';
    return 1;
}
