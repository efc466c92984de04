#if __clang_major__ < 16
#error Clinker needs clang 16 or later
#endif
#define __SPIRV__ 1

// Clang's own is not the constant expression that the specification demands.
#undef NAN
#define NAN __builtin_nanf("0x3fffff")

// Clang crashes on its own null handles.
#if defined(__OPENCL_CPP_VERSION__) || __OPENCL_C_VERSION__ >= 200
#undef CLK_NULL_RESERVE_ID
#undef CLK_NULL_EVENT
#undef CLK_NULL_QUEUE
#ifdef __opencl_c_pipes
reserve_id_t __clinker_null_reserve_id(void);
#define CLK_NULL_RESERVE_ID (__clinker_null_reserve_id())
#endif
#ifdef __opencl_c_device_enqueue
clk_event_t __clinker_null_event(void);
queue_t __clinker_null_queue(void);
#define CLK_NULL_EVENT (__clinker_null_event())
#define CLK_NULL_QUEUE (__clinker_null_queue())
#endif
#endif

// Clang does not declare these.
#ifdef cl_khr_extended_async_copies
#define __CLINKER_COPIES(__to, __from) \
    event_t __attribute__((overloadable)) async_work_group_copy_2D2D( \
        __to void *, size_t, const __from void *, size_t, size_t, size_t, size_t, size_t, size_t, event_t); \
    event_t __attribute__((overloadable)) async_work_group_copy_3D3D( \
        __to void *, size_t, const __from void *, size_t, size_t, size_t, size_t, size_t, size_t, size_t, size_t, \
        size_t, event_t);
__CLINKER_COPIES(__local, __global)
__CLINKER_COPIES(__global, __local)
#undef __CLINKER_COPIES
#endif

// Older versions lack these.
#if __OPENCL_C_VERSION__ >= 300 && !defined(CLK_UNORM_INT_101010_2)
#define CLK_UNORM_INT_101010_2 0x10E0
#endif
#if __clang_major__ < 19
#define __CLINKER_CLOCKS(__scope) \
    ulong __attribute__((overloadable)) clock_read_##__scope(void); \
    uint2 __attribute__((overloadable)) clock_read_hilo_##__scope(void);
#ifdef __opencl_c_kernel_clock_scope_device
__CLINKER_CLOCKS(device)
#endif
#ifdef __opencl_c_kernel_clock_scope_work_group
__CLINKER_CLOCKS(work_group)
#endif
#ifdef __opencl_c_kernel_clock_scope_sub_group
__CLINKER_CLOCKS(sub_group)
#endif
#undef __CLINKER_CLOCKS
#endif
