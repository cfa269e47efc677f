#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "standin.h"

static _Thread_local char message[512];
static _Thread_local char *async_error;

standin_status standin_fail(standin_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (status == STANDIN_MISUSE) fprintf(stderr, "stand-in misuse: %s\n", message);
    return status;
}

const char *standin_message(void) { return message; }

void standin_raise(void) {
    if (!async_error) async_error = strdup(message);
}

const char *standin_async_error(void) { return async_error; }

uint64_t standin_setting(const char *name, uint64_t otherwise) {
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

typedef struct entry {
    struct entry *next;
    const char *kind;
    void *object;
    bool freed;
} entry;

static _Thread_local entry *entries;

void *standin_handle_new(const char *kind, size_t bytes) {
    entry *new = malloc(sizeof *new);
    *new = (entry){.next = entries, .kind = kind, .object = calloc(1, bytes + 1)};
    entries = new;
    return new->object;
}

static entry *find(const char *kind, const void *handle) {
    entry *found = entries;
    while (found && (found->object != handle || strcmp(found->kind, kind))) found = found->next;
    return found;
}

standin_status standin_handle_check(const char *kind, const void *handle) {
    entry *found = find(kind, handle);
    if (!found) return standin_fail(STANDIN_MISUSE, "%p is no %s", handle, kind);
    if (found->freed) return standin_fail(STANDIN_MISUSE, "the %s has been freed", kind);
    return STANDIN_OK;
}

standin_status standin_handle_free(const char *kind, const void *handle) {
    STANDIN_TRY(standin_handle_check(kind, handle));
    find(kind, handle)->freed = true;
    return STANDIN_OK;
}

size_t standin_handle_count(const char *kind) {
    size_t count = 0;
    for (entry *each = entries; each; each = each->next)
        count += !each->freed && !strcmp(each->kind, kind);
    return count;
}
