/* Names that would start a line, move a cursor or become markup if they were printed as they are.
 */
#include "target.h"

static const char *const names[] = {
    "a\n#0  0x1 in b", "\nThread 9 (x):", "\033[2J\r\a",      "</text><script>",
    "a;b 12",          "\"\\&]]>",        "\xff\xc0\xc2\x9b", "\xe2\x80\xaez\xc3\xa9\xe2\x80\xac",
};

FRAME void odd_function(void) __asm__("\"<b onload='x'>&amp;y 7\"");

FRAME void odd_function(void)
{
    CALL(pause());
}

static FRAME void *run(void *name)
{
    name_thread(name);
    CALL(odd_function());
    return NULL;
}

int main(void)
{
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        start_thread_with(run, (void *)names[i]);
    PARK();
}
