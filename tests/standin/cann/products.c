/* libopapi_nn.so, or with OLD_LAYOUT libopapi.so. An input with gaps between its rows needs a workspace,
 * as the real library packs it first. */
#include "cann.h"

#define ACLNN(status) cann_code(status, 161002, 561000, 561000)

struct aclOpExecutor {
    const cann_tensor *a, *b, *c;
    uint64_t workspace_bytes;
};

static standin_status plan(int axes, const aclTensor *left, const aclTensor *right, aclTensor *out,
                           int8_t math, uint64_t *bytes, aclOpExecutor **executor) {
    const cann_tensor *all[] = {(cann_tensor *)left, (cann_tensor *)right, (cann_tensor *)out};
    const cann_tensor *a = all[0], *b = all[1], *c = all[2];
    STANDIN_TRY(cann_need_device());
    for (int index = 0; index < 3; index++) {
        STANDIN_TRY(standin_handle_check("aclTensor", all[index]));
        REQUIRE(all[index]->axes == axes && all[index]->dtype == a->dtype, "the tensors differ in axes or dtype");
    }
    REQUIRE(a->columns == b->rows && c->rows == a->rows && c->columns == b->columns, "the shapes differ");
    REQUIRE(c->matrix.row_step == c->columns && c->matrix.column_step == 1, "the output has gaps");
    REQUIRE(b->batch_step == b->rows * b->columns, "the weights would be copied at every call");
    REQUIRE(math == 0, "the inputs would be rounded");
    bool apart = a->rows > 1 && a->matrix.row_step != a->columns;
    *bytes = apart ? a->rows * a->columns * standin_dtype_bytes(a->dtype) : 0;
    aclOpExecutor planned = {a, b, c, *bytes};
    *executor = (aclOpExecutor *)standin_handle_new("aclOpExecutor", sizeof planned);
    **executor = planned;
    return STANDIN_OK;
}

static standin_status run(int axes, void *workspace, uint64_t bytes, aclOpExecutor *executor,
                          aclrtStream stream) {
    STANDIN_TRY(standin_handle_free("aclOpExecutor", executor));
    const cann_tensor *a = executor->a, *b = executor->b, *c = executor->c;
    const cann_tensor *all[] = {a, b, c};
    for (int index = 0; index < 3; index++) STANDIN_TRY(standin_handle_check("aclTensor", all[index]));
    REQUIRE(a->axes == axes, "the executor is another operator's");
    REQUIRE(bytes == executor->workspace_bytes, "the workspace has another size");
    standin_stream *queue = (standin_stream *)stream;
    /* Queued, so that a workspace which is freed before a graph's last launch is noticed. */
    if (bytes)
        STANDIN_TRY(standin_stream_copy(queue, STANDIN_DEVICE, workspace, STANDIN_DEVICE,
                                        a->matrix.start, bytes));
    standin_product product = {a->dtype, a->rows, b->columns, a->columns, a->matrix, b->matrix, c->matrix};
    return standin_enqueue_product(queue, &product);
}

API int32_t aclnnMatmulGetWorkspaceSize(const aclTensor *a, const aclTensor *b, aclTensor *c,
                                        int8_t math, uint64_t *bytes, aclOpExecutor **executor) {
    return ACLNN(plan(2, a, b, c, math, bytes, executor));
}

API int32_t aclnnMatmul(void *workspace, uint64_t bytes, aclOpExecutor *executor, aclrtStream stream) {
    return ACLNN(run(2, workspace, bytes, executor, stream));
}

API int32_t aclnnBatchMatMulGetWorkspaceSize(const aclTensor *a, const aclTensor *b, aclTensor *c,
                                             int8_t math, uint64_t *bytes, aclOpExecutor **executor) {
    return ACLNN(plan(3, a, b, c, math, bytes, executor));
}

API int32_t aclnnBatchMatMul(void *workspace, uint64_t bytes, aclOpExecutor *executor,
                             aclrtStream stream) {
    return ACLNN(run(3, workspace, bytes, executor, stream));
}
