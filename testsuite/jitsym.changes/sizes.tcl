# For the tests that debug holds.c at each size.

set holds [fixture holds]

proc subject {marker} {
    return subject.src:[line_of subject.src "# subject: $marker"]
}

# Runs `body` in each way and at each size. Its `$go` starts the program.
proc at_each_size {ways title change body {options {}} {setup {}}} {
    foreach ::size {few many attached} {
        in_ways $ways "$title, $change $options, $::size" {
            set arguments [list $change [expr {$::size eq "few" ? 40 : 330}] {*}$options]
            debug $::holds {*}$arguments
            uplevel #0 $setup
            if {$::size ne "attached"} {
                set ::go run
                uplevel #0 $body
                continue
            }
            with_process pid [list JITSYM=[way_output] $::holds {*}$arguments wait] {
                gdb "attach $pid"
                check "the function has been merged" {[gdb_value group_size] > 200}
                gdb "set var keep_waiting = 0"
                set ::go continue
                uplevel #0 $body
            }
        }
    }
}

proc check_ends {} {
    gdb delete
    gdb_test continue {exited normally} "the program ends"
    check_quiet
}
