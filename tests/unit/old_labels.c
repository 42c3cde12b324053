/* Every number that release 1.1 stored for a lock or a runtime gets the words that 1.1 printed. */
#include "expect.h"

#include "formats/old_labels.h"

#define OLD(...)                                                                                   \
    (&(struct decoder){&(struct reader){.rest = {(const uint8_t[]){__VA_ARGS__},                   \
                                                 sizeof(const uint8_t[]){__VA_ARGS__}}},           \
                       1})

static void check_locks(void)
{
    static const char *const words[][2] = {
        {"", ""},
        {"", "word"},
        {"mutex", "mutex"},
        {"rwlock", "rwlock"},
        {"join", "the end of a thread"},
        {"", "condition variable"},
        {"", "semaphore"},
        {"", "barrier"},
        {"", "one-time initialisation"},
        {"", "C library lock"},
        {"gil", "the GIL"},
        {"python-lock", "Python Lock"},
        {"python-rlock", "Python RLock"},
        {"java-monitor", "Java monitor"},
        {"java-lock", "Java lock"},
        {"stdio", "stdio lock"},
        {"", "the initialisation of a static, with its guard"},
    };
    enum { WORD = 1, MUTEX, RWLOCK, JOIN, CONDITION, BARRIER = 7, ONCE, LIBC, GIL, PYTHON_LOCK };
    struct lock_kind kind;
    for (uint8_t n = 0; n < (uint8_t)COUNT_OF(words); n++) {
        EXPECT(DECODE(OLD(n), old_lock_kind, &kind));
        EXPECT(text_equal(kind.keyword, words[n][0]) && text_equal(kind.name, words[n][1]));
        EXPECT(lock_has_holder(&kind) ==
               (n == MUTEX || n == RWLOCK || (n >= ONCE && n != PYTHON_LOCK)));
        EXPECT(lock_is_known(&kind) == (n > WORD));
        EXPECT((kind.use == LOCK_JOIN) == (n == JOIN));
        EXPECT((kind.use == LOCK_AMBIGUOUS) == (n == PYTHON_LOCK));
        EXPECT(kind.records_holder == (n == MUTEX));
        EXPECT(kind.is_global == (n == GIL));
        EXPECT(kind.is_internal == (n == ONCE || n == LIBC));
        EXPECT(kind.spans_words == (n == CONDITION || n == BARRIER));
    }
    EXPECT(!DECODE(OLD(COUNT_OF(words)), old_lock_kind, &kind));
}

static void check_runtimes(void)
{
    static const char *const words[][3] = {{"", "", "task"},
                                           {"go", "Go", "goroutine"},
                                           {"python", "Python", "task"},
                                           {"java", "Java", "task"}};
    for (uint8_t n = 0; n < (uint8_t)COUNT_OF(words); n++) {
        struct place place = {0};
        struct runtime_thread thread = {0};
        struct task_group group = {0};
        EXPECT(DECODE(OLD(n), old_place_runtime, &place) && text_equal(place.runtime, words[n][0]));
        EXPECT(DECODE(OLD(n), old_task_runtime, &group) && text_equal(group.runtime, words[n][0]));
        EXPECT(text_equal(task_group_noun(&group), words[n][2]));
        /* A thread's number is followed by its name, here none, and by whether it holds the GIL. */
        EXPECT(DECODE(OLD(n, 0, n == 2), old_runtime_thread, &thread));
        EXPECT(text_equal(thread.title, words[n][1]) && thread.holds_global_lock == (n == 2));
        EXPECT(text_equal(thread.global_lock, n == 2 ? "the GIL" : ""));
    }
    struct place place = {0};
    EXPECT(!DECODE(OLD(COUNT_OF(words)), old_place_runtime, &place));
}

int main(void)
{
    check_locks();
    check_runtimes();
    return expect_failures != 0;
}
