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

// Truncates, and never traps: a division by zero gives 0.
INLINE long divide(long a, long b) { return b == 0 ? 0 : b == -1 ? -(ulong)a : a / b; }
