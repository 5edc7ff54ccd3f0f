# What the tests of the jitsym command share.

set command $build_dir/jitsym

# Where runtime.c has its code.
set outer 0x200000000
set inner 0x200000040
set obscure 0x200000080
set fatal 0x2000000c0
set calling_code [binary decode hex 556a016a016a016a0131ed4889f84889f7ffd04883c4205dc3]
set map_text "200000000 19 outer\n200000040 19 inner\n"

proc append_file {path bytes} {
    set channel [open $path ab]
    puts -nonewline $channel $bytes
    close $channel
}

# GDB for `jitsym gdb`, with none of the machine's settings.
proc quiet_gdb {} {
    set path $::scratch_dir/quiet-gdb
    if {![file exists $path]} {
        write_file $path "#!/bin/sh\nexec $::env(GDB) -nx -batch -iex 'set debuginfod enabled off'\
            -iex 'set debug-file-directory' -iex 'set auto-load python-scripts off' \"\$@\"\n"
        file attributes $path -permissions +x
    }
    return $path
}

proc jitsym_gdb {args} {
    list JITSYM_GDB=[quiet_gdb] $::command gdb {*}$args
}

proc each_with_ex {args} {
    concat {*}[lmap line $args {list -ex $line}]
}

# Jitdumps ------------------------------------------------------------------------------------------

proc dump_header {{padding 0} {machine 62} {version 1}} {
    binary format a4iiiiiww DTiJ $version 40 $machine $padding 1 0 0
}

proc dump_record {kind body} {
    binary format iiwa* $kind [expr {16 + [string length $body]}] 0 $body
}

proc dump_load {name address {code ""}} {
    set code [expr {$code eq "" ? $::calling_code : $code}]
    dump_record 0 [binary format iiwwwwa*xa* 1 1 $address $address [string length $code] \
                       [incr ::dump_index] $name $code]
}

proc dump_move {from to} {
    dump_record 1 [binary format iiwwwww 1 1 $to $from $to 25 0]
}

# `rows` has an offset, a line and a file for each.
proc dump_lines {address rows} {
    set body [binary format ww $address [expr {[llength $rows] / 3}]]
    foreach {offset line file} $rows {
        append body [binary format wiia*x [expr {$address + $offset}] $line 0 $file]
    }
    dump_record 2 $body
}
