/* libcuda.so.1. With OLD_DRIVER it has the symbols of CUDA 11.2. */
#include <stdio.h>
#include <stdlib.h>

#include "api.h"

#ifdef OLD_DRIVER
#undef cuEventElapsedTime
#define VERSION 11020
#else
#define VERSION 13000
#endif

static _Thread_local bool started;
static _Thread_local int visible[STANDIN_MAX_RANKS], visible_count;
/* A thread gets one context. */
static _Thread_local CUcontext context, current;
static _Thread_local CUdevice context_device;

static CUresult result(standin_status status) {
    return status == STANDIN_OK          ? CUDA_SUCCESS
           : status == STANDIN_NOT_READY ? CUDA_ERROR_NOT_READY
           : status == STANDIN_NO_MEMORY ? CUDA_ERROR_OUT_OF_MEMORY
                                         : CUDA_ERROR_INVALID_VALUE;
}

#define REQUIRE_DEVICE(device)                     \
    REQUIRE(started, CUDA_ERROR_NOT_INITIALIZED); \
    REQUIRE(device >= 0 && device < visible_count, CUDA_ERROR_INVALID_DEVICE)
#define REQUIRE_CONTEXT REQUIRE(current && current == context, CUDA_ERROR_INVALID_CONTEXT)

CUresult cuGetErrorName(CUresult error, const char **name) {
#define NAME(known) \
    if (error == known) return *name = #known, CUDA_SUCCESS
    NAME(CUDA_ERROR_INVALID_VALUE);
    NAME(CUDA_ERROR_OUT_OF_MEMORY);
    NAME(CUDA_ERROR_ILLEGAL_ADDRESS);
    NAME(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH);
    return *name = NULL, CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char **text) {
    CUresult known = cuGetErrorName(error, text);
    if (known == CUDA_SUCCESS) *text = "the stand-in's description";
    return known;
}

CUresult cuDriverGetVersion(int *version) { return *version = VERSION, CUDA_SUCCESS; }

CUresult cuInit(unsigned flags) {
    REQUIRE(flags == 0, CUDA_ERROR_INVALID_VALUE);
    CUresult injected = standin_setting("STANDIN_CUDA_STATUS", 0);
    if (injected) return injected;
    /* The list ends at its first entry that is no GPU. */
    char *list = getenv("CUDA_VISIBLE_DEVICES"), *end = NULL;
    long count = standin_device_count();
    for (visible_count = 0; visible_count < count; visible_count++) {
        long number = list ? strtol(list, &end, 10) : visible_count;
        if (number < 0 || number >= count || (list && end == list)) break;
        visible[visible_count] = number;
        if (list) list = end + (*end == ',');
    }
    started = visible_count > 0;
    return started ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDeviceGetCount(int *count) {
    REQUIRE(started, CUDA_ERROR_NOT_INITIALIZED);
    return *count = visible_count, CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    REQUIRE_DEVICE(ordinal);
    return *device = ordinal, CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    *value = standin_setting("STANDIN_GENERATION", 9);
    return attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device) {
    REQUIRE_DEVICE(device);
    return snprintf(name, length, "%s", getenv("STANDIN_MODEL") ?: "Stand-in GPU"), CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *id, int length, CUdevice device) {
    REQUIRE_DEVICE(device);
    return snprintf(id, length, "0000:%02X:00.0", FIRST_BUS + visible[device]), CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
    REQUIRE_DEVICE(device);
    return *bytes = standin_total_bytes(), CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *retained, CUdevice device) {
    REQUIRE_DEVICE(device);
    REQUIRE(!context, CUDA_ERROR_INVALID_CONTEXT);
    context_device = device;
    return *retained = context = standin_handle_new("context", 0), CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    REQUIRE(context && device == context_device, CUDA_ERROR_INVALID_CONTEXT);
    size_t leaked = standin_allocation_count() + standin_handle_count("stream") +
                    standin_handle_count("event") + standin_handle_count("communicator") +
                    standin_handle_count("capture") + standin_handle_count("cuBLAS handle");
    REQUIRE(leaked == 0, CUDA_ERROR_INVALID_VALUE);
    return context = NULL, CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext chosen) {
    REQUIRE(!chosen || chosen == context, CUDA_ERROR_INVALID_CONTEXT);
    return current = chosen, CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) {
    REQUIRE_CONTEXT;
    return *device = context_device, CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t *free, size_t *total) {
    REQUIRE_CONTEXT;
    return *free = standin_free_bytes(), *total = standin_total_bytes(), CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
    REQUIRE_CONTEXT;
    return result(standin_alloc(STANDIN_DEVICE, bytes, (void **)address));
}

CUresult cuMemFree(CUdeviceptr address) {
    REQUIRE_CONTEXT;
    return result(standin_free(STANDIN_DEVICE, (void *)address));
}

CUresult cuMemHostAlloc(void **address, size_t bytes, unsigned flags) {
    REQUIRE_CONTEXT;
    REQUIRE(flags == CU_MEMHOSTALLOC_DEVICEMAP, CUDA_ERROR_INVALID_VALUE);
    return result(standin_alloc(STANDIN_PINNED, bytes, address));
}

CUresult cuMemFreeHost(void *address) {
    REQUIRE_CONTEXT;
    return result(standin_free(STANDIN_PINNED, address));
}

/* The GPU's address of pinned memory need not be the host's. */
#define MAPPED (1ull << 54)

CUresult cuMemHostGetDevicePointer(CUdeviceptr *mapped, void *address, unsigned flags) {
    REQUIRE_CONTEXT;
    REQUIRE(flags == 0, CUDA_ERROR_INVALID_VALUE);
    *mapped = (CUdeviceptr)address ^ MAPPED;
    return result(standin_resolve(STANDIN_PINNED, address, 1, NULL));
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
    REQUIRE_CONTEXT;
    return result(standin_stream_copy((void *)stream, STANDIN_DEVICE, (void *)to, STANDIN_PINNED,
                                      from, bytes));
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
    REQUIRE_CONTEXT;
    return result(standin_stream_copy((void *)stream, STANDIN_PINNED, to, STANDIN_DEVICE,
                                      (void *)from, bytes));
}

static _Thread_local standin_stream *newest_stream;

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    REQUIRE_CONTEXT;
    REQUIRE(flags == CU_STREAM_NON_BLOCKING, CUDA_ERROR_INVALID_VALUE);
    return *stream = (CUstream)(newest_stream = standin_stream_new()), CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream stream) {
    REQUIRE_CONTEXT;
    if (standin_handle_count("communicator") && standin_fault("gpu_error", NULL, 0))
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    return result(standin_stream_poll((void *)stream));
}

/* The real one has no deadline, so it may only be called when there is nothing to wait for. */
CUresult cuCtxSynchronize(void) {
    REQUIRE_CONTEXT;
    REQUIRE(standin_stream_poll(newest_stream) == STANDIN_OK, CUDA_ERROR_INVALID_VALUE);
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
    REQUIRE_CONTEXT;
    return result(standin_stream_free((void *)stream));
}

#ifndef OLD_DRIVER
CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr address, uint32_t value, unsigned flags) {
    REQUIRE_CONTEXT;
    REQUIRE(flags == CU_STREAM_WAIT_VALUE_GEQ, CUDA_ERROR_INVALID_VALUE);
    if (standin_fault("no_gate", NULL, 0)) return CUDA_ERROR_NOT_SUPPORTED;
    return result(standin_stream_wait_value((void *)stream, (void *)(address ^ MAPPED), value));
}
#endif

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    REQUIRE_CONTEXT;
    REQUIRE(flags == CU_EVENT_DEFAULT, CUDA_ERROR_INVALID_VALUE);
    return *event = (CUevent)standin_event_new(), CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    REQUIRE_CONTEXT;
    return result(standin_event_record((void *)event, (void *)stream));
}

CUresult cuEventQuery(CUevent event) {
    REQUIRE_CONTEXT;
    if (standin_fault("short_product", NULL, 0)) return CUDA_SUCCESS;
    return result(standin_event_query((void *)event));
}

CUresult cuEventElapsedTime(float *ms, CUevent start, CUevent end) {
    REQUIRE_CONTEXT;
    return result(standin_event_elapsed_ms((void *)start, (void *)end, ms));
}

CUresult cuEventDestroy(CUevent event) {
    REQUIRE_CONTEXT;
    return result(standin_event_free((void *)event));
}

/* It is instantiated at most once, and the executable graph then outlives it. */
struct CUgraph_st {
    standin_graph *steps;
};

/* In the global mode, NCCL's own threads could not allocate during a capture. */
CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
    REQUIRE_CONTEXT;
    REQUIRE(mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, CUDA_ERROR_INVALID_VALUE);
    return result(standin_capture_begin((void *)stream));
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
    REQUIRE_CONTEXT;
    *graph = standin_handle_new("capture", sizeof **graph);
    return result(standin_capture_end((void *)stream, &(*graph)->steps));
}

#define REQUIRE_GRAPH \
    REQUIRE(standin_handle_check("capture", graph) == STANDIN_OK, CUDA_ERROR_INVALID_VALUE)

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) {
    REQUIRE_GRAPH;
    REQUIRE(!nodes, CUDA_ERROR_INVALID_VALUE);
    return result(standin_graph_nodes(graph->steps, count));
}

#ifndef OLD_DRIVER
CUresult cuGraphInstantiate(CUgraphExec *executable, CUgraph graph, unsigned long long flags) {
    REQUIRE_CONTEXT;
    REQUIRE_GRAPH;
    REQUIRE(!flags && graph->steps, CUDA_ERROR_INVALID_VALUE);
    return *executable = (CUgraphExec)graph->steps, graph->steps = NULL, CUDA_SUCCESS;
}
#endif

CUresult cuGraphDestroy(CUgraph graph) {
    REQUIRE_GRAPH;
    if (graph->steps) standin_graph_free(graph->steps);
    return result(standin_handle_free("capture", graph));
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
    REQUIRE_CONTEXT;
    return result(standin_graph_launch((void *)executable, (void *)stream));
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
    return result(standin_graph_free((void *)executable));
}
