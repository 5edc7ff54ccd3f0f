// Usage: Busy ROUNDS. Ordinary work: collections, strings, streams, recursion and exceptions.

import java.math.BigInteger;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

public class Busy {
    static final Pattern REPEAT = Pattern.compile("([a-f])\\1+");

    static int fib(int n) {
        return n < 2 ? n : fib(n - 1) + fib(n - 2);
    }

    static int parse(String word) {
        try {
            return Integer.parseInt(word, 15);
        } catch (NumberFormatException e) {
            return 0;
        }
    }

    static long round(Random random) {
        List<String> words = new ArrayList<>();
        Map<String, Integer> counts = new HashMap<>();
        for (int i = 0; i < 2000; i++)
            words.add(Integer.toHexString(random.nextInt(4096)));
        for (String word : words)
            counts.merge(word, 1, Integer::sum);
        String text = new TreeMap<>(counts).entrySet().stream()
            .map(entry -> entry.getKey() + "=" + entry.getValue())
            .collect(Collectors.joining(" "));
        words.sort(null);
        return REPEAT.matcher(text).results().count() + fib(23)
            + words.stream().limit(200).mapToInt(Busy::parse).sum()
            + BigInteger.valueOf(text.length()).pow(500).toString().length();
    }

    public static void main(String[] arguments) {
        Random random = new Random(1);
        long total = 0;
        System.out.println("ready");
        for (long left = Long.parseLong(arguments[0]); left > 0; left--)
            total += round(random);
        System.out.println(total);
    }
}
