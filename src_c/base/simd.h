/* The intrinsics that the core needs, for SSE2 and NEON, the baselines of x86-64 and aarch64.
 * A "mask" marks some of 16 bytes, with RF_MASK_BITS bits for each.
 * RF_CHAINS is how many chains of dependent loads the registers have room for. */
#ifndef ROBOTSFAST_SIMD_H
#define ROBOTSFAST_SIMD_H

#include <stdint.h>
#include <string.h>

#if defined(__aarch64__) || defined(_M_ARM64)
#include <arm_neon.h>
#define RF_MASK_BITS 4
#define RF_CHAINS 8
typedef uint8x16_t rf_bytes;
#define rf_load16(at) vld1q_u8(at)
#define rf_splat(byte) vdupq_n_u8(byte)
#define rf_or(a, b) vorrq_u8(a, b)
#define rf_and(a, b) vandq_u8(a, b)
#define rf_xor(a, b) veorq_u8(a, b)
#define rf_is_zero(a) (rf_mask(vtstq_u8(a, a)) == 0)
#define rf_and_not(a, b) vbicq_u8(a, b)
#define rf_equal(a, byte) vceqq_u8(a, rf_splat(byte))
#define rf_signed_below(a, byte) vcltq_s8(vreinterpretq_s8_u8(a), vdupq_n_s8(byte))
#define rf_signed_above(a, byte) vcgtq_s8(vreinterpretq_s8_u8(a), vdupq_n_s8(byte))
#define rf_mask(a) vget_lane_u64(vreinterpret_u64_u8(vshrn_n_u16(vreinterpretq_u16_u8(a), 4)), 0)
#elif defined(__x86_64__) || defined(_M_X64)
#include <emmintrin.h>
#define RF_MASK_BITS 1
#define RF_CHAINS 4
typedef __m128i rf_bytes;
#define rf_load16(at) _mm_loadu_si128((const __m128i *)(at))
#define rf_splat(byte) _mm_set1_epi8((char)(byte))
#define rf_or(a, b) _mm_or_si128(a, b)
#define rf_and(a, b) _mm_and_si128(a, b)
#define rf_xor(a, b) _mm_xor_si128(a, b)
#define rf_is_zero(a) (rf_mask(rf_equal(a, 0)) == 0xFFFF)
#define rf_and_not(a, b) _mm_andnot_si128(b, a)
#define rf_equal(a, byte) _mm_cmpeq_epi8(a, rf_splat(byte))
#define rf_signed_below(a, byte) _mm_cmplt_epi8(a, rf_splat(byte))
#define rf_signed_above(a, byte) _mm_cmpgt_epi8(a, rf_splat(byte))
#define rf_mask(a) ((uint64_t)_mm_movemask_epi8(a))
#else
#error "robotsfast needs x86-64 or aarch64"
#endif

#ifdef _MSC_VER
#include <intrin.h>
#include <stdlib.h>
static inline unsigned rf_lowest_bit(uint64_t word) {
    unsigned long index;
    _BitScanForward64(&index, word);
    return index;
}
static inline unsigned rf_highest_bit(uint64_t word) {
    unsigned long index;
    _BitScanReverse64(&index, word);
    return index;
}
#define rf_fold_multiply(a, b) (__umulh(a, b) ^ (uint64_t)(a) * (b))
#define rf_atomic_add(counter, amount) (_InterlockedExchangeAdd64(counter, amount) + (amount))
#define rf_swap_bytes(word) _byteswap_uint64(word)
#define rf_prefetch(at) ((void)(at))
#define rf_unlikely(condition) (condition)
#else
#define rf_lowest_bit(word) ((unsigned)__builtin_ctzll(word))
#define rf_highest_bit(word) (63u - __builtin_clzll(word))
static inline uint64_t rf_fold_multiply(uint64_t a, uint64_t b) {
    __uint128_t product = (__uint128_t)a * b;
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}
#define rf_atomic_add(counter, amount) __atomic_add_fetch(counter, amount, __ATOMIC_RELAXED)
#define rf_swap_bytes(word) __builtin_bswap64(word)
/* Without the asm, GCC takes a function that only prefetches to have no effect, and drops it. */
static inline void rf_prefetch(const void *at) {
    __builtin_prefetch(at);
    __asm__ volatile("");
}
#define rf_unlikely(condition) __builtin_expect(!!(condition), 0)
#endif

/* A load whose result is dropped. Unlike a prefetch it needs a readable address; but some Arm cores
 * ignore a prefetch that misses the TLB, and a loop of these is then three times as fast. */
static inline void rf_touch(const void *at) {
    (void)*(const volatile uint8_t *)at;
}

static inline uint64_t rf_load8(const uint8_t *at) {
    uint64_t word;
    memcpy(&word, at, 8);
    return word;
}

static inline uint64_t rf_rotate_right(uint64_t word, unsigned bits) {
    return word >> (bits & 63) | word << ((0u - bits) & 63);
}

/* `yes` if `value` < `limit`, else `no`. Left to itself, a compiler may make this a branch. */
static inline uint64_t rf_if_below(int64_t value, int64_t limit, uint64_t yes, uint64_t no) {
#if defined(__GNUC__) && defined(__aarch64__)
    uint64_t chosen;
    __asm__("cmp %1, %2\n\tcsel %0, %3, %4, lt"
            : "=r"(chosen) : "r"(value), "rI"(limit), "r"(yes), "r"(no) : "cc");
    return chosen;
#else
    return no ^ ((yes ^ no) & (0 - (uint64_t)(value < limit)));
#endif
}

/* Likewise, `yes` if `value` is 0. */
static inline uint64_t rf_if_zero(uint64_t value, uint64_t yes, uint64_t no) {
#if defined(__GNUC__) && defined(__aarch64__)
    uint64_t chosen;
    __asm__("cmp %1, #0\n\tcsel %0, %2, %3, eq" : "=r"(chosen) : "r"(value), "r"(yes), "r"(no) : "cc");
    return chosen;
#else
    return rf_if_below(0, value == 0, yes, no);
#endif
}

/* Stops the compiler from finishing one chain of dependent loads before it starts the next. */
#ifdef __GNUC__
#define rf_keep_in_step(value) __asm__ volatile("" : "+r"(value))
#else
#define rf_keep_in_step(value) ((void)0)
#endif

/* `a` != `b`. The compiler does not learn that they are equal, and so cannot use one for the other. */
static inline int rf_differ(size_t a, size_t b) {
    size_t difference = a ^ b;
    rf_keep_in_step(difference);
    return difference != 0;
}

static inline rf_bytes rf_any_of(rf_bytes bytes, uint8_t a, uint8_t b, uint8_t c) {
    return rf_or(rf_or(rf_equal(bytes, a), rf_equal(bytes, b)), rf_equal(bytes, c));
}

static inline uint64_t rf_mask_of(const uint8_t *at, uint8_t a, uint8_t b, uint8_t c) {
    return rf_mask(rf_any_of(rf_load16(at), a, b, c));
}

/* Slashes, question marks and number signs. */
static inline uint64_t rf_mask_of_path_starts(const uint8_t *at) {
#if RF_MASK_BITS == 1
    return rf_mask_of(at, '/', '?', '#');
#else
    static const uint8_t marks[32] = {['#' - 32] = 0xFF, ['/' - 32] = 0xFF, ['?' - 32] = 0xFF};
    uint8x16x2_t table = {{rf_load16(marks), rf_load16(marks + 16)}};
    return rf_mask(vqtbl2q_u8(table, rf_xor(rf_load16(at), rf_splat(32))));
#endif
}

/* One bit for each byte of four comparisons. */
static inline uint64_t rf_bitmap(rf_bytes a, rf_bytes b, rf_bytes c, rf_bytes d) {
#if RF_MASK_BITS == 1
    return rf_mask(a) | rf_mask(b) << 16 | rf_mask(c) << 32 | rf_mask(d) << 48;
#else
    rf_bytes bits = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201ULL));
    rf_bytes sums = vpaddq_u8(vpaddq_u8(vandq_u8(a, bits), vandq_u8(b, bits)),
                              vpaddq_u8(vandq_u8(c, bits), vandq_u8(d, bits)));
    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
#endif
}

/* One bit for each of 64 bytes that is `a`, `b` or `c`. */
static inline uint64_t rf_bitmap_of(const uint8_t *at, uint8_t a, uint8_t b, uint8_t c) {
    return rf_bitmap(rf_any_of(rf_load16(at), a, b, c), rf_any_of(rf_load16(at + 16), a, b, c),
                     rf_any_of(rf_load16(at + 32), a, b, c), rf_any_of(rf_load16(at + 48), a, b, c));
}

static inline rf_bytes rf_folded_equal(const uint8_t *at, uint8_t byte) {
    return rf_equal(rf_or(rf_load16(at), rf_splat(0x20)), byte | 0x20);
}

static inline rf_bytes rf_word_starts(const uint8_t *at, const char *a, const char *b, size_t last) {
    return rf_or(rf_and(rf_folded_equal(at, a[0]), rf_folded_equal(at + last, a[last])),
                 rf_and(rf_folded_equal(at, b[0]), rf_folded_equal(at + last, b[last])));
}

/* One bit for each of 64 bytes at which the word `a` or `b` may start, in any letter case, going by
 * their bytes 0 and `last`. It reads `last` bytes more. */
static inline uint64_t rf_bitmap_of_words(
    const uint8_t *at, const char *a, const char *b, size_t last) {
    return rf_bitmap(rf_word_starts(at, a, b, last), rf_word_starts(at + 16, a, b, last),
                     rf_word_starts(at + 32, a, b, last), rf_word_starts(at + 48, a, b, last));
}

/* Whether any of `size` bytes, a multiple of 16, is `byte`. */
static inline int rf_holds(const uint8_t *at, int size, uint8_t byte) {
    rf_bytes hits = rf_equal(rf_load16(at), byte);
    for (int i = 16; i < size; i += 16) hits = rf_or(hits, rf_equal(rf_load16(at + i), byte));
    return rf_mask(hits) != 0;
}

static inline rf_bytes rf_marks(const uint8_t *at) {
    rf_bytes bytes = rf_load16(at);
#if RF_MASK_BITS == 1
    return rf_or(rf_any_of(bytes, '"', '\n', '\r'), rf_equal(bytes, '\\'));
#else
    /* The four differ in their low halves, which so tell what a byte must be to be one of them. */
    static const uint8_t wanted[16] = {1, 0, '"', 0, 0, 0, 0, 0, 0, 0, '\n', 0, '\\', '\r', 0, 0};
    return vceqq_u8(bytes, vqtbl1q_u8(rf_load16(wanted), vandq_u8(bytes, rf_splat(15))));
#endif
}

/* One bit for each of 64 bytes that is a double quote, a backslash, an LF or a CR. */
static inline uint64_t rf_bitmap_of_marks(const uint8_t *at) {
    return rf_bitmap(rf_marks(at), rf_marks(at + 16), rf_marks(at + 32), rf_marks(at + 48));
}

/* UMAC's NH hash of the first `length` of 64 bytes, as two sums: each 32-bit word is added to a word
 * of the key, and they are multiplied in pairs. */
static inline void rf_sum_products(const uint8_t *at, size_t length, const uint8_t *key, uint64_t *sums) {
    static const int64_t ones_then_zeros[16] = {-1, -1, -1, -1, -1, -1, -1, -1};
    const uint8_t *mask = (const uint8_t *)ones_then_zeros + 64 - length;
#define RF_KEPT(i) rf_and(rf_load16(at + i), rf_load16(mask + i))
#if RF_MASK_BITS == 1
#define RF_KEYED(i) _mm_add_epi32(RF_KEPT(i), rf_load16(key + i))
    __m128i total = _mm_setzero_si128();
    for (int i = 0; i < 64; i += 32) {
        __m128i a = RF_KEYED(i), b = RF_KEYED(i + 16);
        total = _mm_add_epi64(total, _mm_mul_epu32(a, b));
        total = _mm_add_epi64(total, _mm_mul_epu32(_mm_srli_epi64(a, 32), _mm_srli_epi64(b, 32)));
    }
    _mm_storeu_si128((__m128i *)sums, total);
#else
#define RF_KEYED(i) vaddq_u32(vreinterpretq_u32_u8(RF_KEPT(i)), vreinterpretq_u32_u8(rf_load16(key + i)))
    uint32x4_t a = RF_KEYED(0), b = RF_KEYED(16), c = RF_KEYED(32), d = RF_KEYED(48);
    uint64x2_t total = vmlal_high_u32(vmull_u32(vget_low_u32(a), vget_low_u32(b)), a, b);
    total = vmlal_high_u32(vmlal_u32(total, vget_low_u32(c), vget_low_u32(d)), c, d);
    sums[0] = vgetq_lane_u64(total, 0);
    sums[1] = vgetq_lane_u64(total, 1);
#endif
#undef RF_KEYED
#undef RF_KEPT
}

/* Whether the 16 bytes at 0, `second` and `third` equal the first three 16-byte `parts`. The fourth
 * is a mask of the bytes that count. */
static inline int rf_has_parts(const uint8_t *at, size_t second, size_t third, const uint8_t *parts) {
#define RF_DIFFER(offset, nth) rf_xor(rf_load16(at + offset), rf_load16(parts + 16 * nth))
    rf_bytes differ = rf_or(rf_or(RF_DIFFER(0, 0), RF_DIFFER(second, 1)), RF_DIFFER(third, 2));
#undef RF_DIFFER
#if RF_MASK_BITS == 1
    return rf_is_zero(rf_and(differ, rf_load16(parts + 48)));
#else
    return rf_mask(vtstq_u8(differ, rf_load16(parts + 48))) == 0;
#endif
}

static inline unsigned rf_count_marked(uint64_t mask) {
#if RF_MASK_BITS == 1
    mask = (mask & 0x5555) + (mask >> 1 & 0x5555);
    mask = (mask & 0x3333) + (mask >> 2 & 0x3333);
    mask = (mask + (mask >> 4)) & 0x0F0F;
    return (unsigned)(mask + (mask >> 8)) & 0xFF;
#else
    mask &= 0x1111111111111111ULL;
    return (unsigned)(((mask + (mask >> 4)) & 0x0F0F0F0F0F0F0F0FULL) * 0x0101010101010101ULL >> 56);
#endif
}

/* The bytes that follow an LF, a CRLF or a lone CR. Reads the byte before `at` too. */
static inline uint64_t rf_mask_of_line_starts(const uint8_t *at) {
    rf_bytes before = rf_load16(at - 1);
    rf_bytes after_lone_cr = rf_and_not(rf_equal(before, '\r'), rf_equal(rf_load16(at), '\n'));
    return rf_mask(rf_or(rf_equal(before, '\n'), after_lone_cr));
}

/* U, u, and every byte but line ends and visible ASCII. */
static inline uint64_t rf_mask_of_u_or_invisible(const uint8_t *at) {
    rf_bytes bytes = rf_load16(at);
    rf_bytes invisible = rf_and_not(rf_signed_below(bytes, '!'), rf_any_of(bytes, '\n', '\r', '\r'));
    return rf_mask(rf_or(invisible, rf_equal(rf_or(bytes, rf_splat(0x20)), 'u')));
}

/* Commas, semicolons, bars, and every byte that is not visible ASCII. */
static inline uint64_t rf_mask_of_separators(const uint8_t *at) {
    rf_bytes bytes = rf_load16(at);
    return rf_mask(rf_or(rf_signed_below(bytes, '!'), rf_any_of(bytes, ',', ';', '|')));
}

static inline rf_bytes rf_special_bytes(rf_bytes bytes) {
#if RF_MASK_BITS == 4
    /* By a byte's five high bits, a bit for each value of its three low ones that is special. */
    static const uint8_t rows[16] = {
        0xFF, 0xFF, 0xFF, 0xFF, 0x3F, 0x04, 0, 0x50, 0, 0, 0, 0x50, 0x01, 0, 0, 0xF8};
    static const uint8_t bits[16] = {1, 2, 4, 8, 16, 32, 64, 128};
    rf_bytes row = vqtbx1q_u8(rf_splat(0xFF), rf_load16(rows), vshrq_n_u8(bytes, 3));
    return vtstq_u8(row, vqtbl1q_u8(rf_load16(bits), rf_and(bytes, rf_splat(7))));
#else
    rf_bytes paired = rf_or(bytes, rf_splat(2));
    rf_bytes outer = rf_or(rf_signed_below(bytes, '&'), rf_signed_above(bytes, 'z'));
    rf_bytes single = rf_or(rf_equal(bytes, '*'), rf_equal(bytes, '`'));
    return rf_or(rf_or(outer, single), rf_or(rf_equal(paired, '>'), rf_equal(paired, '^')));
#endif
}

/* Every byte that normalising may change or stop at, and two that it keeps (! and ~). */
static inline uint64_t rf_mask_of_special(const uint8_t *at) {
    return rf_mask(rf_special_bytes(rf_load16(at)));
}

/* The special bytes, less each star that does not follow one. Reads the byte before `at` too. */
static inline uint64_t rf_mask_of_special_in_rule(const uint8_t *at) {
    rf_bytes bytes = rf_load16(at);
    rf_bytes lone_stars = rf_and_not(rf_equal(bytes, '*'), rf_equal(rf_load16(at - 1), '*'));
    return rf_mask(rf_and_not(rf_special_bytes(bytes), lone_stars));
}

#define rf_hash_pair(first, second) ((uint8_t)((first) + 8 * (second)))

/* The special bytes, the three `singles`, and each byte whose hash with the one before it is one of
 * the three `pairs`. Reads the byte before `at` too. */
static inline uint64_t rf_mask_of_needles(const uint8_t *at, const uint8_t *singles, const uint8_t *pairs) {
    rf_bytes before = rf_load16(at - 1), bytes = rf_load16(at);
#if RF_MASK_BITS == 1
    rf_bytes hashes = _mm_add_epi8(before, rf_and(_mm_slli_epi16(bytes, 3), rf_splat(0xF8)));
#else
    rf_bytes hashes = vaddq_u8(before, vshlq_n_u8(bytes, 3));
#endif
    rf_bytes needles = rf_or(rf_any_of(bytes, singles[0], singles[1], singles[2]),
                             rf_any_of(hashes, pairs[0], pairs[1], pairs[2]));
    return rf_mask(rf_or(needles, rf_special_bytes(bytes)));
}

/* The special bytes, less each % that starts an upper-case escape of a non-ASCII byte. Reads 18 bytes. */
static inline uint64_t rf_mask_of_changing(const uint8_t *at) {
    rf_bytes bytes = rf_load16(at), high = rf_load16(at + 1), low = rf_load16(at + 2);
    rf_bytes doubtful = rf_or(rf_or(rf_signed_below(high, '8'), rf_signed_above(high, 'F')),
                              rf_signed_above(low, 'F'));
    return rf_mask(rf_and_not(rf_special_bytes(bytes), rf_and_not(rf_equal(bytes, '%'), doubtful)));
}

#endif
