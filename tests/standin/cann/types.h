/* What the stand-in needs of Huawei's headers, for builds without them. */
#pragma once

typedef int aclError, aclrtMemAttr, aclrtMemMallocPolicy, aclprofAicoreMetrics, HcclResult;
typedef void *aclrtStream, *aclrtEvent, *HcclComm, *aclmdlRI, *aclmdlRITask;
typedef int aclDataType, aclFormat, aclmdlRICaptureMode, aclrtDevAttr;
typedef struct aclprofConfig aclprofConfig;
typedef struct aclprofAicoreEvents aclprofAicoreEvents;

enum {
    ACL_STOP_ON_FAILURE = 1,
    ACL_EVENT_TIME_LINE = 8,
    ACL_HBM_MEM = 1,
    ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL = 1,
    ACL_DEV_ATTR_SUPER_POD_SERVER_ID = 404,
    ACL_DEV_ATTR_SUPER_POD_ID = 405,
    ACL_FLOAT = 0,
    ACL_FLOAT16 = 1,
    ACL_BF16 = 27,
    ACL_FORMAT_ND = 2,
    ACL_ERROR_RT_STREAM_SYNC_TIMEOUT = 507046,
    HCCL_E_NOT_FOUND = 6,
    HCCL_E_UNAVAIL = 7,
    HCCL_E_REMOTE = 21,
};

typedef enum {
    ACL_MEMCPY_HOST_TO_DEVICE = 1,
    ACL_MEMCPY_DEVICE_TO_HOST,
    ACL_MEMCPY_DEVICE_TO_DEVICE,
} aclrtMemcpyKind;

typedef enum {
    ACL_EVENT_RECORDED_STATUS_NOT_READY,
    ACL_EVENT_RECORDED_STATUS_COMPLETE,
} aclrtEventRecordedStatus;

typedef enum { HCCL_REDUCE_SUM, HCCL_REDUCE_PROD, HCCL_REDUCE_MAX, HCCL_REDUCE_MIN } HcclReduceOp;

typedef enum {
    HCCL_DATA_TYPE_INT8,
    HCCL_DATA_TYPE_INT32 = 2,
    HCCL_DATA_TYPE_FP16,
    HCCL_DATA_TYPE_FP32,
    HCCL_DATA_TYPE_INT64,
    HCCL_DATA_TYPE_UINT64,
    HCCL_DATA_TYPE_UINT8,
    HCCL_DATA_TYPE_UINT32 = 9,
    HCCL_DATA_TYPE_FP64,
    HCCL_DATA_TYPE_BFP16,
    HCCL_DATA_TYPE_FP8E4M3 = 15,
    HCCL_DATA_TYPE_FP8E5M2,
} HcclDataType;

typedef struct {
    char internal[4108];
} HcclRootInfo;

typedef struct {
    enum { HCCL_SEND, HCCL_RECV } sendRecvType;
    void *buf;
    uint64_t count;
    HcclDataType dataType;
    uint32_t remoteRank;
} HcclSendRecvItem;
