/* orc_modules lines-only|llvm COUNT CAP_SECONDS
 *
 * Compiles COUNT modules of one function each, with line tables, and calls the last. It prints how
 * many it got through and the time that the listener and a debugger's stop in that call added. It
 * gives up once that time passes the cap. */
#include "examples/orc_jit.h"

#include <jitsym/llvm.h>

#include <chrono>
#include <cstring>

static const char module_text[] = R"(
define i32 @function_%ld() !dbg !3 { ret i32 1, !dbg !5 }
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "%s.src", directory: "/bench")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "function_%ld", file: !1, line: 1, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!4 = !DISubroutineType(types: !{})
!5 = !DILocation(line: 2, scope: !3)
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
    if (argc != 4)
        die("usage: orc_modules lines-only|llvm COUNT CAP_SECONDS");
    long count = std::strtol(argv[2], nullptr, 10);
    double cap = std::strtod(argv[3], nullptr);
    jitsym::LLVMListener ours(JITSYM_OBJECT_LINES_ONLY);
    TimedListener listener;
    long done = 0;

    listener.inner = std::strcmp(argv[1], "llvm") == 0
                         ? llvm::JITEventListener::createGDBRegistrationListener()
                         : &ours;
    OrcJit jit(listener);
    for (; done < count && added_seconds < cap; done++) {
        bool is_last = done + 1 == count;
        char text[sizeof module_text + 64];
        char name[32];
        int size =
            std::snprintf(text, sizeof text, module_text, done, is_last ? "last" : "other", done);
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
