"""C++ for OpenCL."""

import numpy as np
import pyopencl as cl
import pytest
from kernels import build, build_log, run, value

VERSIONS = ["-cl-std=CLC++1.0", "-cl-std=CLC++2021"]

# What comes before the kernel, its body, and what that leaves in `a[0]`, where `a[i]` starts as `i`.
CASES = {
    "templates": (
        """template <int N> struct Power { static constexpr long of_two = 2 * Power<N - 1>::of_two; };
        template <> struct Power<0> { static constexpr long of_two = 1; };
        template <class... T> auto sum(T... x) { return (x + ...); }""",
        "a[0] = sum(a[1], a[2], Power<10>::of_two, 0.5f) * 2;",
        2055,
    ),
    "references": (
        "template <class T> void swap(T &x, T &y) { auto old = x; x = y; y = old; }",
        """local long l; l = 7; long p = 9;
        swap<generic long>(l, p); swap<generic long>(p, a[3]); a[0] = l * 100 + p * 10 + a[3];""",
        937,
    ),
    "lambdas": (
        """template <class F> void thrice(F f) { for (int i = 1; i <= 3; i++) f(i); }
        struct Sum { long n = 0; void add(long &x) { thrice([&, this](auto i) { n += i * x++; }); } };""",
        """Sum s; s.add(a[4]); global long &g = a[5]; long k = 2;
        auto count = [k, &g]() mutable { return k++ + g++; }; count(); a[0] = s.n * 1000 + count() * 10 + a[4] + a[5];""",
        32104,
    ),
    "inheritance": (
        """struct A { char x; A(char v) : x(v) {} }; struct B { long y = 20; long twice() const { return 2 * y; } };
        struct Empty {}; struct C : Empty, A, B { using A::A; C operator+(const C &c) const { return C(x + c.x); } };""",
        "C c = C(a[1]) + C(a[2]); B *b = &c; b->y++; a[0] = static_cast<C *>(b)->x + c.twice();",
        45,
    ),
    "virtual bases": (
        """struct Base { long n = 1; }; struct Left : virtual Base { long l = 20; }; struct Right : virtual Base { long r = 300; };
        struct Both : Left, Right {} both; long bump(Right &right) { return ++right.n + right.r; }""",
        "Both own; Right alone; a[0] = bump(both) + bump(own) + bump(alone) + static_cast<Left &>(both).n + own.l;",
        928,
    ),
    "destructors": (
        "struct Mark { global long *to; int n; ~Mark() { *to = *to * 10 + n; } };",
        "Mark m[2] = {{a, 1}, {a, 2}}; for (int i = 3;; i++) { Mark n{a, i}; if (i == a[4]) break; }",
        3421,
    ),
    "constructors in order": (
        """long trail; struct Step { long before; Step(int n) : before(trail) { trail = trail * 10 + n; } };
        Step second(2), more[2] = {3, 4}; __attribute__((init_priority(200))) Step first(1);
        const long &copy = trail + more[1].before; const Step last(5);""",
        "a[0] = trail * 100000 + copy + last.before;",
        12345 * 100000 + 1234 + 123 + 1234,
    ),
    "results that are constructed in place": (
        """struct Self { Self *at; long n; Self(long v) : at(this), n(v) {} Self(const Self &s) : at(this), n(-1) {} };
        Self make(long n) { Self s(n); auto add = [&] { s.n++; }; add(); return s; }
        struct Holder { Self s; Holder() : s(make(2)) {} }; Self one = make(1); Holder two;
        struct Plain { long x[4]; }; Plain plain(long n) { return {{n, 0, 0, n}}; } Plain three = plain(4);
        long last(Plain p) { return p.x[3]++; }
        void *operator new(size_t, void *place) { return place; }""",
        """Self *four = new (a + 8) Self(make(4)); last(three);
        a[0] = one.at->n * 1000 + two.s.at->n * 100 + last(three) * 10 + (four->at == four ? a[9] : 0);""",
        2345,
    ),
    "built-ins with pointers": (
        "",
        """float whole, part = fract(a[5] / 2.0f, &whole); int list[4] = {1, 2, 3, 4}; local long copy[2];
        event_t copied = async_work_group_copy(copy, a + 6, 2, 0); wait_group_events(1, &copied);
        a[0] = whole * 1000 + part * 200 + vload2(a[1], list).y * 10 + copy[1] * (to_private((int *)list) != nullptr);""",
        2147,
    ),
    "static members": (
        """int made; int next() { return ++made; } template <class T> struct Id { static inline int n = next(); };
        struct K { int n; constexpr K(int v) constant : n(v) {} }; constant K table[] = {{5}, {6}};""",
        "a[0] = Id<int>::n + Id<float>::n + Id<int>::n * 0 + 10 * made + 100 * table[a[1]].n;",
        623,
    ),
    "the rest of C++17": (
        """namespace n { enum class E : char { x = 3 }; struct P { int i; float4 f; }; P make() { return {2, 4.0f}; } }
        void *operator new(size_t, void *place) { return place; }""",
        """auto [i, f] = n::make(); int n::P::*member = &n::P::i; int list[] = {1, 2, 3}; long total = 0;
        for (auto &x : list) total += x;
        if constexpr (sizeof(n::E) == 1) total += int(n::E::x);
        auto *p = new (a + 8) n::P{i, fmax(f, 5.0f)}; a[0] = total * 100 + p->*member * 10 + long(p->f.w);""",
        925,
    ),
}


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("case", CASES)
def test_the_language(queue, case, version):
    before, body, expected = CASES[case]
    assert value(queue, body, before, version) == expected


@pytest.mark.parametrize(("name", "number"), [("CLC++", 100), ("clc++1.0", 100), ("CLC++2021", 202100)])
def test_the_version_macro(queue, name, number):
    assert value(queue, "a[0] = __OPENCL_CPP_VERSION__;", options=f"-cl-std={name}") == number


@pytest.mark.parametrize("version", VERSIONS)
def test_a_static_in_a_function_is_constructed_by_one_work_item(queue, version):
    source = """
        struct Counter {
            int start, n;
            Counter(global int *made) : start(1000), n(0) {
                for (int i = 0; i < made[1]; i++) start += made[2];
                atomic_inc(made);
            }
        };
        inline int ticket(global int *made) {
            static Counter counter(made);
            return counter.start + atomic_inc((global int *)&counter.n);
        }
        kernel void k(global int *made, global int *tickets) { tickets[get_global_id(0)] = ticket(made); }"""
    program, made = build(queue, source, version), np.array([0, 5000, 1], np.int32)
    for first in [6000, 6000 + 4096]:
        tickets = np.zeros(4096, np.int32)
        run(queue, program, made, tickets, items=4096, group=64)
        assert made[0] == 1 and sorted(tickets) == list(range(first, first + 4096))


def test_classes_are_arguments(queue):
    source = """template <class A, class B> struct Pair { A a; B b; A sum() const { return a + b; } };
        template struct Pair<int, int>;
        struct Plain { int a; short b; int sum() const { return a + b; } };
        kernel void k(Plain plain, global Pair<int, int> *pair, int n) { pair->a = plain.sum() + pair->sum() + n; }"""
    program, out = build(queue, source, "-cl-std=CLC++2021 -cl-kernel-arg-info"), np.ones(2, np.int32)
    run(queue, program, np.array((30, 6), np.dtype("i4, i2", align=True))[()], out, np.int32(4))
    names = [cl.Kernel(program, "k").get_arg_info(index, cl.kernel_arg_info.TYPE_NAME) for index in range(3)]
    assert (out[0], names) == (42, ["Plain", "Pair<int, int>*", "int"])


def test_the_log_names_what_is_left_out(queue):
    source = "struct S { ~S() {} } s[2]; kernel void k() {}"
    assert "destructors of program-scope" in build_log(queue, build(queue, source, "-cl-std=CLC++2021 -Werror"))
    with pytest.raises(cl.RuntimeError, match="virtual functions are not supported"):
        build(queue, "struct S { virtual void f(); };", "-cl-std=CLC++2021")
