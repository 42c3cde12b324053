#!/usr/bin/env bats
# Perl's frames. perl_unthreaded.bats repeats this file, and so does `make check-runtimes` for:
# conda-forge: perl=5.26 perl=5.30 perl=5.32 perl=5.44
# strip: bin/perl lib/perl5/*/core_perl/CORE/libperl.so
# shellcheck disable=SC2016,SC2030,SC2031,SC2034

load ../helpers/stacks
load ../helpers/interpreters

PREFIX=${RUNTIME_PREFIX:-/usr}
PERL=$PREFIX/bin/perl
SCENES=$TARGETS/perl/scenes.pl

setup() {
    common_setup
    need_x86_64
}

start_scene() { start_asleep "$PERL" "$SCENES" "$@"; }
need_module() { "$PERL" "-m$1" -e1 2>/dev/null || skip "needs Perl's $1"; }
since() { "$PERL" -e "exit(\$] < $1)"; }

# perl_has [JQ_OPTION]... FILTER: `perl` gives a thread's Perl frames, and `chain` all its names.
perl_has() {
    report_has "${@:1:$#-1}" 'def perl: .frames[] | select(.runtime == "perl");
        def chain: [.frames[] | .function // "?"] | join(" ");'"${!#}"
}

# equals_caller NAME: one thread has just the frames that `caller` gave, and none is marked.
equals_caller() {
    perl_has --rawfile own "own.$1" '(process.runtime_note | not) and any(threads;
        all(perl; .guessed | not) and ([perl | "\(.function) \(.file):\(.line)\n"] | add) == $own)'
}

# has_frames FUNCTION...: these are all the Perl frames, and none is marked.
has_frames() { perl_has "[threads | perl | .function + if .guessed then \"?\" else \"\" end] | join(\" \") == \"$*\""; }

# is_here FUNCTION...: each is shown at the line that says so.
is_here() {
    local function line
    for function; do
        line=$(grep -n "# $function is here" "$SCENES" | cut -d: -f1)
        perl_has "[threads | perl | select(.function | endswith(\"$function\")).line] == [$line]" || return
    done
}

follow_child() {
    PID=$(children_of "$PID")
    wait_until in_state "$PID" 'S+'
}

@test "every kind of call equals Perl's caller, without waking it or showing a secret" {
    start_scene calls
    local before
    before=$(switches "$PID")
    dump "$PID"
    ustack "$PID" >report.txt
    ustack -f raw -o raw "$PID"
    [[ $(switches "$PID") == "$before" ]]
    equals_caller main
    perl_has '["Shop::Größe::計算", "Shop::Größe::café", "Guard::DESTROY", "<file>", "<eval>", "hidden",
        "main::__ANON__", "main::by_name"] - [threads | perl.function] == []'
    perl_has 'threads | chain | test("FETCH Perl_runops.* Perl_mg_get .*in_tie .*[sS]ighandler .*in_handler " +
        ".*DESTROY Perl_runops.* Perl_sv_clear .*in_destructor .*by_name Perl_runops" +
        ".*in_sort .*<main> Perl_runops.* perl_run ")'
    says report.txt '^#[0-9]+ +0x[0-9a-f]{16} in main::park \(\) at /.*/scenes.pl:[0-9]+$'
    not grep planted-secret report.json report.txt raw
}

@test "snapshots, raw reports and full cores keep the frames, and a mini core has a note" {
    start_scene calls
    save_in_every_form
    local file
    for file in saved raw core; do
        dump "$file"
        equals_caller main
    done
    dump mini
    perl_has '[threads | perl] == [] and (process.runtime_note | test("^Perl.s memory is damaged or missing[^;]*$"))'
}

@test "evals in callbacks leave each frame above its own evaluator" {
    start_scene resumed
    dump "$PID"
    has_frames main::{rest,resumed_inner} Guard::DESTROY main::{in_destructor,resumed_outer} \
        Shop::Größe::FETCH main::{in_tie,resumed} '<main>'
    perl_has 'threads | chain | test("Perl_sv_clear .*in_destructor .* Perl_mg_get .*in_tie .*<main> Perl_runops")'
}

@test "a block's only statement and a loop's condition have their own lines" {
    start_scene branch
    dump "$PID"
    is_here only_statement condition branch
    has_frames main::{only_statement,condition,branch} '<main>'
}

@test "a call that several branches could have made has the line of their if, and is marked" {
    start_scene twin_branches
    dump "$PID"
    has_frames main::rest 'main::twin_branches?' '<main>'
    is_here twin_branches
}

# bats test_tags=full
@test "sort blocks, code in patterns and formats are frames" {
    start_scene sort_block
    dump "$PID"
    has_frames main::rest '<sort>' main::sort_block '<main>'
    is_here '<sort>'
    start_scene regex
    dump "$PID"
    has_frames main::rest '<regex>' main::regex '<main>'
    start_scene formats
    dump "$PID"
    has_frames main::{rest,NESTED,formats} '<main>'
}

# bats test_tags=full
@test "a defer block is a frame" {
    since 5.036 || skip "needs Perl 5.36"
    need_module feature
    start_scene deferred
    dump "$PID"
    has_frames main::rest '<defer>' '<eval>' main::deferred '<main>'
}

# bats test_tags=full
@test "BEGIN and END blocks have their lines, and no caller that is not running" {
    printf '%s\n' '$| = 1;' 'BEGIN { require "./inner.pl" }' >outer.pl
    printf '%s\n' '' '' 'syswrite STDOUT, "ready\n"; sleep 600;' >inner.pl
    start_asleep "$PERL" outer.pl
    dump "$PID"
    perl_has '[threads | perl | [.function, .file, .line, .guessed]] ==
        [["<file>", "./inner.pl", 3, false], ["main::BEGIN", "outer.pl", 2, false]]'
    start_asleep "$PERL" -e 'END { require "./inner.pl" }'
    dump "$PID"
    has_frames '<file>' main::END
    start_scene compiling
    dump "$PID"
    perl_has '[threads | perl | select(.file | endswith("compiled.pl")).line] | unique == [3]'
    perl_has 'all(threads | perl; .guessed | not)'
}

# bats test_tags=full
@test "a sub outlives its package" {
    start_scene deleted
    dump "$PID"
    has_frames main::rest __ANON__::__ANON__ main::deleted '<main>'
}

# bats test_tags=full
@test "deep recursion is whole, and past the limit keeps both ends" {
    start_scene deep 2000
    dump --max-frames 5000 "$PID"
    equals_caller main
    start_asleep "$PERL" -e 'sub down { $_[0] ? down($_[0] - 1) : syswrite(STDOUT, "ready\n") && sleep } down(70000)'
    dump --max-frames 20 --timeout 100s "$PID"
    perl_has '[threads | perl] | .[0].function == "main::down" and .[-1].function == "<main>"'
    perl_has 'process.runtime_note | test("more than 65536 Perl frames, so those in the middle")'
}

# bats test_tags=full
@test "a forked child is read in a container" {
    need_namespaces
    start "${UNSHARE[@]}" --pid --fork --mount-proc --kill-child "$PERL" "$SCENES" forked
    follow_child
    follow_child
    dump "$PID"
    equals_caller main
}

# bats test_tags=full
@test "an unprivileged user reads their own program" {
    need_second_user
    cp "$SCENES" "$TARGETS/perl/required.pl" .
    chmod 777 .
    start_asleep "${AS_NOBODY[@]}" "$PERL" ./scenes.pl calls
    RUNNER=("${AS_NOBODY[@]}")
    dump "$PID"
    equals_caller main
}

# has_started_threads COUNT STATES: that many have said "ready".
has_started_threads() { [[ $(grep -c ^ready "$LOG") == "$1" ]] && in_state "$PID" "$2"; }

# bats test_tags=full
@test "each thread has its own interpreter's frames, and one that waits for work is idle" {
    need_module threads
    start "$PERL" "$SCENES" threaded
    wait_until has_started_threads 3 SSSS
    wait_until eval 'dump "$PID" && report_has "[threads | select(.idle)] | length == 1" 2>/dev/null'
    equals_caller main
    equals_caller first
    equals_caller second
    perl_has '[threads | select(.idle) | perl | [.function, .origin]] ==
        [["Thread::Queue::dequeue", "library"], ["main::queued", "own"]]'
}

# bats test_tags=full
@test "a thread that forked keeps its frames in the child" {
    need_module threads
    start "$PERL" "$SCENES" forked_thread
    follow_child
    dump "$PID"
    equals_caller child
}

# bats test_tags=full
@test "a host's interpreters are found, with a jump buffer and without" {
    local libraries=("$PREFIX"/lib/{*-linux-*/libperl.so.5.??,perl5/*/core_perl/CORE/libperl.so}) library
    for library in "${libraries[@]}"; do [[ ! -e $library ]] || break; done
    [[ -e $library ]] || skip "needs libperl"
    build gcc perl/embedding.c -pthread "$library" -Wl,-rpath,"${library%/*}"
    start ./target
    wait_until has_started_threads 2 SS
    dump "$PID"
    perl_has '[threads | [.tid == '"$PID"', (perl | .function, .guessed)]] | sort ==
        [[false, "main::guarded", false], [true, "main::bare", false]]'
}

@test "a damaged sub gives the native stack and one note" {
    start_scene damaged
    dump "$PID"
    perl_has '[threads | perl] == [] and threads.end == "outermost"'
    report_has 'process.runtime_note | test("^Perl.s memory is damaged or missing[^;]*$")'
}

# start_imitation COMPILER VERSION: a program that exports only what tells Perl and its version.
start_imitation() {
    printf %s "const char PL_revision = 5, PL_version = $2; void Perl_runops_standard(void) {}"'
        int pause(void), write(int, const char *, int); int main(void) { write(1, "ready\n", 6); return pause(); }' >other.c
    "$1" -w -rdynamic other.c -o "other$2"
    start_asleep "./other$2"
    dump "$PID"
    has_stack "~ $MAIN"
}

@test "an unknown version gives the native stack and one note" {
    start_imitation gcc 46
    report_has 'process.runtime_note == "Perl 5.46 is not a known version, so only native frames are shown"'
}

# bats test_tags=full
@test "another CPU gives the native stack and one note" {
    need_i386
    start_imitation "$CC_I386" 36
    report_has 'process.runtime_note == "Perl is read only on x86-64, so only native frames are shown"'
}

# bats test_tags=full
@test "a module's folder gives its origin and package" {
    local -A expected=(
        [usr/share/perl5/Net/Server/PreFork.pm]='dependency Net::Server'
        [usr/lib/x86_64-linux-gnu/perl5/5.36/DBI.pm]='dependency DBI'
        [local/lib/perl5/x86_64-linux/DBD/Pg.pm]='dependency DBD::Pg'
        [opt/lib/perl5/site_perl/5.40.0/Moo.pm]='dependency Moo'
        [opt/lib/perl5/5.40.0/Carp.pm]='library null'
        [usr/share/perl/5.36/Carp.pm]='library null'
        [srv/lib/Shop.pm]='own null')
    local path
    for path in "${!expected[@]}"; do
        install -D /dev/stdin "$path" <<<'eval q{$::then->()}'
        start_scene installed "./$path"
        dump "$PID"
        perl_has "[threads | perl | select(.function | test(\"<file>|<eval>\")) | \"\(.origin) \(.package)\"] ==
            [\"${expected[$path]}\", \"${expected[$path]}\"]"
    done
}

# bats test_tags=full
@test "a master's loop is idle, but a worker that it has forked is not" {
    install -D /dev/stdin share/perl5/Net/Server/PreFork.pm <<'END'
package Net::Server::PreFork;
sub nap { syswrite STDOUT, "ready\n"; sleep 600 }
sub process_request { nap() }
sub run_child { process_request() }
sub run_parent { $_[0] ? run_child() : nap() }
1;
END
    local server=("$PERL" "-I$PWD/share/perl5" -mNet::Server::PreFork -e 'Net::Server::PreFork::run_parent(@ARGV)')
    start_asleep "${server[@]}"
    dump "$PID"
    report_has 'threads.idle'
    start_asleep "${server[@]}" worker
    dump "$PID"
    report_has 'threads.idle | not'
}

# bats test_tags=full
@test "a daemon that has served a client is idle at its own line" {
    need_module IO::Socket::UNIX
    start_scene daemon
    "$PERL" -mIO::Socket::UNIX -e 'readline IO::Socket::UNIX->new(Peer => "socket")'
    wait_until in_state "$PID" S
    dump --brief "$PID"
    is_here daemon
    report_has '.findings == [] and threads.idle'
    report_has '[frames | [.function, .origin]] ==
        [["IO::Socket::accept", "library"], ["main::daemon", "own"], ["<main>", "own"]]'
}

# bats test_tags=full
@test "prove waits for a test that hangs" {
    need_module App::Prove
    echo 'open my $flag, ">", "started"; sleep 600' >hangs.t
    spawn "$PERL" "$PREFIX/bin/prove" hangs.t
    wait_until test -e started
    wait_until eval 'dump "$PID" && report_has "threads.wait.syscall | test(\"select\")" 2>/dev/null'
    perl_has '[threads | perl] | all(.guessed | not) and (.[:-1] | all(.origin == "library")) and
        (map(.function) | join(" ") | test("^IO::Select::can_read .* TAP::Parser::next " +
        ".*TAP::Harness::runtests App::Prove::_runtests App::Prove::run <main>$"))'
    follow_child
    dump "$PID"
    perl_has '[threads | perl | [.function, .file, .line]] == [["<main>", "hangs.t", 1]]'
}
