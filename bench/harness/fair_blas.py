"""Keeping FAISS on OpenBLAS kernels that suit the CPU.

The OpenBLAS in FAISS's wheel takes a CPU that it does not know for one with only SSE, and is then
up to six times slower. Beating that would prove nothing.
"""

# The first of each is a name that an old OpenBLAS accepts in OPENBLAS_CORETYPE.
_AVX512 = ("SkylakeX", "Cooperlake", "SapphireRapids")
_SUITED = {"avx512": _AVX512, "avx512bw": _AVX512, "avx2": ("Haswell", "Zen", *_AVX512)}


def better_kernels(tier: str, chosen: str) -> str | None:
    """The kernels to ask for, or None if those chosen use the instructions of gsearch's tier."""
    suited = _SUITED.get(tier)
    return suited[0] if suited and chosen and chosen not in suited else None
