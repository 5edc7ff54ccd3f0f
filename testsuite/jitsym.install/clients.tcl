# Building examples/hello.c outside the checkout's makefiles, and stopping in its generated code.

set hello_source $scratch_dir/hello.c
file copy $root_dir/examples/hello.c $hello_source

proc build_client {name flags} {
    set client $::scratch_dir/$name
    check_program "$name: builds" [list {*}$::env(CC) -g $::hello_source -o $client {*}$flags] {^$}
    return $client
}

proc check_stops {} {
    gdb "break generated"
    gdb "break greet"
    check_hit "a pending breakpoint" run 1 generated
    gdb continue
    check_frames "backtrace" {greet generated main}
}

# A whole session of a GDB with its stock settings, which `debug` would change. With the GDB under
# test, this is for scripts that are about the build: `make check-gdb` does not repeat them.
# The last command gives the exit status.
proc stock_session {client {options {}} {gdb ""}} {
    list {*}[expr {$gdb eq "" ? $::env(GDB) : $gdb}] -nx -batch -iex "set debuginfod enabled off" \
        {*}$options -ex "set breakpoint pending on" -ex "break generated" -ex "break greet" \
        -ex run -ex continue -ex backtrace -ex "jitsym list" -ex "echo" $client
}

set stopped {Breakpoint 1, [^\n]*generated.*\n#1 [^\n]* generated \(.*\n#2 [^\n]* main \(}

# The same, and what `jitsym list` prints if the script is loaded.
proc stopped_with_script {} {
    if {![gdb_has_python]} {
        skip "the script is loaded" "this GDB has no Python"
        return $::stopped
    }
    return $::stopped.*[literal "generated\n1 function"]
}

proc needs_shared_library {program} {
    regexp {NEEDED[^\n]*libjitsym\.so\.0} [lindex [run_program readelf -d $program] 1]
}

# Folders included.
proc contents_of {folder} {
    lsort [split [exec find $folder -mindepth 1 -printf "%P\n"] \n]
}

# The words that pkg-config prints, as a shell would split them.
proc pkg_config {prefix args} {
    set output [check_program "pkg-config $args" [list PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig \
        sh -c {flags=$(pkg-config "$@") && eval "printf '%s\n' $flags"} sh {*}$args] {\S}]
    split $output \n
}

# The command for a target of another copy of the project.
proc make_in {folder args} {
    list -u MAKEFLAGS -u MAKELEVEL -u BUILD make -s -C $folder CC=$::env(CC) CFLAGS=-O0 {*}$args
}

proc check_refused {name command pattern} {
    lassign [run_program {*}$command] status output
    check $name {$status ne "0" && [regexp -- $pattern $output]} "status $status, $output"
}
