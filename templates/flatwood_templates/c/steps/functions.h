/* The operations whose last bit varies by machine: INEXACT_OPERATIONS in flatwood/ir/steps.py. Plain C99. */
#ifndef FLATWOOD_FUNCTIONS_H
#define FLATWOOD_FUNCTIONS_H

#include "../api/common.h"

INLINE double op_c_exp(double x) { return exp(x); }
INLINE double op_expf(double x) { return expf((float)x); }
INLINE double op_exp2(double x) { return exp2(x); }
INLINE double op_log2(double x) { return log2(x); }
INLINE double op_log10(double x) { return log10(x); }
INLINE double op_cbrt(double x) { return cbrt(x); }
INLINE double op_sin(double x) { return sin(x); }
INLINE double op_cos(double x) { return cos(x); }
INLINE double op_tan(double x) { return tan(x); }
INLINE double op_arcsin(double x) { return asin(x); }
INLINE double op_arccos(double x) { return acos(x); }
INLINE double op_arctan(double x) { return atan(x); }
INLINE double op_sinh(double x) { return sinh(x); }
INLINE double op_cosh(double x) { return cosh(x); }
INLINE double op_arcsinh(double x) { return asinh(x); }
INLINE double op_normal_share(double x) { return 0.5 * erfc(-x * 0.70710678118654752); }
INLINE double op_power(double a, double b) { return pow(a, b); }
INLINE double op_arctan2(double a, double b) { return atan2(a, b); }
INLINE double op_hypot(double a, double b) { return hypot(a, b); }

/* The next few have no branches or calls, so that they vectorise, as NumPy's do. */
#define LOG_2_HIGH 0x1.62e42feep-1 /* so short that its product with an exponent is exact */
#define LOG_2_LOW 0x1.a39ef35793c76p-33

/* The exponential takes x as k log 2 + r. A sum with this is a whole number, whose last bits are 2^k's
 * exponent. */
#define ROUNDER (0x1.8p52 + 1023)
INLINE double rounded_log2(double x) { return x * 1.4426950408889634 + ROUNDER; }

/* r */
INLINE double exp_rest(double x) {
    const double k = rounded_log2(x) - ROUNDER;
    return x - k * LOG_2_HIGH - k * LOG_2_LOW;
}

/* 2^(k + shift), which must be normal. */
INLINE double exp_power(double x, double shift) {
    double power = rounded_log2(x) + shift;
    uint64_t bits;
    memcpy(&bits, &power, sizeof bits), bits <<= 52, memcpy(&power, &bits, sizeof power);
    return power;
}

/* exp(r) - 1 */
INLINE double exp_series(double r) {
    const double r2 = r * r, r4 = r2 * r2;
    /* Through (exp(r) - 1 - r) / r^2 at ten Chebyshev points, and in pairs that do not wait for each other.
     */
    const double low = (0.5000000000000001 + 0.16666666666666669 * r) +
                       (0.041666666666624136 + 0.008333333333330063 * r) * r2;
    const double middle = (0.001388888891720967 + 0.00019841269863050506 * r) +
                          (2.4801521302241082e-05 + 2.7557268464831627e-06 * r) * r2;
    const double high = 2.7620085455018414e-07 + 2.510038319586702e-08 * r;
    return r + r2 * (low + (middle + high * r4) * r4);
}

/* The power is applied in two parts, since that of a huge or a subnormal result is no normal number. */
INLINE double finish_exp(double x, double r) {
    const double result = (1 + exp_series(r)) * exp_power(x, x < -700 ? 64 : -1) * (x < -700 ? 0x1p-64 : 2);
    return x < -746 ? 0 : x > 710 ? INFINITY : result;
}

INLINE double op_exp(double x) { return finish_exp(x, exp_rest(x)); }

/* op_exp of many values. Processors overlap more of them in two short loops than in a long one. */
INLINE void run_exps(double *restrict results, const double *restrict x, int count) {
    int64_t is_extreme = 0;
    for (int i = 0; i < count; i++) results[i] = exp_rest(x[i]), is_extreme |= !(fabs(x[i]) <= 700);
    if (is_extreme)
        for (int i = 0; i < count; i++) results[i] = finish_exp(x[i], results[i]);
    else
        for (int i = 0; i < count; i++) results[i] = (1 + exp_series(results[i])) * exp_power(x[i], 0);
}

/* exp(x) - 1, for x from -700 to 700. */
INLINE double expm1_within_range(double x) {
    const double power = exp_power(x, 0);
    return power * exp_series(exp_rest(x)) + (power - 1);
}

INLINE double op_expm1(double x) {
    const double inner = x > 710 ? 700 : x > 700 ? x - 10 : x < -40 ? -40 : x;
    return copysign(expm1_within_range(inner) * (x > 700 ? 22026.465794806718 /* exp(10) */ : 1), x);
}

INLINE double op_tanh(double x) {
    const double e = expm1_within_range(fabs(x) > 20 ? 40 : 2 * fabs(x));
    return copysign(e / (e + 2), x);
}

/* log(x) + extra. With x = 2^k (1 + f) and s = f / (2 + f), it is k log 2 + 2 atanh(s), and |s| < 0.18. */
INLINE double log_plus(double x, double extra) {
    const uint64_t root_half = UINT64_C(0x3fe6a09e667f3bcd), one = UINT64_C(0x3ff0000000000000);
    const double normal = x * (x < 0x1p-1022 ? 0x1p54 : 1);
    uint64_t bits;
    memcpy(&bits, &normal, sizeof bits), bits += one - root_half;
    const uint64_t fraction = (bits << 12 >> 12) + root_half, exponent = bits >> 52 | UINT64_C(0x433) << 52;
    double f, k, series = 2.0 / 21;
    memcpy(&f, &fraction, sizeof f), f -= 1;
    memcpy(&k, &exponent, sizeof k), k -= 0x1p52 + (x < 0x1p-1022 ? 1023.0 + 54 : 1023.0);
    const double s = f / (2 + f), half_square = 0.5 * f * f;
    UNROLLED_FOR (int n = 19; n > 1; n -= 2) series = series * (s * s) + 2.0 / n;
    const double rest = s * (half_square + series * (s * s)) + (k * LOG_2_LOW + extra);
    const double result = k * LOG_2_HIGH + (f - (half_square - rest));
    return x < 0 ? NAN : x == 0 ? -INFINITY : x < INFINITY ? result : x;
}

INLINE double op_log(double x) { return log_plus(x, 0); }

/* The second term makes up for the rounding of the sum. */
INLINE double op_log1p(double x) {
    const double sum = 1 + x;
    return copysign(log_plus(sum, (x - (sum - 1)) / sum), x);
}

/* With the C library's log, as in SciPy, since the power magnifies its last bit. */
INLINE double op_box_cox(double x, double power) {
    const double logarithm = log(x);
    return fabs(power) < 1e-19 ? logarithm : expm1(power * logarithm) / power;
}

/* The ratio of two polynomials of degree 7, each with its highest coefficient first. */
INLINE double rational(const double terms[2][8], double x) {
    double above = terms[0][0], below = terms[1][0];
    for (int i = 1; i < 8; i++) above = above * x + terms[0][i], below = below * x + terms[1][i];
    return above / below;
}

/* The inverse of the normal distribution function, to 16 digits: algorithm AS 241 (Wichura, 1988). */
INLINE double op_normal_quantile(double share) {
    static const double middle[2][8] = {
        {2509.0809287301227, 33430.57558358813, 67265.7709270087, 45921.95393154987, 13731.69376550946,
         1971.5909503065513, 133.14166789178438, 3.3871328727963665},
        {5226.495278852854, 28729.085735721943, 39307.89580009271, 21213.794301586597, 5394.196021424751,
         687.1870074920579, 42.31333070160091, 1}};
    static const double near_tail[2][8] = {
        {0.0007745450142783414, 0.022723844989269184, 0.2417807251774506, 1.2704582524523684,
         3.6478483247632045, 5.769497221460691, 4.630337846156546, 1.4234371107496835},
        {1.0507500716444169e-09, 0.0005475938084995345, 0.015198666563616457, 0.14810397642748008,
         0.6897673349851, 1.6763848301838038, 2.053191626637759, 1}};
    static const double far_tail[2][8] = {
        {2.0103343992922881e-07, 2.7115555687434876e-05, 0.0012426609473880784, 0.026532189526576124,
         0.29656057182850487, 1.7848265399172913, 5.463784911164114, 6.657904643501103},
        {2.0442631033899397e-15, 1.421511758316446e-07, 1.8463183175100548e-05, 0.0007868691311456133,
         0.014875361290850615, 0.1369298809227358, 0.599832206555888, 1}};
    const double offset = share - 0.5;
    if (fabs(offset) <= 0.425) return offset * rational(middle, 0.180625 - offset * offset);
    const double depth = sqrt(-log(offset < 0 ? share : 1 - share));
    if (isinf(depth)) return copysign(depth, offset);
    return copysign(depth <= 5 ? rational(near_tail, depth - 1.6) : rational(far_tail, depth - 5), offset);
}

#endif
