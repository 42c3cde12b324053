/* Arguments of every kind. All but `dead` are used after the call, so optimised code keeps them. */
#include "target.h"

#include <stdbool.h>
#include <stdint.h>

enum colour { RED, GREEN = 5, BLUE };
typedef const char *label;
struct pair {
    long first, second;
};

static volatile double sink;
static volatile int unknown = 3;

static FRAME void lost(int dead)
{
    sink = dead;
    PARK();
}

static FRAME void hostile(const char *escapes, const char *endless)
{
    CALL(lost(unknown + getpid()));
    KEEP(escapes);
    KEEP(endless);
}

static FRAME void texts(const char *text, label named, const char *null, const char *quoted)
{
    static char endless[1 << 20];
    memset(endless, 'x', sizeof endless - 1);
    CALL(hostile("\033[2J\n#9 forged", endless));
    KEEP(text);
    KEEP(named);
    KEEP(null);
    KEEP(quoted);
}

static FRAME void others(enum colour colour, enum colour odd, bool yes, int *pointer,
                         struct pair pair)
{
    CALL(texts("hello", "label", NULL, "a\"b\\c\n"));
    sink = (double)(colour + odd + yes + *pointer + pair.first + pair.second);
}

static FRAME void floats(float half, double third, double large)
{
    int local = 1;
    CALL(others(GREEN, (enum colour)unknown, true, &local, (struct pair){1, 2}));
    sink = half + third + large;
}

static FRAME void integers(int negative, unsigned large, int64_t wide, short small, char letter)
{
    CALL(floats(0.5F, 1.0 / 3, 1e100));
    sink = (double)(negative + large + wide + small + letter);
}

int main(void)
{
    CALL(integers(-42, 4000000000U, -5000000000LL, -7, 'x'));
}
