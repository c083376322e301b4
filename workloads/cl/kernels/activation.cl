// Activation functions, for the layer of that name and for those that they are fused into.

typedef struct {
    TYPED int function;  // the name of an ActivationFunction, or IDENTITY
    FIXED bool curved;   // false for a clamp, which spares most programs the long functions
    float a;
    float b;
} Activation;

INLINE float curve(int function, float a, float b, float x) {
    switch (function) {
    case SIGMOID: return 1 / (1 + exp(-x));
    case TANH: return a * tanh(b * x);
    case LINEAR: return a * x + b;
    case SOFT_RELU: return log(1 + exp(x));
    case LEAKY_RELU: return x > 0 ? x : a * x;
    case ABS: return fabs(x);
    case SQRT: return sqrt(x);
    case SQUARE: return x * x;
    case ELU: return x >= 0 ? x : a * (exp(x) - 1);
    case HARD_SWISH: return x * (x > 3 ? 6 : x > -3 ? x + 3 : 0) / 6;
    case GELU: return x * (0.5f * (1 + erf(x * M_SQRT1_2_F)));
    case GELU_TANH: return x / (1 + exp(-1.5957691216f * (x + 0.044715f * x * x * x)));
    default: return x;
    }
}

INLINE float activate(Activation activation, float x) {
    if (activation.curved) return curve(activation.function, activation.a, activation.b, x);
    if (activation.function == IDENTITY) return x;
    x = x > activation.b ? x : activation.b;  // NaN becomes the lower bound, as on CpuRef
    return x < activation.a ? x : activation.a;
}
