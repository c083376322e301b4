// Activation functions, for the layer of that name and for those that they are fused into.

typedef struct {
    TYPED int function;  // the name of an ActivationFunction, or IDENTITY
    FIXED bool curved;   // false for a clamp, which spares most programs the long functions
    float a;
    float b;
} Activation;

#ifdef WIDE
typedef float8 Value;
#else
typedef float Value;
#endif

// From 20 on, float32 cannot tell the result from x, and soon `exp` overflows.
INLINE Value soft_relu(Value x) { return x > 20 ? x : log(1 + exp(x)); }

INLINE Value curve(int function, float a, float b, Value x) {
    switch (function) {
    case SIGMOID: return 1 / (1 + exp(-x));
    case TANH: return a * tanh(b * x);
    case LINEAR: return a * x + b;
    case SOFT_RELU: return soft_relu(x);
    case LEAKY_RELU: return x > 0 ? x : a * x;
    case ABS: return fabs(x);
    case SQRT: return sqrt(x);
    case SQUARE: return x * x;
    case ELU: return x >= 0 ? x : a * (exp(x) - 1);
    case HARD_SWISH: return x * (x > 3 ? 6.0f : x > -3 ? x + 3 : 0.0f) / 6;
    case GELU: return x * (0.5f * (1 + erf(x * M_SQRT1_2_F)));
    case GELU_TANH: return x / (1 + exp(-1.5957691216f * (x + 0.044715f * x * x * x)));
    case HARD_SIGMOID: return fmin(fmax(a * x + b, 0.0f), 1.0f);
    case SELU: return b * (x >= 0 ? x : a * (exp(x) - 1));
    case CELU: return x >= 0 ? x : a * (exp(x / a) - 1);
    case SOFTSIGN: return x / (1 + fabs(x));
    case SWISH: return x / (1 + exp(-a * x));
    case MISH: return x * tanh(soft_relu(x));
    case THRESHOLDED_RELU: return x > a ? x : 0.0f;
    case SHRINK: return x > a ? x - b : x < -a ? x + b : 0.0f;
    default: return x;
    }
}

INLINE Value activate(Activation activation, Value x) {
    if (activation.curved) return curve(activation.function, activation.a, activation.b, x);
    if (activation.function == IDENTITY) return x;
    // NaN becomes the lower bound, as on CpuRef.
    const Value raised = x > activation.b ? x : activation.b;
    const Value clamped = raised < activation.a ? raised : activation.a;
    return activation.function == CLIP ? (x == x ? clamped : x) : clamped;
}
