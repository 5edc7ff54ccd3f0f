# Shared by the scripts of this topic.

set here $srcdir/$topic

# Compiles C from this folder, and returns the result's path.
proc compile {source compiler args} {
    set result $::scratch_dir/compiled-[incr ::compiled_count]
    output_of {*}$compiler -x c -c -fno-stack-protector {*}$args $::here/$source -o $result
    return $result
}

proc compile_stack_maps {} {
    output_of llc -O2 -filetype=obj $::here/maps.ll -o $::scratch_dir/maps.o
    return $::scratch_dir/maps.o
}
