proc check_values {title pairs} {
    foreach {expression value} $pairs {
        check_equal "$title: $expression" [gdb_value $expression] $value
    }
}

# Has readelf and llvm-dwarfdump check the symfiles, and returns what the latter prints.
proc dump_valid_symfiles {} {
    set files {}
    for {set entry [gdb_value "((void **)&__jit_debug_descriptor)\[2\]" /x]} {$entry} \
        {set entry [gdb_value "*(void **)$entry" /x]} {
        lappend files $::scratch_dir/[llength $files].symfile
        set start [gdb_value "((char **)$entry)\[2\]" /x]
        gdb "dump binary memory [lindex $files end] $start $start+((long*)$entry)\[3\]"
    }
    lassign [run_program sh -c {readelf -a -w "$@" > /dev/null} sh {*}$files] status errors
    check_equal "readelf has no warning" "$status $errors" "0 "
    set report [check_program "llvm-dwarfdump verifies them" \
                    [list llvm-dwarfdump --verify {*}$files] "No errors"]
    check_no_match "llvm-dwarfdump has no warning" $report "warning:|error:"
    exec llvm-dwarfdump {*}$files
}
