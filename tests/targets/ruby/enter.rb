# Usage: ruby enter.rb computes | alternates | naps | switches [contended]
# Runs a method of chains.rb. It is a file of its own, so that the chains there begin in that method.
require_relative "chains"

Thread.new { computes } if ARGV[1]
puts "ready"
$stdout.flush
send(ARGV[0])
