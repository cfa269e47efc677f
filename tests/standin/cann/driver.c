/* libascend_hal.so */
#include "cann.h"

static cann_process process;
static __thread cann_thread own = {-1};

API cann_process *cann(void) { return &process; }

API cann_thread *cann_own(void) { return &own; }

API const char *cann_soc(void) {
    const char *given = getenv("STANDIN_SOC");
    return given ? given : "Ascend910_9391";
}

API standin_status cann_need_device(void) {
    REQUIRE(own.device >= 0, "no device is set");
    return STANDIN_OK;
}

API uint32_t cann_visible_count(void) {
    const char *list = getenv("ASCEND_RT_VISIBLE_DEVICES");
    if (!list) return standin_device_count();
    uint32_t count = *list != 0;
    for (; *list; list++) count += *list == ',';
    return count;
}

API int cann_node_device(int visible) {
    const char *list = getenv("ASCEND_RT_VISIBLE_DEVICES");
    if (!list) return visible;
    while (visible--) list = strchr(list, ',') + 1;
    return atoi(list);
}

API int cann_code(standin_status status, int misuse, int no_memory, int failed) {
    if (status == STANDIN_OK) return 0;
    own.has_message = true;
    return status == STANDIN_MISUSE ? misuse : status == STANDIN_NO_MEMORY ? no_memory : failed;
}

API void cann_log(const char *line) {
    const char *path = getenv("STANDIN_CANN_LOG");
    FILE *log = path ? fopen(path, "a") : NULL;
    if (!log) return;
    fprintf(log, "%s\n", line);
    fclose(log);
}
