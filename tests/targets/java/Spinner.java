/** A thread runs for ever inside a monitor that another wants. */
public class Spinner {
    static volatile boolean inside;

    static synchronized void spin() {
        for (inside = true; inside; )
            Thread.yield();
    }

    static synchronized void enter() { }

    public static void main(String[] arguments) throws InterruptedException {
        new Thread(Spinner::spin, "spinner").start();
        while (!inside)
            Thread.sleep(10);
        System.out.println("ready");
        enter();
    }
}
