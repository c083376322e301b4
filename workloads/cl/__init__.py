"""GpuAcc: workloads that run as OpenCL 1.2 kernels."""
