"""The memory of a random function, and the values and assignments over it.

Arithmetic is unsigned or cannot overflow, and indices are reduced, so nothing is undefined.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass

from . import marks

TYPES = ["uchar", "ushort", "uint", "ulong"]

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
uint folded(ulong x) { return x ^ x >> 32; }
Record changed(Record record, uint by) {
    if (by & 1) return record;
    record.halves[by % 3] += by;
    record.wide ^= record.word++;
    return record;
}
"""


@dataclass(frozen=True)
class Object:
    """Something that a function may declare. In `places` and `words`, `[#8]` stands for an index below 8."""

    declaration: str
    # A value that depends on all of it.
    digest: str
    places: tuple[str, ...]
    # Those of type uint, whose addresses may be taken.
    words: tuple[str, ...] = ()


def union(declaration: str, name: str) -> Object:
    views = tuple(f"{name}.{view}" for view in ["l[#2]", "i[#4]", "s[#8]", "c[#16]"])
    return Object(declaration, f"folded({name}.l[0] * 31 + {name}.l[1])", views, (f"{name}.i[#4]",))


def scalar(kind: str, at: int) -> Object:
    return Object(f"{kind} a_{kind} = in[gid + {at}] >> {at};", f"folded(a_{kind})", (f"a_{kind}",) * 2)


OBJECTS = {
    **{kind: scalar(kind, at) for at, kind in enumerate(TYPES)},
    "array": Object(
        "uint array[4] = {in[gid], gid, 3, 4};",
        "array[0] + array[1] * 3 + array[2] * 5 + array[3] * 7",
        ("array[#4]", "array[#4]", "((uchar *)array)[#16]", "((ushort *)(array + 1))[#6]"),
        ("array[#4]", "((uint *)((size_t)array + 4))[#3]"),
    ),
    "bits": union("Bits bits = ((global const Bits *)in)[gid + 64];", "bits"),
    "record": Object(
        "Record record = {1, in[gid], {2, 3, 4}, 5}, other = {0};",
        "record.tag + record.word + record.halves[0] + record.halves[1] * 3u + record.halves[2] * 5u"
        " + folded(record.wide ^ other.wide) + other.word",
        ("record.halves[#3]", "record.tag", "record.wide", "other.word", "*(uchar *)&record"),
        ("record.word",),
    ),
    "packed": Object("Packed packed = {6, 7, 8};", "packed.word + folded(packed.wide)", ("packed.word", "packed.wide")),
    "vector": Object(
        "uint4 vector = vload4(gid, in + 3);",
        "vector.x + vector.y * 3 + vector.z * 5 + vector.w * 7",
        ("vector.x", "vector.w"),
    ),
    "pointer": Object("uint cell = 9, *pointer = &cell;", "cell + *pointer * 3", ("*pointer",), ("cell", "*pointer")),
    "cursors": Object(
        "uint small[2] = {1, 2}; Cursor cursors[2] = {{small, 1}, {small + 1, 2}};",
        "small[0] + small[1] * 3 + cursors[1].step",
        ("small[0]",),
        ("small[#2]",),
    ),
}
# Only a kernel has these.
SHARED_OBJECTS = {
    "shared": union("local Bits shared[16]; shared[lid].v = gid;", "shared[lid]"),
    "mine": union("global Bits *mine = (global Bits *)out + gid;", "(*mine)"),
}
UNIONS = {"bits": "bits", "shared": "shared[lid]", "mine": "(*mine)"}
# Every function has these.
BASE = Object("uint x = in[gid], y = gid;", "x * 7 + y", ("x", "y", "x", "y"))


class Data:
    """Each function keeps to a few kinds of object, so that their combinations come up often and compile quickly."""

    def __init__(self, chance: random.Random, offered: dict[str, Object], callees: list[str]):
        self.random = chance
        self.callees = callees
        names = chance.sample(sorted(offered), chance.choice([0, 1, 1, 2, 2, 3, 5]))
        self.objects = {"base": BASE} | {name: offered[name] for name in names}

    def choose(self, *makers: Callable[[], str]) -> str:
        return self.random.choice(makers)()

    def declarations(self) -> str:
        return "".join(f"{each.declaration}\n" for each in self.objects.values())

    def digests(self) -> list[str]:
        return [marks.value(f"(uint)({each.digest})") for each in self.objects.values()]

    def index(self, count: int, depth: int) -> str:
        return str(self.random.randrange(count)) if self.random.random() < 0.6 else f"{self.value(depth)} % {count}"

    def indexed(self, pattern: str, depth: int) -> str:
        before, mark, count = pattern.partition("[#")
        return f"{before}[{self.index(int(count[:-1]), depth)}]" if mark else pattern

    def place(self, depth: int) -> str:
        places = [place for each in self.objects.values() for place in each.places]
        return self.indexed(self.random.choice(places), depth)

    def word_address(self) -> str:
        words = ["y", *(word for each in self.objects.values() for word in each.words)]
        return f"(uint *)&{self.indexed(self.random.choice(words), 0)}"

    def value(self, depth: int) -> str:
        """An expression of type uint or ulong, without side effects."""
        if depth <= 0:
            constant = self.random.choice([0, 1, 2, 31, 255, 0x8000, 0xFFFFFFFF, self.random.getrandbits(32)])
            return self.random.choice([f"{constant}u", "gid", "x", "x", "y"])
        a, b = self.value(depth - 1), self.value(self.random.randrange(depth))
        kind = self.random.choice(TYPES + [name[1:] for name in TYPES])
        function = self.random.choice(["min", "max", "add_sat", "sub_sat", "hadd", "mul_hi", "rotate", "abs_diff"])
        wide = "(ulong)" if "long" in kind else "(uint)"
        text = self.choose(
            *[lambda: f"(0u + {self.place(depth - 1)})"] * 4,
            *[lambda: f"({a} {self.random.choice('+-*&|^')} {b})"] * 3,
            lambda: f"({a} {self.random.choice(['<<', '>>'])} ({b} & 31))",
            lambda: f"({a} {self.random.choice('/%')} ({b} | 1))",
            lambda: f"{wide}(({kind}){a} {self.random.choice('/%')} ({kind})({b} % 100 + 2))",
            lambda: f"{wide}(({kind}){a} >> ({b} & 7))",
            lambda: f"{wide}{function}(({kind}){a}, ({kind}){b})",
            lambda: f"{wide}convert_{kind}_sat((int){a})",
            lambda: f"({self.condition(depth - 1)} ? {a} : {b})",
            lambda: self.random.choice([f"tables[{a} & 1]", "primes"]) + f"[{self.index(8, depth - 1)}]",
            lambda: f"in[{a} & 1023]",
        )
        return marks.value(text)

    def condition(self, depth: int) -> str:
        return self.choose(
            lambda: f"({self.value(depth)} & {1 << self.random.randrange(8)})",
            lambda: f"((short){self.value(depth)} < (short){self.value(depth)})",
            lambda: f"({self.value(depth)} % 3 == 1)",
            lambda: f"({self.condition(0)} {self.random.choice(['&&', '||'])} !{self.condition(0)})",
        )

    def action(self) -> str:
        has = self.objects.keys()
        unions = [text for name, text in UNIONS.items() if name in has]
        actions = [
            *[(True, lambda: f"{self.place(1)} {self.random.choice(['=', '+=', '^='])} {self.value(2)};")] * 5,
            (True, lambda: f"bump({self.word_address()}, {self.value(1)});"),
            (self.callees, lambda: f"x += {self.callees.pop()}(in, gid, {self.word_address()}, {self.value(1)});"),
            (
                "pointer" in has,
                lambda: f"pointer = {self.condition(0)} ? {self.word_address()} : {self.word_address()};",
            ),
            ("cursors" in has, lambda: f"cursors[{self.index(2, 0)}].target = {self.word_address()};"),
            ("cursors" in has, lambda: f"advance(&cursors[{self.index(2, 0)}]);"),
            ("record" in has, lambda: f"other = changed(record, {self.value(1)}); record = changed(other, y);"),
            (len(unions) > 1, lambda: "{} = {};".format(*self.random.sample(unions, 2))),
            (unions and "vector" in has, lambda: f"vector = vector.wxzy + {self.random.choice(unions)}.v;"),
            (
                unions,
                lambda: "{0}.v = {0}.v > x ? y : as_uint4(as_uchar16({0}.v).s123456789abcdef0);".format(unions[0]),
            ),
            ("mine" in has, lambda: f"atomic_add(out + 768 + {self.index(4, 1)}, (uint){self.value(1)});"),
        ]
        return marks.statement(self.choose(*(make for applies, make in actions if applies)))
