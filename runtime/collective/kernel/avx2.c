/* The kernels for AVX2 with F16C. */
#include "collective/kernel/sets.h"

#ifdef __x86_64__
#define VECTOR_BYTES 32
#define TARGET __attribute__((target("avx2,f16c")))
#define SET kernels_avx2
#define SET_NAME "avx2"

#include "collective/kernel/template.h"

/* Assembly, because <immintrin.h> alone takes half as long to compile as all these kernels. */

LANEWISE uint32s extend(halves in)
{
    uint32s out;
    __asm__("vpmovzxwd %1, %0" : "=x"(out) : "x"(in));
    return out;
}

LANEWISE halves shorten(uint32s in)
{
    halves out;
    __asm__("vextracti128 $1, %1, %0; vpackusdw %0, %x1, %0" : "=&x"(out) : "x"(in));
    return out;
}

LANEWISE vector widen_float16(halves in)
{
    vector out;
    __asm__("vcvtph2ps %1, %0" : "=x"(out) : "x"(in));
    return out;
}

LANEWISE halves narrow_float16(vector in)
{
    halves out;
    __asm__("vcvtps2ph $0, %1, %0" : "=x"(out) : "x"(in)); /* 0: to nearest even */
    return out;
}
#endif
