/* Stand-ins for NVIDIA's libraries, on the core. Besides the core's variables they obey
 * CUDA_VISIBLE_DEVICES (numbers only), NCCL_HOSTID, NCCL_LOCAL_REGISTER, NCCL_WIN_ENABLE,
 * NCCL_IB_DISABLE, NCCL_WORK_FIFO_BYTES, NCCL_{NET,TUNER}_PLUGIN, NCCL_DEBUG*, NCCL_ALGO (only
 * all_reduce has Tree, and it lacks PAT), NCCL_PROTO, what choice.h lists, and these:
 *   STANDIN_MODEL        the name of the GPUs (Stand-in GPU)
 *   STANDIN_HOP_NS       how far apart the ranks leave an all_reduce of one element (0)
 *   STANDIN_MISS_NS      the extra time of a call whose buffer neither of the last two calls used (0)
 *   STANDIN_SYSFS        with sysfs.so preloaded, the folder that holds the network adapters
 *   STANDIN_DRIVER       the driver's release, as NVML gives it (580.65.06)
 *   STANDIN_CUDA_STATUS  what cuInit returns (0)
 *   STANDIN_COPY_NS      the extra time of a call on registered memory over a window, and again
 *                        on plain memory over registered (0)
 * and these further kinds of STANDIN_FAULT:
 *   no_gate         cuStreamWaitValue32 is not supported
 *   reset_crash     the process dies in ncclResetDebugInit
 *   no_verbs        NCCL finds no InfiniBand device, and falls back to sockets
 *   gpu_error       cuStreamQuery reports an illegal address once the communicator exists
 *   cupti_error     cuptiActivityEnable fails
 *   untimed_record  a kernel record has no timestamps
 *   no_product      cuBLAS does not support the product
 *   other_kernel    a kernel that is not NCCL's runs too
 *
 * Below is what they need of the vendor's headers when those are not at hand. */
#pragma once

#include <dlfcn.h>

#include "standin.h"

#ifdef VENDOR_HEADERS
#include <cublas_v2.h>
#include <cuda.h>
#include <cupti.h>
#include <nccl.h>
#include <nvml.h>
#else

/* cuda.h */
typedef enum {
    CUDA_SUCCESS = 0,
    CUDA_ERROR_INVALID_VALUE = 1,
    CUDA_ERROR_OUT_OF_MEMORY = 2,
    CUDA_ERROR_NOT_INITIALIZED = 3,
    CUDA_ERROR_NO_DEVICE = 100,
    CUDA_ERROR_INVALID_DEVICE = 101,
    CUDA_ERROR_INVALID_CONTEXT = 201,
    CUDA_ERROR_NOT_READY = 600,
    CUDA_ERROR_ILLEGAL_ADDRESS = 700,
    CUDA_ERROR_NOT_SUPPORTED = 801,
    CUDA_ERROR_SYSTEM_DRIVER_MISMATCH = 803,
} CUresult;
enum {
    CU_STREAM_NON_BLOCKING = 1,
    CU_EVENT_DEFAULT = 0,
    CU_MEMHOSTALLOC_DEVICEMAP = 2,
    CU_STREAM_WAIT_VALUE_GEQ = 0,
};
typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUstream_st *CUstream, *cudaStream_t;
typedef struct CUevent_st *CUevent;
typedef struct CUgraph_st *CUgraph;
typedef struct CUgraphExec_st *CUgraphExec;
typedef struct CUgraphNode_st *CUgraphNode;
typedef enum { CU_STREAM_CAPTURE_MODE_THREAD_LOCAL = 1 } CUstreamCaptureMode;
#define cuStreamBeginCapture cuStreamBeginCapture_v2
#define cuGraphInstantiate cuGraphInstantiateWithFlags
#define cuDeviceTotalMem cuDeviceTotalMem_v2
#define cuDevicePrimaryCtxRelease cuDevicePrimaryCtxRelease_v2
#define cuMemGetInfo cuMemGetInfo_v2
#define cuMemAlloc cuMemAlloc_v2
#define cuMemFree cuMemFree_v2
#define cuMemHostGetDevicePointer cuMemHostGetDevicePointer_v2
#define cuMemcpyHtoDAsync cuMemcpyHtoDAsync_v2
#define cuMemcpyDtoHAsync cuMemcpyDtoHAsync_v2
#define cuStreamDestroy cuStreamDestroy_v2
#define cuStreamWaitValue32 cuStreamWaitValue32_v2
#define cuEventElapsedTime cuEventElapsedTime_v2
#define cuEventDestroy cuEventDestroy_v2

/* nccl.h */
typedef enum {
    ncclSuccess,
    ncclUnhandledCudaError,
    ncclSystemError,
    ncclInternalError,
    ncclInvalidArgument,
    ncclInvalidUsage,
    ncclRemoteError,
} ncclResult_t;
typedef enum { CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75 } CUdevice_attribute;
typedef enum { ncclSum, ncclProd, ncclMax, ncclMin, ncclAvg } ncclRedOp_t;
typedef enum {
    ncclInt8 = 0,
    ncclUint8 = 1,
    ncclInt32 = 2,
    ncclUint32 = 3,
    ncclInt64 = 4,
    ncclUint64 = 5,
    ncclFloat16 = 6,
    ncclFloat32 = 7,
    ncclFloat64 = 8,
    ncclBfloat16 = 9,
    ncclFloat8e4m3 = 10,
    ncclFloat8e5m2 = 11,
} ncclDataType_t;
typedef struct ncclComm *ncclComm_t;
typedef struct ncclWindow_vidmem *ncclWindow_t;
#define NCCL_WIN_COLL_SYMMETRIC 1
typedef struct {
    char internal[128];
} ncclUniqueId;

/* cublas_v2.h */
typedef enum {
    CUBLAS_STATUS_SUCCESS = 0,
    CUBLAS_STATUS_NOT_INITIALIZED = 1,
    CUBLAS_STATUS_INVALID_VALUE = 7,
    CUBLAS_STATUS_NOT_SUPPORTED = 15,
} cublasStatus_t;
typedef enum { CUBLAS_OP_N, CUBLAS_OP_T } cublasOperation_t;
typedef enum { CUBLAS_COMPUTE_32F = 68 } cublasComputeType_t;
typedef enum { CUBLAS_GEMM_DEFAULT = -1 } cublasGemmAlgo_t;
typedef enum { CUDA_R_32F = 0, CUDA_R_16F = 2, CUDA_R_16BF = 14 } cudaDataType;
typedef enum { MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL } libraryPropertyType;
typedef struct cublasContext *cublasHandle_t;
#define cublasCreate cublasCreate_v2
#define cublasDestroy cublasDestroy_v2
#define cublasSetStream cublasSetStream_v2
#define cublasSetWorkspace cublasSetWorkspace_v2

/* nvml.h */
typedef enum {
    NVML_SUCCESS = 0,
    NVML_ERROR_UNINITIALIZED = 1,
    NVML_ERROR_INVALID_ARGUMENT = 2,
    NVML_ERROR_NOT_SUPPORTED = 3,
    NVML_ERROR_NOT_FOUND = 6,
    NVML_ERROR_INSUFFICIENT_SIZE = 7,
    NVML_ERROR_LIB_RM_VERSION_MISMATCH = 18,
} nvmlReturn_t;
typedef enum { NVML_CLOCK_SM = 1, NVML_CLOCK_MEM = 2 } nvmlClockType_t;
typedef enum { NVML_FEATURE_DISABLED, NVML_FEATURE_ENABLED } nvmlEnableState_t;
typedef struct nvmlDevice_st *nvmlDevice_t;
typedef enum { NVML_TEMPERATURE_GPU } nvmlTemperatureSensors_t;
typedef enum { NVML_MEMORY_ERROR_TYPE_CORRECTED } nvmlMemoryErrorType_t;
typedef enum { NVML_VOLATILE_ECC } nvmlEccCounterType_t;
typedef enum {
    NVML_VALUE_TYPE_UNSIGNED_INT = 1,
    NVML_VALUE_TYPE_UNSIGNED_LONG_LONG = 3,
} nvmlValueType_t;
enum {
    nvmlClocksEventReasonGpuIdle = 0x1,
    nvmlClocksEventReasonSwPowerCap = 0x4,
    nvmlClocksEventReasonSwThermalSlowdown = 0x20,
    NVML_FI_DEV_NVLINK_LINK_COUNT = 91,
    NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY = 161,
    NVML_FI_DEV_POWER_INSTANT = 186,
};
typedef struct {
    unsigned fieldId, scopeId;
    long long timestamp, latencyUsec;
    nvmlValueType_t valueType;
    nvmlReturn_t nvmlReturn;
    union {
        unsigned uiVal;
        unsigned long long ullVal;
    } value;
} nvmlFieldValue_t;
typedef struct {
    unsigned pid;
    unsigned long long usedGpuMemory;
    unsigned gpuInstanceId, computeInstanceId;
} nvmlProcessInfo_t;

/* cupti.h */
typedef enum {
    CUPTI_SUCCESS = 0,
    CUPTI_ERROR_INVALID_PARAMETER = 1,
    CUPTI_ERROR_INVALID_OPERATION = 7,
    CUPTI_ERROR_MAX_LIMIT_REACHED = 12,
    CUPTI_ERROR_INVALID_KIND = 21,
    CUPTI_ERROR_INSUFFICIENT_PRIVILEGES = 35,
} CUptiResult;
typedef enum { CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL = 10 } CUpti_ActivityKind;
enum { CUPTI_ACTIVITY_FLAG_FLUSH_FORCED = 1, ACTIVITY_RECORD_ALIGNMENT = 8 };
typedef struct {
    CUpti_ActivityKind kind;
} CUpti_Activity;
typedef struct {
    CUpti_ActivityKind kind;
    char before_start[12];
    uint64_t start, end;
    uint64_t completed;
    uint32_t deviceId;
    uint32_t contextId, streamId;
    int32_t gridX, gridY, gridZ, blockX, blockY, blockZ;
    char before_name[28];
    const char *name;
    char rest[96];
} CUpti_ActivityKernel9;
typedef void (*CUpti_BuffersCallbackRequestFunc)(uint8_t **, size_t *, size_t *);
typedef void (*CUpti_BuffersCallbackCompleteFunc)(CUcontext, uint32_t, uint8_t *, size_t, size_t);

#endif

/* The bus number of a GPU, from its number in the node. */
#define FIRST_BUS 0x1A

/* A function of the driver, if it is loaded. Like the real libraries, these load without one. */
#define DRIVER(name) ((typeof(name) *)driver_symbol(#name))
CUresult cuCtxGetDevice(CUdevice *device);
CUresult cuDeviceGetPCIBusId(char *id, int length, CUdevice device);

static inline void *driver_symbol(const char *name) {
    void *cuda = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    return cuda ? dlsym(cuda, name) : NULL;
}

/* That of this thread's context, or -1. */
static inline CUdevice current_device(void) {
    CUdevice device;
    return DRIVER(cuCtxGetDevice) && !DRIVER(cuCtxGetDevice)(&device) ? device : -1;
}

#define REQUIRE(condition, error) \
    if (!(condition)) return standin_fail(STANDIN_MISUSE, "%s: %s", __func__, #condition), error
