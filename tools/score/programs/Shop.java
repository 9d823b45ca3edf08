import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;

/** Shop PORT MODE fault|twin [UPSTREAM]: a service on the JDK's web server. */
public class Shop {
    static final List<int[]> cache = new ArrayList<>();
    static final BlockingQueue<Integer> connections = new ArrayBlockingQueue<>(10);
    static final ReentrantLock stock = new ReentrantLock();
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

    static int borrowConnection() {
        try {
            return connections.take();
        } catch (InterruptedException interrupted) {
            throw new IllegalStateException(interrupted);
        }
    }

    static void runQuery() {
        int connection = borrowConnection();
        pause(8);
        connections.add(connection);
    }

    static void reserveItem() {
        if (!faulty) pause(8);
        stock.lock();
        if (faulty) pause(8);
        stock.unlock();
    }

    static void addToCache() {
        synchronized (cache) {
            findProduct();
        }
    }

    static synchronized void evictProducts() {
        if (!faulty) return;
        pause(100);
        synchronized (cache) {
            cache.clear();
        }
    }

    static void rankProducts() {
        pause(8);
    }

    static void askStock(HttpClient client, String upstream) {
        var request = HttpRequest.newBuilder(URI.create("http://" + upstream)).build();
        try {
            client.send(request, HttpResponse.BodyHandlers.discarding());
        } catch (IOException | InterruptedException failure) {
            throw new IllegalStateException(failure);
        }
    }

    public static void main(String[] args) throws Exception {
        String mode = args[1];
        faulty = args[2].equals("fault");
        if (mode.equals("gc")) {
            for (int i = 0; i < 1_500_000; i++) cache.add(new int[4]);
            System.gc();
        }
        for (int i = 0; i < (faulty ? 1 : 10); i++) connections.add(i);
        Runnable job = switch (mode) {
            case "gc" -> Shop::tidyUp;
            case "monitor" -> Shop::reloadCatalog;
            case "deadlock" -> Shop::evictProducts;
            default -> null;
        };
        if (job != null) {
            Executors.newSingleThreadScheduledExecutor()
                .scheduleWithFixedDelay(job, 250, 250, TimeUnit.MILLISECONDS);
        }

        Executor rankers = Executors.newFixedThreadPool(faulty ? 1 : 10);
        HttpClient client = mode.equals("client")
            ? HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build()
            : null;
        if (client != null) askStock(client, args[3]);

        var address = new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0]));
        HttpServer server = HttpServer.create(address, 128);
        server.setExecutor(Executors.newFixedThreadPool(mode.equals("executor") && faulty ? 1 : 10));
        server.createContext("/", exchange -> {
            switch (mode) {
                case "executor" -> pause(8);
                case "futures" -> CompletableFuture.runAsync(Shop::rankProducts, rankers).join();
                case "client" -> askStock(client, args[3]);
                case "pool" -> runQuery();
                case "lock" -> reserveItem();
                case "deadlock" -> addToCache();
                default -> findProduct();
            }
            exchange.sendResponseHeaders(200, -1);
            exchange.close();
        });
        server.start();
    }
}
