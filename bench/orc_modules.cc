/* orc_modules lines-only|llvm COUNT CAP_SECONDS VARIABLES
 *
 * Compiles COUNT modules of one function each, with line tables and with 0 or 1 VARIABLES, and
 * calls the last. It prints how many it got through and the time that the listener and a debugger's
 * stop in that call added. It gives up once that time passes the cap. */
#include "examples/orc_jit.h"

#include <jitsym/llvm.h>

#include <chrono>
#include <cstring>

static const char module_text[] = R"(
define i32 @function_%ld() !dbg !3 { ret i32 1, !dbg !5 }
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, emissionKind: FullDebug, globals: !6)
!1 = !DIFile(filename: "%s.src", directory: "/bench")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "function_%ld", file: !1, line: 1, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!4 = !DISubroutineType(types: !{})
!5 = !DILocation(line: 2, scope: !3)
)";

static const char variable_text[] = R"(
@variable_%ld = global i32 7, !dbg !7
!6 = !{!7}
!7 = !DIGlobalVariableExpression(var: !8, expr: !DIExpression())
!8 = distinct !DIGlobalVariable(name: "variable_%ld", scope: !0, file: !1, line: 1, type: !9, isDefinition: true)
!9 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
)";

static double added_seconds;

template <typename Action> static void timed(Action action)
{
    auto start = std::chrono::steady_clock::now();
    action();
    added_seconds +=
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

struct TimedListener : llvm::JITEventListener {
    llvm::JITEventListener *inner;

    void notifyObjectLoaded(ObjectKey key, const llvm::object::ObjectFile &object,
                            const llvm::RuntimeDyld::LoadedObjectInfo &loaded) override
    {
        timed([&] { inner->notifyObjectLoaded(key, object, loaded); });
    }
};

int main(int argc, char **argv)
{
    if (argc != 5)
        die("usage: orc_modules lines-only|llvm COUNT CAP_SECONDS VARIABLES");
    long count = std::strtol(argv[2], nullptr, 10);
    double cap = std::strtod(argv[3], nullptr);
    bool has_variables = std::strcmp(argv[4], "1") == 0;
    jitsym::LLVMListener ours(JITSYM_OBJECT_LINES_ONLY);
    TimedListener listener;
    long done = 0;

    listener.inner = std::strcmp(argv[1], "llvm") == 0
                         ? llvm::JITEventListener::createGDBRegistrationListener()
                         : &ours;
    OrcJit jit(listener);
    for (; done < count && added_seconds < cap; done++) {
        bool is_last = done + 1 == count;
        char text[sizeof module_text + sizeof variable_text + 128];
        char name[32];
        int size =
            std::snprintf(text, sizeof text, module_text, done, is_last ? "last" : "other", done);
        size += std::snprintf(text + size, sizeof text - static_cast<size_t>(size),
                              has_variables ? variable_text : "!6 = !{}", done, done);
        std::snprintf(name, sizeof name, "function_%ld", done);
        jit.add(llvm::MemoryBuffer::getMemBufferCopy({text, static_cast<size_t>(size)}, name));
        OrcJit::Function *function = jit.find(name);
        if (is_last)
            timed(function);
    }
    if (ours.status() != JITSYM_OK)
        die(jitsym_strerror(ours.status()));
    std::printf("measured %ld %f\n", done, added_seconds);
    std::fflush(stdout);
    std::_Exit(0); /* without the teardown, which would unregister every module */
}
