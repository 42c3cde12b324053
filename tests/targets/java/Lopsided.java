// Nearly all of the time goes to heavy(), of which the JVM keeps no record once it is inlined. The
// records before and after it are those of brief().
public class Lopsided extends Thread {
    static volatile int turns = 2;
    static volatile int rounds;
    static double total = 2;

    static void brief() {
        for (int i = 0; i < turns; i++)
            total++;
    }

    static double slow(double x) {
        return 7 / Math.sqrt(5 / Math.sqrt(3 / Math.sqrt(x) + 1) + 1) + 1;
    }

    static void heavy() {
        total = slow(slow(slow(slow(slow(slow(slow(slow(total))))))));
    }

    static void both() {
        for (int i = 0; i < 1000; i++) {
            brief();
            heavy();
        }
    }

    public void run() {
        for (;; rounds++)
            both();
    }

    public static void main(String[] arguments) throws InterruptedException {
        Thread worker = new Lopsided();
        worker.setName("busy");
        worker.start();
        while (rounds < 200)
            Thread.sleep(10);
        System.out.println("ready");
    }
}
