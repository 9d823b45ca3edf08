import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

/** Shop PORT MODE fault|twin: a service on the JDK's web server. */
public class Shop {
    static final List<int[]> cache = new ArrayList<>();
    static boolean faulty;

    static void pause(int milliseconds) {
        try {
            Thread.sleep(milliseconds);
        } catch (InterruptedException interrupted) {
            throw new IllegalStateException(interrupted);
        }
    }

    static synchronized void reloadCatalog() {
        if (faulty) pause(150);
    }

    static synchronized int findProduct() {
        return cache.size();
    }

    static void tidyUp() {
        if (faulty) System.gc();
    }

    public static void main(String[] args) throws Exception {
        String mode = args[1];
        faulty = args[2].equals("fault");
        if (mode.equals("gc")) {
            for (int i = 0; i < 1_500_000; i++) cache.add(new int[4]);
            System.gc();
        }
        Runnable job = mode.equals("gc") ? Shop::tidyUp : Shop::reloadCatalog;
        if (!mode.equals("executor")) {
            Executors.newSingleThreadScheduledExecutor()
                .scheduleWithFixedDelay(job, 250, 250, TimeUnit.MILLISECONDS);
        }

        var address = new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0]));
        HttpServer server = HttpServer.create(address, 128);
        server.setExecutor(Executors.newFixedThreadPool(mode.equals("executor") && faulty ? 1 : 10));
        server.createContext("/", exchange -> {
            if (mode.equals("executor")) pause(8);
            findProduct();
            exchange.sendResponseHeaders(200, -1);
            exchange.close();
        });
        server.start();
    }
}
