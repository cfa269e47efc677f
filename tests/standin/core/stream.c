#include <stdlib.h>
#include <string.h>

#include "standin.h"

/* A real launch blocks when the driver's queue is full, and behind a closed gate it stays full. */
#define MOST_HELD 256

typedef struct item {
    struct item *next;
    bool (*step)(void *);
    max_align_t state[];
} item;

struct standin_stream {
    item *first, *last;
    item *gate; /* the newest, while it is queued */
    size_t held;
};

standin_stream *standin_stream_new(void) {
    return standin_handle_new("stream", sizeof(standin_stream));
}

standin_status standin_stream_check(const standin_stream *stream) {
    return standin_handle_check("stream", stream);
}

standin_status standin_stream_free(standin_stream *stream) {
    STANDIN_TRY(standin_stream_check(stream));
    if (stream->first) return standin_fail(STANDIN_MISUSE, "the stream still has work queued");
    return standin_handle_free("stream", stream);
}

standin_status standin_stream_poll(standin_stream *stream) {
    STANDIN_TRY(standin_stream_check(stream));
    for (item *head; (head = stream->first); free(head)) {
        if (!head->step(head->state)) return STANDIN_NOT_READY;
        stream->first = head->next;
        if (stream->gate == head) stream->gate = NULL;
    }
    return STANDIN_OK;
}

standin_status standin_stream_push(standin_stream *stream, bool (*step)(void *), const void *state,
                                   size_t state_bytes) {
    STANDIN_TRY(standin_stream_check(stream));
    stream->held = standin_stream_is_held(stream) ? stream->held + 1 : 0;
    if (stream->held > MOST_HELD)
        return standin_fail(STANDIN_MISUSE, "the queue is full behind a closed gate");
    item *new = calloc(1, sizeof *new + state_bytes);
    new->step = step;
    memcpy(new->state, state, state_bytes);
    *(stream->first ? &stream->last->next : &stream->first) = new;
    stream->last = new;
    return STANDIN_OK;
}

typedef struct {
    standin_space to_space, from_space;
    const void *to, *from;
    size_t bytes;
} copy;

static standin_status resolve_copy(const copy *copy, void **to, void **from) {
    STANDIN_TRY(standin_resolve(copy->to_space, copy->to, copy->bytes, to));
    return standin_resolve(copy->from_space, copy->from, copy->bytes, from);
}

static bool run_copy(void *state) {
    void *to, *from;
    if (resolve_copy(state, &to, &from) == STANDIN_OK)
        memmove(to, from, ((copy *)state)->bytes);
    else
        standin_raise();
    return true;
}

standin_status standin_stream_copy(standin_stream *stream, standin_space to_space, void *to,
                                   standin_space from_space, const void *from, size_t bytes) {
    copy state = {to_space, from_space, to, from, bytes};
    STANDIN_TRY(resolve_copy(&state, NULL, NULL));
    return standin_stream_push(stream, run_copy, &state, sizeof state);
}

typedef struct {
    const uint32_t *counter;
    uint32_t value;
} gate;

static bool pass_gate(void *state) {
    gate *gate = state;
    if (standin_resolve(STANDIN_PINNED, gate->counter, 4, NULL) != STANDIN_OK) {
        standin_raise();
        return true;
    }
    return (int32_t)(__atomic_load_n(gate->counter, __ATOMIC_ACQUIRE) - gate->value) >= 0;
}

standin_status standin_stream_wait_value(standin_stream *stream, const void *counter,
                                         uint32_t value) {
    STANDIN_TRY(standin_resolve(STANDIN_PINNED, counter, 4, NULL));
    gate state = {counter, value};
    STANDIN_TRY(standin_stream_push(stream, pass_gate, &state, sizeof state));
    stream->gate = stream->last;
    return STANDIN_OK;
}

bool standin_stream_is_held(const standin_stream *stream) {
    return stream->gate && !pass_gate(stream->gate->state);
}
