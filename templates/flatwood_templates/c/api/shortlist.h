/* Keeps a row's best outputs in the order of flatwood_runtime/ordering.py: higher is better, the first
 * of equals wins, and NaN comes last. Plain C99. */
#ifndef FLATWOOD_SHORTLIST_H
#define FLATWOOD_SHORTLIST_H

#include "common.h"

/* A heap with the worst entry first, until it is closed. `top` has room for k >= 1 entries. */
typedef struct shortlist {
    flatwood_top top;
    int64_t count;
} shortlist;

INLINE bool is_allowed(const shortlist *list, int64_t position) {
    return !list->top.allowed || list->top.allowed[position];
}

/* No lower score can get in. */
INLINE double bar_of(const shortlist *list) {
    return list->count < list->top.k ? -INFINITY : list->top.scores[0];
}

INLINE bool beats(double score, int64_t position, const flatwood_top *top, int64_t at) {
    const double other = top->scores[at];
    if (score > other || score < other) return score > other;
    return !isnan(score) == !isnan(other) ? position < top->positions[at] : !isnan(score);
}

INLINE void set_entry(const flatwood_top *top, int64_t at, double score, int64_t position) {
    top->scores[at] = score, top->positions[at] = position;
}

/* Puts an entry in place of the first of `count`, and lets it sink. */
OUTLINE void replace_worst(const flatwood_top *top, int64_t count, double score, int64_t position) {
    int64_t at = 0;
    for (int64_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && beats(top->scores[child], top->positions[child], top, child + 1);
        if (!beats(score, position, top, child)) break;
        set_entry(top, at, top->scores[child], top->positions[child]);
    }
    set_entry(top, at, score, position);
}

OUTLINE bool admit(shortlist *list, double score, int64_t position) {
    const flatwood_top *top = &list->top;
    if (list->count == top->k) {
        if (!beats(score, position, top, 0)) return false;
        return replace_worst(top, list->count, score, position), true;
    }
    int64_t at = list->count++;
    for (int64_t parent; at && !beats(score, position, top, parent = (at - 1) / 2); at = parent)
        set_entry(top, at, top->scores[parent], top->positions[parent]);
    return set_entry(top, at, score, position), true;
}

/* Offer each position once at most. False means that neither this entry nor a worse one gets in. */
INLINE bool offer(shortlist *list, double score, int64_t position) {
    return !(score < bar_of(list)) && (!is_allowed(list, position) || admit(list, score, position));
}

/* Some k of the scores reach this, so no lower one is among the best k. It is the least of k parts' highest.
 */
INLINE double bound_of_best(const double *scores, int64_t count, int64_t k) {
    const int64_t length = count / k;
    double bound = INFINITY;
    for (const double *part = scores; part < scores + k * length; part += length) {
        double high[4] = {-INFINITY, -INFINITY, -INFINITY, -INFINITY};
        int64_t i = 0;
        for (; i + 4 <= length; i += 4)
            for (int j = 0; j < 4; j++) high[j] = MAX(part[i + j], high[j]);
        for (; i < length; i++) high[0] = MAX(part[i], high[0]);
        bound = MIN(bound, MAX(MAX(high[0], high[1]), MAX(high[2], high[3])));
    }
    return count < k ? -INFINITY : bound;
}

/* Offers `count` scores, whose positions are their indices unless `positions` is given. */
INLINE void offer_all(shortlist *list, const double *scores, const uint32_t *positions, int64_t count) {
    /* Each admission is a mispredicted branch. If one entry is wanted, only the highest need try. */
    double least = list->top.k == 1 && !list->top.allowed ? bound_of_best(scores, count, 1) : -INFINITY;
    least = MAX(bar_of(list), least);
    for (int64_t i = 0; i < count; i++)
        if (!(scores[i] < least))
            offer(list, scores[i], positions ? positions[i] : i), least = MAX(bar_of(list), least);
}

/* Fills `top` with the best of all the scores, by counting those above each candidate, which takes no branch.
 * False if that would be slow, or there are too few to choose from. */
INLINE bool select_few(const flatwood_top *top, const double *scores, int64_t count) {
    enum { MOST_WANTED = 12, MOST_CANDIDATES = 64 };
    if (top->allowed || top->k > MOST_WANTED) return false;
    const double bound = bound_of_best(scores, count, top->k);
    int64_t positions[MOST_CANDIDATES], n = 0;
    for (int64_t i = 0; i < count; i++) {
        positions[n] = i, n += scores[i] >= bound;
        if (n == MOST_CANDIDATES) return false;
    }
    if (n < top->k) return false;
    double found[MOST_CANDIDATES];
    uint8_t n_tied[MOST_CANDIDATES] = {0}, order[MOST_CANDIDATES];
    for (int i = 0; i < n; i++) found[i] = scores[positions[i]];
    for (int i = 0; i < n; i++) {
        int above = 0;
        for (int j = 0; j < n; j++) above += found[j] > found[i];
        order[above + n_tied[above]++] = (uint8_t)i;
    }
    for (int at = 0; at < top->k; at++) set_entry(top, at, found[order[at]], positions[order[at]]);
    return true;
}

/* Sorts the entries, best first, and marks the places that stayed empty. */
OUTLINE void close_shortlist(const shortlist *list) {
    const flatwood_top *top = &list->top;
    for (int64_t last = list->count - 1; last > 0; last--) {
        const double score = top->scores[last];
        const int64_t position = top->positions[last];
        set_entry(top, last, top->scores[0], top->positions[0]);
        replace_worst(top, last, score, position);
    }
    for (int64_t at = list->count; at < top->k; at++) set_entry(top, at, -INFINITY, -1);
}

#endif
