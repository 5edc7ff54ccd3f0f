# What the scripts in this folder share.

set tiny $build_dir/examples/tiny

# A new, empty folder in the script's own.
proc new_folder {name} {
    set path $::scratch_dir/$name
    file delete -force $path
    file mkdir $path
    return $path
}

# The files that match, by name.
proc files_in {folder pattern} {
    lsort -dictionary [glob -nocomplain -directory $folder $pattern]
}

proc only_file {folder pattern} {
    set files [files_in $folder $pattern]
    if {[llength $files] != 1} {
        error "$folder has [llength $files] files named $pattern"
    }
    return [lindex $files 0]
}

# Runs a command with these outputs on, which must say nothing. Returns the folder of their files.
proc run_with {outputs name args} {
    set folder [new_folder $name]
    check_no_match "runs quietly" [output_of JITSYM=$outputs JITSYM_DIR=$folder {*}$args] {jitsym:}
    return $folder
}

# `shares` maps names to percentages.
proc share_of {shares name} {
    expr {[dict exists $shares $name] ? [dict get $shares $name] : 0}
}

# `expected` lists names and percentages. The margin is under half the distance between any two
# shares that the tests expect.
proc check_shares {what shares expected} {
    foreach {name share} $expected {
        check "$what: $name has about $share%" {abs([share_of $shares $name] - $share) <= 12} $shares
    }
}

# Adds up the percentages that `pattern` finds, each before its name.
proc shares_in {text pattern} {
    set shares {}
    foreach {- share name} [regexp -all -inline -line $pattern $text] {
        set name [regsub -all { +} [string trim $name] " "]
        dict set shares $name [expr {[share_of $shares $name] + $share}]
    }
    return $shares
}

# perf ---------------------------------------------------------------------------------------------

set perf_program [expr {[info exists env(PERF)] ? $env(PERF) : "perf"}]

# perf keeps a cache in the home folder.
proc perf {args} {
    output_of HOME=$::scratch_dir DEBUGINFOD_URLS= $::perf_program {*}$args
}

proc perf_is_allowed {} {
    lassign [run_program HOME=$::scratch_dir $::perf_program record -e cpu-clock:u \
                 -o $::scratch_dir/probe true] status output
    if {$status ne "0" && [regexp {perf_event_paranoid|sys_perf_event_open|ermission} $output]} {
        skip "everything" "this system does not allow perf record"
        return 0
    }
    return 1
}

proc perf_shares {data keys} {
    set report [perf report -i $data --stdio -q --no-children -g none -w 400 --sort $keys]
    shares_in $report {^ *([\d.]+)% +(?:\[\.\] )?(.*)$}
}
