# Writes the code for $machine to shape.bin, and returns its labels' offsets, in rising order.
proc assemble {text} {
    set base $::scratch_dir/shape
    write_file $base.s [join [list [expr {$::machine eq "x86_64" ? ".intel_syntax noprefix" : ""}] \
                                  "start: .set outside, start + 0x10000" $text ""] \n]
    exec $::machine-linux-gnu-as $base.s -o $base.o
    exec $::machine-linux-gnu-objcopy -O binary -j .text $base.o $base.bin
    set labels {}
    foreach {- address name} [regexp -all -inline -line {^(\w+) t (\w+)$} \
                                  [exec $::machine-linux-gnu-nm -n $base.o]] {
        dict set labels $name [scan $address %x]
    }
    return $labels
}

# Checks what the program $shapes infers from a function for $machine. After a `|` comes what must
# hold at the start of that line: a gap, or the CFA and the registers that are saved (@), held (=) or
# lost, by DWARF number.
proc shape {name text} {
    set expected {}
    foreach line [split $text \n] {
        lassign [split $line |] code rules
        if {$rules ne ""} {
            append source "point[llength $expected]: "
            lappend expected [string trim $rules]
        }
        append source $code\n
    }
    set labels [assemble $source]
    set points [exec $::shapes $::machine $::scratch_dir/shape.bin]
    set actual {}
    foreach address [dict values [dict filter $labels key point*]] {
        foreach {- offset rules} [regexp -all -inline -line {^(\d+) (.*)} $points] {
            if {$offset <= $address} {
                set found $rules
            }
        }
        lappend actual $found
    }
    set offsets [regexp -all -inline -line {^\d+} $points]
    check "$::machine: $name" {$expected ne {} && $actual eq $expected &&
                               $offsets eq [lsort -integer $offsets]} \
        "expected, by rising offset: $expected\nactual: $actual\n$points"
}
