"""Options and sources that other drivers accept, though the specification does not promise them."""

import warnings

import numpy as np
import pyopencl as cl
import pytest
from kernels import build, build_log, run, value


@pytest.mark.parametrize(
    ("options", "expression", "expected"),
    [
        ("-DV='3 + 4'", "V", 7),
        ("-D V='(1<<3)' -DN='12'", "V + N", 20),
        ("-DT='unsigned int'", "(T)-1", 2**32 - 1),
        ("""-DS='"text"'""", "sizeof S + S[1]", 5 + ord("e")),
        ("-D C='a' -DD='\\n' -DP='(' -DE=C == 'a'", "C + D + P + (E)", ord("a") + 10 + ord("(") + 1),
    ],
)
def test_quoted_macros(queue, options, expression, expected):
    assert value(queue, f"a[0] = {expression};", options=options) == expected


def test_doubtful_quotes_are_named(queue):
    with pytest.raises(cl.RuntimeError, match=r"the quote \('\) in `-DV='3 \+ 4.*` is not closed"):
        build(queue, "", "-DV='3 + 4")
    assert "the quotes (') in `-D V='3'`" in build_log(queue, build(queue, "kernel void k() {}", "-DV='3'"))


def test_tuning_options_are_noted(queue):
    options = ["-cl-nv-maxrregcount=32", "-cl-intel-greater-than-4GB-buffer-required", "-O5", "-fno-bin-llvmir"]
    log = build_log(queue, build(queue, "kernel void k() {}", " ".join(["-Werror", *options])))
    assert all(f"`{option}` tunes another compiler" in log for option in options)


@pytest.mark.parametrize(
    ("before", "options"),
    [
        ("#include <v.h>", ""),
        ("#include <v.h>", "-I. -I other"),
        ("#include <in/v.h>", "-isystem 'my dir' -w"),
        ("", "-include v.h"),
        ("", "-I'my dir' -include in/v.h"),
    ],
)
def test_headers_are_found_and_watched(queue, tmp_path, monkeypatch, before, options):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my dir/in").mkdir(parents=True)
    (tmp_path / "other").mkdir()
    (tmp_path / "other/v.h").write_text("#error found too early")
    header = tmp_path / ("my dir/in/v.h" if "in/" in before + options else "v.h")
    for number in [5, 6]:
        header.write_text(f"#define V {number}\n")
        assert value(queue, "a[0] = V + __LINE__;", before, options) == number + 2


def test_a_folder_in_the_options_comes_before_the_working_folder(queue, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "first").mkdir()
    for number, header in enumerate(["v.h", "first/v.h"]):
        (tmp_path / header).write_text(f"#define V {number}\n")
        assert value(queue, "a[0] = V;", "#include <v.h>", "-isystem first") == number


@pytest.mark.parametrize(
    ("before", "body", "expected"),
    [
        ("const int table[] = {4, 5, 6};", "a[0] = table[a[2]];", 6),
        ("static const float half_of_it = .5f;", "static const int t[] = {8, 10}; a[0] = t[a[1]] * half_of_it;", 5),
        ("const int t[] = {4, 5}; int second(const int *p) { return p[1]; }", "a[0] = second(t);", 5),
        ("", "a[0] = ctz(a[8]) + get_global_linear_id();", 3),
        ("", "work_group_barrier(CLK_LOCAL_MEM_FENCE); a[0] = __OPENCL_C_VERSION__;", 120),
        ("long ctz(long x) { return 77; }", "int pipe = 2, asm = 4; a[0] = ctz(8) + pipe + asm;", 83),
        ("const int t[] = {4, 5}; long ctz(long x) { return 70; }", "a[0] = ctz(a[8]) + t[a[1]];", 75),
        ("const int t[] = {4, 5}; static int ctz(int x) { return 70; }", "a[0] = ctz(a[8]) + t[a[1]];", 75),
        ("", 'a[0] = 9; asm volatile("" ::: "memory");', 9),
        ("", 'int x = a[3]; typeof(a[0] + 0) y = a[4]; asm("" : "+r"(x), "+r"(y) : "r"(a[5])); a[0] = x * 10 + y;', 34),
        ("", 'long x, y = 2; __asm__ __volatile__(" " : "+m"(y), "=r"(x) : "1"(a[7])); a[0] = x + y;', 9),
        ("int absent(int); int unused(void) { return absent(1); }", "a[0] = 3;", 3),
        ("int absent(int);", "int off = 0; a[0] = off ? absent(1) : 3;", 3),
        ("int absent(int); int f(int mode) { return mode == 2 ? absent(1) : mode; }", "a[0] = f(1) + f(3);", 4),
    ],
)
def test_common_extensions(queue, before, body, expected):
    assert value(queue, body, before) == expected


@pytest.mark.parametrize(
    ("before", "body", "options", "message"),
    [
        ("const int t[] = {1};", "a[0] = t[0];", "-cl-std=CL1.2", "must reside in constant address space"),
        ("", "a[0] = ctz(a[1]) + misspelt;", "", r"(?s)identifier 'misspelt'.*\n1 error generated"),
        ("", 'asm("nop");', "", "inline assembly is not supported"),
        ("int absent(int);", "if (a[1]) a[0] = absent(1);", "", "`absent` is not defined"),
        ("int dot_rows(int, int);", "a[0] = dot_rows(1, 2);", "", "`dot_rows` is not defined"),
        ("int convert_rgb(int);", "a[0] = convert_rgb(1);", "", "`convert_rgb` is not defined"),
        ("", "a[0] = __builtin_readcyclecounter();", "", "llvm.readcyclecounter"),
    ],
)
def test_refusals_name_the_cause(queue, before, body, options, message):
    with pytest.raises(cl.RuntimeError, match=message):
        value(queue, body, before, options)


@pytest.mark.parametrize(
    ("library", "declaration"),
    [
        ("extern inline int f(void) { return 4; }", "int f(void);"),
        ("static int g(void) { return 4; } extern inline int f(void) { return g(); }", "int f(void);"),
        ("inline int f(void) { return 4; } extern inline int f(void);", "inline int f(void) { return 4; }"),
        ('inline int f(void) { return 4; } static void unused(void) { __asm__("nop"); }', "int f(void);"),
        ("extern inline int f(void) { return 4; }", "extern inline int f(void) { return 4; }"),
    ],
)
def test_inline_functions_link(queue, library, declaration):
    sources = [library, declaration + "kernel void k(global int *p) { *p = f(); }"]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = cl.link_program(queue.context, [cl.Program(queue.context, source).compile() for source in sources])
    result = np.zeros(1, np.int32)
    run(queue, program, result)
    assert result[0] == 4
