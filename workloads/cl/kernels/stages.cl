// The elementwise layers that are fused into a kernel. STAGES has statements that change `value`.

#include "activation.cl"
#include "formula.cl"

#define EXTRA(n) load(extras[n].tensor, index_of(extras[n], place))

INLINE float apply_stages(float value, const View *extras, Axes place) {
#ifdef STAGES
    STAGES
#endif
    return value;
}
