/* libacl_rt.so, or with OLD_LAYOUT libascendcl.so */
#include <time.h>
#include <unistd.h>

#include "cann.h"

/* Defines a call that needs a device, from a body that returns a standin_status. */
#define ON_DEVICE(name, parameters, arguments)                           \
    static standin_status name##_body parameters;                        \
    API aclError name parameters {                                       \
        standin_status status = cann_need_device();                      \
        return ACL(status == STANDIN_OK ? name##_body arguments : status); \
    }                                                                    \
    static standin_status name##_body parameters

static standin_status initialise(bool wanted) {
    REQUIRE(cann()->initialised != wanted, "aclInit and aclFinalize must alternate");
    REQUIRE(!cann()->devices_set, "a device has not been reset");
    cann()->initialised = wanted;
    return STANDIN_OK;
}

API aclError aclInit(const char *config) { return ACL(initialise(true)); }

API aclError aclFinalize(void) { return ACL(initialise(false)); }

API const char *aclGetRecentErrMsg(void) {
    bool had = cann_own()->has_message;
    cann_own()->has_message = false;
    return had ? standin_message() : NULL;
}

API const char *aclrtGetSocName(void) { return cann_soc(); }

API aclError aclrtGetDeviceCount(uint32_t *count) {
    *count = cann_visible_count();
    return 0;
}

#ifndef OLD_LAYOUT
API aclError aclrtGetPhyDevIdByLogicDevId(int32_t device, int32_t *physical) {
    *physical = 100 + cann_node_device(device);
    return 0;
}

/* Outside a super-pod the server's ID is 0x3FF, and the super-pod's means nothing. */
API aclError aclrtGetDeviceInfo(uint32_t device, aclrtDevAttr attribute, int64_t *value) {
    const char *given = getenv("STANDIN_SUPER_POD"), *pod = given ? given : "0";
    if (attribute == ACL_DEV_ATTR_SUPER_POD_ID) *value = atoi(pod);
    else if (attribute == ACL_DEV_ATTR_SUPER_POD_SERVER_ID) *value = strcmp(pod, "none") ? 1 : 0x3FF;
    else return ACL(standin_fail(STANDIN_MISUSE, "the attribute %d is unknown", (int)attribute));
    return 0;
}
#endif

static standin_status set_device(int32_t device) {
    REQUIRE(cann()->initialised, "aclInit has not been called");
    REQUIRE((uint32_t)device < cann_visible_count(), "there is no device %d", device);
    REQUIRE(cann_own()->device < 0, "a device is set already");
    cann_own()->device = device;
    __atomic_add_fetch(&cann()->devices_set, 1, __ATOMIC_ACQ_REL);
    return STANDIN_OK;
}

API aclError aclrtSetDevice(int32_t device) { return ACL(set_device(device)); }

ON_DEVICE(aclrtResetDevice, (int32_t device), (device)) {
    REQUIRE(device == cann_own()->device, "device %d is not set", device);
    REQUIRE(!cann()->profiler_initialised, "aclprofFinalize has not been called");
    size_t alive = standin_allocation_count() + standin_handle_count("stream") +
                   standin_handle_count("event") + standin_handle_count("communicator") +
                   standin_handle_count("aclTensor") + standin_handle_count("aclOpExecutor");
    REQUIRE(!alive, "%zu objects are still on the device", alive);
    cann_own()->device = -1;
    __atomic_sub_fetch(&cann()->devices_set, 1, __ATOMIC_ACQ_REL);
    return STANDIN_OK;
}

/* ---- Memory ---- */

ON_DEVICE(aclrtGetMemInfo, (aclrtMemAttr kind, size_t *left, size_t *all), (kind, left, all)) {
    *left = kind == ACL_HBM_MEM ? standin_free_bytes() : 0;
    *all = kind == ACL_HBM_MEM ? standin_total_bytes() : 0;
    return STANDIN_OK;
}

ON_DEVICE(aclrtMalloc, (void **at, size_t bytes, aclrtMemMallocPolicy policy), (at, bytes, policy)) {
    return standin_alloc(STANDIN_DEVICE, bytes, at);
}

ON_DEVICE(aclrtMallocHost, (void **at, size_t bytes), (at, bytes)) {
    return standin_alloc(STANDIN_PINNED, bytes, at);
}

ON_DEVICE(aclrtFree, (void *at), (at)) { return standin_free(STANDIN_DEVICE, at); }

ON_DEVICE(aclrtFreeHost, (void *at), (at)) { return standin_free(STANDIN_PINNED, at); }

/* Like the real one, this does not wait for any stream. */
ON_DEVICE(aclrtMemcpy, (void *to, size_t room, const void *from, size_t bytes, aclrtMemcpyKind kind),
          (to, room, from, bytes, kind)) {
    bool up = kind == ACL_MEMCPY_HOST_TO_DEVICE;
    void *target, *source;
    STANDIN_TRY(standin_forbid_capture("a synchronous copy"));
    REQUIRE(up || kind == ACL_MEMCPY_DEVICE_TO_HOST, "a copy of the wrong kind");
    REQUIRE(bytes && bytes <= room, "%zu bytes into room for %zu", bytes, room);
    STANDIN_TRY(standin_resolve(up ? STANDIN_DEVICE : STANDIN_PINNED, to, room, &target));
    STANDIN_TRY(standin_resolve(up ? STANDIN_PINNED : STANDIN_DEVICE, from, bytes, &source));
    memcpy(target, source, bytes);
    return STANDIN_OK;
}

ON_DEVICE(aclrtMemcpyAsync,
          (void *to, size_t room, const void *from, size_t bytes, aclrtMemcpyKind kind,
           aclrtStream stream),
          (to, room, from, bytes, kind, stream)) {
    REQUIRE(kind == ACL_MEMCPY_DEVICE_TO_DEVICE && bytes <= room, "a copy of the wrong kind or size");
    REQUIRE(((uintptr_t)to | (uintptr_t)from) % 64 == 0, "a queued copy is not aligned to 64 bytes");
    standin_stream *queue = (standin_stream *)stream;
    return standin_stream_copy(queue, STANDIN_DEVICE, to, STANDIN_DEVICE, from, bytes);
}

/* ---- Streams ---- */

ON_DEVICE(aclrtCreateStream, (aclrtStream * stream), (stream)) {
    *stream = standin_stream_new();
    return STANDIN_OK;
}

ON_DEVICE(aclrtSetStreamFailureMode, (aclrtStream stream, uint64_t mode), (stream, mode)) {
    static __thread aclrtStream last;
    REQUIRE(stream != last, "the failure mode of a stream can be set only once");
    last = stream;
    cann_own()->stops_on_failure = mode == ACL_STOP_ON_FAILURE;
    return standin_stream_check((standin_stream *)stream);
}

ON_DEVICE(aclrtDestroyStream, (aclrtStream stream), (stream)) {
    return standin_stream_free((standin_stream *)stream);
}

static int64_t now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

API aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t ms) {
    if (ms <= 0 && ms != -1)
        return ACL(standin_fail(STANDIN_MISUSE, "a wait with a timeout of %d ms", ms));
    cann_own()->has_queued = false;
    standin_status status;
    for (int64_t start = now_ms();
         (status = standin_stream_poll((standin_stream *)stream)) == STANDIN_NOT_READY; usleep(50))
        if (ms > 0 && now_ms() - start > ms) return ACL_ERROR_RT_STREAM_SYNC_TIMEOUT;
    if (status == STANDIN_OK && cann_own()->stops_on_failure && standin_async_error())
        status = standin_fail(STANDIN_FAILED, "%s", standin_async_error());
    return ACL(status);
}

/* ---- Events ---- */

ON_DEVICE(aclrtCreateEventExWithFlag, (aclrtEvent * event, uint32_t flags), (event, flags)) {
    REQUIRE(flags & ACL_EVENT_TIME_LINE, "an event that takes no time");
    *event = standin_event_new();
    return STANDIN_OK;
}

ON_DEVICE(aclrtRecordEvent, (aclrtEvent event, aclrtStream stream), (event, stream)) {
    return standin_event_record((standin_event *)event, (standin_stream *)stream);
}

ON_DEVICE(aclrtQueryEventStatus, (aclrtEvent event, aclrtEventRecordedStatus *found), (event, found)) {
    standin_status status = standin_event_query((standin_event *)event);
    *found = status ? ACL_EVENT_RECORDED_STATUS_NOT_READY : ACL_EVENT_RECORDED_STATUS_COMPLETE;
    return status == STANDIN_NOT_READY ? STANDIN_OK : status;
}

ON_DEVICE(aclrtEventElapsedTime, (float *ms, aclrtEvent start, aclrtEvent stop), (ms, start, stop)) {
    standin_status status =
        standin_event_elapsed_ms((standin_event *)start, (standin_event *)stop, ms);
    REQUIRE(status != STANDIN_NOT_READY, "the events' stream has not been waited for");
    return status;
}

ON_DEVICE(aclrtDestroyEvent, (aclrtEvent event), (event)) {
    return standin_event_free((standin_event *)event);
}
