# What the scripts that run host.c share.

# Turns words such as "foreign=+foreign.so" into arguments for a host.
proc guests {words} {
    lmap word $words {
        if {[regexp {^(\w+=\+?)(.*)} $word -> start library]} {
            set word $start[fixture $library jitsym.neighbours]
        }
        set word
    }
}

# The names of their functions, innermost first.
proc guest_functions {words} {
    set number 0
    lmap word $words {
        incr number
        expr {[string match foreign* $word] ? "foreign" : "jit_$number"}
    }
}

proc debug_host {host action words} {
    debug [expr {[string match /* $host] ? $host : [fixture $host]}] $action {*}[guests $words]
    gdb "break leaf"
}

proc check_chain {name words} {
    set expected [list leaf {*}[guest_functions $words]]
    check_equal $name [lrange [gdb_frames] 0 [llength $words]] $expected
}

# At the first stop the script catches up, which makes GDB drop every JIT's symfiles and read them
# again. The breakpoints, one in each guest's code, must outlast that.
proc check_all_guests_show {host words {action chain}} {
    debug_host $host $action $words
    gdb "break after_removal"
    set functions [lreverse [guest_functions $words]]
    foreach function $functions {
        gdb "break $function"
    }
    set command run
    foreach function $functions {
        check_hit "stops in $function" $command {\d+} $function
        set command continue
    }
    gdb continue
    check_chain "backtrace through all" $words
    check_hit "no other stop" continue 2 after_removal
    if {[string match jitsym* [lindex $words 0]] && [llength $words] > 1} {
        gdb_test "info address [lindex $functions 0]" {is (a function )?at} \
            "the last name outlives the first guest's functions"
    }
    check_finishes "the list is intact" continue done
    check_quiet
}
