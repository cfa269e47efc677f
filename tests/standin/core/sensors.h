/* What the sensors of the node's devices show, for the stand-ins of NVML and DCMI.
 *
 * FAULTS. `device=N` limits each to that device of the node. None changes a time: add `slow` for that.
 *   power_cap, thermal     the device reports that reason, and its clock is `factor` of the usual
 *   low_clock              the same clock with no reason
 *   idle                   it reports that it is idle, and a low clock, even under load
 *   link_errors, ecc_errors, bad_ecc_errors   that counter rises by `factor` at each reading
 *   other_process          another process has the device open
 *   no_sensors             no reading is supported
 *   sensor_hang            reading the throttle reasons never returns
 *
 * The counters start far above zero, and the process IDs are those of a container's host. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define STANDIN_MOST_PROCESSES 2

typedef struct {
    bool is_idle, is_power_capped, is_too_hot;
} standin_reasons;

bool standin_has_sensors(unsigned device);

/* Waits for this process to run work on a device. If none runs in two seconds, it is idle. */
standin_reasons standin_read_reasons(unsigned device);

unsigned standin_clock_mhz(unsigned device, unsigned usual_mhz);
unsigned standin_celsius(unsigned device);
unsigned standin_watts(unsigned device);

typedef enum { STANDIN_LINK_ERRORS, STANDIN_ECC_ERRORS, STANDIN_BAD_ECC_ERRORS } standin_counter;

uint64_t standin_read_counter(unsigned device, standin_counter counter);

/* Returns how many it has written. */
unsigned standin_processes(unsigned device, int ids[STANDIN_MOST_PROCESSES]);
