"""The peer of `python/call`. Triton reads a kernel's source from its file."""

import triton
import triton.language as tl


@triton.jit
def add(a: tl.tensor, b: tl.tensor, out: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(a + i, mask=i < n) + tl.load(b + i, mask=i < n), mask=i < n)
