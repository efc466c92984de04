typedef union { ulong l[2]; uint i[4]; ushort s[8]; uchar c[16]; uint4 v; } Bits;
typedef struct { uchar tag; uint word; ushort halves[3]; ulong wide; } Record;
typedef struct __attribute__((packed)) { uchar tag; uint word; ulong wide; } Packed;
typedef struct { uint *target; uint step; } Cursor;
constant uint primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};
constant uint squares[8] = {0, 1, 4, 9, 16, 25, 36, 49};
constant uint *constant tables[2] = {primes, squares};
void bump(uint *p, uint by) { *p = *p * 5 + by; }
void advance(Cursor *cursor) { bump(cursor->target, cursor->step++); }
uint folded(ulong x) { return x ^ x >> 32; }
Record changed(Record r, uint by) { if (by & 1) return r; r.halves[by % 3] += by; r.wide ^= r.word++; return r; }
