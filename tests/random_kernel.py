"""Prints a random, well-defined kernel that runs as those in cases/ do. Usage: random_kernel.py SEED [SIZE]."""

import random
import sys

TYPES = ["uchar", "ushort", "uint", "ulong"]
VARIABLES = [f"{kind}_{number}" for kind in TYPES for number in range(2)]

PRELUDE = """// options: -cl-std=CL3.0
typedef union { ulong l[2]; uint i[4]; ushort s[8]; uchar c[16]; uint4 v; } Bits;
typedef struct { uchar tag; uint word; ushort halves[3]; ulong wide; } Record;
typedef struct __attribute__((packed)) { uchar tag; uint word; ulong wide; } Packed;
typedef struct { uint *target; uint step; } Cursor;
constant uint primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};
constant uint squares[8] = {0, 1, 4, 9, 16, 25, 36, 49};
constant uint *constant tables[2] = {primes, squares};

void bump(uint *p, uint by) { *p = *p * 5 + by; }
void advance(Cursor *cursor) { bump(cursor->target, cursor->step++); }
Record changed(Record record, uint by) {
    if (by & 1) return record;
    record.halves[by % 3] += by;
    record.wide ^= record.word++;
    return record;
}

kernel void test(global uint *out, global const uint *in) {
    local Bits shared[16];
    uint gid = get_global_id(0), lid = get_local_id(0), fuel = 40, array[8], small[2] = {1, 2};
    global Bits *mine = (global Bits *)out + gid;
    for (int k = 0; k < 8; k++) array[k] = in[gid * 8 + k];
    Bits bits = ((global const Bits *)in)[gid + 64];
    Record record = {1, in[gid], {2, 3, 4}, 5}, other = {0};
    Packed packed = {6, 7, 8};
    uint4 vector = vload4(gid, in + 3);
    uint *pointer = array;
    Cursor cursors[2] = {{small, 1}, {&mine->i[1], 2}};
    shared[lid] = bits;
"""

EPILOGUE = """    global uint *sums = out + 256 + gid * 8;
    for (int k = 0; k < 8; k++) sums[0] = sums[0] * 31 + array[k] + small[k & 1];
    for (int k = 0; k < 4; k++) sums[1] = sums[1] * 31 + bits.i[k] + shared[lid].i[k] * 7;
    sums[2] = record.tag + record.word + record.halves[0] + record.halves[1] * 3 + record.halves[2] * 5;
    sums[3] = (uint)(record.wide ^ other.wide ^ packed.wide) + (uint)(packed.wide >> 32) + packed.word + other.word;
    sums[4] = vector.x + vector.y * 3 + vector.z * 5 + vector.w * 7;
    sums[5] = uchar_0 + uchar_1 * 257 + ushort_0 * 65537u + ushort_1 * 3u + *pointer;
    sums[6] = uint_0 ^ uint_1 * 3;
    sums[7] = (uint)(ulong_0 + ulong_1 * 3) ^ (uint)((ulong_0 ^ ulong_1) >> 32);
}"""


class Generator:
    """Arithmetic is unsigned, indices are masked, and every backward jump spends fuel, so nothing is undefined."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.names = 0

    def choose(self, *makers):
        return self.random.choice(makers)()

    def name(self, stem):
        self.names += 1
        return f"{stem}{self.names}"

    def index(self, count, depth):
        return self.random.randrange(count) if self.random.random() < 0.6 else f"{self.value(depth)} % {count}"

    def place(self, depth):
        union = self.random.choice(["bits.", "bits.", "shared[lid].", "mine->"])
        view, count = self.random.choice([("l", 2), ("i", 4), ("s", 8), ("c", 16)])
        return self.choose(
            lambda: self.random.choice(VARIABLES),
            lambda: self.random.choice(VARIABLES),
            lambda: f"{union}{view}[{self.index(count, depth)}]",
            lambda: f"array[{self.index(8, depth)}]",
            lambda: f"record.halves[{self.index(3, depth)}]",
            lambda: self.random.choice(["record.tag", "record.wide", "other.word", "packed.word", "packed.wide"]),
            lambda: self.random.choice(["vector.x", "vector.w", "*pointer", "small[0]"]),
        )

    def value(self, depth):
        """An expression of type uint or ulong, without side effects."""
        if depth <= 0:
            constant = self.random.choice([0, 1, 2, 31, 255, 0x8000, 0xFFFFFFFF, self.random.getrandbits(32)])
            return self.random.choice([f"{constant}u", "gid", f"(0u + {self.random.choice(VARIABLES)})"])
        x, y = self.value(depth - 1), self.value(self.random.randrange(depth))
        kind = self.random.choice(TYPES + [name[1:] for name in TYPES])
        function = self.random.choice(["min", "max", "add_sat", "sub_sat", "hadd", "mul_hi", "rotate", "abs_diff"])
        wide = "(ulong)" if "long" in kind else "(uint)"
        return self.choose(
            lambda: f"(0u + {self.place(depth - 1)})",
            lambda: f"(0u + {self.place(depth - 1)})",
            lambda: f"({x} {self.random.choice('+-*&|^')} {y})",
            lambda: f"({x} {self.random.choice(['<<', '>>'])} ({y} & 31))",
            lambda: f"({x} {self.random.choice('/%')} ({y} | 1))",
            lambda: f"{wide}(({kind}){x} {self.random.choice('/%')} ({kind})({y} % 100 + 2))",
            lambda: f"{wide}(({kind}){x} >> ({y} & 7))",
            lambda: f"{wide}{function}(({kind}){x}, ({kind}){y})",
            lambda: f"{wide}convert_{kind}_sat((int){x})",
            lambda: f"({self.condition(depth - 1)} ? {x} : {y})",
            lambda: f"tables[{x} & 1][{self.index(8, depth - 1)}]",
            lambda: f"primes[{self.index(8, depth - 1)}]",
            lambda: f"in[{x} & 1023]",
        )

    def condition(self, depth):
        return self.choose(
            lambda: f"({self.value(depth)} & {1 << self.random.randrange(8)})",
            lambda: f"((short){self.value(depth)} < (short){self.value(depth)})",
            lambda: f"({self.value(depth)} % 3 == 1)",
            lambda: f"({self.condition(0)} {self.random.choice(['&&', '||'])} !{self.condition(0)})",
        )

    def word_address(self):
        owner, count = self.random.choice([("array", 8), ("small", 2), ("shared[lid].i", 4), ("mine->i", 4)])
        return self.random.choice([f"(uint *)&{owner}[{self.index(count, 1)}]", "(uint *)&uint_0", "pointer"])

    def action(self):
        unions = ["bits", "shared[lid]", "*mine"]
        return self.choose(
            *[lambda: f"{self.place(1)} {self.random.choice(['=', '+=', '^='])} {self.value(3)};"] * 6,
            lambda: f"pointer = {self.condition(1)} ? {self.word_address()} : {self.word_address()};",
            lambda: f"bump({self.word_address()}, {self.value(1)});",
            lambda: f"cursors[{self.index(2, 1)}].target = {self.word_address()};",
            lambda: f"advance(&cursors[{self.index(2, 1)}]);",
            lambda: f"other = changed(record, {self.value(1)}); record = changed(other, {self.value(1)});",
            lambda: "{} = {};".format(*self.random.sample(unions, 2)),
            lambda: f"vector = vector.wxzy + ({self.random.choice(unions)}).v;",
            lambda: "bits.v = vector > bits.v ? vector : as_uint4(as_uchar16(bits.v).s123456789abcdef0);",
            lambda: f"atomic_add(out + 768 + {self.index(4, 1)}, (uint){self.value(1)});",
        )

    def statements(self, depth, labels, jumps=()):
        return " ".join(self.statement(depth, labels, jumps) for _ in range(self.random.randint(1, 3)))

    def statement(self, depth, labels, jumps):
        """`labels` are the targets of gotos; `jumps` are those of break and continue that are allowed here."""
        if depth <= 0:
            return self.action()

        def body(*more):
            return self.statements(depth - 1, labels, (*jumps, *more))

        def switch():
            cases = [f"case {case}:" for case in self.random.sample(range(6), 3)] + ["default:"]
            self.random.shuffle(cases)
            arms = [f"{case} {body('break')} {self.random.choice(['', 'break;', 'break;'])}" for case in cases]
            return f"switch ({self.value(1)} % 6) {{ {' '.join(arms)} }}"

        i = self.name("i")
        return self.choose(
            self.action,
            self.action,
            lambda: f"if {self.condition(1)} {{ {body()} }}",
            lambda: f"if {self.condition(1)} {{ {body()} }} else {{ {body()} }}",
            lambda: (
                f"for (uint {i} = {self.index(3, 1)}; {i} < 3; {i}++) {{ uint_1 += {i}; {body('break', 'continue')} }}"
            ),
            lambda: f"do {{ {body('break', 'continue')} }} while (fuel && --fuel && {self.condition(1)});",
            lambda: f"if ({self.condition(1)} && fuel && --fuel) goto {self.random.choice(labels)};",
            lambda: f"if {self.condition(1)} {self.random.choice(jumps)};" if jumps else self.action(),
            switch,
        )

    def tangle(self):
        """Labelled statements that jump among themselves, so that their loops have several entries."""
        labels = [self.name("label") for _ in range(self.random.randint(1, 4))]
        first = f"if {self.condition(1)} goto {self.random.choice(labels)};"
        return "\n".join(
            [first, *(f"{label}: {self.statements(self.random.randint(1, 3), labels)}" for label in labels)]
        )

    def phase(self):
        """All work-items reach the barriers, between which they only read each other's local memory."""
        exchange = f"""barrier(CLK_LOCAL_MEM_FENCE);
            uint_0 += shared[(lid + {self.random.randrange(16)}) % 16].c[uint_1 % 16];
            barrier(CLK_LOCAL_MEM_FENCE);"""
        rounds = self.name("round")
        return self.choose(
            self.tangle,
            lambda: f"{self.tangle()}\n{exchange}",
            lambda: (
                f"for (uint {rounds} = 0; {rounds} < 1 + get_group_id(0) % 3; {rounds}++) {{\n{self.tangle()}\n{exchange}\n}}"
            ),
        )

    def kernel(self, size):
        variables = [f"{name.split('_')[0]} {name} = in[gid + {at}] >> {at};" for at, name in enumerate(VARIABLES)]
        leave = f"if ({self.condition(1)} && gid % 5 == 0) return;"
        return "\n".join([PRELUDE, *variables, *(self.phase() for _ in range(size)), leave, EPILOGUE])


def kernel(seed, size=3):
    return Generator(seed).kernel(size)


if __name__ == "__main__":
    print(kernel(*map(int, sys.argv[1:])))
