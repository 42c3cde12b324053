# Keeps changing its chain of calls. tests/helpers/tearing.bash describes the comments.
$| = 1;

sub scan { my ($n, $sum) = @_; $sum += $n while --$n; $sum }
sub emit { my ($n, $sum) = @_; $sum -= $n while --$n; $sum }

sub parse {
    return scan(60) + 1;    # parse calls scan
}

sub take {
    for my $round (1, 2) {
        eval {
            parse();    # take calls parse
        };
    }
}

sub by_weight {
    return emit(80) <=> 0;    # by_weight calls emit
}

sub DESTROY {
    scan(100);    # DESTROY calls scan
}

sub give {
    my @sorted = sort by_weight 1, 2;    # give calls by_weight
    my $guard = bless [];
    undef $guard;    # give calls DESTROY
    return;
}

sub halve {
    my $rounds = 2;
    eval 'emit(20)' if $::count++ % 4 == 0;    # halve calls emit
    while (scan(20) && $rounds--) {    # halve calls scan
        $::sum++;
        $::sum--;
    }
    if ($rounds) {
        emit(20);    # halve calls emit
    }
    return;
}

sub computes {
    while (1) {
        take();    # computes calls take
        give();    # computes calls give
        halve();    # computes calls halve
    }
}

sub doze {
    select undef, undef, undef, 0.001;    # doze runs select
}

sub snooze {
    Time::HiRes::usleep(1000);    # snooze runs nanosleep
}

sub naps {
    while (1) {
        doze();      # naps calls doze
        snooze();    # naps calls snooze
    }
}

require Time::HiRes if $ARGV[0] eq 'naps';
print "ready\n";
&{$ARGV[0]}();    # main calls computes|naps
