// Makes clang emit every kind of type, constant and instruction that the converter knows.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

typedef struct { char a; int b; float3 v; } Padded;
typedef struct __attribute__((packed)) { char a; long b; } Packed;
typedef union { int i; char c[7]; } Union;

constant sampler_t nearest = CLK_FILTER_NEAREST | CLK_ADDRESS_CLAMP;
extern global int late;
global int *global early[] = {&late, &late + 1};
global int late = 3;
constant Union bytes = {.c = {1, '"', '\\', '@'}};
constant half halves[] = {1.5, -INFINITY, NAN};
constant float floats[] = {1.1f, 0, NAN, -INFINITY, 0x1p-149f, FLT_MAX};
extern constant int elsewhere;

inline int increment(int x) { return x + 1; }
static Padded by_value(Padded s) { s.a++; return s; }
int größe(void) { return 1; }

__attribute__((reqd_work_group_size(1, 2, 3), vec_type_hint(uint4), work_group_size_hint(2, 2, 2)))
kernel void everything(global const int *restrict p, Padded s, read_only image2d_t image, write_only image3d_t volume,
                       read_write image1d_buffer_t texels, sampler_t sampler, volatile local float *shared,
                       global Packed *packed) {
    local int table[4];
    int zeros[5] = {0}, three[3] = {1, 2, 3};
    bool both = p[0] && p[1];
    event_t copied = async_work_group_copy(table, p, 4, 0);
    wait_group_events(1, &copied);
#pragma unroll 4
    for (int i = 0; i < p[0]; i++) table[i] = increment(i) / both;
#pragma unroll
    do s = by_value(s); while (s.a);
#pragma nounroll
    while (zeros[0]++ < p[2]) if (three[1]) continue;

    float4 f = read_imagef(image, nearest, (int2)(0));
    f.xy = f.zw * f.xx + 1.0f;
    int4 mask = f > 0.0f ? 1 : 2;
    mask = !mask;
    mask[p[3]] = mask[p[4]];
    s.v = -f.xyz / as_float4(mask).w;
    printf("a\n%v4hlf %s %f %d", f, "x", f.x, s.a);
    switch (packed->b) {
    case 1: case -2: shared[1] = both; break;
    default: goto second;
    }
first:
    if (__builtin_expect(p[5], 0) || __builtin_constant_p(p[5])) return;
second:
    if (p[6] ? f.x != f.y : p[7] < 3u) goto first;

    int *anywhere = &zeros[1];
    global int *in_global = to_global(anywhere);
    shared[2] = (anywhere - zeros) + (in_global == NULL) + (in_global < p) + table[2] + elsewhere + *early[1];
    global int *pointers[2] = {in_global, &late};
    shared[3] = **(pointers + p[8]);
    __builtin_assume(zeros[0]);
    atomic_fetch_add((atomic_int *)anywhere, größe());
    __sync_fetch_and_add(in_global, __sync_bool_compare_and_swap(in_global, 1, 2));
    __sync_synchronize();
}

kernel void no_arguments(void) {}
