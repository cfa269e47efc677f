/* libmsprofiler.so. Each aclprofStart makes a PROF folder with device_N/ in it. The host data is a
 * line `op bytes start_ns duration_ns` for each kernel, in a file under host/ that is complete only
 * after aclprofFinalize.
 *
 * As in CANN 9, the writer of host data survives aclprofStop: until aclprofFinalize, the host data
 * of all sessions goes to the first folder. With OLD_LAYOUT each session gets a writer, as in 8.5. */
#include <inttypes.h>
#include <sys/stat.h>
#include <time.h>

#include "cann.h"

struct aclprofConfig {
    uint32_t device;
};

static char folder[4097];
/* The folders of this cycle are numbered from `first`. Real names hold the time and are unique too. */
static int first, folders, writers;
static const aclprofConfig *running;
static FILE *raw;

static const char *path(int index, const char *file) {
    static char buffers[2][4200];
    static int turn;
    char *buffer = buffers[turn++ % 2];
    snprintf(buffer, sizeof buffers[0], "%s/PROF_%06d_STANDIN/%s", folder, first + index, file);
    return buffer;
}

/* Durations are virtual. Start times count from 1970 as real ones do, which takes 19 digits. */
static void note(const standin_record *record) {
    static uint64_t virtual_ns;
    static int64_t wall_ns;
    if (record->start_ns != virtual_ns) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        int64_t now_ns = now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
        wall_ns = now_ns > wall_ns + 1000 ? now_ns : wall_ns + 1000;
        virtual_ns = record->start_ns;
    }
    bool is_plain = record->op == STANDIN_ALL_TO_ALL && cann_own()->plain_all_to_all;
    int op = is_plain ? CANN_PLAIN_ALL_TO_ALL : (int)record->op;
    fprintf(raw, "%d %" PRIu64 " %" PRId64 " %" PRIu64 "\n", op,
            (uint64_t)record->message_bytes, wall_ns, record->duration_ns);
}

static standin_status initialise(const char *given, size_t length) {
    REQUIRE(cann()->initialised, "aclInit has not been called");
    REQUIRE(!cann()->profiler_initialised, "aclprofInit has been called already");
    REQUIRE(length == strlen(given) && length < sizeof folder, "the path's length is wrong");
    strcpy(folder, given);
    first += folders;
    folders = writers = 0;
    cann()->profiler_initialised = true;
    return STANDIN_OK;
}

API aclError aclprofInit(const char *given, size_t length) { return ACL(initialise(given, length)); }

API aclprofConfig *aclprofCreateConfig(uint32_t *devices, uint32_t count, aclprofAicoreMetrics metrics,
                                       const aclprofAicoreEvents *events, uint64_t mask) {
    if (count != 1 || events || mask != 0x27) {
        ACL(standin_fail(STANDIN_MISUSE, "not one device at Level1"));
        return NULL;
    }
    aclprofConfig *config = (aclprofConfig *)standin_handle_new("aclprofConfig", sizeof *config);
    config->device = *devices;
    return config;
}

static standin_status start(const aclprofConfig *config) {
    STANDIN_TRY(standin_handle_check("aclprofConfig", config));
    REQUIRE(cann()->profiler_initialised, "aclprofInit has not been called");
    REQUIRE(!running, "a start without a stop");
    REQUIRE((int)config->device == cann_own()->device, "device %u is not this thread's", config->device);
    char line[32];
    snprintf(line, sizeof line, "device_%d", cann_node_device(config->device));
    mkdir(path(++folders, ""), 0750);
    mkdir(path(folders, line), 0750);
#ifdef OLD_LAYOUT
    writers = folders;
#else
    writers = 1;
#endif
    mkdir(path(writers, "host"), 0750);
    raw = fopen(path(writers, "host/unfinished"), "a");
    if (!raw) return standin_fail(STANDIN_FAILED, "cannot write in %s", folder);
    snprintf(line, sizeof line, "session on device %d", cann_node_device(config->device));
    cann_log(line);
    running = config;
    standin_set_profiler(note);
    return STANDIN_OK;
}

API aclError aclprofStart(const aclprofConfig *config) { return ACL(start(config)); }

static standin_status stop(const aclprofConfig *config) {
    REQUIRE(running && running == config, "a stop without its start");
    standin_set_profiler(NULL);
    fclose(raw);
    running = NULL;
    return STANDIN_OK;
}

API aclError aclprofStop(const aclprofConfig *config) { return ACL(stop(config)); }

API aclError aclprofDestroyConfig(const aclprofConfig *config) {
    if (running == config) return ACL(standin_fail(STANDIN_MISUSE, "the configuration is in use"));
    return ACL(standin_handle_free("aclprofConfig", config));
}

static standin_status finalise(void) {
    REQUIRE(cann()->profiler_initialised && !running, "aclprofFinalize without aclprofInit, or before aclprofStop");
    for (; writers; writers--) rename(path(writers, "host/unfinished"), path(writers, "host/raw"));
    cann()->profiler_initialised = false;
    return STANDIN_OK;
}

API aclError aclprofFinalize(void) { return ACL(finalise()); }
