// Lets the static libraries of Debian and Ubuntu be linked into libdataops_core.so.
//
// They are compiled with -fPIE rather than -fPIC, so their code expects every variable to be in the
// file that it is linked into. The only one that is not is the C library's `stderr`. The linker's
// --wrap=stderr sends them to this copy of the pointer.
#include <cstdio>

extern "C" {
extern FILE* __real_stderr;
__attribute__((visibility("hidden"))) FILE* __wrap_stderr = __real_stderr;
}
