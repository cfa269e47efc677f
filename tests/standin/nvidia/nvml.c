/* libnvidia-ml.so.1. It sees every GPU of the node, and each figure ends in the GPU's number.
 * An empty STANDIN_DRIVER makes it fail to start. sensors.h lists its faults. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api.h"
#include "sensors.h"

#define NVLINKS 4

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
    unsigned gpu = number(device);
    *mhz = type == NVML_CLOCK_SM ? standin_clock_mhz(gpu, 1400 + gpu) : 2600 + gpu;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *mhz) {
    REQUIRE_GPU;
    return *mhz = (type == NVML_CLOCK_SM ? 1900 : 3100) + number(device), NVML_SUCCESS;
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

#define REQUIRE_SENSORS \
    REQUIRE_GPU;        \
    if (!standin_has_sensors(number(device))) return NVML_ERROR_NOT_SUPPORTED

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device, unsigned long long *mask) {
    REQUIRE_SENSORS;
    standin_reasons why = standin_read_reasons(number(device));
    *mask = why.is_idle * nvmlClocksEventReasonGpuIdle |
            why.is_power_capped * nvmlClocksEventReasonSwPowerCap |
            why.is_too_hot * nvmlClocksEventReasonSwThermalSlowdown;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor,
                                      unsigned *celsius) {
    REQUIRE_SENSORS;
    REQUIRE(sensor == NVML_TEMPERATURE_GPU, NVML_ERROR_INVALID_ARGUMENT);
    return *celsius = standin_celsius(number(device)), NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, nvmlMemoryErrorType_t type,
                                         nvmlEccCounterType_t since, unsigned long long *count) {
    REQUIRE_SENSORS;
    REQUIRE(since == NVML_VOLATILE_ECC, NVML_ERROR_INVALID_ARGUMENT);
    bool is_corrected = type == NVML_MEMORY_ERROR_TYPE_CORRECTED;
    *count = standin_read_counter(number(device),
                                  is_corrected ? STANDIN_ECC_ERRORS : STANDIN_BAD_ECC_ERRORS);
    return NVML_SUCCESS;
}

/* The errors are those of the last link. What a field does not write is not zero. */
static nvmlReturn_t read_field(unsigned gpu, nvmlFieldValue_t *field) {
    field->value.ullVal = -1;
    field->valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
    switch (field->fieldId) {
    case NVML_FI_DEV_NVLINK_LINK_COUNT: return field->value.uiVal = NVLINKS, NVML_SUCCESS;
    case NVML_FI_DEV_POWER_INSTANT:
        return field->value.uiVal = 1000 * standin_watts(gpu), NVML_SUCCESS;
    case NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY:
        REQUIRE(field->scopeId < NVLINKS, NVML_ERROR_INVALID_ARGUMENT);
        field->valueType = NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
        field->value.ullVal =
            field->scopeId == NVLINKS - 1 ? standin_read_counter(gpu, STANDIN_LINK_ERRORS) : 7;
        return NVML_SUCCESS;
    default: return NVML_ERROR_NOT_SUPPORTED;
    }
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t *fields) {
    REQUIRE_SENSORS;
    for (int at = 0; at < count; at++) fields[at].nvmlReturn = read_field(number(device), &fields[at]);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *count,
                                                     nvmlProcessInfo_t *processes) {
    REQUIRE_SENSORS;
    REQUIRE(*count >= STANDIN_MOST_PROCESSES, NVML_ERROR_INSUFFICIENT_SIZE);
    int ids[STANDIN_MOST_PROCESSES];
    *count = standin_processes(number(device), ids);
    for (unsigned at = 0; at < *count; at++) processes[at] = (nvmlProcessInfo_t){ids[at], 1 << 20};
    return NVML_SUCCESS;
}
