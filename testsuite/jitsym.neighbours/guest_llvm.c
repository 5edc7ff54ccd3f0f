/* A guest that compiles with libLLVM's MCJIT, which registers each module with the debugger. */
#include "testsuite/jitsym.neighbours/guest.h"

#include <llvm-c/Core.h>
#include <llvm-c/ExecutionEngine.h>
#include <llvm-c/Target.h>

static LLVMExecutionEngineRef create_engine(const char *name, jit_function *callee)
{
    LLVMModuleRef module = LLVMModuleCreateWithName(name);
    LLVMTypeRef word = LLVMInt64Type();
    LLVMTypeRef type = LLVMFunctionType(word, &word, 1, false);
    LLVMValueRef function = LLVMAddFunction(module, name, type);
    LLVMValueRef argument = LLVMGetParam(function, 0);
    LLVMValueRef target =
        LLVMConstIntToPtr(LLVMConstInt(word, (uintptr_t)callee, false), LLVMPointerType(type, 0));
    LLVMBuilderRef builder = LLVMCreateBuilder();
    LLVMExecutionEngineRef engine;
    char *error = "";

    LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlock(function, "entry"));
    LLVMBuildRet(builder, LLVMBuildCall2(builder, type, target, &argument, 1, "result"));
    LLVMDisposeBuilder(builder);
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
    bool failed = LLVMCreateJITCompilerForModule(&engine, module, 0, &error);
    insist(!failed, error);
    insist(LLVMGetFunctionAddress(engine, name), "LLVM compiles");
    return engine;
}

static jit_function *compile(const char *name, jit_function *callee)
{
    static LLVMExecutionEngineRef engine;

    engine = create_engine(name, callee);
    return (jit_function *)LLVMGetFunctionAddress(engine, name);
}

static long unused(long x)
{
    return x;
}

static void churn(void)
{
    LLVMDisposeExecutionEngine(create_engine("passing", unused));
}

GUEST llvm_guest = {compile, churn, NULL, NULL, NULL};
