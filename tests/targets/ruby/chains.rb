# Chains of calls that keep changing, for enter.rb. tests/helpers/tearing.bash explains the comments.
require "io/wait"
require "zlib"

DATA_TO_SUM = "x" * 4000

def scan(count)
  count -= 1 while count > 0
end

def emit(count)
  count += 1 while count < 0
end

def check
  Zlib.adler32(DATA_TO_SUM) # check runs adler32
end

def parse(count)
  scan(count) # parse calls scan
end

def take(count)
  parse(count) # take calls parse
  check # take calls check
end

# A Proc moves its frame's environment to the heap.
def shape(count)
  kept = proc { count }
  emit(-count) # shape calls emit
  kept
end

def give(count)
  [count].each { shape(count) } # give calls give|shape
end

def computes
  while true
    take(300) # computes calls take
    give(300) # computes calls give
  end
end

def digest(data)
  data.hash # digest runs rb_str_hash|rb_memhash
end

# The loop calls no native code, so the frames of the last native call stay on the stack.
def alternates
  data = DATA_TO_SUM * 2000
  while true
    digest(data) # alternates calls digest
    parse(300_000) # alternates calls parse
  end
end

def doze(pipe)
  pipe.wait_readable(0.0005) # doze runs poll
end

def listen(pipes)
  IO.select(pipes, nil, nil, 0.0005) # listen runs select
end

def naps
  pipes = IO.pipe
  while true
    doze(pipes.first) # naps calls doze
    listen(pipes.take(1)) # naps calls listen
  end
end

def left
  while true
    take(300) # left calls take
    Fiber.yield
  end
end

# A fiber's chain begins in the fiber.
def switches
  fiber = Fiber.new(&method(:left))
  while true
    give(300) # switches calls give
    fiber.resume
  end
end
