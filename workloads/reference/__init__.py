"""CpuRef, a twin of Arm NN's reference backend: the same float32 operations in the same order."""
