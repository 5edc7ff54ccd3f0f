# What scenes.c should show, in the process and in GDB alike: each guest as NAME@FILE:LINE, before
# the function that holds its activation.

set outer outer@app.lua:12
set both "middle@app.lua:7 $outer"
set scenes [dict create \
    "nested"                      "inner@lib.lua:3 run $both run" \
    "just begun"                  run_nothing \
    "ended"                       run_nothing \
    "realigned"                   "$outer run_realigned" \
    "by CFA"                      "$outer run_by_cfa" \
    "longjmp, then another depth" run_or_leave \
    "longjmp, then another call"  run_or_leave \
    "thread"                      "$both run" \
    "fiber"                       "$both run" \
    "signal"                      "inner@lib.lua:3 run $both run" \
    "unknown parts"               "no_file@ large_line@app.lua no_line@app.lua run" \
    "packed"                      "name@app.rb:1234 run" \
    "long name"                   "[string repeat x 511]@app.lua:1 $outer run" \
    "control characters"          "a\\x1b\[2J%s@b\\x1b.lua:1 $outer run" \
    "name before a hole"          "last@ $outer run" \
    "name into a hole"            "??@app.lua:1 $outer run" \
    "bad caller"                  "top@app.lua:1 ??@ run" \
    "bad frame"                   "??@ run" \
    "circle"                      "top@app.lua:1 circle@app.lua:1 ??@ run" \
    "bad interpreter"             run \
    "no interpreter"              run \
    "bad layout"                  "??@ run" \
    "beyond ASCII"                "caf*@app.lua:1 run" \
    "released"                    run]

proc check_scene {title frames} {
    # How bytes beyond ASCII show depends on the locale.
    check_equal $title [regsub {^caf[^@]+} [join $frames] caf*] [dict get $::scenes $title]
}

# From jitsym_print_backtrace: the guests, and the functions that match `hosts`.
proc printed_frames {text {hosts {run\w*}}} {
    lmap line [split $text \n] {
        if {[regexp {^#\d+ (\S+)(?: at (\S+))? \(interpreted\)$} $line -> name place]} {
            string cat $name @ $place
        } elseif {[regexp "^#\\d+ ($hosts)\\M" $line -> name]} {
            set name
        } else {
            continue
        }
    }
}

# The same from GDB's `backtrace`, which lists guests under their host.
proc listed_frames {text {hosts {run\w*}}} {
    set frames {}
    set host {}
    foreach line [split $text \n] {
        if {[regexp {^ +(\S+) \(\)(?: at (\S+))?$} $line -> name place]} {
            lappend frames $name@[file tail $place]
        } elseif {[string match #* $line]} {
            lappend frames {*}$host
            set host {}
            regexp "^#\\d+ +(?:0x\\w+ in )?($hosts)\\M" $line -> host
        }
    }
    list {*}$frames {*}$host
}

proc check_printed_scenes {command} {
    set output [check_program "runs" $command]
    set titles {}
    foreach {- title text} [regexp -all -inline {== ([^\n]+)\n([^=]*)} $output] {
        lappend titles $title
        check_scene $title [printed_frames $text]
    }
    check_equal "every scene" $titles [dict keys $::scenes]
    return $output
}
