# Calls back from the top level of a file.
$::then->();
1;
