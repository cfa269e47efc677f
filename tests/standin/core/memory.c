#include <stdlib.h>
#include <string.h>

#include "standin.h"

typedef struct allocation {
    struct allocation *next;
    standin_space space;
    uintptr_t address;
    size_t bytes;
    char *data; /* NULL once freed */
} allocation;

static const char *const SPACES[] = {"device", "pinned"};
static _Thread_local allocation *allocations;
static _Thread_local uint64_t used_bytes;
/* Above what x86-64 and aarch64 map, so that a use on the host is a crash. */
static uintptr_t next_address = (uintptr_t)7 << 52;

uint32_t standin_device_count(void) { return standin_setting("STANDIN_DEVICES", 8); }

uint64_t standin_total_bytes(void) { return standin_setting("STANDIN_MEMORY", 16ull << 30); }

uint64_t standin_free_bytes(void) { return standin_total_bytes() - used_bytes; }

void standin_reserve(uint64_t bytes) { used_bytes += bytes; }

standin_status standin_alloc(standin_space space, size_t bytes, void **address) {
    if (!bytes || !address) return standin_fail(STANDIN_MISUSE, "an allocation of nothing");
    STANDIN_TRY(standin_forbid_capture("an allocation"));
    bool refused = space == STANDIN_DEVICE &&
                   (bytes > standin_free_bytes() || standin_fault("oom", NULL, bytes));
    char *data = refused ? NULL : malloc(bytes);
    if (!data) return standin_fail(STANDIN_NO_MEMORY, "no room for %zu bytes", bytes);
    memset(data, 0xA5, bytes);
    allocation *new = malloc(sizeof *new);
    *new = (allocation){allocations, space, (uintptr_t)data, bytes, data};
    if (space == STANDIN_DEVICE) {
        size_t span = ((bytes >> 21) + 2) << 21;
        new->address = __atomic_fetch_add(&next_address, span, __ATOMIC_RELAXED);
        used_bytes += bytes;
    }
    allocations = new;
    *address = (void *)new->address;
    return STANDIN_OK;
}

/* The newest allocation that holds the address, if it is alive. */
static standin_status find(standin_space space, const void *address, allocation **found) {
    allocation *each = allocations;
    while (each && (each->space != space || (uintptr_t)address - each->address >= each->bytes))
        each = each->next;
    *found = each;
    if (!each) return standin_fail(STANDIN_MISUSE, "%p is not %s memory", address, SPACES[space]);
    if (!each->data) return standin_fail(STANDIN_MISUSE, "%p has been freed", address);
    return STANDIN_OK;
}

standin_status standin_free(standin_space space, const void *address) {
    allocation *found;
    STANDIN_TRY(standin_forbid_capture("freeing memory"));
    STANDIN_TRY(find(space, address, &found));
    if (found->address != (uintptr_t)address)
        return standin_fail(STANDIN_MISUSE, "%p is not the start of an allocation", address);
    if (space == STANDIN_DEVICE) used_bytes -= found->bytes;
    free(found->data);
    found->data = NULL;
    return STANDIN_OK;
}

standin_status standin_resolve(standin_space space, const void *address, size_t bytes,
                               void **data) {
    allocation *found;
    STANDIN_TRY(find(space, address, &found));
    size_t offset = (uintptr_t)address - found->address;
    if (bytes > found->bytes - offset)
        return standin_fail(STANDIN_MISUSE, "%zu bytes at offset %zu overrun an allocation of %zu",
                            bytes, offset, found->bytes);
    if (data) *data = found->data + offset;
    return STANDIN_OK;
}

size_t standin_allocation_count(void) {
    size_t count = 0;
    for (allocation *each = allocations; each; each = each->next) count += each->data != NULL;
    return count;
}
