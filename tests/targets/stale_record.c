/* Blocks in a fragile call below an alloca, in which lies a whole stale frame that leads on to the
 * same outer caller. Only the call before each return address tells the two apart. */
#include "target.h"

#include <alloca.h>
#include <sys/epoll.h>

static void *planted;
static void (*volatile elsewhere)(void);

static FRAME void note_return_address(void)
{
    planted = __builtin_return_address(0);
}

/* Its jump through a pointer could lead anywhere, for all that its code shows. */
static FRAME void dispatch(void)
{
    KEEP(&planted); /* or it would be just a jump, like a PLT stub */
    elsewhere();
}

static FRAME void stale(void)
{
    KEEP(__builtin_frame_address(0));
    CALL(dispatch());
}

static FRAME void block(void)
{
    struct epoll_event event;
    const int set = epoll_create1(0);
    ready();
    CALL(epoll_wait(set, &event, 1, -1));
}

static FRAME void with_alloca(size_t size, void *outer_record)
{
    void **room = alloca(size);
    memset(room, 0, size);
    room[0] = outer_record;
    room[1] = planted;
    KEEP(room);
    CALL(block());
}

static FRAME void caller(size_t size)
{
    CALL(with_alloca(size, __builtin_frame_address(0)));
}

int main(int argc, char **argv)
{
    (void)argv;
    elsewhere = note_return_address;
    CALL(stale());
    void (*volatile enter)(size_t) = caller;
    CALL(enter(64 * (size_t)argc));
}
