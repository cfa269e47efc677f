#include "shared.h"

size_t standin_dtype_bytes(standin_dtype dtype) {
    static const size_t BYTES[] = {2, 2, 4, 8, 1, 4};
    return BYTES[dtype];
}

typedef union {
    float value;
    uint32_t bits;
} word;

/* Drops the low bits, to the nearest and at a tie to even. */
static inline uint32_t shorten(uint32_t bits, int by) {
    return (bits + (1u << (by - 1)) - 1 + (bits >> by & 1)) >> by;
}

static inline float from_bf16(uint16_t bits) { return (word){.bits = (uint32_t)bits << 16}.value; }

static inline uint16_t to_bf16(float value) { return shorten((word){value}.bits, 16); }

/* Scaling by 2^112 moves between the two exponent biases. */
static inline float from_f16(uint16_t bits) {
    word wide = {.bits = (uint32_t)(bits & 0x8000) << 16 | (uint32_t)(bits & 0x7FFF) << 13};
    if ((bits & 0x7C00) == 0x7C00) return (word){.bits = wide.bits | 0x7F800000}.value;
    return wide.value * 0x1p112f;
}

static inline uint16_t to_f16(float value) {
    if (value != value) return 0x7E00;
    uint32_t bits = (word){value * 0x1p-112f}.bits, magnitude = shorten(bits & 0x7FFFFFFF, 13);
    return (bits >> 16 & 0x8000) | (magnitude < 0x7C00 ? magnitude : 0x7C00);
}

#define FOLD(stored, wide, load, store, result)                                                 \
    for (size_t index = 0; index < count; index++) {                                            \
        wide a = load(((stored *)into)[index]), b = load(((const stored *)from)[index]);        \
        ((stored *)into)[index] = store(result);                                                \
    }

#define COMBINE(...)                                           \
    if (redop == STANDIN_SUM) FOLD(__VA_ARGS__, a + b)         \
    if (redop == STANDIN_MIN) FOLD(__VA_ARGS__, a < b ? a : b) \
    if (redop == STANDIN_MAX) FOLD(__VA_ARGS__, a > b ? a : b) \
    break

void standin_combine(void *into, const void *from, size_t count, standin_dtype dtype,
                     standin_redop redop) {
    switch (dtype) {
        case STANDIN_BF16: COMBINE(uint16_t, float, from_bf16, to_bf16);
        case STANDIN_F16: COMBINE(uint16_t, float, from_f16, to_f16);
        case STANDIN_F32: COMBINE(float, float, , );
        case STANDIN_F64: COMBINE(double, double, , );
        case STANDIN_I8: COMBINE(int8_t, int, , (int8_t));
        case STANDIN_I32: COMBINE(int32_t, int64_t, , (int32_t));
    }
}

double element_load(const void *elements, size_t index, standin_dtype dtype) {
    return dtype == STANDIN_BF16  ? from_bf16(((const uint16_t *)elements)[index])
           : dtype == STANDIN_F16 ? from_f16(((const uint16_t *)elements)[index])
           : dtype == STANDIN_F32 ? ((const float *)elements)[index]
                                  : ((const double *)elements)[index];
}

void element_store(void *elements, size_t index, standin_dtype dtype, double value) {
    if (dtype == STANDIN_BF16) ((uint16_t *)elements)[index] = to_bf16(value);
    else if (dtype == STANDIN_F16) ((uint16_t *)elements)[index] = to_f16(value);
    else if (dtype == STANDIN_F32) ((float *)elements)[index] = value;
    else ((double *)elements)[index] = value;
}
