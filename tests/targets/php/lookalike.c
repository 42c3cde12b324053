/* It exports what a thread-safe build of PHP does. */
#include <stddef.h>
#include <stdio.h>
#include <unistd.h>

void (*zend_execute_ex)(void);
size_t executor_globals_offset;

int main(void)
{
    puts("ready");
    fflush(stdout);
    return pause();
}
