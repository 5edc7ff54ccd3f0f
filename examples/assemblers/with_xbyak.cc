// Backtraces and exceptions through code from Xbyak. The lines for jitsym are marked.
#include <cstdio>
#include <stdexcept>
#include <xbyak/xbyak_util.h>

#include <jitsym/infer.h> // jitsym

extern "C" long checked(long value)
{
    if (value < 0)
        throw std::range_error("negative");
    return value;
}

// apply(operation, x) is checked(x + 1), checked(x * 2) or checked(-x), plus x.
struct Apply : Xbyak::CodeGenerator {
    Apply()
    {
        Xbyak::Label table, increment, twice, negate, done;
        Xbyak::util::StackFrame frame(this, 2, 9, 24);

        mov(rbx, frame.p[1]);
        mov(rax, table);
        jmp(ptr[rax + frame.p[0] * 8]);
        align(8);
        L(table);
        putL(increment);
        putL(twice);
        putL(negate);
        L(increment);
        lea(rdi, ptr[rbx + 1]);
        jmp(done);
        L(twice);
        lea(rdi, ptr[rbx + rbx]);
        jmp(done);
        L(negate);
        mov(rdi, rbx);
        neg(rdi);
        L(done);
        mov(rax, reinterpret_cast<size_t>(checked));
        push(rdi); // the stack moves after the prologue too, where no debugger's guess follows it
        push(rbx);
        call(rax);
        pop(rcx);
        pop(rdi);
        add(rax, rcx);
    }
};

int main()
{
    Apply code;
    code.ready();

    jitsym_configure("gdb,unwind");                         // jitsym: `unwind` is for exceptions
    jitsym_builder *b = jitsym_begin("generated");          // jitsym
    jitsym_infer_unwind(b, code.getCode(), code.getSize()); // jitsym
    if (jitsym_commit(b, code.getCode(), code.getSize()))   // jitsym
        return 1;

    auto apply = code.getCode<long (*)(long, long)>();
    try {
        for (long operation = 0; operation < 3; operation++)
            std::printf("%ld\n", apply(operation, 5));
    } catch (const std::range_error &error) {
        std::printf("caught: %s\n", error.what());
    }
    return jitsym_remove(code.getCode());
}
