"""Compares random programs in kernels against their native runs. See docs/testing.md."""
