#include "standin.h"

struct standin_event {
    standin_stream *stream;
    uint32_t queued;
    uint64_t time_ns;
};

static _Thread_local uint64_t now_ns = 1000000000;
static uint64_t work_count;

uint64_t standin_now_ns(void) { return now_ns; }

void standin_advance(uint64_t ns) {
    now_ns += ns;
    __atomic_fetch_add(&work_count, 1, __ATOMIC_RELAXED);
}

uint64_t standin_work_count(void) { return __atomic_load_n(&work_count, __ATOMIC_RELAXED); }

standin_event *standin_event_new(void) {
    return standin_handle_new("event", sizeof(standin_event));
}

standin_status standin_event_free(standin_event *event) {
    return standin_handle_free("event", event);
}

static bool stamp(void *state) {
    standin_event *event = *(standin_event **)state;
    event->time_ns = now_ns;
    event->queued--;
    return true;
}

standin_status standin_event_record(standin_event *event, standin_stream *stream) {
    STANDIN_TRY(standin_handle_check("event", event));
    STANDIN_TRY(standin_stream_push(stream, stamp, &event, sizeof event));
    event->stream = stream;
    event->queued++;
    return STANDIN_OK;
}

standin_status standin_event_query(const standin_event *event) {
    STANDIN_TRY(standin_handle_check("event", event));
    return event->queued ? STANDIN_NOT_READY : STANDIN_OK;
}

standin_stream *standin_event_stream(const standin_event *event) {
    return standin_handle_check("event", event) == STANDIN_OK ? event->stream : NULL;
}

standin_status standin_event_elapsed_ms(const standin_event *start, const standin_event *stop,
                                        float *ms) {
    STANDIN_TRY(standin_event_query(start));
    STANDIN_TRY(standin_event_query(stop));
    if (!start->stream || !stop->stream)
        return standin_fail(STANDIN_MISUSE, "the event was never recorded");
    *ms = (int64_t)(stop->time_ns - start->time_ns) / 1e6;
    return STANDIN_OK;
}
