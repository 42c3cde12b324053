// C++ namespaces, templates and an inlined method.
#include "target.h"

namespace shop
{

template <class Key, class Value> struct Cache {
    FRAME void fetch(Key)
    {
        PARK();
    }
};

struct Till {
    INLINE void look_up(int item)
    {
        Cache<int, char> prices;
        CALL(prices.fetch(item)); // in shop::Till::look_up
    }
    FRAME void operator()(int item)
    {
        look_up(item);
    }
};

namespace
{
FRAME void open_till(Till till)
{
    CALL(till(7));
}
} // namespace

template <class Handler> FRAME void serve(Handler handler)
{
    CALL(open_till(handler));
}

} // namespace shop

int main()
{
    CALL(shop::serve(shop::Till()));
}
