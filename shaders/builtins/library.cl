// The maths built-ins, as scalar functions NAME_f32 and NAME_f64 that the translator inlines for each lane.
//
// They are written once, for the type `real`, and built from the translator's primitives. The float versions use no
// double, and treat a denormal as zero wherever that is cheaper. `fma` is used where the single rounding matters and
// `mad` elsewhere, since `fma` may be software. The `/` operator itself calls this library, so it never appears here.

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL FP_CONTRACT OFF

#define HELPER static __attribute__((overloadable))

// The Vulkan instructions, which need be no more accurate than their float versions.
double __clinker_divide_f64(double, double);
double __clinker_sqrt_f64(double);
double __clinker_rsqrt_f64(double);
// A constant: whether the first two are known to round correctly.
int __clinker_exact_hardware_f64(void);
// A constant: whether native_exp2 is known to be within 2.25 ULP.
int __clinker_accurate_exp2(void);
// A constant: whether native_sqrt is known to be within 3 ULP.
int __clinker_accurate_sqrt(void);

#define BITS 32
#include "functions.h"
#undef BITS
#define BITS 64
#include "functions.h"

// The other half functions are the float ones, rounded.

half nan_f16(ushort code) {
    return as_half((ushort)(code | 0x7e00));
}

half nextafter_f16(half x, half y) {
    float from = x, to = y;
    int bits = as_ushort(x);
    int step = select(-1, 1, (from < to) == (from > 0));
    int next = select(bits + step, (as_ushort(y) & 0x8000) | 1, from == 0);
    next = select(next, (int)as_ushort(y), from == to);
    return as_half((ushort)select(next, 0x7e00, isunordered(from, to)));
}

half fract_f16(half x, private half *whole) {
    float wide_whole;
    float fraction = fract_f32(x, &wide_whole);
    *whole = wide_whole;
    return select(fraction, 0x1.ffcp-1f, fraction > 0x1.ffcp-1f);
}
