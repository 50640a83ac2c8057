/* One call of the API, and what the model offers it. Plain C99. */
#ifndef FLATWOOD_JOB_H
#define FLATWOOD_JOB_H

#include "common.h"

#ifndef FLATWOOD_MODEL      /* Parameters, with examples for editors. */
#define N_INPUTS 10         /* columns */
#define WIDER_ROWS 0        /* rows may have more columns, which are not read */
#define TAKES_SPARSE 1      /* rows may be CSR */
#define TAKES_FLOAT32 1     /* unless a column holds hashes, which do not fit it */
#define SUMS_REPEATS 0      /* the scorers only add up a CSR row's entries, so a column may be stored twice */
#define N_SCORERS 1         /* without the explainer */
#define ROW_CYCLES 500      /* about what a row costs */
#define CHUNK_ROWS 1024     /* the most rows that the scorers get at once */
#define AVX2_FROM_ROWS 1    /* batches of this many rows or more, */
#define AVX2_BELOW_ROWS 257 /* and under this many, are quicker without AVX-512 */
#define HAS_TEXT 1          /* ../text/rows.h */
#define TEXT_COLUMNS 1      /* its texts come beside dense rows, and not as FLATWOOD_TEXT */
#define HAS_TOP 1           /* top.h */
#define HAS_EXPLAINER 1     /* explain.h */
#define HOSTED 1            /* there is a heap, and threads */
#define MAX_STACK_BYTES 0   /* otherwise, what a call may take of the stack */
#define BUILT_ISAS 0x1a     /* bit i is set for each flatwood_isa i that the file holds */
#define ISA_NAMES "best", "baseline" /* of every flatwood_isa */
#define DESCRIPTION_OFFSET 32        /* where its JSON starts */
extern const uint8_t description[];
extern const scorer *const scorers[][N_SCORERS]; /* by flatwood_isa; then any explainer and head */
#endif
STATIC_ASSERT(N_INPUTS >= 1 && N_SCORERS >= 1 && ROW_CYCLES >= 1 && CHUNK_ROWS >= 1);
STATIC_ASSERT(BUILT_ISAS >> FLATWOOD_ISA_BASELINE & 1);

/* One call of flatwood_score or flatwood_top_k, with its arguments checked. */
typedef struct {
    const flatwood_rows *rows;
    const scorer *const *scorers; /* [N_SCORERS], for the instruction set in use */
    int32_t output, result_type;
    void *result;
    const flatwood_top *top; /* if set, it is filled instead of the result */
    int chunk_rows;
} job;

/* A caller that was built before the fields for text columns existed passes a structure that lacks them. */
INLINE void copy_fields(flatwood_rows *to, const flatwood_rows *from) {
    memcpy(to, from, TEXT_COLUMNS ? sizeof *to : offsetof(flatwood_rows, texts));
}

#endif
