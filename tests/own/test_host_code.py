"""What is cut from a file when the compiler complains at `@`. A `!` before it marks an error of syntax."""

import re

import pytest

from lanediff.backends.frontend.host_code import Complaint, without_host_code


def cut(text, is_only_for_host=False):
    complaints = []
    while found := re.search("!?@", text):
        lines = text[: found.start()].split("\n")
        complaints.append(Complaint(len(lines), len(lines[-1]), found[0] == "!@", is_only_for_host))
        text = text[: found.start()] + text[found.end() :]
    result = without_host_code(text, complaints)
    assert result.count("\n") == text.count("\n")
    return " ".join(result.split())


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("int a; void @f() { g('}', \"};\"); /* } */ } int b;", "int a; int b;"),
        ("void f() { @g(1'000, '}'); } int b;", "void f() ; int b;"),
        ("struct T { public: @T(int x) : a{x}, b(x) { } int a, b; };", "struct T { public: int a, b; };"),
        ("namespace n { int @table[] = {1, 2}; }", "namespace n { }"),
        ('extern "C" { @Tensor f() { } }', 'extern "C" { }'),
        ("typedef struct { int a; } T; @T t; int b;", "typedef struct { int a; } T; int b;"),
        ("#define A {\nvoid @f() {\n#if A\ng();\n#endif\n}\nint b;", "#define A { #if A #endif int b;"),
        ("@REGISTER(k, cuda)\n\n__global__ void k() {}", "__global__ void k() {}"),
        ("@MODULE(name, m) { m.def(); } int b;", "int b;"),
        ("void f() { !@a; } void g() { b; } __device__ void h() {}", "void f() ; void g() ; __device__ void h() {}"),
    ],
)
def test_only_the_declaration_goes_and_lines_stay(text, kept):
    assert cut(text) == kept


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("struct Args { @Handle h; int n; };", "struct Args ;"),
        ("template <> struct Tile<float> : Base { static const int N = @M; };", "template <> struct Tile<float> ;"),
        ("constexpr Tile tile{@M};", ""),
        ("void f() { !@a; } constexpr int N = @1;", "void f() ; constexpr int N = 1;"),
    ],
)
def test_no_type_or_constant_is_left_with_another_meaning(text, kept):
    assert cut(text) == kept


@pytest.mark.parametrize(
    "text",
    [
        "__global__ void k(@Settings* s) {}",
        "__attribute__((device)) int f() { return @g(); }",
        "@BOUNDS(256)\n__global__ void k() {}",
        "template <> constexpr int width<float> = @M;",
        "void @f() { unclosed",
    ],
)
def test_what_a_kernel_may_need_stays(text):
    assert cut(text) == " ".join(text.replace("@", "").split())


def test_nvrtc_gets_a_constexpr_function_as_device_code():
    kept = "constexpr __host__ __device__ int f(int x) { return x; }"
    assert cut("constexpr int @f(int x) { return x; }", is_only_for_host=True) == kept
    assert cut("void @f() { constexpr int n = g(); }", is_only_for_host=True) == ""
