// Changes between chains of calls every few microseconds. The comments are for tearing.bash.
public class Chains extends Thread {
    static final java.util.zip.Adler32 checksum = new java.util.zip.Adler32();
    static final byte[] data = new byte[4096];
    static volatile long total;
    static volatile int rounds;

    static long scan(int n) {
        long sum = total;
        for (int i = 0; i < n; i++)
            sum = sum * 31 + i;
        return sum;
    }

    static long parse(int n) {
        return scan(n) + 1; // parse calls scan
    }

    static long take(int n) {
        return parse(n) + 1; // take calls parse
    }

    static long emit(int n) {
        long sum = total;
        for (int i = 0; i < n; i++)
            sum = sum * 17 ^ i;
        return sum;
    }

    static long shape(int depth, int n) {
        if (depth > 0)
            return shape(depth - 1, n) + 1; // shape calls shape
        return emit(n) + 1; // shape calls emit
    }

    static long give(int n) {
        return shape(n & 3, n) + 1; // give calls shape
    }

    static long check() {
        checksum.update(data, 0, data.length); // check runs (?i)adler32
        return checksum.getValue();
    }

    public void run() {
        for (;; rounds++) {
            total += take(2000); // run calls take
            total += give(2000 + rounds % 4); // run calls give
            total += check(); // run calls check
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        Thread worker = new Chains();
        worker.setName("busy");
        worker.start();
        while (rounds < 100)
            Thread.sleep(10);
        System.out.println("ready");
    }
}
