#include "sensors.h"

#include <unistd.h>

#include "standin.h"

/* Above any ID that Linux gives out. */
#define FIRST_HOST_ID 5000000

static double fault(const char *kind, unsigned device) { return standin_fault(kind, NULL, device); }

bool standin_has_sensors(unsigned device) { return !fault("no_sensors", device); }

standin_reasons standin_read_reasons(unsigned device) {
    if (fault("sensor_hang", device)) standin_hang();
    uint64_t before = standin_work_count();
    for (int ms = 0; ms < 2000 && standin_work_count() == before; ms++) usleep(1000);
    bool is_idle = standin_work_count() == before || fault("idle", device);
    return (standin_reasons){is_idle, fault("power_cap", device), fault("thermal", device)};
}

unsigned standin_clock_mhz(unsigned device, unsigned usual_mhz) {
    if (fault("idle", device)) return 300;
    double part = fault("power_cap", device) ?: fault("thermal", device) ?: fault("low_clock", device);
    return usual_mhz * (part ?: 1) + 0.5;
}

unsigned standin_celsius(unsigned device) { return fault("thermal", device) ? 91 : 50 + device; }

unsigned standin_watts(unsigned device) { return 300 + device; }

uint64_t standin_read_counter(unsigned device, standin_counter counter) {
    static const char *const KINDS[] = {"link_errors", "ecc_errors", "bad_ecc_errors"};
    static _Thread_local uint64_t counts[3];
    return 1000 + (counts[counter] += fault(KINDS[counter], device));
}

unsigned standin_processes(unsigned device, int ids[STANDIN_MOST_PROCESSES]) {
    ids[0] = FIRST_HOST_ID, ids[1] = FIRST_HOST_ID + 1;
    return fault("other_process", device) ? 2 : 1;
}
