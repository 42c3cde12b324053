# Usage: ruby scenes.rb SCENE...
# Parks named threads, writes their own backtraces to own.json, and prints "ready".
require "json"
require "monitor"
require "objspace"
require "timeout"

$stdout.sync = true
Thread.report_on_exception = false
KEPT = []

def park
  sleep
end

def start(name, &work)
  thread = Thread.new(&work)
  thread.name = name
  KEPT << thread
  thread
end

def settle(threads = KEPT)
  Thread.pass until threads.all? { _1.status == "sleep" }
end

class Ledger
  def audit(pipe)
    pipe.gets
  end

  def self.größe_計算(&work)
    [1].each { [2].map(&work) }
  end

  define_method(:made) { |&work| work.call }
  alias check audit
end

def recurse(depth)
  depth.zero? ? park : recurse(depth - 1)
end

def weave(depth)
  depth.zero? ? park : [depth].each { weave(depth - 1) }
end

# A line table has three forms, which depend on how far into the method the pc is.
def long_method
  lines = (1..300).map { "park if place == #{_1}" }
  eval("def long(place)\n#{lines.join("\n")}\nend", binding, "long.rb", 10)
  [*1..8, *(9..300).step(13)].each { |place| start("line #{place}") { long(place) } }
end

def calls
  start("reader") { Ledger.new.check(($pipe = IO.pipe).first) }
  start("größe, a name too long for the kernel") { Ledger.größe_計算 { Ledger.new.made { park } } }
  start("sorter") { [2, 1].sort_by { park } }
  start("enumerator") { Enumerator.new { _1 << 1 }.each_with_index { park } }
  start("fiber") { Fiber.new { weave(2) }.resume }
  start("taker") { Queue.new.pop }
  start("class") { eval("class Slow; park; end", TOPLEVEL_BINDING, "évalué.rb", 7) }
  long_method
end

def deep
  start("recurses") { recurse(5000) }
  start("weaves") { weave(200) }
end

def warm(pipe, megabytes)
  pipe.write("x" * (megabytes << 20))
end

# A thread leaves YJIT's code if another wants the GVL, so this one waits until the last call has begun.
def compiled
  @unread, pipe = IO.pipe
  start("hot") { 201.times { |count| [count].each { warm(pipe, count / 200) } } }
  @unread.sysread(1)
end

def secret
  password = ENV.fetch("PLANTED").reverse
  start("argument") { Ledger.größe_計算 { password.then { |kept| park || kept } } }
  start("eval") { eval("token = '#{password}'; park") }
end

def cross(name, first, second, gate)
  start(name) do
    first.synchronize do
      gate.pop
      second.synchronize {}
    end
  end
end

def crossed(kind = Mutex, names = %w[debit credit])
  locks, gate = [kind.new, kind.new], Queue.new
  settle([cross(names[0], *locks, gate), cross(names[1], *locks.reverse, gate)])
  2.times { gate << true }
  Thread.pass until gate.empty?
end

def monitors
  crossed(Monitor, %w[left right])
end

def joins
  lock, gate = Mutex.new, Queue.new
  joiner = start("joiner") { lock.synchronize { gate.pop.join } }
  settle([joiner])
  gate << start("joined") { lock.lock }
  start("patient") { joiner.join(3600) }
  Thread.pass until gate.empty?
end

# This would be a deadlock if one of the two did not give up in time.
def timeouts
  first, second, gate = Mutex.new, Mutex.new, Queue.new
  hasty = start("hasty") { first.synchronize { gate.pop && Timeout.timeout(3600) { second.lock } } }
  settle([hasty])
  settle([start("steady") { second.synchronize { first.lock } }])
  gate << true
  Thread.pass until hasty.backtrace.first.include?("lock")
end

def fiber_holds
  lock = Mutex.new
  settle([start("owner") { ($fiber = Fiber.new { lock.lock && Fiber.yield }).resume || park }])
  start("wanter") { lock.lock }
end

def forked
  start("forker") do
    Process.wait(fork do
      settle([start("child's own") { park }])
      File.write("child", Process.pid)
      park
    end)
  end
  sleep 0.01 until File.size?("child")
end

# The extension never gives the lock back.
def hog
  start("hog") { puts "ready" or require "./hog.so" }
  loop { sleep 0.01 }
end

def ractor
  Warning[:experimental] = false
  $ractor = Ractor.new { [1].each { sleep } }
end

def address_of(object)
  JSON.parse(ObjectSpace.dump(object))["address"].hex
end

def memory
  GC.disable
  File.open("/proc/self/mem", "r+") { yield _1 }
end

def doomed
  park
end

def damage
  settle([start("doomed") { doomed }, start("healthy") { park }])
  label = address_of(RubyVM::InstructionSequence.of(method(:doomed)).label)
  memory { _1.pwrite([0].pack("Q"), label) }
  puts "ready"
  park
end

# The last thread of the ring is made to lead to itself.
def circle
  settle([start("healthy") { park }, start("last") { park }])
  memory do |file|
    record = file.pread(8, address_of(KEPT.last) + 32)
    file.pwrite(record, record.unpack1("Q"))
  end
  puts "ready"
  park
end

ARGV.each { send(_1) }
settle
own = KEPT.to_h { |thread| [thread.name, thread.backtrace_locations.map { [_1.label, _1.path, _1.lineno] }] }
File.write("own.json", JSON.generate(own))
puts "ready"
park
