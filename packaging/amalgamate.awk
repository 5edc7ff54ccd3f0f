# Usage: awk -f amalgamate.awk -v part=header|source -v version=VERSION FILE...
# Prints the files as one, each of the project's headers in the place of its first #include.
# It reads C as clang-format lays it out: only what is at file scope starts in the first column.

function read_failed(path) {
    print "amalgamate.awk: cannot read " path > "/dev/stderr"
    exit 1
}

function print_banner(    line, result) {
    print "/* jitsym " version ", the core library as one " part " file. `make amalgamation` wrote it."
    print " *"
    while ((result = (getline line < "LICENSE")) > 0)
        print (line == "" ? " *" : " * " line)
    if (result < 0)
        read_failed("LICENSE")
    print " */"
}

# Each compiler has a pragma of its own for that. GCC's further options make it save and restore
# fewer registers, each of which costs code and unwind rules.
function print_for_size(for_clang, for_gcc) {
    print "\n/* The minimal build is optimised for size. */"
    print "#if !JSYM_WITH_EXTRAS && defined __OPTIMIZE__\n#ifdef __clang__"
    print "#pragma clang attribute " for_clang "\n#else\n#pragma GCC " for_gcc "\n#endif\n#endif"
}

# The jsym_ function or variable that the line starts to declare, unless that is static already.
# One with a visibility of its own stays as it is: assembly code needs its name, which link-time
# optimisation may change in a static.
function shared_name(line) {
    if (line !~ /^[A-Za-z_]/ || line ~ /^(static|typedef) / || line ~ /visibility\(/)
        return ""
    gsub(/(struct|union|enum) jsym_[a-z0-9_]+/, "type", line)
    gsub(/__attribute__\(\(.*\)\) |_Alignas\([^)]*\)/, "", line)
    sub(/\(\*/, "", line)
    sub(/[ ]*[[(),;={].*/, "", line)
    return match(line, /jsym_[a-z0-9_]+$/) ? substr(line, RSTART) : ""
}

# What the library's headers declare becomes static, there and where it is defined.
function with_linkage(line, path,    name) {
    if (part == "header")
        return line
    if (path ~ /\.h$/ && sub(/^static inline/, "inline", line))
        return "JSYM_INTERNAL " line
    name = shared_name(line)
    if (name != "" && path ~ /\.h$/)
        internal[name] = 1
    if (!(name in internal))
        return line
    sub(/^extern /, "", line)
    return "JSYM_INTERNAL " line
}

function read_switches(path,    line, result, words, count, i) {
    while ((result = (getline line < path)) > 0) {
        count = line ~ /^#/ ? 0 : split(line, words)
        for (i = 2; i <= count; i++)
            conditions[words[1]] = conditions[words[1]] (i > 2 ? " || " : "") "JITSYM_WITH_" words[i]
    }
    if (result < 0)
        read_failed(path)
}

# The core includes an output's own header in any case.
function condition_of(path,    start, longest) {
    for (start in conditions)
        if (index(path, start) == 1 && length(start) > length(longest))
            longest = start
    return longest == "" || path ~ /\/output\.h$/ ? "" : conditions[longest]
}

# A header is printed only once, so it must stand outside the #if of a file that may be left out.
function print_headers_of(path,    line, words) {
    while ((getline line < path) > 0)
        if (line ~ /^#include "/ && split(line, words, "\""))
            print_file(words[2])
    close(path)
}

function print_file(path,    line, result, words, macros, held, condition) {
    if (path in printed)
        return
    printed[path] = 1
    condition = condition_of(path)
    if (condition != "")
        print_headers_of(path)
    print "\n/* ---- " path " ---- */\n"
    if (condition != "")
        print "#if " condition
    while ((result = (getline line < path)) > 0) {
        split(line, words, /[ "<>(]+/)
        if (line ~ /^#include <jitsym[.\/]/) {
            if (part == "header")
                print_file("include/" words[2])
        } else if (line ~ /^#include "/) {
            print_file(words[2])
        } else if (line ~ /^[A-Za-z_][A-Za-z0-9_ ]*\**$/) {
            held = line "\n" # a return type on a line of its own
        } else {
            if (words[1] == "#define" && path ~ /\.c$/)
                macros = macros "#undef " words[2] "\n"
            print with_linkage(held line, path)
            held = ""
        }
    }
    if (result < 0)
        read_failed(path)
    close(path)
    printf "%s", macros
    if (condition != "")
        print "#endif"
}

BEGIN {
    print_banner()
    if (part == "source") {
        print "\n#ifndef _GNU_SOURCE\n#define _GNU_SOURCE\n#endif"
        print "\n/* With a static JITSYM_API, GCC warns of the calls that are left out, at the end of the file. */"
        print "#ifdef JITSYM_API\n#pragma GCC diagnostic ignored \"-Wunused-function\"\n#endif"
        print "\n/* GCC 12 warns where strnlen's limit is past the end of a caller's short string. */"
        print "#pragma GCC diagnostic push"
        print "#if __GNUC__ >= 11\n#pragma GCC diagnostic ignored \"-Wstringop-overread\"\n#endif"
        print "\n#include \"jitsym.h\""
        print "\n/* Some of what the library shares with the GDB reader is unused here. */"
        print "#define JSYM_INTERNAL static __attribute__((unused))"
        read_switches("packaging/switches.txt")
        print_file("registrar/support/switches.h")
        print_for_size("push (__attribute__((minsize)), apply_to = function)",
                       "push_options\n#pragma GCC optimize(\"Os\", " \
                       "\"no-optimize-sibling-calls\", \"no-shrink-wrap\", " \
                       "\"no-move-loop-invariants\", \"no-tree-loop-im\")")
    }
    for (i = 1; i < ARGC; i++)
        print_file(ARGV[i])
    if (part == "source") {
        print_for_size("pop", "pop_options")
        print "\n#pragma GCC diagnostic pop"
    }
}
