# Usage: perl scenes.pl SCENE
# Each scene ends up asleep. Most need no module, since the unthreaded build has none.
BEGIN { $^H |= 0x800000 }    # This is `use utf8`.
$| = 1;
my $secret = reverse 'terces-detnalp';
my ($folder) = __FILE__ =~ m{(.*)/};

# Writes what `caller` says to the file own.NAME, one "function file:line" for each frame.
sub record {
    my ($name) = @_;
    my ($place, @lines);
    for (my $depth = 0; my @call = caller $depth; $depth++) {
        my $function = $call[7] ? '<file>' : defined $call[6] ? '<eval>' : $call[3];
        next if $function eq '(eval)';
        utf8::encode($function);
        push @lines, "$function $place\n" if $place;
        $place = "$call[1]:$call[2]";
    }
    open my $out, '>', "own.$name" or die;
    print $out @lines, $name eq 'main' ? "<main> $place\n" : ();
    close $out;
    print "ready $name\n";
}

sub park { record($_[1] // 'main'), sleep 600 while 1 }
sub rest { print(STDOUT "ready\n"), sleep 600 while 1 }

package Shop::Größe {
    sub 計算 { $_[0]->($secret) }
    sub café { 計算(@_) }
    sub TIESCALAR { bless [$_[1]] }
    sub FETCH { $_[0][0]->() }
}

package Guard {
    sub DESTROY { $_[0][0]->() }
}

sub by_name { $::then->() }
sub in_sort { local $::then = shift; my @sorted = sort by_name 1, 2 }
sub in_destructor { my $guard = bless [shift], 'Guard'; undef $guard; 1 }
sub in_handler { local $SIG{USR1} = shift; kill USR1 => $$; 1 }
sub in_tie { tie my $value, 'Shop::Größe', shift; my $copy = $value }
sub in_string { my $then = shift; eval "# $secret\n\$then->('$secret'); 1" or die $@ }
sub in_file { local $::then = shift; require "$folder/required.pl" }
sub in_names { Shop::Größe::café(shift) }
sub in_goto { goto &in_names }

sub in_lexical {
    my sub hidden { $_[0]->() }
    hidden(shift);
}

sub in_blocks {
    for my $then (@_) {
        eval {
            local $_ = 'a';
            s/a/$then->()/e;
        };
    }
}

# `caller` fails inside a format.
format NESTED =
@<<
rest()
.
sub formats { open NESTED, '>', '/dev/null'; write NESTED }

sub nest {
    my ($way, @ways) = @_;
    $way ? $way->(sub { nest(@ways) }) : park($secret);
}

sub calls {
    nest(\&in_blocks, \&in_file, \&in_sort, \&in_string, \&in_destructor, \&in_goto, \&in_handler,
        \&in_lexical, \&in_tie);
}

# An eval in a sub that C has called leaves one more evaluator on the native stack.
sub resumed_inner { eval { 1 }; eval { 1 }; rest() }
sub resumed_outer { eval { 1 }; in_destructor(\&resumed_inner) }
sub resumed { in_tie(\&resumed_outer) }

sub sort_block {
    my @sorted = sort {
        my $first = $a;
        rest();    # <sort> is here
    } 1, 2;
}

sub regex {
    'a' =~ /a(?{ rest() })/;    # regex is here
}

sub branch {
    if (@ARGV) {
        condition();    # branch is here
    }
    return;
}

sub twin_branches {
    if (!@ARGV) {    # twin_branches is here
        park();
    } elsif (@ARGV == 1) {
        rest();
    }
    return;
}

sub condition {
    my $round = 0;
    while (!$round || only_statement()) {    # condition is here
        $round++;
        $round++;
    }
}

sub only_statement {
    print "ready\n";
    if (@ARGV) {
        sleep 600;    # only_statement is here
    }
    return;
}

sub deferred { eval 'use feature "defer"; no warnings; { defer { rest() } 1 } 1' or die $@ }
sub compiling { require "$folder/compiled.pl" }
sub recurse { $_[0] ? recurse($_[0] - 1) : park() }
sub deep { recurse($ARGV[1]) }
sub forked { fork ? wait : park() }

sub deleted {
    my $code = eval 'package Gone; sub call { main::rest() } \&call';
    undef %Gone::;
    delete $::{'Gone::'};
    $code->();
}

sub worker { park($secret, shift) }
sub queued { $_[0]->dequeue }

sub threaded {
    require threads;
    require Thread::Queue;
    threads->create(\&worker, $_) for qw(first second);
    threads->create(\&queued, Thread::Queue->new);
    park();
}

sub forked_thread { require threads; threads->create(sub { fork ? wait : worker('child') })->join }

# Overwrites the type of a sub that is running.
sub damaged {
    open my $memory, '+<', '/proc/self/mem' or die;
    sysseek $memory, \&damaged + 12, 0;
    syswrite $memory, "\x7f" or die;
    rest();
}

sub installed { $::then = \&rest; do $ARGV[1] or die }

sub daemon {
    require IO::Socket::UNIX;
    my $server = IO::Socket::UNIX->new(Local => 'socket', Listen => 1) or die;
    print "ready\n";
    while (my $client = $server->accept) {    # daemon is here
        close $client;
    }
}

&{$ARGV[0]}();
