"""The statements of a random function. Every loop is counted or spends fuel, so each function ends."""

import itertools
from dataclasses import dataclass, replace

from . import marks
from .data import Data

# Past the 80 levels that lavapipe nests, and past each threshold of the translator.
SIZES = [3, 4, 5, 7, 9, 12, 15, 17, 20, 26, 34, 50, 85, 100, 130, 300]
SIZE_WEIGHTS = [20, 20, 20, 20, 20, 20, 16, 16, 12, 12, 8, 3, 5, 3, 1, 0.2]


@dataclass(frozen=True)
class Exits:
    """The ways out of the place where a statement stands."""

    labels: tuple[str, ...] = ()
    jumps: tuple[str, ...] = ()

    def within(self, *jumps: str) -> "Exits":
        return replace(self, jumps=(*self.jumps, *jumps))


class Flow:
    def __init__(self, data: Data):
        self.data, self.random, self.choose = data, data.random, data.choose
        self.numbers = itertools.count()
        # How many more wide or deep shapes the function may have.
        self.large_shapes = self.random.choice([0, 1, 1, 1, 1, 1, 2])
        # A driver takes far longer to compile a store than a sum.
        self.share_of_stores = self.random.choice([0, 0, 0.1, 0.1, 1])

    def name(self, stem: str) -> str:
        return f"{stem}{next(self.numbers)}"

    def statements(self, depth: int, exits: Exits) -> str:
        return "".join(self.statement(depth, exits) for _ in range(self.random.choice([1, 1, 1, 2, 2])))

    def statement(self, depth: int, exits: Exits) -> str:
        if self.large_shapes and self.random.random() < 0.25:
            return self.large_shape(exits)
        if depth <= 0 or self.random.random() < 0.25:
            return self.data.action()

        def body(*jumps: str) -> str:
            return f"{{\n{self.statements(depth - 1, exits.within(*jumps))}}}"

        def leave() -> str:
            gotos = [f"if (fuel && --fuel) goto {label};" for label in exits.labels]
            return f"if {test} {{ {self.data.action()} {self.random.choice([*gotos, *exits.jumps, ''])} }}"

        i, test, loop = self.name("i"), self.data.condition(1), ("break;", "continue;")
        text = self.choose(
            leave,
            leave,
            lambda: f"if {test} {body()}",
            lambda: f"if {test} {body()} else {body()}",
            lambda: f"for (uint {i} = {self.data.index(3, 1)}; {i} < 3; {i}++) {{ y += {i}; {body(*loop)} }}",
            lambda: f"do {body(*loop)} while (fuel && --fuel && {test});",
            lambda: self.switch([body("break;") for _ in range(3)]),
        )
        return marks.statement(text)

    def tangle(self, exits: Exits) -> str:
        """Labelled statements that jump among themselves, so that their loops have several entries."""
        exits = replace(exits, labels=tuple(self.name("label") for _ in range(self.random.randint(1, 3))))
        first = marks.statement(f"if {self.data.condition(1)} goto {self.random.choice(exits.labels)};")
        labelled = (marks.statement(f"{label}:;") + self.statements(2, exits) for label in exits.labels)
        return marks.statement(first + "".join(labelled))

    def selector(self, count: int) -> str:
        """Spreads the work-items over `count` arms, with a few left over."""
        return f"(in[(gid + {self.random.randrange(900)} + (y & 1))] >> 8) % {count + 1 + count // 8}"

    def switch(self, arms: list[str]) -> str:
        stride, first = self.random.choice([(1, 0), (1, 0), (3, -7), (0x01010101, 5)])
        kind = self.random.choice(["uint", "uint", "int", "ulong"])
        cases = [f"case ({kind})({at}u * {stride}u + {first}):" for at in range(len(arms) - 1)] + ["default:"]
        if self.random.random() < 0.5:
            self.random.shuffle(cases)
        falls = self.random.choice([0, 0, 0.2, 0.8])
        ends = ("" if self.random.random() < falls else "break;" for _ in arms)
        body = "".join(marks.statement(" ".join(parts)) for parts in zip(cases, arms, ends, strict=True))
        return f"switch (({kind})({self.selector(len(arms))} * {stride}u + {first})) {{\n{body}}}"

    def arm(self, number: int, exits: Exits) -> str:
        """Mostly a mere trace that it ran, which is too much work to be done without a branch."""
        if self.random.random() < 0.04:
            return self.statement(1, exits)
        if self.random.random() < self.share_of_stores:
            return self.random.choice([f"*trace = {number + 1};", f"*trace = x; x += {number + 1};"])
        return f"x = (x ^ x >> 3) * 5 + y + {number};"

    def large_shape(self, exits: Exits) -> str:
        self.large_shapes -= 1
        (count,) = self.random.choices(SIZES, SIZE_WEIGHTS)
        key, i, end = self.name("key"), self.name("i"), self.name("end")
        numbers, loop = range(count), exits.within("break;", "continue;")

        def row(exits: Exits, jumps: list[str]) -> str:
            jumps = self.random.sample(jumps, self.random.randint(1, min(2, len(jumps))))
            lines = (f"if ({key} == {at}) {{ {self.arm(at, exits)} {self.random.choice(jumps)} }}" for at in numbers)
            return "".join(map(marks.statement, lines))

        def switch(exits: Exits) -> str:
            return self.switch([self.arm(at, exits.within("break;")) for at in numbers])

        def chain() -> str:
            links = (marks.statement(f"if ({key} == {at}) {{ {self.arm(at, exits)} }} else") for at in numbers)
            return f"{''.join(links)} {{ y++; }}"

        def unrolled() -> str:
            hint = self.random.choice(["#pragma unroll", "#pragma unroll", "#pragma unroll 4", ""])
            leave = f"{{ *trace = {i}; {self.random.choice(loop.jumps)} }}"
            more, body = self.random.choice([("", f"if ({key} == {i}) {leave}"), (f" && {i} != {key}", "")])
            return (
                f"\n{hint}\nfor (uint {i} = 0; {i} < {count}{more}; {i}++) {{ {body} x += {i}; {self.arm(0, loop)} }}"
            )

        def machine() -> str:
            def state(at: int) -> str:
                yes, no = (self.random.choice([f"{end}_{self.random.randrange(count)}"] * 7 + [end]) for _ in "ab")
                test = f"if (!fuel || !--fuel) goto {end}; if (x >> {at % 16} & 1) goto {yes};"
                return f"{end}_{at}: x = x * 5 + {at};" + marks.statement(
                    test + self.random.choice(["", f"goto {no};"])
                )

            return f"{''.join(map(state, numbers))} {end}:;"

        def nest() -> str:
            # Clang's own limit is 256 brackets.
            text, kinds = self.arm(0, exits), self.random.choice(["i", "i", "iel", "e", "l"])
            for at in reversed(range(min(count, 100 if "l" not in kinds else 40))):
                opening, closing = {
                    "i": (f"if ({key} > {at}) {{ {self.arm(at, exits)}", "y += 3; }"),
                    "e": (f"if ({key} == {at}) {{ {self.arm(at, exits)} }} else {{", "x ^= y; }"),
                    "l": (f"do {{ x += {at};", f"}} while ({key} == {at} && fuel && --fuel % 3);"),
                }[self.random.choice(kinds)]
                text = marks.statement(f"{opening}\n{text}{closing}")
            return text

        text = self.choose(
            lambda: switch(exits),
            lambda: f"for (uint {i} = 0; {i} < 3; {i}++) {{ {switch(loop)} y += x; }}",
            chain,
            lambda: f"{row(exits, [*exits.jumps, f'goto {end};'])} y++; {end}:;",
            lambda: f"for (uint {i} = 0; {i} < 3; {i}++, {key}++) {{ {row(loop, list(loop.jumps))} y += x; }}",
            unrolled,
            machine,
            nest,
        )
        return marks.statement(f"{{ uint {key} = {self.selector(count)};\n{text} }}")
