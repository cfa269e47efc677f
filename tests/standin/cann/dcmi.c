/* libdcmi.so, with two chips on each card. sensors.h lists its faults. */
#include <string.h>

#include "sensors.h"
#include "standin.h"

enum { INVALID_PARAMETER = -8001, NOT_READY = -8012, NOT_SUPPORTED = -8255 };
enum { LOW_POWER = 8, FREQUENCY_CAUSE = 9, HCCS = 16, STATISTICS = 3, HCCS_LINKS = 16 };

static bool started;

#define REQUIRE(condition, error) \
    if (!(condition)) return standin_fail(STANDIN_MISUSE, "%s: %s", __func__, #condition), error

#define FIND_DEVICE                                                               \
    REQUIRE(started, NOT_READY);                                                  \
    unsigned device = 2 * card + chip;                                            \
    REQUIRE((unsigned)chip < 2 && device < standin_device_count(), INVALID_PARAMETER); \
    if (!standin_has_sensors(device)) return NOT_SUPPORTED

int dcmi_init(void) { return started = true, 0; }

int dcmi_get_card_id_device_id_from_logicid(int *card, int *chip, unsigned device) {
    REQUIRE(started, NOT_READY);
    REQUIRE(device < standin_device_count(), INVALID_PARAMETER);
    return *card = device / 2, *chip = device % 2, 0;
}

int dcmi_get_device_frequency(int card, int chip, int kind, unsigned *mhz) {
    FIND_DEVICE;
    REQUIRE(kind == 6 || kind == 7, INVALID_PARAMETER);
    return *mhz = kind == 6 ? 1600 : standin_clock_mhz(device, 1800 + device), 0;
}

int dcmi_get_device_power_info(int card, int chip, int *tenths_of_watts) {
    FIND_DEVICE;
    return *tenths_of_watts = 10 * standin_watts(device), 0;
}

int dcmi_get_device_temperature(int card, int chip, int *celsius) {
    FIND_DEVICE;
    return *celsius = standin_celsius(device), 0;
}

int dcmi_get_device_info(int card, int chip, int command, unsigned subcommand, void *out,
                         unsigned *bytes) {
    FIND_DEVICE;
    if (command == LOW_POWER) {
        REQUIRE(subcommand == FREQUENCY_CAUSE && *bytes == 8, INVALID_PARAMETER);
        standin_reasons why = standin_read_reasons(device);
        return *(uint64_t *)out = why.is_idle | why.is_too_hot << 2 | why.is_power_capped << 10, 0;
    }
    REQUIRE(command == HCCS && subcommand == STATISTICS && *bytes == 512, INVALID_PARAMETER);
    unsigned *crc_errors = (unsigned *)memset(out, 0, *bytes) + 2 * HCCS_LINKS;
    return crc_errors[3] = standin_read_counter(device, STANDIN_LINK_ERRORS), 0;
}

int dcmi_get_device_ecc_info(int card, int chip, int memory, unsigned *fields) {
    FIND_DEVICE;
    REQUIRE(memory == 2, INVALID_PARAMETER);
    memset(fields, 0, 9 * sizeof *fields);
    fields[0] = true;
    fields[1] = standin_read_counter(device, STANDIN_ECC_ERRORS);
    fields[2] = standin_read_counter(device, STANDIN_BAD_ECC_ERRORS);
    return 0;
}

typedef struct {
    int id;
    unsigned long bytes;
} process_memory;

int dcmi_get_device_resource_info(int card, int chip, process_memory *processes, int *count) {
    FIND_DEVICE;
    int ids[STANDIN_MOST_PROCESSES];
    *count = standin_processes(device, ids);
    for (int at = 0; at < *count; at++) processes[at] = (process_memory){ids[at], 1 << 20};
    return 0;
}
