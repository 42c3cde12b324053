<?php
// Usage: php chains.php computes|beats|naps|resumes|switches
// Keeps changing its chain of calls. tests/helpers/tearing.bash explains the comments.

function scan($count)
{
    for ($sum = 0; $count > 0; $count--) $sum += $count;
    return $sum;
}

function emit($count)
{
    for ($sum = 0; $count > 0; $count--) $sum ^= $count;
    return $sum;
}

function parse($count)
{
    return scan($count) + 1; // parse calls scan
}

function shape($count)
{
    return emit($count) + 1; // shape calls emit
}

function take($count)
{
    return parse($count) + 1; // take calls parse
}

function give($count)
{
    return array_map("shape", [$count]); // give calls shape
}

function computes()
{
    while (true) {
        take(3000); // computes calls take
        give(3000); // computes calls give
    }
}

// Each of the two calls lasts for about as many microseconds as the second argument says.
function beats()
{
    for ($count = 10000; true; $count = intdiv($count * 2000 * $GLOBALS["argv"][2], hrtime(true) - $start) + 1) {
        $start = hrtime(true);
        take($count); // beats calls take
        give($count); // beats calls give
    }
}

function doze()
{
    usleep(300); // doze runs nanosleep
}

function watch($sockets)
{
    stream_select($sockets, $none, $none, 0, 300); // watch runs (?m)^p?select6?$
}

function naps()
{
    $sockets = stream_socket_pair(STREAM_PF_UNIX, STREAM_SOCK_STREAM, 0);
    while (true) {
        doze(); // naps calls doze
        watch($sockets); // naps calls watch
    }
}

function produce($count)
{
    while (true)
        yield scan($count); // produce calls scan
}

function relay($count)
{
    yield from produce($count); // relay calls produce
}

function pull($numbers)
{
    $numbers->next(); // pull calls relay
}

function drain($numbers)
{
    $numbers->next(); // drain calls relay
}

function resumes()
{
    $numbers = relay(500);
    while (true) {
        pull($numbers); // resumes calls pull
        drain($numbers); // resumes calls drain
        take(500); // resumes calls take
    }
}

function work()
{
    while (true) {
        parse(3000); // work calls parse
        Fiber::suspend(); // work calls suspend
    }
}

function push($fiber)
{
    $fiber->resume(); // push calls work
}

function nudge($fiber)
{
    $fiber->resume(); // nudge calls work
}

function switches()
{
    $fiber = new Fiber("work");
    $fiber->start(); // switches calls work
    while (true) {
        push($fiber); // switches calls push
        nudge($fiber); // switches calls nudge
    }
}

echo "ready\n";
$argv[1](); // main calls computes|beats|naps|resumes|switches
