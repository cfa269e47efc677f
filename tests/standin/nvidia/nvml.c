/* libnvidia-ml.so.1. It sees every GPU of the node, and each figure ends in the GPU's number.
 * An empty STANDIN_DRIVER makes it fail to start. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api.h"

static bool started;
static char gpus[STANDIN_MAX_RANKS];

#define REQUIRE_STARTED REQUIRE(started, NVML_ERROR_UNINITIALIZED)

static unsigned number(nvmlDevice_t device) { return (char *)device - gpus; }

#define REQUIRE_GPU  \
    REQUIRE_STARTED; \
    REQUIRE(number(device) < standin_device_count(), NVML_ERROR_INVALID_ARGUMENT)

static const char *driver(void) {
    const char *release = getenv("STANDIN_DRIVER");
    return release ? release : "580.65.06";
}

static nvmlReturn_t give(char *buffer, unsigned length, const char *text) {
    REQUIRE(strlen(text) < length, NVML_ERROR_INSUFFICIENT_SIZE);
    return strcpy(buffer, text), NVML_SUCCESS;
}

const char *nvmlErrorString(nvmlReturn_t error) {
    return error == NVML_ERROR_LIB_RM_VERSION_MISMATCH ? "Driver/library version mismatch"
                                                       : "Unknown Error";
}

nvmlReturn_t nvmlInit_v2(void) {
    started = *driver();
    return started ? NVML_SUCCESS : NVML_ERROR_LIB_RM_VERSION_MISMATCH;
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned length) {
    REQUIRE_STARTED;
    return give(version, length, driver());
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *id, nvmlDevice_t *device) {
    REQUIRE_STARTED;
    unsigned bus;
    REQUIRE(sscanf(id, "%*x:%x:00.0", &bus) == 1, NVML_ERROR_INVALID_ARGUMENT);
    REQUIRE(bus - FIRST_BUS < standin_device_count(), NVML_ERROR_NOT_FOUND);
    return *device = (nvmlDevice_t)&gpus[bus - FIRST_BUS], NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t device, unsigned *index) {
    REQUIRE_GPU;
    return *index = number(device), NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetVbiosVersion(nvmlDevice_t device, char *version, unsigned length) {
    REQUIRE_GPU;
    return give(version, length, "96.00.74.00.01");
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *mhz) {
    REQUIRE_GPU;
    REQUIRE(type == NVML_CLOCK_SM || type == NVML_CLOCK_MEM, NVML_ERROR_INVALID_ARGUMENT);
    return *mhz = (type == NVML_CLOCK_SM ? 1400 : 2600) + number(device), NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *mhz) {
    nvmlReturn_t status = nvmlDeviceGetClockInfo(device, type, mhz);
    return *mhz += 500, status;
}

/* GPU 7 does not report it. */
nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned *milliwatts) {
    REQUIRE_GPU;
    if (number(device) == 7) return NVML_ERROR_NOT_SUPPORTED;
    return *milliwatts = 1000 * (700 + number(device)), NVML_SUCCESS;
}

/* It is on for the odd GPUs. */
nvmlReturn_t nvmlDeviceGetPersistenceMode(nvmlDevice_t device, nvmlEnableState_t *mode) {
    REQUIRE_GPU;
    return *mode = number(device) % 2 ? NVML_FEATURE_ENABLED : NVML_FEATURE_DISABLED, NVML_SUCCESS;
}
