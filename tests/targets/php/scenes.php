<?php
// Usage: php scenes.php SCENE...
// Runs each scene up to a read of its input, having written PHP's own backtrace to SCENE.own.
// Each line of input ends one scene.

function record(string $callee)
{
    global $scene;
    $calls = debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS);
    $text = "$callee\n";
    foreach ($calls as $depth => $call) {
        $caller = $calls[$depth + 1] ?? null;
        if (!$caller && !isset($call["file"]))
            break;
        $name = $caller["function"] ?? "{main}";
        if (isset($caller["class"]))
            $name = "$caller[class]::$name";
        elseif (in_array($name, ["require", "eval"]))
            $name = "{main}";
        $name = preg_replace('/\0.*?(?=::)/', "", $name);
        // PHP lends this C function the place of the attribute.
        $has_place = isset($call["file"]) && $name != "ReflectionAttribute::newInstance";
        $text .= $has_place ? "$name $call[file]:$call[line]\n" : "$name\n";
    }
    file_put_contents("$scene.own", $text);
    echo "ready $scene\n";
}

function park($argument = null)
{
    if (empty($GLOBALS["is_warming"])) { record("fgets"); fgets(STDIN); }
    return 1;
}

trait Audited
{
    function audit() { park(); }
}

class Ledger
{
    use Audited;

    static function open() { (new Branch)->post(); }
    function post() { $this->missing(); }
    function __call($name, $arguments) { return $this->balance; }
    function __get($name) { $this->audit(); }
}

class Branch extends Ledger {}

class Guard
{
    function __destruct() { park(); }
}

#[Attribute]
class Route
{
    function __construct() { park(); }
}

#[Route]
function routed() {}

function numbers()
{
    yield 1;
    yield park();
}

function relay(int $hops)
{
    yield from $hops ? relay($hops - 1) : numbers();
    yield 3;
}

function descend(int $depth)
{
    return $depth ? descend($depth - 1) + 1 : park();
}

function größe_計算() { park(); }

function scene_classes() { Ledger::open(); }

function scene_closures()
{
    $object = new class {
        function each() { array_map(fn ($item) => park($item) + 1, [1]); }
    };
    $call = function () use ($object) {
        $object->each();
    };
    $call();
}

function scene_includes() { require __DIR__ . "/included.php"; }

function scene_generators()
{
    foreach (relay(2) as $number)
        continue;
}

function scene_handlers()
{
    set_error_handler(function () { $guard = new Guard; $guard = null; });
    trigger_error("expected");
}

function scene_names() { größe_計算(); }
function scene_deep() { descend(5000); }
function scene_deeper() { descend(70000); }

function scene_fibers()
{
    $inner = new Fiber(function () { Fiber::suspend(); scene_closures(); });
    $inner->start();
    (new Fiber(fn () => $inner->resume()))->start();
}

function scene_attributes() { (new ReflectionFunction("routed"))->getAttributes()[0]->newInstance(); }

function scene_unwinding()
{
    try {
        [new Guard, intdiv(1, (int)getenv("UNSET"))];
    } catch (Error $error) {
    }
}

function scene_secrets()
{
    $secret = strrev("2retnuh");
    eval("park('$secret');");
}

function scene_packages()
{
    require __DIR__ . "/vendor/acme/queue/worker.php";
    Acme\consume("park");
}

// The JIT compiles what has run often.
function scene_warm()
{
    for ($round = 400; $round >= 0; $round--) {
        $GLOBALS["is_warming"] = $round > 0;
        scene_closures();
    }
}

function scene_spin()
{
    echo "ready\n";
    for ($count = 0; $count >= 0; $count ^= 1);
}

function scene_echo()
{
    $text = str_repeat("x", 1 << 20);
    touch("echoing");
    echo $text;
}

function scene_fork()
{
    pcntl_fork() ? pcntl_wait($status) : scene_classes();
}

foreach (array_slice($argv, 1) as $scene)
    ("scene_$scene")();
