// For programs that stop at the first thing that is wrong, and name its line.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(holds) do { if (!(holds)) printf("%s:%d: not %s\n", __FILE__, __LINE__, #holds), exit(1); } while (0)
#define OK(call) CHECK((call) == 0)
// A call whose last argument is `&status`.
#define REFUSED(call, code) CHECK(!(call) && status == (code))

#define QUOTED(text) #text
#define TEXT_OF(macro) QUOTED(macro)
#define PASTED(a, b, c) a##b##c
#define JOINED(a, b, c) PASTED(a, b, c)

#ifdef CL_SUCCESS
#define EXTENSION(name) ((JOINED(name, _fn, ))clGetExtensionFunctionAddressForPlatform(platform, TEXT_OF(name)))

static cl_int status;
static cl_platform_id platform;

static inline int lists(cl_device_id device, const char *extension) {
    static char all[1 << 14];
    OK(clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, sizeof all, all, NULL));
    return strstr(all, extension) != NULL;
}
#endif
