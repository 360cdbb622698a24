"""Triton kernels. Maps have their channels innermost, and their codes shifted to be signed."""
