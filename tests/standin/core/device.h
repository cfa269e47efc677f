/* This thread's device: memory, streams and events. Include standin.h.
 * Every function checks the handles and ranges that it is given. */
#pragma once

uint32_t standin_device_count(void);

/* ---- Memory ---- */

typedef enum {
    STANDIN_DEVICE, /* its addresses cannot be dereferenced */
    STANDIN_PINNED,
} standin_space;

uint64_t standin_total_bytes(void);
uint64_t standin_free_bytes(void);

/* Takes device memory for good, as a library does. */
void standin_reserve(uint64_t bytes);

/* New memory is not zero. */
standin_status standin_alloc(standin_space space, size_t bytes, void **address);
standin_status standin_free(standin_space space, const void *address);

/* Misuse unless the range lies in one live allocation. `data`, if not NULL, gets its real place. */
standin_status standin_resolve(standin_space space, const void *address, size_t bytes, void **data);

/* Allocations not yet freed. */
size_t standin_allocation_count(void);

/* ---- Streams: work runs only inside standin_stream_poll ---- */

typedef struct standin_stream standin_stream;

standin_stream *standin_stream_new(void);
standin_status standin_stream_check(const standin_stream *stream);

/* Misuse while work is queued. */
standin_status standin_stream_free(standin_stream *stream);

/* Runs what can run, and never blocks: STANDIN_OK once the queue is empty, else STANDIN_NOT_READY.
 * A failure of the work shows in standin_async_error. */
standin_status standin_stream_poll(standin_stream *stream);

/* Queues `step`, which is called with a copy of `state` at each poll until it returns true. */
standin_status standin_stream_push(standin_stream *stream, bool (*step)(void *state),
                                   const void *state, size_t state_bytes);

standin_status standin_stream_copy(standin_stream *stream, standin_space to_space, void *to,
                                   standin_space from_space, const void *from, size_t bytes);

/* A gate: holds the stream until the counter, in pinned memory, has reached the value. */
standin_status standin_stream_wait_value(standin_stream *stream, const void *counter,
                                         uint32_t value);

/* Whether a gate in the queue is closed. */
bool standin_stream_is_held(const standin_stream *stream);

/* ---- Graphs: what is pushed during a capture is kept, and runs at each launch ---- */

typedef struct standin_graph standin_graph;

standin_status standin_capture_begin(standin_stream *stream);
standin_status standin_capture_end(standin_stream *stream, standin_graph **graph);

/* Misuse during a capture. Allocating, freeing and polling ask this themselves. */
standin_status standin_forbid_capture(const char *what);

standin_status standin_graph_launch(const standin_graph *graph, standin_stream *stream);

/* One for each step that was pushed. */
standin_status standin_graph_nodes(const standin_graph *graph, size_t *count);

standin_status standin_graph_free(standin_graph *graph);

/* ---- Events, on the virtual clock ---- */

typedef struct standin_event standin_event;

uint64_t standin_now_ns(void);
void standin_advance(uint64_t ns);

/* Rises whenever a device of this process works. */
uint64_t standin_work_count(void);

standin_event *standin_event_new(void);
standin_status standin_event_free(standin_event *event);
standin_status standin_event_record(standin_event *event, standin_stream *stream);

/* STANDIN_NOT_READY while a record of it is queued. This does not poll its stream. */
standin_status standin_event_query(const standin_event *event);

/* The stream of its last record, or NULL. */
standin_stream *standin_event_stream(const standin_event *event);

/* Misuse if either was never recorded. */
standin_status standin_event_elapsed_ms(const standin_event *start, const standin_event *stop,
                                        float *ms);
