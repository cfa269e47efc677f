/* libcublas.so.13, of release 13.1.4. */
#include "api.h"

struct cublasContext {
    cudaStream_t stream;
    void *workspace;
};

#define DEMAND(condition) REQUIRE(condition, CUBLAS_STATUS_INVALID_VALUE)
#define DEMAND_HANDLE DEMAND(standin_handle_check("cuBLAS handle", handle) == STANDIN_OK)

cublasStatus_t cublasGetProperty(libraryPropertyType part, int *value) {
    *value = part == MAJOR_VERSION ? 13 : part == MINOR_VERSION ? 1 : 4;
    return CUBLAS_STATUS_SUCCESS;
}

const char *cublasGetStatusName(cublasStatus_t status) {
    return status == CUBLAS_STATUS_NOT_SUPPORTED ? "CUBLAS_STATUS_NOT_SUPPORTED"
                                                 : "CUBLAS_STATUS_INVALID_VALUE";
}

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
    REQUIRE(current_device() >= 0, CUBLAS_STATUS_NOT_INITIALIZED);
    DEMAND(standin_forbid_capture("creating a handle") == STANDIN_OK);
    return *handle = standin_handle_new("cuBLAS handle", sizeof **handle), CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
    DEMAND(standin_handle_free("cuBLAS handle", handle) == STANDIN_OK);
    return CUBLAS_STATUS_SUCCESS;
}

/* As in the real one, this resets the workspace. */
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
    DEMAND_HANDLE;
    return *handle = (struct cublasContext){stream}, CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace, size_t bytes) {
    DEMAND_HANDLE;
    DEMAND((uintptr_t)workspace % 256 == 0);
    DEMAND(standin_resolve(STANDIN_DEVICE, workspace, bytes, NULL) == STANDIN_OK);
    return handle->workspace = workspace, CUBLAS_STATUS_SUCCESS;
}

static standin_matrix column_major(const void *start, int leading, cublasOperation_t operation) {
    return operation == CUBLAS_OP_N ? (standin_matrix){start, 1, leading}
                                    : (standin_matrix){start, leading, 1};
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b,
                            int m, int n, int k, const void *alpha, const void *a,
                            cudaDataType a_type, int lda, const void *b, cudaDataType b_type,
                            int ldb, const void *beta, void *c, cudaDataType c_type, int ldc,
                            cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
    DEMAND_HANDLE;
    /* Without a workspace the real one allocates, also inside a graph. */
    DEMAND(standin_resolve(STANDIN_DEVICE, handle->workspace, 1, NULL) == STANDIN_OK);
    DEMAND(lda >= (on_a == CUBLAS_OP_N ? m : k) && ldb >= (on_b == CUBLAS_OP_N ? k : n) && ldc >= m);
    DEMAND(compute == CUBLAS_COMPUTE_32F && algorithm == CUBLAS_GEMM_DEFAULT);
    DEMAND(*(const float *)alpha == 1 && *(const float *)beta == 0);
    DEMAND(a_type == b_type && b_type == c_type);
    DEMAND(a_type == CUDA_R_16BF || a_type == CUDA_R_16F || a_type == CUDA_R_32F);
    if (standin_fault("no_product", NULL, 0)) return CUBLAS_STATUS_NOT_SUPPORTED;
    standin_product product = {
        a_type == CUDA_R_16BF ? STANDIN_BF16 : a_type == CUDA_R_16F ? STANDIN_F16 : STANDIN_F32,
        m, n, k,
        column_major(a, lda, on_a), column_major(b, ldb, on_b), column_major(c, ldc, CUBLAS_OP_N),
    };
    DEMAND(standin_enqueue_product((void *)handle->stream, &product) == STANDIN_OK);
    return CUBLAS_STATUS_SUCCESS;
}

static bool take_longer(void *nothing) { return standin_advance(500), true; }

/* It takes 500 ns more than the plain product, so that a test can tell the two apart. */
cublasStatus_t cublasGemmStridedBatchedEx(
    cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b, int m, int n, int k,
    const void *alpha, const void *a, cudaDataType a_type, int lda, long long a_stride,
    const void *b, cudaDataType b_type, int ldb, long long b_stride, const void *beta, void *c,
    cudaDataType c_type, int ldc, long long c_stride, int batches, cublasComputeType_t compute,
    cublasGemmAlgo_t algorithm) {
    DEMAND_HANDLE;
    DEMAND(batches == 1 && a_stride > 0 && b_stride > 0 && c_stride >= (long long)m * n);
    DEMAND(standin_stream_push((void *)handle->stream, take_longer, "", 1) == STANDIN_OK);
    return cublasGemmEx(handle, on_a, on_b, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c,
                        c_type, ldc, compute, algorithm);
}
