import java.util.*;

/** Two threads that compute, share a lock and sleep. Usage: java Service SECONDS */
public class Service {
    static final Map<String, Integer> counts = new HashMap<>();

    static synchronized void save(String key) {
        try {
            Thread.sleep(2);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
        counts.merge(key, 1, Integer::sum);
    }

    static String parse(long request) {
        List<String> words = new ArrayList<>();
        for (long i = 0; i < 3000; i++) {
            words.add(Long.toString(i * request % 9973));
        }
        Collections.sort(words);
        return words.get(1500);
    }

    static void serve(long end) {
        for (long request = 1; request < 20 || System.nanoTime() < end; request++) {
            save(parse(request));
        }
    }

    public static void main(String[] arguments) {
        long end = System.nanoTime() + (long) (1e9 * Double.parseDouble(arguments[0]));
        System.out.println("ready");
        new Thread(() -> serve(end)).start();
        serve(end);
    }
}
