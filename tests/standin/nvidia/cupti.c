/* libcupti.so.13. It hands records over newest first, a few to a buffer, and from another thread,
 * as the real one promises no order, count or thread. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "api.h"

#define RECORDS_IN_A_BUFFER 7

typedef CUpti_ActivityKernel9 kernel;

static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static kernel *kernels;
static size_t count, dropped;
static pthread_mutex_t kernels_lock = PTHREAD_MUTEX_INITIALIZER;

CUptiResult cuptiGetVersion(uint32_t *version) { return *version = 130001, CUPTI_SUCCESS; }

CUptiResult cuptiGetResultString(CUptiResult result, const char **text) {
    if (result != CUPTI_ERROR_INSUFFICIENT_PRIVILEGES) return CUPTI_ERROR_INVALID_PARAMETER;
    return *text = "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES", CUPTI_SUCCESS;
}

static void keep(const char *name, uint64_t start, uint64_t end) {
    pthread_mutex_lock(&kernels_lock);
    kernels = realloc(kernels, (count + 1) * sizeof *kernels);
    kernel *new = memset(&kernels[count++], 0xEE, sizeof *new);
    new->kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    new->start = start;
    new->end = end;
    new->name = name;
    new->gridY = new->gridZ = new->blockY = new->blockZ = 1;
    new->gridX = 2, new->blockX = 544;
    new->deviceId = current_device();
    pthread_mutex_unlock(&kernels_lock);
}

static void on_kernel(const standin_record *record) {
    if (record->op == STANDIN_PROJECTION) {
        keep("standin_gemm", record->start_ns, record->start_ns + record->duration_ns);
        return;
    }
    if (record->ranks == 1 && record->op != STANDIN_SEND_RECV) return;
    const char *op = standin_op_name(record->op);
    if (standin_fault("other_kernel", op, record->message_bytes))
        keep("_Z11flush_writePv", record->start_ns - 2, record->start_ns - 1);
    bool timed = !standin_fault("untimed_record", op, record->message_bytes);
    keep("_Z21ncclDevKernel_Generic24ncclDevKernelArgsStorageILm4096EE", timed * record->start_ns,
         timed * (record->start_ns + record->duration_ns));
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc requested,
                                           CUpti_BuffersCallbackCompleteFunc completed) {
    REQUIRE(requested && completed, CUPTI_ERROR_INVALID_PARAMETER);
    return request = requested, complete = completed, CUPTI_SUCCESS;
}

/* The other kind of kernel record makes kernels run one at a time. */
CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
    REQUIRE(kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ERROR_INVALID_KIND);
    REQUIRE(request, CUPTI_ERROR_INVALID_OPERATION);
    if (standin_fault("cupti_error", NULL, 0)) return CUPTI_ERROR_INSUFFICIENT_PRIVILEGES;
    return standin_set_process_profiler(on_kernel), CUPTI_SUCCESS;
}

/* The real one stays attached, and goes on costing time at each launch. */
static void add_overhead(const standin_record *record) { standin_advance(1000); }

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t *device) {
    REQUIRE(!context && current_device() >= 0, CUPTI_ERROR_INVALID_PARAMETER);
    return *device = current_device(), CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
    REQUIRE(kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ERROR_INVALID_KIND);
    return standin_set_process_profiler(add_overhead), CUPTI_SUCCESS;
}

static void *deliver(void *nothing) {
    while (count) {
        uint8_t *buffer = NULL;
        size_t size = 0, most = 1, used = 0;
        request(&buffer, &size, &most);
        if (!buffer || size < sizeof(kernel) || (uintptr_t)buffer % ACTIVITY_RECORD_ALIGNMENT) break;
        if (!most || most > RECORDS_IN_A_BUFFER) most = RECORDS_IN_A_BUFFER;
        for (; count && most-- && used + sizeof(kernel) <= size; used += sizeof(kernel))
            memcpy(buffer + used, &kernels[--count], sizeof(kernel));
        complete(NULL, 0, buffer, size, used);
    }
    dropped += count;
    count = 0;
    return nothing;
}

/* Unless forced, a flush may keep buffers back. */
CUptiResult cuptiActivityFlushAll(uint32_t flag) {
    REQUIRE(request, CUPTI_ERROR_INVALID_OPERATION);
    pthread_t thread;
    if (flag == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED && !pthread_create(&thread, NULL, deliver, NULL))
        pthread_join(thread, NULL);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t valid, CUpti_Activity **record) {
    REQUIRE(buffer, CUPTI_ERROR_INVALID_PARAMETER);
    uint8_t *next = *record ? (uint8_t *)*record + sizeof(kernel) : buffer;
    if (next >= buffer + valid) return CUPTI_ERROR_MAX_LIMIT_REACHED;
    return *record = (CUpti_Activity *)next, CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *number) {
    REQUIRE(!context && number, CUPTI_ERROR_INVALID_PARAMETER);
    return *number = dropped, dropped = 0, CUPTI_SUCCESS;
}
