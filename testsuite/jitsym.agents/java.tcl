# Running Work.java on the JDK that the agent was built for.

set jdk_bin [expr {[info exists env(JAVA_HOME)] ? "$env(JAVA_HOME)/bin"
                   : [file dirname [exec realpath [lindex [auto_execok javac] 0]]]}]
set jvmti_agent $build_dir/libjitsym-jvmti.so
unset -nocomplain env(JAVA_TOOL_OPTIONS) env(JDK_JAVA_OPTIONS) env(_JAVA_OPTIONS)

# The flags decide what is compiled and when, and keep a core small.
proc java_command {mode args} {
    list $::jdk_bin/java -Xbatch -XX:CompileCommand=quiet -XX:CompileCommand=compileonly,Work*::* \
        -XX:CompileCommand=dontinline,Work::outer -XX:CompileCommand=dontinline,Work::middle \
        -XX:CompileCommand=exclude,Work::interpreted \
        -XX:+UnlockDiagnosticVMOptions -XX:GuaranteedSafepointInterval=0 \
        -XX:+UseSerialGC -Xmx16m -XX:ReservedCodeCacheSize=8m -XX:CompressedClassSpaceSize=16m \
        --enable-native-access=ALL-UNNAMED -XX:-UsePerfData -XX:+SuppressFatalErrorMessage {*}$args \
        -cp [file dirname [fixture Work.class]] Work [fixture work-lib.so] $mode
}

# Selects the main thread. It has the launcher's name, and the launcher, thread 1, only waits for it.
proc attach_to_java {pid} {
    gdb_start
    way_load
    gdb "attach $pid"
    gdb "thread [capture {^ +(\d+) .*"java"} [gdb "info threads"]]"
}

proc check_java_frames {name} {
    check_match $name [gdb_frames] [string cat \
        {Java_Work_act Work\.act Work\.inner Work\.middle Work\.outer Interpreter Work\.top } \
        {Interpreter call_stub [^?]* JavaMain }]
}

proc check_java_lines {} {
    set backtrace [gdb "backtrace 25"]
    foreach method {inner middle outer top} {
        check_match "the line in $method" $backtrace \
            "Work\\.$method \\(\\) at Work\\.java:[line_of Work.java "$method: call"]\n"
    }
}

proc check_no_java_frames {} {
    check_match_without "no Java frames" [gdb_frames] {Java_Work_act \?\? } {Work\.}
}
