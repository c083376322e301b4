"""Why a quantized or float16 model is worse than its float one, though every kernel is right."""
