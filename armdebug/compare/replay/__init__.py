"""One layer run again on CpuRef, and how far from that a correct kernel may be."""
