#!/usr/bin/env bats
# Ruby's frames, names and locks. `make check-runtimes` repeats this file for:
# conda-forge: ruby=2.7 ruby=3.1 ruby=3.2 ruby=3.3 ruby=3.4 ruby=4.0
# strip: bin/ruby lib/libruby.so.*
# shellcheck disable=SC2016,SC2030,SC2031,SC2034

load ../helpers/culprits
load ../helpers/interpreters

RUBY=("${RUNTIME_PREFIX:-/usr}/bin/ruby" --disable-gems)
SCENES=$TARGETS/ruby/scenes.rb

setup() {
    common_setup
    need_x86_64
    need "${RUBY[0]}"
}

is_at_least() { "${RUBY[@]}" -e 'exit RUBY_VERSION >= ARGV[0]' "$1"; }

start_scene() {
    start "${RUBY[@]}" "$SCENES" "$@"
    wait_until is_at_rest
}

# ruby_has FILTER: as culprits_have, with `ruby` for a thread's Ruby frames and `labels` for their names.
ruby_has() {
    culprits_have 'def ruby: .frames[] | select(.runtime == "ruby"); def labels: [ruby.function];
        def one($wanted): first(named($wanted)) // error("no thread is named \($wanted)");'"$1"
}

# Ruby's backtraces give a C method its caller's line. From 3.4 they do so for some of the core's other
# methods too, and put the class before a method's name.
equals_own_backtraces() {
    local listing='to_entries | sort[] | .key as $thread | foreach (.value | reverse[]) as $frame (null;
        if $frame[1] // "<internal:" | startswith("<internal:") then . else $frame end;
        "\($thread): \($frame[0] | sub("[A-Z][A-Za-z:]*[#.]"; "")) at \(.[1]):\(.[2])")'
    gojq -r "$listing" own.json >expected
    gojq -r --slurpfile own own.json '[.processes[].threads[] | select(.runtime_name | . and in($own[0])) |
        {(.runtime_name): [.frames[] | select(.runtime == "ruby") | [.function, .file, .line]]}] | add |
        '"$listing" report.json >shown
    [[ -s expected ]]
    diff expected shown
    report_has 'all(frames | select(.runtime); .guessed | not) and (process.runtime_note | not)'
}

@test "frames, lines and thread names equal Ruby's own, and no thread is woken" {
    start_scene calls
    local before
    before=$(switches "$PID")
    dump "$PID"
    [[ $(switches "$PID") == "$before" ]]
    equals_own_backtraces
    ruby_has 'one("reader") | labels == ["gets", "audit", "block in calls"]'
    ruby_has 'one("sorter") | [.frames[].function // empty] | join(",") |
        test("park,block \\(2 levels\\) in calls,.*rb_ary_each,.*each,sort_by,block in calls")'
    ruby_has 'one("taker").idle and (one("reader").idle | not) and (one("sorter").idle | not)'
    ruby_has '[one("reader") | ruby.origin] == ["library", "own", "own"] and
        all(frames | select((.runtime | not) and (.module // "" | test("libruby"))); .origin == "runtime")'
}

# bats test_tags=full
@test "the first screen and --brief show the program's own lines" {
    start_scene calls
    text --summary "$PID"
    says report.txt '"reader" in audit \(\) at \S*scenes.rb:[0-9]+ < block in calls \(\)'
    text --brief -t reader "$PID"
    [[ $(count_lines '^#') == 3 ]]
    says report.txt '^#[0-9]+ +0x[0-9a-f]{16} in audit \(\) at /.*/scenes.rb:[0-9]+$'
    says report.txt '^    Ruby thread "reader"$'
    dump --no-runtimes "$PID"
    ruby_has '[threads | ruby, .runtime_name // empty] == []'
}

# bats test_tags=full
@test "snapshots, raw reports, full cores and a dump that stops every thread have the same frames" {
    start_scene calls
    ustack --save saved "$PID"
    ustack -f raw -o raw "$PID"
    ustack --save-core core "$PID"
    wait_until is_at_rest
    ustack --save-core mini --core-mode mini "$PID"
    wait_until is_at_rest
    ustack --stop all --save stopped "$PID"
    end_target
    local file
    for file in saved raw core stopped; do
        dump "$file"
        equals_own_backtraces
    done
    dump mini
    ruby_has '[threads | ruby] == [] and (process.runtime_note | test("^Ruby.s memory is damaged, missing[^;]*$"))'
}

# bats test_tags=full
@test "gems are dependencies, but for the one that a launcher starts" {
    local file previous='puts "ready"; $stdout.flush; sleep'
    for file in lib/ruby/vendor_ruby/mail/smtp.rb lib/ruby/3.1.0/set.rb bundler/gems/my-fork-0a1b2c3d4e5f/fork.rb \
        gems/net-ssh-7.0.1/lib/ssh.rb app/lib/ruby/helper.rb gems/shop-1.2/exe/shop bin/shop; do
        install -D /dev/stdin "$file" <<<"$previous"
        previous="load '$PWD/$file'"
    done
    start_asleep "${RUBY[@]}" bin/shop
    dump "$PID"
    ruby_has '[threads | ruby | select(.file) | .package // .origin] ==
        ["mail", "library", "my-fork", "net-ssh", "own", "own", "own"]'
}

# bats test_tags=full
@test "deep recursion, also through C methods" {
    start_scene deep
    dump --max-frames 100000 "$PID"
    equals_own_backtraces
    ruby_has 'one("recurses") | labels | length == 5004'
}

# bats test_tags=full
@test "no frame is marked in a stack that runs YJIT's code" {
    "${RUBY[@]}" --yjit -v 2>&1 | grep -q +YJIT || skip "needs a Ruby with YJIT"
    start "${RUBY[@]}" --yjit "$SCENES" compiled
    wait_until is_at_rest
    dump "$PID"
    ruby_has 'one("hot") | any(.frames[]; .module == null) and all(.frames[]; .guessed | not) and .end == "outermost"'
    equals_own_backtraces
}

@test "arguments, variables and the text of an eval are never printed" {
    PLANTED=2retnuh-terces start_scene secret
    ustack -f raw -o raw "$PID"
    ustack "$PID" >report.txt
    dump "$PID"
    equals_own_backtraces
    not grep -a secret-hunter2 raw report.txt report.json
}

@test "crossed Mutexes, crossed Monitors and a join with a lock held are deadlocks" {
    start_scene crossed monitors joins
    dump "$PID"
    matches_schema
    ruby_has 'verdicts == [["deadlock", "credit", "debit"], ["deadlock", "joined", "joiner"],
        ["deadlock", "left", "right"]]'
    ruby_has 'one("debit").wait.lock == "ruby-mutex" and one("debit").wait.owner == one("credit").tid and
        one("left").wait.lock == "ruby-monitor" and one("left").wait.owner == one("right").tid and
        one("joiner").wait.lock == "join" and one("joiner").wait.owner == one("joined").tid and
        one("patient").wait.timed and one("patient").wait.owner == one("joiner").tid'
    ustack --save-core core "$PID"
    dump core
    ruby_has '.deadlocks | length == 3'
}

# bats test_tags=full
@test "a cycle that Timeout will break is no deadlock, and a parked fiber's lock is its thread's" {
    start_scene timeouts fiber_holds
    dump "$PID"
    ruby_has '.deadlocks == [] and one("hasty").wait.owner == one("steady").tid and
        one("steady").wait.owner == one("hasty").tid and one("wanter").wait.owner == one("owner").tid'
}

blames_hog() { dump "$PID" && ruby_has 'verdicts == [["blocked", "hog"]]' 2>/dev/null; }

# bats test_tags=full
@test "a thread that sleeps with the GVL blocks the others" {
    gcc -w -shared -fPIC -x c -o hog.so - <<<'int pause(void); void Init_hog(void) { for (;;) pause(); }'
    start "${RUBY[@]}" "$SCENES" hog
    wait_until blames_hog
    ruby_has '[threads | select(.holds_gil) | name] == ["hog"] and
        (one("hog") | labels == ["require", "block in hog"] and all(ruby; .guessed | not))'
    ruby_has 'first(threads | select(.tid == '"$PID"')).wait | .lock == "gil" and .owner == one("hog").tid'
}

# bats test_tags=full
@test "busy threads that take turns at the GVL are no finding" {
    start "${RUBY[@]}" "$TARGETS/ruby/enter.rb" computes contended
    shows_turns() {
        dump "$PID" && ruby_has '.findings == []' || exit
        ruby_has '[threads | select(.holds_gil).tid] as $holders | ($holders | length) == 1 and
            [threads.wait | select(.lock == "gil").owner] == $holders' 2>/dev/null
    }
    wait_until shows_turns
}

# bats test_tags=full
@test "a thread that forked keeps its frames in the child" {
    start_scene forked
    PID=$(<child)
    wait_until is_at_rest
    dump "$PID"
    ruby_has 'first(threads | select(.tid == '"$PID"')) | labels ==
        ["sleep", "park", "block (2 levels) in forked", "fork", "block in forked"]'
    ruby_has 'one("child'\''s own") | labels[1] == "park"'
}

# bats test_tags=full
@test "in PID and mount namespaces, threads and owners are still matched" {
    need_namespaces
    start "${UNSHARE[@]}" --pid --fork --mount-proc --kill-child "${RUBY[@]}" "$SCENES" crossed
    PID=$(children_of "$PID")
    wait_until is_at_rest
    dump "$PID"
    equals_own_backtraces
    ruby_has 'verdicts == [["deadlock", "credit", "debit"]]'
}

# bats test_tags=full
@test "an ordinary user reads a Ruby of their own" {
    need_second_user
    as_nobody test -x "${RUBY[0]}" || skip "needs a Ruby that other users can run"
    install -m 644 "$SCENES" scenes.rb
    install -m 666 /dev/null own.json
    start "${AS_NOBODY[@]}" "${RUBY[@]}" scenes.rb crossed
    wait_until is_at_rest
    RUNNER=("${AS_NOBODY[@]}")
    dump "$PID"
    equals_own_backtraces
    ruby_has 'verdicts == [["deadlock", "credit", "debit"]]'
}

shows_ractor() {
    dump "$PID" && ruby_has 'any(threads; labels == ["sleep", "block (2 levels) in ractor", "each", "block in ractor"])' 2>/dev/null
}

# bats test_tags=full
@test "another Ractor's thread is read, and a parked M:N thread is counted" {
    is_at_least 3.0 || skip "needs a Ruby with Ractors"
    start_scene ractor
    if is_at_least 3.3; then
        wait_until eval 'dump "$PID" && ruby_has "process.runtime_note | . and test(\"^1 of Ruby.s M:N threads is\")"'
        ruby_has '[threads | select(labels != []).tid] == ['"$PID"']'
    else
        wait_until shows_ractor
    fi
}

# bats test_tags=full
@test "a damaged name costs its own thread's frames, and a damaged ring none, with one note" {
    local note='process.runtime_note == "Ruby'\''s memory is damaged or missing, so some of its frames are not shown"'
    start_scene damage
    dump "$PID"
    ruby_has "$note"' and (one("doomed") | labels == [] and .end == "outermost") and
        (one("healthy") | labels[1] == "park")'
    start_scene circle
    dump "$PID"
    ruby_has "$note"' and (one("healthy") | labels[1] == "park")'
}

# start_impostor COMPILER VERSION PATCH_LEVEL IS_STARTED: a C program with Ruby's exports.
start_impostor() {
    "$1" -w -rdynamic -x c -o impostor - <<<"const char ruby_version[] = \"\";
        const int ruby_api_version[] = {$2}, ruby_patchlevel = $3; long rb_cUnboundMethod = $4;
        int pause(void), write(int, const char *, int); void ruby_run_node(void) {}
        int main(void) { write(1, \"ready\\n\", 6); return pause(); }"
    start_asleep ./impostor
    dump "$PID"
    has_stack "~ $MAIN"
}

@test "an unknown version gives the native stack and one note" {
    start_impostor gcc 9,1 0 1
    report_has 'process.runtime_note == "Ruby 9.1 is not a known version, so only native frames are shown"'
}

# bats test_tags=full
@test "so do a preview, an unknown layout and another CPU, but not an interpreter that never started" {
    need_i386
    start_impostor gcc 4,0 -1 1
    report_has 'process.runtime_note | test("^Ruby 4.0 before its release is not a known version, so only native")'
    start_impostor gcc 3,4 0 1
    report_has 'process.runtime_note | test("of an unknown layout, so only native")'
    start_impostor "$CC_I386" 3,4 0 1
    report_has 'process.runtime_note == "Ruby is read only on x86-64, so only native frames are shown"'
    start_impostor gcc 3,4 0 0
    report_has 'process.runtime_note | not'
}

puma_idles() {
    dump "${SERVERS[@]}" && ruby_has '.findings == []' || exit
    ruby_has 'all(threads; .idle) and all(.processes[]; .runtime_note | not)' 2>/dev/null
}

puma_is_in_request() {
    dump "${SERVERS[@]}" && ruby_has '[threads | select(.idle | not) | [ruby | select(.origin == "own") |
        [.function, .line]]] == [[["fetch_rate", 2], ["block (2 levels) in <main>", 4]]]' 2>/dev/null
}

# bats test_tags=full
@test "a healthy Puma is idle, and a stuck request is shown at the application's line" {
    need puma curl
    cat >config.ru <<'RUBY'
def fetch_rate
  sleep
end
run ->(env) { env["PATH_INFO"] == "/slow" ? fetch_rate : [200, {}, ["fine"]] }
RUBY
    spawn /usr/bin/puma --workers 1 --threads 2:2 --bind unix://socket config.ru
    wait_until curl -sf --unix-socket socket -o /dev/null http://localhost/
    SERVERS=("$PID" "$(children_of "$PID")")
    wait_until puma_idles
    ruby_has 'any(threads | ruby; .package == "puma" and .origin == "dependency") and
        any(threads; .runtime_name // "" | startswith("puma srv tp"))'
    spawn curl -s --unix-socket socket http://localhost/slow
    wait_until puma_is_in_request
}
