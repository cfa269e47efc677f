/* Results, messages, settings and handles. Include standin.h. */
#pragma once

typedef enum {
    STANDIN_OK,
    STANDIN_NOT_READY,
    STANDIN_MISUSE,
    STANDIN_NO_MEMORY,
    STANDIN_FAILED,
} standin_status;

/* Keeps the message for standin_message and returns the status. Misuse is also printed, after
 * "stand-in misuse: ", so that a caller who drops the status is still caught. */
standin_status standin_fail(standin_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* That of the last failure, or "". */
const char *standin_message(void);

/* Makes the last failure the process's asynchronous error, unless it has one. */
void standin_raise(void);

/* What went wrong in queued work, or NULL. It never clears. */
const char *standin_async_error(void);

/* A whole number from the environment. */
uint64_t standin_setting(const char *name, uint64_t otherwise);

/* Zeroed memory for an object of that kind. No address is ever given out twice. */
void *standin_handle_new(const char *kind, size_t bytes);

/* Misuse unless the handle is of that kind and has not been freed. */
standin_status standin_handle_check(const char *kind, const void *handle);

standin_status standin_handle_free(const char *kind, const void *handle);

/* How many of that kind have not been freed. */
size_t standin_handle_count(const char *kind);

#define STANDIN_TRY(call)                          \
    do {                                           \
        standin_status status_ = (call);           \
        if (status_ != STANDIN_OK) return status_; \
    } while (0)
