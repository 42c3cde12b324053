# Its compilation never ends.
my $before = 1;
BEGIN { $::then = \&main::rest; require(__FILE__ =~ s/compiled/required/r) }
