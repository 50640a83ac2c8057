/* CityHash64 as version 1.0.2 defined it (Pike and Alakuijala), which is how CatBoost names a category.
 * Later versions of the algorithm give other values. */
#ifndef FLATWOOD_CITYHASH_H
#define FLATWOOD_CITYHASH_H

#include <stddef.h>
#include <stdint.h>

#define CITY_K0 UINT64_C(0xc3a5c85c97cb3127)
#define CITY_K1 UINT64_C(0xb492b66fbe98f273)
#define CITY_K2 UINT64_C(0x9ae16a3b2f90404f)
#define CITY_K3 UINT64_C(0xc949d7c7509e6557)
#define CITY_PAIR_FACTOR UINT64_C(0x9ddfea08eb382d69)

typedef struct {
    uint64_t low, high;
} city_lanes;

/* Little-endian words at any alignment. Compilers turn each into one load. */
static inline uint64_t city_load32(const unsigned char *at) {
    return (uint64_t)at[0] | (uint64_t)at[1] << 8 | (uint64_t)at[2] << 16 | (uint64_t)at[3] << 24;
}

static inline uint64_t city_load64(const unsigned char *at) {
    return city_load32(at) | city_load32(at + 4) << 32;
}

/* To the right, by 1 to 63 bits. */
static inline uint64_t city_rotate(uint64_t word, size_t bits) { return word >> bits | word << (64 - bits); }

static inline uint64_t city_fold(uint64_t word) { return word ^ word >> 47; }

static inline uint64_t city_pair(uint64_t first, uint64_t second) {
    uint64_t inner = city_fold((first ^ second) * CITY_PAIR_FACTOR);
    return city_fold((second ^ inner) * CITY_PAIR_FACTOR) * CITY_PAIR_FACTOR;
}

static inline uint64_t city_up_to_16(const unsigned char *text, size_t length) {
    if (length > 8) {
        uint64_t last = city_load64(text + length - 8);
        return city_pair(city_load64(text), city_rotate(last + length, length)) ^ last;
    }
    if (length >= 4) return city_pair(length + (city_load32(text) << 3), city_load32(text + length - 4));
    if (length == 0) return CITY_K2;
    uint64_t front = text[0] + ((uint64_t)text[length / 2] << 8);
    uint64_t back = length + ((uint64_t)text[length - 1] << 2);
    return city_fold(front * CITY_K2 ^ back * CITY_K3) * CITY_K2;
}

static inline uint64_t city_up_to_32(const unsigned char *text, size_t length) {
    uint64_t first = city_load64(text) * CITY_K1, second = city_load64(text + 8);
    uint64_t last = city_load64(text + length - 8) * CITY_K2;
    uint64_t before_last = city_load64(text + length - 16) * CITY_K0;
    return city_pair(city_rotate(first - second, 43) + city_rotate(last, 30) + before_last,
                     first + city_rotate(second ^ CITY_K3, 20) - last + length);
}

/* Mixes `seed` with the three words that follow the first one of a 32-byte block. */
static inline city_lanes city_mix_half(const unsigned char *block, uint64_t seed) {
    uint64_t two = seed + city_load64(block + 8), three = two + city_load64(block + 16);
    uint64_t last = city_load64(block + 24);
    uint64_t rotated = city_rotate(seed + last, 52) + city_rotate(seed, 37) + city_rotate(two, 7);
    return (city_lanes){three + last, rotated + city_rotate(three, 31)};
}

static inline uint64_t city_up_to_64(const unsigned char *text, size_t length) {
    const unsigned char *tail = text + length - 32;
    city_lanes front = city_mix_half(text, city_load64(text) + (length + city_load64(tail + 16)) * CITY_K0);
    city_lanes back = city_mix_half(tail, city_load64(text + 16) + city_load64(tail));
    uint64_t crossed = city_fold((front.low + back.high) * CITY_K2 + (back.low + front.high) * CITY_K0);
    return city_fold(crossed * CITY_K0 + front.high) * CITY_K2;
}

/* Mixes two seeds with a 32-byte block. */
static inline city_lanes city_mix_block(const unsigned char *block, uint64_t low_seed, uint64_t high_seed) {
    uint64_t one = low_seed + city_load64(block), last = city_load64(block + 24);
    uint64_t three = one + city_load64(block + 8) + city_load64(block + 16);
    return (city_lanes){three + last, city_rotate(high_seed + one + last, 21) + city_rotate(three, 44) + one};
}

/* The last 64 bytes seed the state, which then takes in the text 64 bytes at a time. */
static inline uint64_t city_long(const unsigned char *text, size_t length) {
    const unsigned char *end = text + length;
    uint64_t y = city_load64(end - 16) ^ CITY_K1;
    city_lanes front = city_mix_block(end - 64, length, y);
    city_lanes back = city_mix_block(end - 32, length * CITY_K1, CITY_K0);
    uint64_t z = (city_load64(end - 56) ^ CITY_K0) + city_fold(front.high) * CITY_K1;
    uint64_t x = city_rotate(z + city_load64(text), 39) * CITY_K1;
    y = city_rotate(y, 33) * CITY_K1;
    for (; end - text > 64; text += 64) {
        uint64_t next_z = city_rotate(x + y + front.low + city_load64(text + 16), 37) * CITY_K1 ^ back.high;
        y = city_rotate(y + front.high + city_load64(text + 48), 42) * CITY_K1 ^ front.low;
        x = city_rotate(z ^ back.low, 33);
        z = next_z;
        front = city_mix_block(text, front.high * CITY_K1, z + back.low);
        back = city_mix_block(text + 32, x + back.high, y);
    }
    return city_pair(city_pair(front.low, back.low) + city_fold(y) * CITY_K1 + z,
                     city_pair(front.high, back.high) + x);
}

static inline uint64_t city_hash64(const char *text, size_t length) {
    const unsigned char *bytes = (const unsigned char *)text;
    if (length <= 16) return city_up_to_16(bytes, length);
    if (length <= 32) return city_up_to_32(bytes, length);
    return length <= 64 ? city_up_to_64(bytes, length) : city_long(bytes, length);
}

#endif
