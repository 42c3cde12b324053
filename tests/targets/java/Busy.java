// A thread that never rests. Each line that makes a call says which methods it can reach, so that
// any stack can be judged. The frames are small, and so are often half built.
public class Busy {
    interface Step {
        int take(int n);
    }

    static class Left implements Step {
        public int take(int n) {
            return climb(n & 3) + 1; // calls climb
        }
    }

    static class Right implements Step {
        public int take(int n) {
            return copy(n) + 2; // calls copy
        }
    }

    static class Ahead implements Step {
        public int take(int n) {
            try {
                return risk(n) + 3; // calls risk
            } catch (IllegalStateException expected) {
                return 0;
            }
        }
    }

    static final Step[] steps = {new Left(), new Right(), new Ahead()};
    static final IllegalStateException failure = new IllegalStateException();
    static final long[] from = new long[64], to = new long[64];
    static volatile int total;

    static int leaf(int n) {
        return n * 31;
    }

    static int climb(int n) {
        if (n == 0)
            return leaf(n); // calls leaf
        return climb(n - 1) + 1; // calls climb
    }

    static int copy(int n) {
        System.arraycopy(from, 0, to, 0, n & 63); // calls arraycopy
        return (n & 7) == 0 ? (int) System.nanoTime() : n; // calls nanoTime
    }

    static int fail(int n) {
        if ((n & 127) == 0)
            throw failure;
        return n;
    }

    static int risk(int n) {
        int sum = fail(n); // calls fail
        return sum + leaf(n); // calls leaf
    }

    static void round() {
        for (int i = 0; i < 300; i++)
            total += steps[i % 3].take(i); // calls take
    }

    static class Worker extends Thread {
        public void run() {
            for (;;)
                round(); // calls round
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        round();
        Thread worker = new Worker();
        worker.setName("busy");
        worker.start();
        for (int before = total; total == before;)
            Thread.sleep(100);
        System.out.println("ready");
    }
}
