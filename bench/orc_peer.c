/* LLVM's ORC JIT as a peer: orc-peer listen|quiet COUNT
 *
 * Compiles COUNT modules of one function each, with or without LLVM's own GDB listener, and calls
 * the last. It prints its result as bench/workload.c does. */
#include <llvm-c/Core.h>
#include <llvm-c/ExecutionEngine.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/OrcEE.h>
#include <llvm-c/Target.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static void check(LLVMErrorRef error)
{
    if (error) {
        fprintf(stderr, "orc-peer: %s\n", LLVMGetErrorMessage(error));
        exit(1);
    }
}

static LLVMOrcObjectLayerRef create_layer(void *mode, LLVMOrcExecutionSessionRef session,
                                          const char *triple)
{
    LLVMOrcObjectLayerRef layer =
        LLVMOrcCreateRTDyldObjectLinkingLayerWithSectionMemoryManager(session);

    (void)triple;
    if (strcmp(mode, "listen") == 0)
        LLVMOrcRTDyldObjectLinkingLayerRegisterJITEventListener(
            layer, LLVMCreateGDBRegistrationListener());
    return layer;
}

static LLVMOrcJITTargetAddress compile(LLVMOrcLLJITRef jit, const char *name)
{
    LLVMOrcThreadSafeContextRef shared = LLVMOrcCreateNewThreadSafeContext();
    LLVMContextRef context = LLVMOrcThreadSafeContextGetContext(shared);
    LLVMModuleRef module = LLVMModuleCreateWithNameInContext(name, context);
    LLVMValueRef function =
        LLVMAddFunction(module, name, LLVMFunctionType(LLVMVoidTypeInContext(context), NULL, 0, 0));
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(context);
    LLVMOrcJITTargetAddress address;

    LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlockInContext(context, function, "entry"));
    LLVMBuildRetVoid(builder);
    LLVMDisposeBuilder(builder);
    check(LLVMOrcLLJITAddLLVMIRModule(jit, LLVMOrcLLJITGetMainJITDylib(jit),
                                      LLVMOrcCreateNewThreadSafeModule(module, shared)));
    LLVMOrcDisposeThreadSafeContext(shared);
    check(LLVMOrcLLJITLookup(jit, &address, name));
    return address;
}

int main(int argc, char **argv)
{
    long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    LLVMOrcJITTargetAddress last = 0;
    LLVMOrcLLJITRef jit;
    struct timespec start;
    struct timespec end;

    if (count < 1) {
        fputs("usage: orc-peer listen|quiet COUNT\n", stderr);
        return 2;
    }
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
    LLVMOrcLLJITBuilderRef builder = LLVMOrcCreateLLJITBuilder();
    LLVMOrcLLJITBuilderSetObjectLinkingLayerCreator(builder, create_layer, argv[1]);
    check(LLVMOrcCreateLLJIT(&jit, builder));

    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "function_%07ld", i);
        last = compile(jit, name);
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("measured ns %f\n",
           ((double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec)) /
               (double)count);
    fflush(stdout);
    ((void (*)(void))last)();
    _Exit(0); /* without the teardown, which would unregister every module */
}
