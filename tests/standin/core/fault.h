/* Injected faults, which standin.h lists. Include standin.h. */
#pragma once

/* 0 unless a fault of this kind applies now; then its `factor`, by default 1. `op` may be NULL.
 * A vendor's stand-in may ask for kinds of its own. */
double standin_fault(const char *kind, const char *op, uint64_t bytes);

/* Joining calls this. Until then no fault that names a rank applies. */
void standin_fault_set_rank(int ranks, int rank);

/* Dies of SIGSEGV, without a core file. */
void standin_crash(void) __attribute__((noreturn));

void standin_hang(void) __attribute__((noreturn));
