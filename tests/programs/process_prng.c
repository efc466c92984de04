// bcryptprimitives.dll, which Rust's standard library imports and Wine 8 lacks. Only the tests use it.
#include <windows.h>
#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE *bytes, SIZE_T count) {
    return RtlGenRandom(bytes, count);
}
