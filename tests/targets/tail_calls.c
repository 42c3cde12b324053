/* usage: tail_calls MODE. Reaches "outer" through callers that leave by a jump. */
#include "chain.h"

static volatile int turn_left;
static void (*volatile somewhere)(void) = outer;

static FRAME void second_hop(void)
{
    outer(); /* in second_hop */
}

static INLINE void folded(void)
{
    second_hop(); /* in folded */
}

static FRAME void first_hop(void)
{
    folded(); /* in first_hop */
}

static FRAME void left(void)
{
    turn_left = 1;
    second_hop();
}

static FRAME void right(void)
{
    turn_left = 2;
    second_hop();
}

static FRAME void fork_in_the_road(void)
{
    if (turn_left)
        left();
    else
        right();
}

static FRAME void before_the_fork(void)
{
    fork_in_the_road();
}

static FRAME void maybe_by_pointer(void)
{
    if (turn_left)
        second_hop();
    else
        somewhere();
}

static FRAME void into_library(void)
{
    pause(); /* in into_library */
}

static FRAME void run(const char *mode, int answer)
{
    if (strcmp(mode, "chain") == 0)
        CALL(first_hop());
    if (strcmp(mode, "fork") == 0)
        CALL(before_the_fork());
    if (strcmp(mode, "pointer") == 0)
        CALL(maybe_by_pointer());
    ready();
    CALL(into_library());
    printf("%s %d\n", mode, answer);
}

int main(int count, char **words)
{
    CHECK(count == 2);
    CALL(run(words[1], 40 + count));
}
