import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.net.ServerSocket;

/** Collects as often as a client's byte says, and replies with the pauses. */
public class Server {
    public static void main(String[] arguments) throws Exception {
        var server = new ServerSocket(Integer.parseInt(arguments[0]), 5, InetAddress.getLoopbackAddress());
        var collectors = ManagementFactory.getGarbageCollectorMXBeans();
        while (true) try (var client = server.accept()) {
            long paused = 0;
            for (var collector : collectors) paused -= collector.getCollectionTime();
            for (int left = client.getInputStream().read(); left > 0; left--) System.gc();
            for (var collector : collectors) paused += collector.getCollectionTime();
            client.getOutputStream().write(("{\"paused\": " + paused / 1e3 + "}").getBytes());
        } catch (java.io.IOException error) {
            // A probe that only connects.
        }
    }
}
