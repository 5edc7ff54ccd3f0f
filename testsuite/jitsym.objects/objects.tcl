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

proc compile_cxx {source compiler args} {
    compile $source $compiler -x c++ -fPIC {*}$args
}

# Debugs the ORC example `$orc`. The system's debug files would take most of the time.
proc debug_orc {args} {
    debug $::orc {*}$args
    gdb "set debug-file-directory"
}

# Runs catches.src in the ORC example `orc`, with and without the "unwind" output.
proc check_catching {orc object linkers} {
    set caught {^cleaned up\nentry returned 42\n}
    foreach linker $linkers {
        with_prefix $linker {
            set command [list $orc {*}$linker $object]
            check_program "the JIT's own frame data" [list JITSYM=unwind {*}$command] $caught
            check_program "ours alone" [list JITSYM=unwind {*}$command --no-eh-frames] $caught
            check_match "control: neither" [run_program JITSYM=gdb {*}$command --no-eh-frames] terminat
        }
    }
}
