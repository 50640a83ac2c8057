/* Picks the instruction set, once, when the file is loaded. */
#include "../api/job.h"

#if BUILT_ISAS == 1 << 1 /* the baseline alone */
INLINE int32_t pick_isa(int32_t cap) { return (void)cap, FLATWOOD_ISA_BASELINE; }
#else
#include <stdlib.h>

static const char *const isa_names[] = {ISA_NAMES};

#if defined(__x86_64__) && !defined(FLATWOOD_EMULATED)
#include <cpuid.h>

/* __builtin_cpu_supports would be shorter, but reports nothing under some toolchains. */
static int32_t best_isa_of_cpu(void) {
    const unsigned avx = bit_OSXSAVE | bit_AVX | bit_POPCNT, avx2 = bit_AVX2 | bit_BMI | bit_BMI2;
    const unsigned avx512 = bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL;
    const unsigned avx_state = 0x06, avx512_state = 0xe6; /* the registers that the system must save */
    unsigned a, b, c, d, saved;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & avx) != avx) return FLATWOOD_ISA_BASELINE;
    __asm__("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || (b & avx2) != avx2 || (saved & avx_state) != avx_state)
        return FLATWOOD_ISA_BASELINE;
    /* Without VBMI's byte permutes, wider vectors gain too little to have kernels of their own. */
    if ((b & avx512) != avx512 || !(c & bit_AVX512VBMI) || (saved & avx512_state) != avx512_state)
        return FLATWOOD_ISA_AVX2;
    return FLATWOOD_ISA_AVX512;
}
#else
/* Every 64-bit Arm CPU has NEON, and emulated instructions run anywhere, so none is ruled out. */
static int32_t best_isa_of_cpu(void) { return sizeof isa_names / sizeof *isa_names - 1; }
#endif

static int32_t isa_at_load = FLATWOOD_ISA_BASELINE;

__attribute__((constructor)) static void detect_isa(void) {
    const char *cap = getenv("FLATWOOD_ISA");
    isa_at_load = best_isa_of_cpu();
    for (int32_t isa = FLATWOOD_ISA_BASELINE; cap && isa < isa_at_load; isa++)
        if (!strcmp(cap, isa_names[isa])) isa_at_load = isa;
}

INLINE int32_t pick_isa(int32_t cap) {
    int32_t isa = cap > FLATWOOD_ISA_BEST ? MIN(cap, isa_at_load) : isa_at_load;
    while (!(BUILT_ISAS >> isa & 1)) isa--;
    return isa;
}
#endif
