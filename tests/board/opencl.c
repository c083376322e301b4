/* The board's OpenCL driver: as much of it as the Compute Library calls.
 *
 * Compiling a kernel under QEMU takes ten seconds or more. So buffers are plain memory here, and each
 * launch goes to gpu.py, which compiles and runs the kernel on this machine's own driver.
 */
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SUCCESS = 0, OUT_OF_RESOURCES = -5, INVALID_VALUE = -30 };
enum { USE_HOST_PTR = 1 << 3, COPY_HOST_PTR = 1 << 5, MOST_ARGUMENTS = 256 };

typedef struct { char *data; size_t size; } Bytes;

/* A buffer, a program or a kernel. */
typedef struct Object {
    int references;
    struct Object *next;
    Bytes content;             /* a buffer's values, a program's source, or a kernel's name */
    Bytes options;             /* of a program */
    struct Object *program;    /* of a kernel */
    Bytes arguments[MOST_ARGUMENTS];
    unsigned argument_count;
} Object;

static Object *objects;
/* There is one platform, device, context, queue and event. This address stands for each. */
static char only;

static Bytes copy_of(const void *data, size_t size) {
    Bytes bytes = {calloc(size + 1, 1), size};
    if (data) memcpy(bytes.data, data, size);
    return bytes;
}

static void *made(void *handle, int *status) {
    if (status) *status = SUCCESS;
    return handle;
}

static Object *create(const void *data, size_t size, int *status) {
    Object *object = calloc(1, sizeof *object);
    object->references = 1, object->content = copy_of(data, size), object->next = objects;
    return made(objects = object, status);
}

static int retain(Object *object) {
    object->references++;
    return SUCCESS;
}

static int release(Object *object) {
    if (--object->references) return SUCCESS;
    Object **link = &objects;
    while (*link != object) link = &(*link)->next;
    *link = object->next;
    if (object->program) release(object->program);
    for (unsigned i = 0; i < object->argument_count; i++) free(object->arguments[i].data);
    free(object->content.data), free(object->options.data), free(object);
    return SUCCESS;
}

static int done(void **event) {
    if (event) *event = &only;
    return SUCCESS;
}

static int nothing() { return SUCCESS; }

#define SAME(name, as) int name() __attribute__((alias(#as)));
SAME(clRetainMemObject, retain) SAME(clRetainProgram, retain) SAME(clRetainKernel, retain)
SAME(clReleaseMemObject, release) SAME(clReleaseProgram, release) SAME(clReleaseKernel, release)
SAME(clRetainContext, nothing) SAME(clRetainCommandQueue, nothing) SAME(clRetainEvent, nothing)
SAME(clReleaseContext, nothing) SAME(clReleaseCommandQueue, nothing) SAME(clReleaseEvent, nothing)
SAME(clFinish, nothing) SAME(clFlush, nothing) SAME(clWaitForEvents, nothing)

/* Questions. OpenCL numbers them all in one series, so one function answers them. */

static int answer(const void *data, size_t size, void *value, size_t *needed) {
    if (needed) *needed = size;
    if (value) memcpy(value, data, size);
    return SUCCESS;
}

#define TEXT(text) answer(text, strlen(text) + 1, value, needed)
#define NUMBER(type, number) answer(&(type){number}, sizeof(type), value, needed)

static int get_info(Object *object, unsigned question, size_t room, void *value, size_t *needed) {
    switch (question) {
    case 0x102B: /* DEVICE_NAME */ return TEXT(getenv("ARM_GPU"));
    case 0x0901: /* PLATFORM_VERSION */
    case 0x102D: /* DRIVER_VERSION */
    case 0x102F: /* DEVICE_VERSION */ return TEXT("OpenCL 1.2 board");
    case 0x1030: /* DEVICE_EXTENSIONS */ return TEXT("cl_arm_non_uniform_work_group_size");
    case 0x1183: /* PROGRAM_BUILD_LOG */ return TEXT("");
    case 0x1190: /* KERNEL_FUNCTION_NAME */ return TEXT(object->content.data);
    case 0x1031: /* DEVICE_PLATFORM */
    case 0x1081: /* CONTEXT_DEVICES */
    case 0x1090: /* QUEUE_CONTEXT */
    case 0x1091: /* QUEUE_DEVICE */
    case 0x1106: /* MEM_CONTEXT */
    case 0x1163: /* PROGRAM_DEVICES */ return NUMBER(void *, &only);
    case 0x1002: /* DEVICE_MAX_COMPUTE_UNITS */ return NUMBER(uint32_t, 4);
    case 0x41E4: /* DEVICE_SCHEDULING_CONTROLS_CAPABILITIES_ARM */
    case 0x1093: /* QUEUE_PROPERTIES */ return NUMBER(uint64_t, 0);
    case 0x1102: /* MEM_SIZE */ return NUMBER(size_t, object->content.size);
    case 0x1004: /* DEVICE_MAX_WORK_GROUP_SIZE */
    case 0x11B0: /* KERNEL_WORK_GROUP_SIZE */ return NUMBER(size_t, 256);
    default: return fprintf(stderr, "opencl.c has no answer to 0x%X\n", question), INVALID_VALUE;
    }
}

SAME(clGetPlatformInfo, get_info) SAME(clGetDeviceInfo, get_info) SAME(clGetContextInfo, get_info)
SAME(clGetCommandQueueInfo, get_info) SAME(clGetMemObjectInfo, get_info)
SAME(clGetProgramInfo, get_info) SAME(clGetKernelInfo, get_info)

int clGetProgramBuildInfo(Object *object, void *device, unsigned question, size_t room, void *value, size_t *needed) {
    return get_info(object, question, room, value, needed);
}

SAME(clGetKernelWorkGroupInfo, clGetProgramBuildInfo)

int clGetPlatformIDs(unsigned room, void **handles, unsigned *count) {
    if (count) *count = 1;
    return done(handles);
}

int clGetDeviceIDs(void *platform, uint64_t type, unsigned room, void **handles, unsigned *count) {
    return clGetPlatformIDs(room, handles, count);
}

void *clCreateContext(void *properties, unsigned n, void *devices, void *notify, void *data, int *status) {
    return made(&only, status);
}

void *clCreateContextFromType(void *properties, uint64_t type, void *notify, void *data, int *status) {
    return made(&only, status);
}

void *clCreateCommandQueue(void *context, void *device, uint64_t properties, int *status) {
    return made(&only, status);
}

SAME(clCreateCommandQueueWithProperties, clCreateCommandQueue)

/* Buffers. */

void *clCreateBuffer(void *context, uint64_t flags, size_t size, void *host, int *status) {
    return create(flags & (USE_HOST_PTR | COPY_HOST_PTR) ? host : NULL, size, status);
}

void *clEnqueueMapBuffer(void *queue, Object *buffer, unsigned blocks, uint64_t flags, size_t offset, size_t size,
                         unsigned n, void *after, void **event, int *status) {
    done(event);
    return made(buffer->content.data + offset, status);
}

int clEnqueueUnmapMemObject(void *queue, Object *buffer, void *mapped, unsigned n, void *after, void **event) {
    return done(event);
}

int clEnqueueReadBuffer(void *queue, Object *buffer, unsigned blocks, size_t offset, size_t size, void *host,
                        unsigned n, void *after, void **event) {
    memcpy(host, buffer->content.data + offset, size);
    return done(event);
}

int clEnqueueWriteBuffer(void *queue, Object *buffer, unsigned blocks, size_t offset, size_t size, void *host,
                         unsigned n, void *after, void **event) {
    memcpy(buffer->content.data + offset, host, size);
    return done(event);
}

/* Kernels. */

void *clCreateProgramWithSource(void *context, unsigned n, const char **sources, const size_t *lengths, int *status) {
    return create(sources[0], strlen(sources[0]), status);
}

int clBuildProgram(Object *program, unsigned n, void *devices, const char *options, void *notify, void *data) {
    program->options = copy_of(options, strlen(options));
    return SUCCESS;
}

void *clCreateKernel(Object *program, const char *name, int *status) {
    Object *kernel = create(name, strlen(name), status);
    retain(kernel->program = program);
    return kernel;
}

int clSetKernelArg(Object *kernel, unsigned index, size_t size, const void *value) {
    free(kernel->arguments[index].data);
    kernel->arguments[index] = copy_of(value, size);
    if (index >= kernel->argument_count) kernel->argument_count = index + 1;
    return SUCCESS;
}

/* The buffer whose handle this argument is, or NULL. */
static Object *buffer_in(Bytes argument) {
    Object *object = argument.size == sizeof object ? objects : NULL;
    while (object && memcmp(&object, argument.data, sizeof object)) object = object->next;
    return object;
}

static FILE *to_gpu, *from_gpu;

static void start_gpu(void) {
    int requests[2], replies[2];
    if (pipe(requests) || pipe(replies)) abort();
    if (!fork()) {
        dup2(requests[0], 0), dup2(replies[1], 1), close(requests[1]), close(replies[0]);
        unsetenv("LD_LIBRARY_PATH"), unsetenv("PYTHONHOME"), unsetenv("PYTHONPATH");
        execl(getenv("ARM_GPU_PROGRAM"), "gpu.py", NULL);
        _exit(127);
    }
    close(requests[0]), close(replies[1]);
    to_gpu = fdopen(requests[1], "w"), from_gpu = fdopen(replies[0], "r");
}

static void send_field(const void *data, size_t size) {
    fwrite(&size, sizeof size, 1, to_gpu);
    fwrite(data, 1, size, to_gpu);
}

/* gpu.py describes the request and the reply. */
int clEnqueueNDRangeKernel(void *queue, Object *kernel, unsigned axes, const size_t *offset, const size_t *global,
                           const size_t *local, unsigned n, void *after, void **event) {
    if (!to_gpu) start_gpu();
    send_field(kernel->program->content.data, kernel->program->content.size);
    send_field(kernel->program->options.data, kernel->program->options.size);
    send_field(kernel->content.data, kernel->content.size);
    send_field(global, axes * sizeof *global);
    send_field(&kernel->argument_count, sizeof kernel->argument_count);
    for (unsigned i = 0; i < kernel->argument_count; i++) {
        Object *buffer = buffer_in(kernel->arguments[i]);
        send_field(kernel->arguments[i].data, kernel->arguments[i].size);
        send_field(buffer ? buffer->content.data : "", buffer ? buffer->content.size : 0);
    }
    fflush(to_gpu);
    int failed = fgetc(from_gpu);
    if (failed == EOF) abort(); /* the kernel crashed */
    if (failed) return OUT_OF_RESOURCES;
    for (unsigned i = 0; i < kernel->argument_count; i++) {
        Object *buffer = buffer_in(kernel->arguments[i]);
        if (buffer && fread(buffer->content.data, 1, buffer->content.size, from_gpu) < buffer->content.size) abort();
    }
    return done(event);
}
