/* Allocation, growing arrays, scope guards and strings.
 *
 * Nothing here fails: when memory runs out, the process prints a line and exits with status 1.
 * So bound a size that comes from a target or a file before allocating it. Every `char *` that
 * is returned is new, and the caller frees it. */
#ifndef USTACK_BASE_ALLOC_H
#define USTACK_BASE_ALLOC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF_LIKE(format_at, first) __attribute__((format(printf, format_at, first)))

/* Yields `count` zeroed objects, and a valid pointer even for a count of 0. */
#define ALLOCATE(type, count) ((type *)allocate_zeroed(count, sizeof(type)))

/* Appends a zeroed element and yields its address. The array may move, so older pointers into it
 * die. The capacity follows from the count, so the array must have been built by PUSH alone.
 * Both arguments are evaluated more than once. */
#define PUSH(items, count)                                                                         \
    ((items) = array_grow(items, count, sizeof(__typeof__(*(items))[1])), &(items)[(count)++])

/* The sort is not stable. `items` may be NULL if `count` is 0. */
#define SORT(items, count, compare) array_sort(items, count, sizeof *(items), compare)

/* A binary search: yields for how many leading indexes below `count` the condition holds, where it
 * holds for none after those. It declares `index` for the condition to use:
 *
 *     size_t first_above = COUNT_LEADING(i, count, items[i].start <= address); */
#define COUNT_LEADING(index, count, condition)                                                     \
    __extension__({                                                                                \
        size_t leading = 0;                                                                        \
        for (size_t past = (count); leading < past;) {                                             \
            const size_t index = leading + (past - leading) / 2;                                   \
            if (condition)                                                                         \
                leading = (index) + 1;                                                             \
            else                                                                                   \
                past = (index);                                                                    \
        }                                                                                          \
        leading;                                                                                   \
    })

#define SWAP(a, b)                                                                                 \
    do {                                                                                           \
        const __typeof__(a) swapped = (a);                                                         \
        (a) = (b);                                                                                 \
        (b) = swapped;                                                                             \
    } while (0)

/* These free a pointer, or close a descriptor that is not negative, when the variable goes out
 * of scope. Closing keeps errno. Neither runs in a pool thread that is abandoned (base/pool.h). */
#define AUTO_FREE __attribute__((cleanup(free_at_scope_end)))
#define AUTO_CLOSE __attribute__((cleanup(close_at_scope_end)))

void *allocate_zeroed(size_t count, size_t size) __attribute__((returns_nonnull));
void *reallocate(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
void *array_grow(void *items, size_t count, size_t size) __attribute__((returns_nonnull));
void array_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));
void free_at_scope_end(void *pointer_address);
void close_at_scope_end(const int *fd);

/* Returns NULL for NULL. */
char *text_copy(const char *text);
/* Copies exactly `length` bytes, which need not end with a zero, and adds one. */
char *text_copy_part(const char *text, size_t length) __attribute__((returns_nonnull));
char *text_format(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));
/* Frees the old value of `*field` and takes `text`. */
void text_replace(char **field, char *text);
/* Returns false if `text` is NULL. */
bool text_starts_with(const char *text, const char *prefix);
/* `prefixes` ends with NULL. A NULL text starts with none of them. */
bool text_starts_with_any(const char *text, const char *const *prefixes);
/* Unlike its neighbours, this does not accept NULL. */
bool text_ends_with(const char *text, const char *suffix);
/* NULL equals only NULL. */
bool text_equal(const char *a, const char *b);
/* `names` ends with NULL. */
bool text_among(const char *text, const char *const *names);
/* Returns a pointer into `path`, just past its last slash. */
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

/* ustack normally exits without freeing, which is faster. A build that looks for leaks frees
 * all. */
#ifdef __SANITIZE_ADDRESS__
enum { CHECKS_FOR_LEAKS = true };
#else
enum { CHECKS_FOR_LEAKS = false };
#endif

#endif
