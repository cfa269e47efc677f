#include "shared.h"

size_t standin_dtype_bytes(standin_dtype dtype) {
    static const size_t BYTES[] = {2, 2, 4, 8, 1, 4, 1, 4, 8, 8, 1, 1};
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

/* By its definition, with `bits` bits of mantissa. */
static float from_f8(uint8_t code, int bits) {
    int exponent = (code & 0x7F) >> bits, mantissa = code & ((1 << bits) - 1);
    float value = mantissa + (exponent ? 1 << bits : 0);
    int power = (exponent ? exponent : 1) - ((1 << (6 - bits)) - 1) - bits;
    return value * (word){.bits = (uint32_t)(127 + power) << 23}.value * (code & 0x80 ? -1 : 1);
}

/* The nearest finite code, and at a tie the even one. */
static uint8_t to_f8(float value, int bits) {
    float size = value < 0 ? -value : value;
    uint8_t code = 0, largest = bits == 3 ? 0x7E : 0x7B;
    for (uint8_t step = 64; step; step /= 2)
        if (code + step <= largest && from_f8(code + step, bits) <= size) code += step;
    float middle = (from_f8(code, bits) + from_f8(code + 1, bits)) / 2;
    code += code < largest && (size > middle || (size == middle && code % 2));
    return code | (value < 0 ? 0x80 : 0);
}

#define from_e4m3(code) from_f8(code, 3)
#define to_e4m3(value) to_f8(value, 3)
#define from_e5m2(code) from_f8(code, 2)
#define to_e5m2(value) to_f8(value, 2)

/* Each dtype with its stored type, the type that it is computed in, and the two conversions. */
#define EACH_DTYPE(action)                                               \
    switch (dtype) {                                                     \
        case STANDIN_BF16: action(uint16_t, float, from_bf16, to_bf16);  \
        case STANDIN_F16: action(uint16_t, float, from_f16, to_f16);     \
        case STANDIN_F32: action(float, float, , );                      \
        case STANDIN_F64: action(double, double, , );                    \
        case STANDIN_I8: action(int8_t, int, , (int8_t));                \
        case STANDIN_I32: action(int32_t, int64_t, , (int32_t));         \
        case STANDIN_U8: action(uint8_t, int, , (uint8_t));              \
        case STANDIN_U32: action(uint32_t, uint32_t, , );                \
        case STANDIN_I64: action(int64_t, __int128, , (int64_t));        \
        case STANDIN_U64: action(uint64_t, uint64_t, , );                \
        case STANDIN_E4M3: action(uint8_t, float, from_e4m3, to_e4m3);   \
        case STANDIN_E5M2: action(uint8_t, float, from_e5m2, to_e5m2);   \
    }

#define FOLD(stored, wide, load, store, result)                                                 \
    for (size_t index = 0; index < count; index++) {                                            \
        wide a = load(((stored *)into)[index]), b = load(((const stored *)from)[index]);        \
        ((stored *)into)[index] = store(result);                                                \
    }

#define COMBINE(...)                                                           \
    if (redop == STANDIN_SUM || redop == STANDIN_AVG) FOLD(__VA_ARGS__, a + b) \
    if (redop == STANDIN_PROD) FOLD(__VA_ARGS__, a * b)                        \
    if (redop == STANDIN_MIN) FOLD(__VA_ARGS__, a < b ? a : b)                 \
    if (redop == STANDIN_MAX) FOLD(__VA_ARGS__, a > b ? a : b)                 \
    break

void standin_combine(void *into, const void *from, size_t count, standin_dtype dtype,
                     standin_redop redop) {
    EACH_DTYPE(COMBINE)
}

bool standin_is_float(standin_dtype dtype) { return dtype <= STANDIN_F64 || dtype >= STANDIN_E4M3; }

#define DIVIDE(stored, wide, load, store)                                            \
    for (stored *each = elements; each < (stored *)elements + count; each++) {       \
        wide value = load(*each), scale = load(store((wide)(1.0 / ranks)));          \
        *each = store((standin_is_float(dtype) ? value * scale : value / ranks));    \
    }                                                                                \
    break

void standin_divide(void *elements, size_t count, standin_dtype dtype, int ranks) {
    EACH_DTYPE(DIVIDE)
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
