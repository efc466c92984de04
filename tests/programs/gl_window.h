// Makes an OpenGL context current without showing anything, and gives the properties that name it to OpenCL.
#ifdef _WIN32
#include <windows.h>
#else
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/glx.h>
#endif
#include <CL/cl_gl.h>
#include <GL/gl.h>
#include <GL/glext.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(holds) \
    do { if (!(holds)) printf("%s:%d: not %s\n", __FILE__, __LINE__, #holds), exit(1); } while (0)

// A function from after OpenGL 1.1: GL(GENBUFFERS, GenBuffers)(1, &name).
#define GL(UPPER, name) ((PFNGL##UPPER##PROC)find_gl("gl" #name))

// The platform, the context, the display, and the end.
static cl_context_properties gl_properties[7] = {CL_CONTEXT_PLATFORM, 0, CL_GL_CONTEXT_KHR};

static void name_context(const void *context, cl_context_properties kind, const void *display) {
    cl_platform_id platform;
    CHECK(clGetPlatformIDs(1, &platform, NULL) == CL_SUCCESS && context);
    gl_properties[1] = (cl_context_properties)platform;
    gl_properties[3] = (cl_context_properties)context;
    gl_properties[4] = kind;
    gl_properties[5] = (cl_context_properties)display;
}

#ifdef _WIN32
static void *find_gl(const char *name) {
    return (void *)wglGetProcAddress(name);
}

static void open_gl(const char *system) {
    HDC device = GetDC(CreateWindowA("STATIC", "", 0, 0, 0, 8, 8, NULL, NULL, NULL, NULL));
    PIXELFORMATDESCRIPTOR format = {sizeof format, 1, PFD_DRAW_TO_WINDOW | PFD_SUPPORT_OPENGL, PFD_TYPE_RGBA, 24};
    CHECK(SetPixelFormat(device, ChoosePixelFormat(device, &format), &format));
    HGLRC context = wglCreateContext(device);
    CHECK(wglMakeCurrent(device, context));
    name_context(context, CL_WGL_HDC_KHR, device);
}

static void close_gl(void) {
    CHECK(wglMakeCurrent(NULL, NULL) && wglDeleteContext((HGLRC)gl_properties[3]));
}
#else
static void *find_gl(const char *name) {
    return (void *)eglGetProcAddress(name);
}

static void open_glx(void) {
    Display *display = XOpenDisplay(NULL);
    CHECK(display);
    int count, wanted[] = {GLX_DRAWABLE_TYPE, GLX_PBUFFER_BIT, 0}, size[] = {GLX_PBUFFER_WIDTH, 8, GLX_PBUFFER_HEIGHT, 8, 0};
    GLXFBConfig *configs = glXChooseFBConfig(display, DefaultScreen(display), wanted, &count);
    CHECK(configs);
    GLXContext context = glXCreateNewContext(display, configs[0], GLX_RGBA_TYPE, NULL, True);
    GLXPbuffer surface = glXCreatePbuffer(display, configs[0], size);
    CHECK(glXMakeContextCurrent(display, surface, surface, context));
    name_context(context, CL_GLX_DISPLAY_KHR, display);
}

// `system` is glx, egl, or gles for OpenGL ES on EGL.
static void open_gl(const char *system) {
    if (!strcmp(system, "glx")) {
        open_glx();
        return;
    }
    EGLDeviceEXT device;
    EGLint count, version[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_CONTEXT_MINOR_VERSION, 2, EGL_NONE};
    CHECK(((PFNEGLQUERYDEVICESEXTPROC)find_gl("eglQueryDevicesEXT"))(1, &device, &count) && count);
    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, device, NULL);
    CHECK(eglInitialize(display, NULL, NULL) && eglBindAPI(strcmp(system, "gles") ? EGL_OPENGL_API : EGL_OPENGL_ES_API));
    EGLContext context = eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, version);
    CHECK(eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context));
    name_context(context, CL_EGL_DISPLAY_KHR, display);
}

static void close_gl(void) {
    void *context = (void *)gl_properties[3], *display = (void *)gl_properties[5];
    if (gl_properties[4] == CL_GLX_DISPLAY_KHR) {
        CHECK(glXMakeContextCurrent((Display *)display, None, None, NULL));
        glXDestroyContext((Display *)display, (GLXContext)context);
        XCloseDisplay((Display *)display);
    } else {
        CHECK(eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT) && eglTerminate(display));
    }
}
#endif
