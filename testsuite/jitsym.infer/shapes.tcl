# Checks what the program $shapes infers from a function for $machine. After a `|` comes what must
# hold at the start of that line: a gap, or the CFA and the registers that are saved (@), held (=) or
# lost, by DWARF number.
proc shape {name text} {
    set source [expr {$::machine eq "x86_64" ? ".intel_syntax noprefix\n" : ""}]
    append source "start: .set outside, start + 0x10000\n"
    set expected {}
    foreach line [split $text \n] {
        lassign [split $line |] code rules
        if {$rules ne ""} {
            append source "point[llength $expected]: "
            lappend expected [string trim $rules]
        }
        append source $code\n
    }
    set base $::scratch_dir/shape
    write_file $base.s $source
    exec $::machine-linux-gnu-as $base.s -o $base.o
    exec $::machine-linux-gnu-objcopy -O binary -j .text $base.o $base.bin
    set points [exec $::shapes $::machine $base.bin]
    set actual {}
    foreach {- address} [regexp -all -inline -line {^(\w+) t point} \
                             [exec $::machine-linux-gnu-nm -n $base.o]] {
        foreach {- offset rules} [regexp -all -inline -line {^(\d+) (.*)} $points] {
            if {$offset <= [scan $address %x]} {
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
