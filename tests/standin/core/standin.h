/* The vendor-neutral core of the stand-in libraries: one device per thread, and a fabric that
 * joins devices. A vendor's stand-in translates its interface to this one and adds its own rules.
 * Data really moves, but time is virtual: no figure from here is a measurement.
 *
 * FAULTS. STANDIN_FAULT holds faults separated by ';', each `kind[,key=value]...`, for example
 * `crash,rank=1,bytes=4096,once=/some/new/file`. An unknown key aborts.
 *
 *   In a collective's call
 *     crash         the process dies of SIGSEGV
 *     stuck         the call never returns
 *     error         the call fails with the message "injected error"
 *     flood         16 MiB go to each of standard output and standard error
 *   When the collective runs
 *     never         it never finishes, and nothing reports why
 *     async_error   it ends at once with no result, and "injected asynchronous error" is set
 *     wrong         the last element of the output is wrong (with skip=1: not in the first call)
 *     slow          it takes `factor` times as long
 *     latency       the part of its time that no size changes is `factor` times as long
 *     bandwidth     the part that grows with the size is
 *     noise         it takes longer at random, by up to `factor` of its time for the rank and the
 *                   same again for the call
 *     lose_record   the profiler gets no record of it
 *     extra_record  the profiler gets two records of it
 *   In a matrix product (op=projection), besides wrong, slow and the two for records
 *     bake          a graph keeps the values that the operands had when it was captured
 *   Elsewhere
 *     init_hang, init_error, init_crash   while joining; the message is "injected start-up error"
 *     init_slow, init_memory              joining takes `factor` seconds, or `factor` MiB
 *     exit_hang, exit_crash               while leaving the communicator
 *     oom                                 an allocation of device memory fails
 *
 *   In the devices' sensors: see sensors.h
 *
 *   rank=N, ranks=N          only that rank; only in groups of that size
 *   op=NAME                  only that op, such as all_reduce
 *   bytes=N, from=N, to=N    only that message size (for oom: allocation size), or that range.
 *                            The collective that aligns the ranks counts too: an all_reduce of 4
 *                            bytes, or on NCCL inside a node an all_to_all of 4 bytes a rank.
 *   skip=N                   not the first N matches in each process
 *   once=PATH                only for the one match, in any process, that creates this file
 *   factor=X                 for slow, latency, bandwidth and noise
 *
 * OTHER VARIABLES
 *   STANDIN_DEVICES     devices in the node (8)
 *   STANDIN_MEMORY      bytes of memory on each (16 GiB)
 *   STANDIN_LAUNCH_NS   how late a collective starts if no closed gate was ahead of it when it was
 *                       queued (0)
 *
 * TIME. A collective takes, in nanoseconds and with `op` as numbered in fabric.h,
 *   5000 + 1000 op + 100 ranks + message_bytes / 8 + (rank == 1 ? 700 : 10 rank)
 * so rank 1 is the slowest. `message_bytes` is collplan's. A matrix product takes
 * 2000 + m n k / 64. Nothing else takes any time.
 *
 * A handle or allocation can only be used on the thread that made it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "status.h"

#include "device.h"
#include "fabric.h"
#include "fault.h"

#ifdef __cplusplus
}
#endif
