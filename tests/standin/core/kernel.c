/* Reports kernels to the profilers, alone or fused. */
#define _GNU_SOURCE
#include <unistd.h>

#include "shared.h"

typedef void (*profiler)(const standin_record *);

static _Thread_local profiler of_device;
static profiler of_process;
static _Thread_local bool fusing;
static _Thread_local standin_record fused;

void standin_set_profiler(profiler new) { of_device = new; }

void standin_set_process_profiler(profiler new) { of_process = new; }

static double fault(const standin_record *record, const char *kind) {
    return standin_fault(kind, standin_op_name(record->op), record->message_bytes);
}

static void report(const standin_record *record) {
    profiler callback = of_device ? of_device : of_process;
    if (!callback || fault(record, "lose_record")) return;
    callback(record);
    if (fault(record, "extra_record")) callback(record);
}

void kernel_finish(standin_record record) {
    double factor = fault(&record, "slow");
    if (factor) record.duration_ns = record.duration_ns * factor + 0.5;
    double sleep_ms = fault(&record, "sleep");
    if (sleep_ms) {
        usleep(1e3 * sleep_ms);
        record.duration_ns = 1e6 * sleep_ms;
    }
    record.start_ns = standin_now_ns();
    standin_advance(record.duration_ns);
    if (!fusing) report(&record);
    else if (fused.duration_ns) fused.duration_ns += record.duration_ns;
    else fused = record;
}

static bool set_fusing(void *state) {
    fusing = *(bool *)state;
    if (fused.duration_ns) report(&fused);
    fused.duration_ns = 0;
    return true;
}

standin_status standin_fuse(standin_stream *stream, bool wanted) {
    return standin_stream_push(stream, set_fusing, &wanted, sizeof wanted);
}
