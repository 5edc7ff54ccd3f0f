/* A small JIT on LLVM's ORC, which runs modules of IR text. It goes by LLVM's C interface, since
 * that changes least between releases. */
#ifndef ORC_JIT_H
#define ORC_JIT_H

#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/OrcEE.h>
#include <llvm-c/Target.h>
#include <llvm/ExecutionEngine/JITEventListener.h>

#include <cstdio>
#include <cstdlib>

[[noreturn]] inline void die(const char *message)
{
    std::fprintf(stderr, "orc: %s\n", message);
    std::exit(1);
}

class OrcJit
{
  public:
    using Function = int();

    explicit OrcJit(llvm::JITEventListener &listener)
    {
        LLVMOrcDefinitionGeneratorRef process_symbols;

        LLVMInitializeNativeTarget();
        LLVMInitializeNativeAsmPrinter();
        LLVMOrcLLJITBuilderRef builder = LLVMOrcCreateLLJITBuilder();
        LLVMOrcLLJITBuilderSetObjectLinkingLayerCreator(builder, createLayer, &listener);
        check(LLVMOrcCreateLLJIT(&jit_, builder));
        check(LLVMOrcCreateDynamicLibrarySearchGeneratorForProcess(&process_symbols, 0, nullptr,
                                                                   nullptr));
        LLVMOrcJITDylibAddGenerator(LLVMOrcLLJITGetMainJITDylib(jit_), process_symbols);
    }

    OrcJit(const OrcJit &) = delete;
    OrcJit &operator=(const OrcJit &) = delete;

    ~OrcJit()
    {
        check(LLVMOrcDisposeLLJIT(jit_));
    }

    /* Takes the buffer over, and returns the module's function of that name. */
    Function *compile(LLVMMemoryBufferRef text, const char *name)
    {
        LLVMOrcThreadSafeContextRef context = LLVMOrcCreateNewThreadSafeContext();
        LLVMOrcJITTargetAddress address;
        LLVMModuleRef module;
        char *message;

        if (LLVMParseIRInContext(LLVMOrcThreadSafeContextGetContext(context), text, &module,
                                 &message))
            die(message);
        check(LLVMOrcLLJITAddLLVMIRModule(jit_, LLVMOrcLLJITGetMainJITDylib(jit_),
                                          LLVMOrcCreateNewThreadSafeModule(module, context)));
        LLVMOrcDisposeThreadSafeContext(context);
        check(LLVMOrcLLJITLookup(jit_, &address, name));
        return reinterpret_cast<Function *>(address);
    }

  private:
    static void check(LLVMErrorRef error)
    {
        if (error)
            die(LLVMGetErrorMessage(error));
    }

    static LLVMOrcObjectLayerRef createLayer(void *listener, LLVMOrcExecutionSessionRef session,
                                             const char *)
    {
        LLVMOrcObjectLayerRef layer =
            LLVMOrcCreateRTDyldObjectLinkingLayerWithSectionMemoryManager(session);

        LLVMOrcRTDyldObjectLinkingLayerRegisterJITEventListener(
            layer, llvm::wrap(static_cast<llvm::JITEventListener *>(listener)));
        return layer;
    }

    LLVMOrcLLJITRef jit_;
};

#endif
