/* The aclnn calls, as Huawei's reference pages give them; its wheel has no header for them. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

typedef struct aclTensor aclTensor;
typedef struct aclOpExecutor aclOpExecutor;

aclTensor *aclCreateTensor(const int64_t *shape, uint64_t axes, aclDataType dtype,
                           const int64_t *strides, int64_t offset, aclFormat format,
                           const int64_t *stored_shape, uint64_t stored_axes, void *data);
int32_t aclDestroyTensor(const aclTensor *tensor);

int32_t aclnnMatmulGetWorkspaceSize(const aclTensor *a, const aclTensor *b, aclTensor *c,
                                    int8_t math, uint64_t *bytes, aclOpExecutor **executor);
int32_t aclnnMatmul(void *workspace, uint64_t bytes, aclOpExecutor *executor, aclrtStream stream);

int32_t aclnnBatchMatMulGetWorkspaceSize(const aclTensor *a, const aclTensor *b, aclTensor *c,
                                         int8_t math, uint64_t *bytes, aclOpExecutor **executor);
int32_t aclnnBatchMatMul(void *workspace, uint64_t bytes, aclOpExecutor *executor,
                         aclrtStream stream);

#ifdef __cplusplus
}
#endif
