import java.security.MessageDigest;

/** Uses the security settings and the helper that starts child processes. */
public class Answer {
    public static void main(String[] arguments) throws Exception {
        int length = MessageDigest.getInstance("SHA-256").digest().length;
        new ProcessBuilder("echo", "answer", String.valueOf(length + 10)).inheritIO().start().waitFor();
    }
}
