// Squares the elements of a std::vector in place, with each kind of shared virtual memory.
#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_TARGET_OPENCL_VERSION 300
#include <CL/opencl.hpp>
#include <iostream>
#include <numeric>

template <typename Trait> long sum_of_squares(cl::Kernel &square) {
    std::vector<int, cl::SVMAllocator<int, Trait>> numbers;
    // Growing moves the elements to new allocations, and frees the old ones while they are mapped.
    for (int number = 1; number <= 1000; number++) numbers.push_back(number);
    cl::unmapSVM(numbers);
    square.setArg(0, numbers);
    cl::CommandQueue::getDefault().enqueueNDRangeKernel(square, cl::NullRange, numbers.size());
    cl::mapSVM(numbers);
    return std::accumulate(numbers.begin(), numbers.end(), 0L);
}

int main() {
    cl::Program program("kernel void square(global int *p) { p += get_global_id(0); *p *= *p; }");
    program.build("-cl-std=CL3.0");
    cl::Kernel square(program, "square");
    std::cout << sum_of_squares<cl::SVMTraitCoarse<>>(square) << "\n";
    std::cout << sum_of_squares<cl::SVMTraitFine<>>(square) << "\n";
}
