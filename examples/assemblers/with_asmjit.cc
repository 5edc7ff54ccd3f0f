// Backtraces, source lines and exceptions through code from asmjit's compiler, which chooses the
// registers and the frame by itself. The lines for jitsym are marked.
#include <asmjit/x86.h>
#include <cstdio>
#include <stdexcept>
#include <vector>

#include <jitsym/infer.h> // jitsym

using namespace asmjit;

extern "C" long checked(long value)
{
    if (value < 0)
        throw std::range_error("negative");
    return value;
}

// The generated code's source is this file: each step is at the line that emits it.
struct Step {
    Label start;
    uint32_t line;
};

// sum(from, count) adds checked(from), checked(from - 1) and so on.
static std::vector<Step> emit_sum(x86::Compiler &cc)
{
    std::vector<Step> steps;
    auto step = [&](uint32_t line) {
        steps.push_back({cc.newLabel(), line});
        cc.bind(steps.back().start);
    };
    x86::Gp from = cc.newInt64(), count = cc.newInt64(), sum = cc.newInt64(), term = cc.newInt64();
    Label again = cc.newLabel(), not_empty = cc.newLabel();
    InvokeNode *call;

    step(__LINE__); // an empty sum needs no frame, which hides the prologue from a debugger's guess
    cc.test(x86::rsi, x86::rsi);
    cc.jnz(not_empty);
    cc.xor_(x86::eax, x86::eax);
    cc.emit(x86::Inst::kIdRet);
    cc.bind(not_empty);

    FuncNode *function = cc.addFunc(FuncSignatureT<long, long, long>());
    function->setArg(0, from);
    function->setArg(1, count);
    steps.push_back({function->label(), __LINE__});
    cc.xor_(sum, sum);
    cc.bind(again);
    step(__LINE__); // the call
    cc.invoke(&call, imm(checked), FuncSignatureT<long, long>());
    call->setArg(0, from);
    call->setRet(0, term);
    step(__LINE__);
    cc.add(sum, term);
    cc.dec(from);
    cc.dec(count);
    cc.jnz(again);
    cc.ret(sum);
    cc.endFunc();
    return steps;
}

int main()
{
    JitRuntime runtime;
    CodeHolder code;
    code.init(runtime.environment());
    x86::Compiler cc(&code);
    std::vector<Step> steps = emit_sum(cc);
    long (*sum)(long, long);
    if (cc.finalize() || runtime.add(&sum, &code))
        return 1;
    auto start = reinterpret_cast<const void *>(sum);

    jitsym_configure("gdb,unwind");                // jitsym: `unwind` is for exceptions
    jitsym_builder *b = jitsym_begin("generated"); // jitsym
    for (const Step &step : steps)                 // jitsym, if you want lines
        jitsym_line(b, uint32_t(code.labelOffset(step.start)), __FILE__, step.line, 0);
    jitsym_infer_unwind(b, start, code.codeSize()); // jitsym
    if (jitsym_commit(b, start, code.codeSize()))   // jitsym
        return 1;

    try {
        std::printf("%ld\n", sum(5, 2));
        std::printf("%ld\n", sum(0, 2));
    } catch (const std::range_error &error) {
        std::printf("caught: %s\n", error.what());
    }
    return jitsym_remove(start);
}
