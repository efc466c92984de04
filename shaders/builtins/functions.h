// Defines the whole library for the width BITS.

#if BITS == 32
#define F(name) name##_f32
#define BY_WIDTH(narrow, wide) ((float)(narrow))
#define real float
#define pair float2
#define real4 float4
#define signed_bits int
#define unsigned_bits uint
#define FRACTION_BITS 23
#define BIAS 127
#define SMALLEST_NORMAL FLT_MIN
// Adding this rounds a small number to an integer, which the low bits of the sum then hold.
#define ROUNDER 0x1.8p23f
#else
#define F(name) name##_f64
#define BY_WIDTH(narrow, wide) ((double)(wide))
#define real double
#define pair double2
#define real4 double4
#define signed_bits long
#define unsigned_bits ulong
#define FRACTION_BITS 52
#define BIAS 1023
#define SMALLEST_NORMAL DBL_MIN
#define ROUNDER 0x1.8p52
#endif
#define SIGN_BIT ((unsigned_bits)1 << (BITS - 1))
#define FRACTION_MASK (((unsigned_bits)1 << FRACTION_BITS) - 1)

#include "coefficients.h"
#include "support.h"

#include "representation.h"
#include "soft_fma.h"
#include "division.h"
#include "remainder.h"
#include "exponential.h"
#include "logarithm.h"
#include "power.h"
#include "trigonometric.h"
#include "inverse_trigonometric.h"
#include "hyperbolic.h"
#include "special.h"
#include "geometric.h"

#undef F
#undef BY_WIDTH
#undef real
#undef pair
#undef real4
#undef signed_bits
#undef unsigned_bits
#undef FRACTION_BITS
#undef BIAS
#undef SMALLEST_NORMAL
#undef ROUNDER
