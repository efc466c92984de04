// The group functions that clang does not declare.
#define __CLINKER_FUNCTION __attribute__((overloadable, convergent))
#define __CLINKER_SCANS(group, T, how) \
    __CLINKER_FUNCTION T group##_reduce_##how(T), group##_scan_inclusive_##how(T), group##_scan_exclusive_##how(T);
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define __CLINKER_HALF(declare) declare(half)
#else
#define __CLINKER_HALF(declare)
#endif
#ifdef cl_khr_fp64
#define __CLINKER_DOUBLE(declare) declare(double)
#else
#define __CLINKER_DOUBLE(declare)
#endif

#if defined(cl_khr_work_group_uniform_arithmetic) && defined(__opencl_c_work_group_collective_functions)
#define __CLINKER_PRODUCT(T) __CLINKER_SCANS(work_group, T, mul)
#define __CLINKER_BITWISE(T) \
    __CLINKER_PRODUCT(T) __CLINKER_SCANS(work_group, T, and) __CLINKER_SCANS(work_group, T, or) __CLINKER_SCANS(work_group, T, xor)
__CLINKER_BITWISE(int) __CLINKER_BITWISE(uint) __CLINKER_BITWISE(long) __CLINKER_BITWISE(ulong)
__CLINKER_PRODUCT(float) __CLINKER_HALF(__CLINKER_PRODUCT) __CLINKER_DOUBLE(__CLINKER_PRODUCT)
__CLINKER_SCANS(work_group, int, logical_and)
__CLINKER_SCANS(work_group, int, logical_or)
__CLINKER_SCANS(work_group, int, logical_xor)
#endif

#ifdef cl_intel_subgroups
#define __CLINKER_SHUFFLES(T) \
    __CLINKER_FUNCTION T intel_sub_group_shuffle(T, uint), intel_sub_group_shuffle_xor(T, uint), \
        intel_sub_group_shuffle_down(T, T, uint), intel_sub_group_shuffle_up(T, T, uint);
#define __CLINKER_UP_TO_8(declare, T) declare(T) declare(T##2) declare(T##3) declare(T##4) declare(T##8)
#define __CLINKER_UP_TO_16(declare, T) __CLINKER_UP_TO_8(declare, T) declare(T##16)
#define __CLINKER_BROADCAST(T) __CLINKER_FUNCTION T intel_sub_group_broadcast(T, uint);
#define __CLINKER_NARROW(T) \
    __CLINKER_UP_TO_16(__CLINKER_SHUFFLES, T) __CLINKER_UP_TO_8(__CLINKER_BROADCAST, T) \
    __CLINKER_SCANS(intel_sub_group, T, add) __CLINKER_SCANS(intel_sub_group, T, min) __CLINKER_SCANS(intel_sub_group, T, max)
__CLINKER_UP_TO_16(__CLINKER_SHUFFLES, int)
__CLINKER_UP_TO_16(__CLINKER_SHUFFLES, uint)
__CLINKER_UP_TO_16(__CLINKER_SHUFFLES, float)
// The extension names only scalars of these, but programs such as CLBlast shuffle their vectors too.
#define __CLINKER_ALL_SHUFFLES(T) __CLINKER_UP_TO_16(__CLINKER_SHUFFLES, T)
__CLINKER_ALL_SHUFFLES(long) __CLINKER_ALL_SHUFFLES(ulong)
__CLINKER_HALF(__CLINKER_ALL_SHUFFLES) __CLINKER_DOUBLE(__CLINKER_ALL_SHUFFLES)
__CLINKER_NARROW(char) __CLINKER_NARROW(uchar) __CLINKER_NARROW(short) __CLINKER_NARROW(ushort)

#ifdef __IMAGE_SUPPORT__
#define __CLINKER_IMAGE_BLOCK(read, write, name, T) \
    __CLINKER_FUNCTION T intel_sub_group_block_read##name(read image2d_t, int2); \
    __CLINKER_FUNCTION void intel_sub_group_block_write##name(write image2d_t, int2, T);
#else
#define __CLINKER_IMAGE_BLOCK(read, write, name, T)
#endif
#ifdef __opencl_c_read_write_images
#define __CLINKER_READ_WRITE_BLOCK(name, T) __CLINKER_IMAGE_BLOCK(__read_write, __read_write, name, T)
#else
#define __CLINKER_READ_WRITE_BLOCK(name, T)
#endif
#define __CLINKER_BLOCK(name, Lane, T) \
    __CLINKER_FUNCTION T intel_sub_group_block_read##name(const __global Lane *); \
    __CLINKER_FUNCTION void intel_sub_group_block_write##name(__global Lane *, T); \
    __CLINKER_IMAGE_BLOCK(__read_only, __write_only, name, T) __CLINKER_READ_WRITE_BLOCK(name, T)
#define __CLINKER_BLOCKS(suffix, T) \
    __CLINKER_BLOCK(suffix, T, T) __CLINKER_BLOCK(suffix##2, T, T##2) \
    __CLINKER_BLOCK(suffix##4, T, T##4) __CLINKER_BLOCK(suffix##8, T, T##8)
__CLINKER_BLOCKS(, uint) __CLINKER_BLOCKS(_ui, uint) __CLINKER_BLOCKS(_ul, ulong)
__CLINKER_BLOCKS(_us, ushort) __CLINKER_BLOCK(_us16, ushort, ushort16)
__CLINKER_BLOCKS(_uc, uchar) __CLINKER_BLOCK(_uc16, uchar, uchar16)
#endif

#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : disable
#endif
