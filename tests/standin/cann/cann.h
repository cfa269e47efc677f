/* A stand-in for CANN on the core of ../core/standin.h, which refuses what Huawei's documents
 * forbid. It is written in what C and C++ have in common, as Huawei's headers need C++.
 *
 * FAULTS, beside the core's
 *   port_in_use    HcclCommInitRootInfo returns 7
 *   no_interface   HcclGetRootInfo returns 6, as it does for an HCCL_IF_IP of another node
 *   link_error     HcclGetCommAsyncError gives 21
 *   slow_connect   the first call of a size, and the first in each capture, takes `factor` seconds
 *   msprof_fail, msprof_hang, msprof_idle   an export fails, hangs, or succeeds and writes nothing
 *
 * VARIABLES
 *   STANDIN_SOC              the chip (Ascend910_9391)
 *   STANDIN_SUPER_POD        the node's super-pod (0), or `none`
 *   STANDIN_IDLE_NS          how late a collective starts if it is the first after a wait (0)
 *   STANDIN_CANN_LOG         a file that gets a line for each profiler session, export, group and
 *                            communicator
 *   HCCL_OP_EXPANSION_MODE   with AIV, calls of up to 512 KiB have AIV rows in the profile; all
 *                            other calls have AI CPU rows
 *   ASCEND_RT_VISIBLE_DEVICES
 *
 * A device's physical ID is 100 more than its number on the node. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "standin.h"

#ifdef VENDOR_HEADERS
#include <acl/acl.h>
#include <acl/acl_prof.h>
#include <hccl/hccl.h>
#define API extern "C"
#else
#include "types.h"
#define API
#endif

#include "aclnn.h"

#define REQUIRE(condition, ...) \
    STANDIN_TRY((condition) ? STANDIN_OK : standin_fail(STANDIN_MISUSE, __VA_ARGS__))

/* ---- driver.c: the state that all the libraries share ---- */

typedef struct {
    bool initialised, profiler_initialised;
    int devices_set;
} cann_process;

typedef struct {
    int device;       /* -1 while none is set */
    bool has_message; /* for aclGetRecentErrMsg */
    bool stops_on_failure;
    bool in_group;
    bool plain_all_to_all;    /* the last all_to_all was HcclAlltoAll, not HcclAlltoAllV */
    bool has_queued;          /* a collective since the last wait */
    bool capture_is_new;      /* a capture has begun, and has no collective yet */
    aclrtStream group_stream; /* of the collectives in the open group */
} cann_thread;

API cann_process *cann(void);
API cann_thread *cann_own(void);
API const char *cann_soc(void);
API standin_status cann_need_device(void);

API uint32_t cann_visible_count(void);

/* Translates the number by which this process knows a device to its number on the node. */
API int cann_node_device(int visible);

/* Turns a status into one of these three codes, or 0. */
API int cann_code(standin_status status, int misuse, int no_memory, int failed);

API void cann_log(const char *line);

#define ACL(status) cann_code(status, 100000, 207001, 507011)
#define HCCL(status) (HcclResult) cann_code(status, 1, 24, 4)

/* In raw profiles, the number of HcclAlltoAll. Other ops have the core's numbers. */
#define CANN_PLAIN_ALL_TO_ALL 100

/* What an HcclComm points to. */
typedef struct {
    standin_fabric *fabric;
} cann_comm;

/* What an aclTensor points to. Steps count elements. */
typedef struct {
    int axes;
    standin_dtype dtype;
    size_t rows, columns, batch_step;
    standin_matrix matrix;
} cann_tensor;
