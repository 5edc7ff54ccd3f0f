/* jitsym in a JIT built on LLVM: orc [OPTION]... FILE...
 *
 * Links the files, which hold IR or are objects, and prints what their `int entry(void)` returns.
 *
 *     --jitlink         link with JITLink, and not with RuntimeDyld
 *     --lines-only      give debuggers no parameters or local variables
 *     --no-eh-frames    register no frame data, so that exceptions need JITSYM=unwind
 *     --llvm-listener   for comparison: RuntimeDyld with LLVM's own GDB listener, and no jitsym
 *
 * It needs llvm-dev, or LLVM_CONFIG. To try it:
 *
 *     make orc-example
 *     clang -g -S -emit-llvm -x c testsuite/jitsym.objects/module.src -o build/module.ll
 *     gdb -ex 'set breakpoint pending on' -ex 'break inner' -ex run \
 *         --args build/examples/orc build/module.ll */
#include "orc_jit.h"

#include <jitsym/jitlink.h>
#include <jitsym/llvm.h>
#include <jitsym/stats.h>

#include <algorithm>
#include <string>
#include <vector>

using Words = std::vector<std::string>;

static bool take_option(Words &words, const char *option)
{
    auto found = std::find(words.begin(), words.end(), option);

    if (found == words.end())
        return false;
    words.erase(found);
    return true;
}

static void add_file(OrcJit &jit, const std::string &path)
{
    auto file = llvm::MemoryBuffer::getFile(path);

    if (!file)
        die((path + ": " + file.getError().message()).c_str());
    jit.add(std::move(*file));
}

int main(int argc, char **argv)
{
    Words words(argv + 1, argv + argc);
    unsigned flags = take_option(words, "--lines-only") ? JITSYM_OBJECT_LINES_ONLY : 0;
    bool eh_frames = !take_option(words, "--no-eh-frames");
    bool jitlink = take_option(words, "--jitlink");
    bool llvm_listener = !jitlink && take_option(words, "--llvm-listener");

    if (words.empty())
        die("usage: orc [--jitlink | --llvm-listener] [--lines-only] [--no-eh-frames] FILE...");

    jitsym::LLVMListener listener(flags);
    jitsym::JITLinkPlugin *plugin = jitlink ? new jitsym::JITLinkPlugin(flags) : nullptr;
    {
        OrcJit jit =
            jitlink ? OrcJit(std::unique_ptr<OrcJit::Plugin>(plugin), eh_frames)
            : llvm_listener
                ? OrcJit(*llvm::JITEventListener::createGDBRegistrationListener(), eh_frames)
                : OrcJit(listener, eh_frames);
        for (const std::string &path : words)
            add_file(jit, path);
        OrcJit::Function *entry = jit.find("entry");
        if (jitsym_status status = jitlink ? plugin->status() : listener.status())
            die(jitsym_strerror(status));
        std::printf("entry returned %d\n", entry());
    }

    jitsym_stats stats = {};
    stats.struct_size = sizeof stats;
    jitsym_get_stats(&stats);
    std::printf("%llu functions were registered, and %llu are left\n",
                static_cast<unsigned long long>(stats.total_functions),
                static_cast<unsigned long long>(stats.live_functions));
}
