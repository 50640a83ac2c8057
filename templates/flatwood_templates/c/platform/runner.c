/* runner LIBRARY PREFIX: makes the calls that flatwood/toolchain/runner.py asks for, on the library's own platform.
 *
 * A request is a `request`, then its input blocks. The reply is a status, a fault, and the result. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../api/flatwood.h"

enum { ISA_IN_USE, STATUS_TEXT, ENCODE_MANY, SCORE, TOP_K, N_INPUTS = 4 };

typedef struct {
    uint64_t sizes[N_INPUTS + 1]; /* of the inputs and the result, in bytes */
    int64_t function, words[15];
} request;

typedef struct {
    int64_t status;
    flatwood_fault fault;
} reply;

static void *library;
static const char *prefix;

static void *find(const char *name) {
    char symbol[strlen(prefix) + strlen(name) + 2];
    sprintf(symbol, "%s_%s", prefix, name);
    void *address = dlsym(library, symbol);
    if (!address) fprintf(stderr, "%s is missing\n", symbol), exit(1);
    return address;
}

#define API(name) ((__typeof__(flatwood_##name) *)find(#name))

/* The words are the output, the result's type or k, the options, and then the rows' fields. */
static int32_t score(const request *asked, void *const in[N_INPUTS], void *result, flatwood_fault *fault) {
    const int64_t *w = asked->words;
    const flatwood_options options = {.n_threads = w[2], .isa = w[3]};
    const flatwood_rows rows = {in[0], w[4], w[5], w[6], w[7], w[8], w[9], in[1], in[2], w[10], w[11]};
    if (asked->function == SCORE) return API(score)(w[0], &rows, result, w[1], &options, fault);
    const flatwood_top top = {w[1], in[3], result, (double *)result + rows.n_rows * w[1]};
    return API(top_k)(w[0], &rows, &top, &options, fault);
}

static int32_t call(const request *asked, void *const in[N_INPUTS], void *result, flatwood_fault *fault) {
    const int64_t *w = asked->words;
    switch (asked->function) {
    case ISA_IN_USE: return API(isa_in_use)(w[0]);
    case STATUS_TEXT: return snprintf(result, asked->sizes[N_INPUTS], "%s", API(status_text)(w[0]));
    case ENCODE_MANY: return API(encode_many)(w[0], in[0], in[1], w[1], w[2], result);
    default: return score(asked, in, result, fault);
    }
}

int main(int count, char **arguments) {
    if (count != 3) return 2;
    library = dlopen(arguments[1], RTLD_NOW), prefix = arguments[2];
    if (!library) return fprintf(stderr, "%s\n", dlerror()), 1;
    for (request asked; fread(&asked, sizeof asked, 1, stdin);) {
        /* Each block is an allocation of its exact size, so that a sanitizer sees any step outside it. */
        void *blocks[N_INPUTS + 1] = {0};
        for (int i = 0; i <= N_INPUTS; i++) {
            if (!asked.sizes[i]) continue;
            if (!(blocks[i] = calloc(1, asked.sizes[i]))) return 1;
            if (i < N_INPUTS && !fread(blocks[i], asked.sizes[i], 1, stdin)) return 1;
        }
        reply said = {0, {0, 0}};
        said.status = call(&asked, blocks, blocks[N_INPUTS], &said.fault);
        fwrite(&said, sizeof said, 1, stdout);
        if (blocks[N_INPUTS]) fwrite(blocks[N_INPUTS], asked.sizes[N_INPUTS], 1, stdout);
        fflush(stdout);
        for (int i = 0; i <= N_INPUTS; i++) free(blocks[i]);
    }
    return 0;
}
