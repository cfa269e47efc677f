/* libnnopbase.so */
#include "cann.h"

static standin_status describe(cann_tensor *tensor, const int64_t *shape, const int64_t *strides,
                               aclDataType dtype, int64_t stored) {
    REQUIRE(tensor->axes == 2 || (tensor->axes == 3 && *shape == 1), "neither a matrix nor a batch of one");
    REQUIRE((uintptr_t)tensor->matrix.start % 32 == 0, "a tensor is not aligned to 32 bytes");
    REQUIRE(dtype == ACL_BF16 || dtype == ACL_FLOAT16 || dtype == ACL_FLOAT, "the dtype %d", (int)dtype);
    tensor->dtype = dtype == ACL_BF16 ? STANDIN_BF16 : dtype == ACL_FLOAT ? STANDIN_F32 : STANDIN_F16;
    int first = tensor->axes - 2;
    tensor->rows = shape[first];
    tensor->columns = shape[first + 1];
    tensor->matrix.row_step = strides[first];
    tensor->matrix.column_step = strides[first + 1];
    tensor->batch_step = first ? *strides : tensor->rows * tensor->columns;
    int64_t last = (shape[first] - 1) * strides[first] + (shape[first + 1] - 1) * strides[first + 1];
    REQUIRE(last < stored, "the view reaches beyond its storage");
    size_t bytes = stored * standin_dtype_bytes(tensor->dtype);
    return standin_resolve(STANDIN_DEVICE, tensor->matrix.start, bytes, NULL);
}

API aclTensor *aclCreateTensor(const int64_t *shape, uint64_t axes, aclDataType dtype,
                               const int64_t *strides, int64_t offset, aclFormat format,
                               const int64_t *stored_shape, uint64_t stored_axes, void *data) {
    cann_tensor *tensor = (cann_tensor *)standin_handle_new("aclTensor", sizeof *tensor);
    tensor->axes = axes;
    tensor->matrix.start = data;
    standin_status status = offset || format != ACL_FORMAT_ND || stored_axes != 1
                                ? standin_fail(STANDIN_MISUSE, "not a plain view of flat storage")
                                : describe(tensor, shape, strides, dtype, *stored_shape);
    return ACL(status) ? NULL : (aclTensor *)tensor;
}

API int32_t aclDestroyTensor(const aclTensor *tensor) {
    return ACL(standin_handle_free("aclTensor", tensor));
}
