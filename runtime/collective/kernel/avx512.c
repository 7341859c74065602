/* The kernels for AVX-512. Its bfloat16 instructions flush subnormals, so they are not used. */
#include "collective/kernel/sets.h"

#ifdef __x86_64__
#define VECTOR_BYTES 64
#define TARGET __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl")))
#define SET kernels_avx512
#define SET_NAME "avx512"
/* The smallest reductions should not wake the wide units, which can take microseconds. */
#define SHORT_SET kernels_avx2

#include "collective/kernel/template.h"

/* Assembly, because <immintrin.h> alone takes half as long to compile as all these kernels. */

LANEWISE uint32s extend(halves in)
{
    uint32s out;
    __asm__("vpmovzxwd %1, %0" : "=v"(out) : "v"(in));
    return out;
}

LANEWISE halves shorten(uint32s in)
{
    halves out;
    __asm__("vpmovdw %1, %0" : "=v"(out) : "v"(in));
    return out;
}

LANEWISE vector widen_float16(halves in)
{
    vector out;
    __asm__("vcvtph2ps %1, %0" : "=v"(out) : "v"(in));
    return out;
}

LANEWISE halves narrow_float16(vector in)
{
    halves out;
    __asm__("vcvtps2ph $0, %1, %0" : "=v"(out) : "v"(in)); /* 0: to nearest even */
    return out;
}
#endif
