#include "runtime/kit/locks.h"

const struct lock_kind lock_word = {.use = LOCK_WORD, .name = "word"};
const struct lock_kind lock_join = {
    .use = LOCK_JOIN, .keyword = "join", .name = "the end of a thread"};
const struct lock_kind lock_condition = {
    .use = LOCK_SIGNAL, .name = "condition variable", .spans_words = true};
const struct lock_kind lock_semaphore = {.use = LOCK_SIGNAL, .name = "semaphore"};
