import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.*;
import java.util.stream.*;
import javax.servlet.http.*;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.servlet.*;

/** A servlet in Jetty that sorts, formats and shares a lock. Usage: java Shop PORT */
public class Shop extends HttpServlet {
    record Item(String name, int cents) {}

    final Map<String, Integer> sales = new HashMap<>();

    synchronized void count(Item item) {
        sales.merge(item.name(), 1, Integer::sum);
    }

    static List<Item> search(Random random) {
        return IntStream.range(0, 50)
            .mapToObj(i -> new Item("item" + random.nextInt(1000), random.nextInt(10000)))
            .sorted(Comparator.comparing(Item::name))
            .limit(10)
            .toList();
    }

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response)
            throws IOException {
        response.setContentType("text/html");
        for (Item item : search(new Random())) {
            count(item);
            response.getWriter().print(String.format("<p>%s: %d</p>%n", item.name(), item.cents()));
        }
    }

    public static void main(String[] arguments) throws Exception {
        Server server = new Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0])));
        ServletContextHandler context = new ServletContextHandler();

        context.addServlet(new ServletHolder(new Shop()), "/*");
        server.setHandler(context);
        server.start();
    }
}
