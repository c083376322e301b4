// What a FORMULA stands on. OPERANDS declares its operands, from the elements that INDEX picks.

#define REAL_OPERAND(name, n) const float name = load(operands[n].tensor, INDEX(operands[n]));
#define INTEGER_OPERAND(name, n) \
    const long name = load_integer(operands[n].tensor, INDEX(operands[n]));

#if IS_REAL
typedef float number;
#define LOWEST (-INFINITY)
#define HIGHEST INFINITY
#else
typedef long number;
#define LOWEST LONG_MIN
#define HIGHEST LONG_MAX
#endif

// `rint`, `floor` and `ceil`, in forms that a CPU's compiler vectorises. The addition pushes the
// fraction out of the mantissa.
INLINE float nearest(float x) {
    return fabs(x) < 0x1p23f ? copysign(fabs(x) + 0x1p23f - 0x1p23f, x) : x;
}
INLINE float below(float x) { return nearest(x) - (nearest(x) > x); }
INLINE float above(float x) { return -below(-x); }

// Truncates, and never traps: a division by zero gives 0.
INLINE long divide(long a, long b) { return b == 0 ? 0 : b == -1 ? -(ulong)a : a / b; }

// With the sign of `a`, and likewise 0 for a divisor of 0.
INLINE long modulo(long a, long b) { return b == 0 || b == -1 ? 0 : a % b; }

// Whether a truncating division that left `rest` rounded up. Floored ones must then step back.
#define ROUNDED_UP(rest, b) ((rest) != 0 && ((rest) < 0) != ((b) < 0))

// The floor of the exact quotient, which rounding to float may have carried past an integer.
INLINE float floor_divide(float a, float b) {
    const float quotient = below(a / b), rest = fma(-quotient, b, a);
    if (!isfinite(rest)) return quotient;
    return ROUNDED_UP(rest, b) ? quotient - 1 : fabs(rest) >= fabs(b) ? quotient + 1 : quotient;
}

// Only 1 and -1 have a whole reciprocal, which is themselves.
INLINE long whole_power(long base, long exponent) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    ulong result = 1, square = base;
    for (ulong bits = exponent; bits; bits >>= 1, square *= square) result *= bits & 1 ? square : 1;
    return result;
}
