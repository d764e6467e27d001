"""The largest and most awkward inputs that the limits allow, for `benchmarks.stalls`."""
