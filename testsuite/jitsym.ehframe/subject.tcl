# Builds subject.cc as a library whose copy calls only itself, and whose functions are each in one
# piece. Returns its path.
proc build_subject {compiler args} {
    set library $::scratch_dir/[join [list $compiler {*}$args] ""].so
    if {$compiler ne "clang++"} {
        lappend args -fno-reorder-blocks-and-partition
    }
    output_of $compiler {*}$args -shared -fPIC -Wl,-Bsymbolic -Wl,-z,now \
        $::srcdir/$::topic/subject.cc -o $library
    return $library
}

proc run_without_core {settings args} {
    run_program {*}$settings sh -c {ulimit -c 0; exec "$@"} - {*}$args
}
