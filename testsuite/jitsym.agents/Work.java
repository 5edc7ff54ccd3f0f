// Usage: Work LIBRARY crash|wait|replaced|unload|stubs. Calls C from compiled methods.

import java.lang.invoke.MethodHandles;
import java.lang.ref.Reference;
import java.util.function.IntUnaryOperator;

public class Work {
    // As in work-lib.c.
    static final int NOTHING = 0, CRASH = 1, WAIT = 2, REPLACE_AND_WAIT = 3, RARE = 4;
    static final int CALLS_TO_COMPILE = 30000, PATIENCE = 2000;

    static native int act(int action);

    // Whether jitsym has a function with this in its name. True if there is no jitsym.
    static native boolean isDescribed(String name);

    static int inner(int action) {
        return act(action) + 1; // inner: call
    }

    static int middle(int action) {
        return inner(action) * 3; // middle: call
    }

    static int outer(int action) {
        if (action == RARE)
            return 0;
        return middle(action) - 2; // outer: call
    }

    // It is never compiled, and its locals lie between its frame and that of its compiled caller.
    static int interpreted(int action) {
        long before = action, after = outer(action);
        return (int) (after + before - action);
    }

    static int top(int action) {
        return interpreted(action) + 1; // top: call
    }

    static void warmUp() throws Exception {
        for (int i = 0; i < CALLS_TO_COMPILE; i++)
            top(NOTHING);
        await("Work.act", "Work.middle", "Work.outer", "Work.top");
    }

    // The JVM tells its agents from another thread, some time later.
    static void await(String... names) throws Exception {
        for (String name : names)
            for (int i = 0; i < PATIENCE && !isDescribed(name); i++)
                Thread.sleep(10);
    }

    static final Exception FAILURE = new Exception();
    static volatile long spins;

    static void fail() throws Exception {
        throw FAILURE;
    }

    static void spin(long count) {
        try {
            fail();
        } catch (Exception e) {
            for (spins = 0; spins < count; spins++) {}
        }
    }

    static int length(int[] array) {
        try {
            return array.length;
        } catch (NullPointerException e) {
            return 0;
        }
    }

    // Compiled code meets a null pointer, catches an exception, and spins during a collection.
    static void visitStubs() throws Exception {
        for (int i = 0; i < CALLS_TO_COMPILE; i++)
            spin(length(new int[2]));
        await("Work.length", "Work.spin");
        act(WAIT);
        length(null);
        new Thread() {
            public void run() {
                while (true)
                    if (spins > 2)
                        System.gc();
            }
        }.start();
        spin(Long.MAX_VALUE);
    }

    static class Passing implements IntUnaryOperator {
        public int applyAsInt(int n) {
            return n + 1;
        }
    }

    static void usePassingClass() throws Exception {
        byte[] bytes = Work.class.getResourceAsStream("Work$Passing.class").readAllBytes();
        Class<?> passing = MethodHandles.lookup().defineHiddenClass(bytes, true).lookupClass();
        IntUnaryOperator operator = (IntUnaryOperator) passing.getDeclaredConstructor().newInstance();
        for (int i = 0; i < CALLS_TO_COMPILE; i++)
            operator.applyAsInt(0);
        await("Work$Passing");
        System.out.println(isDescribed("Work$Passing") ? "loaded" : "never there");
        Reference.reachabilityFence(operator);
    }

    static void unload() throws Exception {
        usePassingClass();
        for (int i = 0; i < PATIENCE && isDescribed("Work$Passing"); i++) {
            System.gc();
            Thread.sleep(10);
        }
        System.out.println(isDescribed("Work$Passing") ? "still there" : "unloaded");
    }

    public static void main(String[] arguments) throws Exception {
        System.load(arguments[0]);
        if (arguments[1].equals("unload")) {
            unload();
            return;
        }
        if (arguments[1].equals("stubs"))
            visitStubs();
        warmUp();
        int action = arguments[1].equals("crash") ? CRASH
                   : arguments[1].equals("wait")  ? WAIT : REPLACE_AND_WAIT;
        System.out.println(top(action) + top(NOTHING));
    }
}
