// A healthy HTTP server on virtual threads, whose requests share a lock, a monitor and a small pool.
// Beside it are some of the ways in which virtual threads idle behind a lock.
import com.sun.net.httpserver.HttpServer;
import java.net.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.ReentrantLock;

public class VirtualServer {
    static final ReentrantLock cache = new ReentrantLock(), leader = new ReentrantLock();
    static final BlockingQueue<Runnable> jobs = new LinkedBlockingQueue<>();
    static final ExecutorService pool = Executors.newFixedThreadPool(2);
    static long requests;

    static synchronized byte[] count() { return Long.toString(++requests).getBytes(); }

    static byte[] answer() {
        cache.lock();
        try {
            Thread.sleep(1);
            return pool.submit(VirtualServer::count).get();
        } catch (InterruptedException | ExecutionException failure) {
            throw new IllegalStateException(failure);
        } finally {
            cache.unlock();
        }
    }

    static Runnable takeJob() throws InterruptedException {
        leader.lock();
        try {
            return jobs.take();
        } finally {
            leader.unlock();
        }
    }

    public static void main(String[] arguments) throws Exception {
        InetAddress local = InetAddress.getLoopbackAddress();
        ServerSocket admin = new ServerSocket(0, 8, local);
        DatagramSocket metrics = new DatagramSocket(0, local);
        ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor();
        for (int i = 0; i < 3; i++) {
            threads.submit(() -> admin.accept());
            threads.submit(() -> takeJob());
            threads.submit(() -> {
                metrics.receive(new DatagramPacket(new byte[512], 512));
                return null;
            });
        }
        HttpServer server = HttpServer.create(new InetSocketAddress(local, Integer.parseInt(arguments[0])), 64);
        server.createContext("/", exchange -> {
            byte[] body = answer();
            exchange.sendResponseHeaders(200, body.length);
            exchange.getResponseBody().write(body);
            exchange.close();
        });
        server.setExecutor(threads);
        server.start();
    }
}
