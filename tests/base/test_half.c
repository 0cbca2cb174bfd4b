/* f16 and bf16 conversions, over every value, against the formats' definitions. */
#include "base/half.h"
#include <criterion/criterion.h>
#include <math.h>

typedef struct format {
    int fraction_bits, bias;
    uint16_t infinity;
    float (*widen)(uint16_t);
    uint16_t (*narrow)(float);
} format;

static const format formats[] = {
    {10, 15, 0x7c00, gs_f16_to_float, gs_f16_from_float},
    {7, 127, 0x7f80, gs_bf16_to_float, gs_bf16_from_float},
};

/* For infinity's bits this gives the next power of two, which is what rounding compares with. */
static double defined_value(const format *f, int bits) {
    int exponent = bits >> f->fraction_bits, one = 1 << f->fraction_bits, fraction = bits % one;
    if (exponent == 0) return ldexp(fraction, 1 - f->bias - f->fraction_bits);
    return ldexp(one + fraction, exponent - f->bias - f->fraction_bits);
}

Test(half, every_finite_value_converts_exactly) {
    for (const format *f = formats; f < formats + 2; f++) {
        int wrong = 0;
        for (uint16_t bits = 0; bits < f->infinity; bits++) {
            float value = (float)defined_value(f, bits);
            wrong += f->widen(bits) != value || f->widen(bits | 0x8000) != -value;
            wrong += f->narrow(value) != bits || f->narrow(-value) != (bits | 0x8000);
        }
        cr_expect_eq(wrong, 0);
    }
}

Test(half, narrowing_rounds_to_nearest_and_ties_to_even) {
    for (const format *f = formats; f < formats + 2; f++) {
        int wrong = 0;
        for (int bits = 0; bits < f->infinity; bits++) {
            float middle = (float)((defined_value(f, bits) + defined_value(f, bits + 1)) / 2);
            wrong += f->narrow(nextafterf(middle, 0)) != bits;
            wrong += f->narrow(middle) != bits + bits % 2;
            wrong += f->narrow(nextafterf(middle, INFINITY)) != bits + 1;
        }
        cr_expect_eq(wrong, 0);
    }
}

Test(half, infinity_and_nan_survive) {
    for (const format *f = formats; f < formats + 2; f++) {
        cr_expect_eq(f->widen(f->narrow(-INFINITY)), -INFINITY);
        cr_expect(isnan(f->widen(f->narrow(NAN))));
        /* Cutting off this NaN's low bits would leave infinity. */
        cr_expect(isnan(f->widen(f->narrow(gs_float_from_bits(0x7f800001)))));
    }
}
