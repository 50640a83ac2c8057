/* Sets this thread's floating-point mode to IEEE 754's default, and puts the host's back. Plain C99.
 *
 * A host may flush subnormal numbers to zero, as any library linked with -ffast-math makes it do, or round
 * another way, or trap. Compilers move arithmetic across these calls, but not into or out of a function. */
#ifndef FLATWOOD_FLOAT_MODE_H
#define FLATWOOD_FLOAT_MODE_H

#include <stdint.h>

/* Each processor's control register, its bits that make the mode, and their default. */
#if defined(__SSE2__)
#define READ_CONTROL() __builtin_ia32_stmxcsr()
#define WRITE_CONTROL(bits) __builtin_ia32_ldmxcsr(bits)
enum { MODE_BITS = 0xffc0, STANDARD_BITS = 0x1f80 };
#elif defined(__aarch64__) && defined(__clang__)
#define READ_CONTROL() __builtin_arm_rsr64("fpcr")
#define WRITE_CONTROL(bits) __builtin_arm_wsr64("fpcr", bits)
enum { MODE_BITS = 0x03c09f07, STANDARD_BITS = 0 };
#elif defined(__aarch64__) && defined(__GNUC__)
#define READ_CONTROL() __builtin_aarch64_get_fpcr()
#define WRITE_CONTROL(bits) __builtin_aarch64_set_fpcr(bits)
enum { MODE_BITS = 0x03c09f07, STANDARD_BITS = 0 };
#elif defined(__arm__) && defined(__ARM_FP) && defined(__GNUC__)
#define READ_CONTROL() __builtin_arm_get_fpscr()
#define WRITE_CONTROL(bits) __builtin_arm_set_fpscr(bits)
enum { MODE_BITS = 0x03c09f00, STANDARD_BITS = 0 };
#elif defined(__has_include)
#if __has_include(<fenv.h>)
#include <fenv.h>
#endif
#endif

#if defined(READ_CONTROL)
typedef uint32_t float_mode;

/* Reading the register is cheap and writing it is not, so a host in the default mode pays only for a read. */
static inline float_mode enter_standard_mode(void) {
    const float_mode host = (float_mode)READ_CONTROL();
    if ((host & MODE_BITS) != STANDARD_BITS) WRITE_CONTROL((host & ~(float_mode)MODE_BITS) | STANDARD_BITS);
    return host;
}

static inline void leave_standard_mode(float_mode host) {
    if ((host & MODE_BITS) != STANDARD_BITS) WRITE_CONTROL(host);
}

#elif defined(FE_UPWARD) /* which <fenv.h> defines only if there are modes to choose from */
typedef fenv_t float_mode;

static inline float_mode enter_standard_mode(void) {
    float_mode host;
    fegetenv(&host), fesetenv(FE_DFL_ENV);
    return host;
}

static inline void leave_standard_mode(float_mode host) { fesetenv(&host); }

#else
typedef int float_mode;
static inline float_mode enter_standard_mode(void) { return 0; }
static inline void leave_standard_mode(float_mode host) { (void)host; }
#endif

#endif
