/* Allocation that succeeds or exits, growing arrays, and scope guards. */
#ifndef USTACK_BASE_ALLOC_H
#define USTACK_BASE_ALLOC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF_LIKE(format_at, first) __attribute__((format(printf, format_at, first)))

/* `count` zeroed objects. */
#define ALLOCATE(type, count) ((type *)allocate_zeroed(count, sizeof(type)))

/* Appends a zeroed element and yields its address. The capacity follows from the count, so the
 * array must have been built by PUSH alone. */
#define PUSH(items, count)                                                                         \
    ((items) = array_grow(items, count, sizeof(__typeof__(*(items))[1])), &(items)[(count)++])

#define SORT(items, count, compare) array_sort(items, count, sizeof *(items), compare)

#define SWAP(a, b)                                                                                 \
    do {                                                                                           \
        const __typeof__(a) swapped = (a);                                                         \
        (a) = (b);                                                                                 \
        (b) = swapped;                                                                             \
    } while (0)

#define AUTO_FREE __attribute__((cleanup(free_at_scope_end)))
#define AUTO_CLOSE __attribute__((cleanup(close_at_scope_end)))

void *allocate_zeroed(size_t count, size_t size) __attribute__((returns_nonnull));
void *reallocate(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
void *array_grow(void *items, size_t count, size_t size) __attribute__((returns_nonnull));
void array_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));
void free_at_scope_end(void *pointer_address);
void close_at_scope_end(const int *fd);

/* NULL stays NULL. */
char *text_copy(const char *text);
char *text_copy_part(const char *text, size_t length) __attribute__((returns_nonnull));
char *text_format(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));
/* Frees the old value of `*field` and takes `text`. */
void text_replace(char **field, char *text);
/* NULL starts with nothing. */
bool text_starts_with(const char *text, const char *prefix);
/* `prefixes` ends with NULL. A NULL text starts with none of them. */
bool text_starts_with_any(const char *text, const char *const *prefixes);
bool text_ends_with(const char *text, const char *suffix);
/* NULL equals only NULL. */
bool text_equal(const char *a, const char *b);
/* `names` ends with NULL. */
bool text_among(const char *text, const char *const *names);
const char *path_base_name(const char *path);

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline size_t min_size(uint64_t a, size_t b)
{
    return a < b ? (size_t)a : b;
}

static inline int compare_u64(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

#ifdef __SANITIZE_ADDRESS__
enum { CHECKS_FOR_LEAKS = true };
#else
enum { CHECKS_FOR_LEAKS = false };
#endif

#endif
