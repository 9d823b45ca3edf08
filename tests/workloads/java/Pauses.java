import java.util.*;

/** For each line of input, a thread asks for a collection. */
public class Pauses {
    static final List<int[]> sessions = new ArrayList<>();

    static void purgeCaches() {
        System.gc();
    }

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < 400_000; i++) {
            sessions.add(new int[4]);
        }
        System.gc();
        System.out.println("ready");
        while (System.in.read() >= 0) {
            Thread.sleep(20);
            Thread janitor = new Thread(Pauses::purgeCaches, "janitor");
            janitor.start();
            janitor.join();
            System.out.println("done");
        }
    }
}
