/* Has the exports by which V8 is recognised, with the major version MAJOR, and nothing else of it.
 */
#include <stdio.h>
#include <unistd.h>

#ifndef MAJOR
#define MAJOR 12
#endif

int v8dbg_SmiTag = 0, v8dbg_TaggedSize = 8;
int major_version __asm__("_ZN2v88internal7Version6major_E") = MAJOR;
int minor_version __asm__("_ZN2v88internal7Version6minor_E") = 2;

int main(void)
{
    puts("ready");
    fflush(stdout);
    pause();
}
