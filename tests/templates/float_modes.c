/* Puts the calling thread into the floating-point modes that hosts are found in. */
#include <stdint.h>

#ifdef __x86_64__
#include <xmmintrin.h>

/* Flushing, each other rounding, and traps on invalid operations, division by zero and overflow. */
const uint32_t modes[] = {0x9fc0, 0x3f80, 0x5f80, 0x7f80, 0x1900}, standard_mode = 0x1f80;
uint32_t get_mode(void) { return _mm_getcsr() & 0xffc0; }
void set_mode(uint32_t mode) { _mm_setcsr(mode); }
#else
/* Flushing, each other rounding, and the default NaN. Few Arm processors can trap. */
const uint32_t modes[] = {1 << 24, 2 << 22, 1 << 22, 3 << 22, 1 << 25}, standard_mode = 0;

uint32_t get_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return (uint32_t)mode;
}

void set_mode(uint32_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)mode)); }
#endif
