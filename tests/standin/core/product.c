/* Matrix products. */
#include <stdlib.h>
#include <string.h>

#include "shared.h"

typedef struct {
    standin_product product;
    const standin_stream *stream;
    void *baked[2];
} queued_product;

static standin_status resolve(const standin_product *product, void *data[3], size_t bytes[3]) {
    const standin_matrix matrices[] = {product->a, product->b, product->c};
    const size_t rows[] = {product->m, product->k, product->m};
    const size_t columns[] = {product->k, product->n, product->n};
    for (int index = 0; index < 3; index++) {
        standin_matrix each = matrices[index];
        size_t last = (rows[index] - 1) * each.row_step + (columns[index] - 1) * each.column_step;
        bytes[index] = (last + 1) * standin_dtype_bytes(product->dtype);
        STANDIN_TRY(standin_resolve(STANDIN_DEVICE, each.start, bytes[index], &data[index]));
    }
    return STANDIN_OK;
}

static size_t at(standin_matrix matrix, size_t row, size_t column) {
    return row * matrix.row_step + column * matrix.column_step;
}

static bool multiply(void *state) {
    queued_product *queued = state;
    const standin_product *p = &queued->product;
    void *data[3];
    size_t bytes[3];
    if (resolve(p, data, bytes) != STANDIN_OK) return standin_raise(), true;
    if (*queued->baked) memcpy(data, queued->baked, sizeof queued->baked);
    for (size_t row = 0; row < p->m; row++)
        for (size_t column = 0; column < p->n; column++) {
            double sum = 0;
            for (size_t inner = 0; inner < p->k; inner++)
                sum += element_load(data[0], at(p->a, row, inner), p->dtype) *
                       element_load(data[1], at(p->b, inner, column), p->dtype);
            element_store(data[2], at(p->c, row, column), p->dtype, sum);
        }
    if (standin_fault("wrong", "projection", 0)) ((char *)data[2])[bytes[2] - 1] ^= 0x40;
    kernel_finish((standin_record){.op = STANDIN_PROJECTION, .dtype = p->dtype, .ranks = 1,
                                   .stream = queued->stream,
                                   .duration_ns = 2000 + p->m * p->n * p->k / 64});
    return true;
}

standin_status standin_enqueue_product(standin_stream *stream, const standin_product *product) {
    if (!product->m || !product->n || !product->k || product->dtype > STANDIN_F64)
        return standin_fail(STANDIN_MISUSE, "a product of nothing, or of integers");
    queued_product queued = {*product, stream};
    void *data[3];
    size_t bytes[3];
    STANDIN_TRY(resolve(product, data, bytes));
    if (stream_is_capturing(stream) && standin_fault("bake", "projection", 0))
        for (int index = 0; index < 2; index++)
            queued.baked[index] = memcpy(malloc(bytes[index]), data[index], bytes[index]);
    return standin_stream_push(stream, multiply, &queued, sizeof queued);
}
