// D names: a method, a template, a nested function and main.
module shop;

import core.stdc.stdio : fflush, puts, stdout;
import core.sys.posix.unistd : pause;

extern (C) void wait_in_c()
{
    puts("ready");
    fflush(stdout);
    pause();
}

struct Till
{
    void open(int count, string name)
    {
        void count_coins()
        {
            wait_in_c();
        }

        count_coins();
    }
}

void serve(T)(T till)
{
    till.open(1, "front");
}

void main()
{
    serve(Till());
}
