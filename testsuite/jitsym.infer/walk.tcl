set machine x86_64
set walked_registers {
    x86_64  {return {*(unsigned long *)$sp} kept {$rbx, $rbp, $r12, $r13, $r14, $r15}}
    aarch64 {return {$x30}                  kept {$x19, $x20, $x21, $x22, $x28, $x29}}
}

# Steps through the call of generated code that is about to start, for at most `limit` instructions.
# The code lies from $start to $end. Returns the number of its instructions that ran, and each place
# at which the frames outside it, with their registers, were not those at its start.
proc walk {{limit 1000}} {
    set registers [dict get $::walked_registers $::machine]
    write_file $::scratch_dir/walk.gdb [string map [list LIMIT $limit \
        RETURN [dict get $registers return] KEPT [dict get $registers kept]] {
        set backtrace limit 20
        set $return = RETURN
        set $left = LIMIT
        while $pc != $return && $left-- > 0
            if $pc >= $start && $pc < $end
                printf "@%lu\n", (unsigned long)$pc - (unsigned long)$start
                frame apply all -q -s printf "%lu %lx %lx %lx %lx %lx %lx %lx\n", $pc, $sp, KEPT
            end
            stepi
        end
    }]
    set start [gdb_value {(unsigned long)$start}]
    set end [gdb_value {(unsigned long)$end}]
    set steps [lrange [split [gdb "source $::scratch_dir/walk.gdb"] @] 1 end]
    set faults {}
    foreach step $steps {
        set callers {}
        foreach {frame pc} [regexp -all -inline -line {^(\d+)(?: \w+){7}$} $step] {
            if {$pc < $start || $pc >= $end} {
                lappend callers $frame
            }
        }
        if {![info exists expected]} {
            set expected $callers
        }
        if {$callers ne $expected || $callers eq {}} {
            lappend faults [capture {^(\d+)} $step]
        }
    }
    return [list [llength $steps] $faults]
}

# Runs a fixture that has the globals code_start and code_end up to the first instruction of that code.
proc run_to_code {program {arguments ""}} {
    debug $program
    gdb "set args $arguments"
    gdb "break checkpoint"
    gdb run
    continue_to_code
}

# From the checkpoint.
proc continue_to_code {} {
    gdb {set $start = code_start}
    gdb {set $end = code_end}
    gdb {tbreak *$start}
    gdb continue
}

proc check_walk {least {limit 1000}} {
    lassign [walk $limit] count faults
    check "every instruction" {$count >= $least && $faults eq {}} \
        "$count instructions, wrong at the offsets $faults"
}
