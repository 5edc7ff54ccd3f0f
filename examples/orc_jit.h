/* A small JIT on LLVM's ORC, which runs object files and modules of IR. It builds with LLVM 14 and
 * with 22. */
#ifndef ORC_JIT_H
#define ORC_JIT_H

#include <llvm/Config/llvm-config.h>
#include <llvm/ExecutionEngine/JITEventListener.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/RTDyldObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/SectionMemoryManager.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/TargetSelect.h>
#if LLVM_VERSION_MAJOR >= 20
#include <llvm/ExecutionEngine/Orc/EHFrameRegistrationPlugin.h>
#endif
#if LLVM_VERSION_MAJOR < 21
#include <llvm/ExecutionEngine/JITLink/EHFrameSupport.h>
#endif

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
    using Plugin = llvm::orc::ObjectLinkingLayer::Plugin;

    /* Links with RuntimeDyld. Without `eh_frames`, the JIT tells the unwinder nothing. */
    explicit OrcJit(llvm::JITEventListener &listener, bool eh_frames = true)
    {
        start([&](llvm::orc::ExecutionSession &session) {
            auto layer = std::make_unique<llvm::orc::RTDyldObjectLinkingLayer>(
                session, [=](auto &&...) -> std::unique_ptr<llvm::SectionMemoryManager> {
                    return eh_frames ? std::make_unique<llvm::SectionMemoryManager>()
                                     : std::make_unique<MemoryWithoutEHFrames>();
                });
            /* Or the symbol that a compiler makes for a personality routine is not found. */
            layer->setAutoClaimResponsibilityForObjectSymbols(true);
            layer->registerJITEventListener(listener);
            return layer;
        });
    }

    /* Links with JITLink. */
    explicit OrcJit(std::unique_ptr<Plugin> plugin, bool eh_frames = true)
    {
        start([&](llvm::orc::ExecutionSession &session) {
            auto layer = std::make_unique<llvm::orc::ObjectLinkingLayer>(session);
            if (eh_frames)
                layer->addPlugin(ehFramePlugin(session));
            layer->addPlugin(std::move(plugin));
            return layer;
        });
    }

    void add(std::unique_ptr<llvm::MemoryBuffer> file)
    {
        if (llvm::identify_magic(file->getBuffer()) == llvm::file_magic::elf_relocatable)
            return check_(jit_->addObjectFile(std::move(file)));

        auto context = std::make_unique<llvm::LLVMContext>();
        llvm::SMDiagnostic problem;
        auto module = llvm::parseIR(*file, problem, *context);
        if (!module)
            die(problem.getMessage().str().c_str());
        module->setDataLayout(jit_->getDataLayout()); /* it may be from an older clang */
        check_(jit_->addIRModule({std::move(module), std::move(context)}));
    }

    /* Compiles and links what the function needs. */
    Function *find(const char *name)
    {
#if LLVM_VERSION_MAJOR >= 15
        return check_(jit_->lookup(name)).toPtr<Function *>();
#else
        return reinterpret_cast<Function *>(check_(jit_->lookup(name)).getAddress());
#endif
    }

  private:
    struct MemoryWithoutEHFrames : llvm::SectionMemoryManager {
        void registerEHFrames(uint8_t *, uint64_t, size_t) override
        {
        }
    };

    std::unique_ptr<Plugin> ehFramePlugin(llvm::orc::ExecutionSession &session)
    {
#if LLVM_VERSION_MAJOR >= 21
        return check_(llvm::orc::EHFrameRegistrationPlugin::Create(session));
#else
        return std::make_unique<llvm::orc::EHFrameRegistrationPlugin>(
            session, std::make_unique<llvm::jitlink::InProcessEHFrameRegistrar>());
#endif
    }

    template <typename MakeLayer> void start(MakeLayer make_layer)
    {
        using namespace llvm::orc;

        llvm::InitializeNativeTarget();
        llvm::InitializeNativeTargetAsmPrinter();
        auto machine = check_(JITTargetMachineBuilder::detectHost());
        machine.setRelocationModel(llvm::Reloc::PIC_).setCodeModel(llvm::CodeModel::Small);
        jit_ = check_(LLJITBuilder()
                          .setJITTargetMachineBuilder(std::move(machine))
                          .setPlatformSetUp(setUpInactivePlatform)
                          .setObjectLinkingLayerCreator(
                              [&](ExecutionSession &session,
                                  auto &&...) -> llvm::Expected<std::unique_ptr<ObjectLayer>> {
                                  return make_layer(session);
                              })
                          .create());
        jit_->getMainJITDylib().addGenerator(
            check_(DynamicLibrarySearchGenerator::GetForCurrentProcess(0)));
    }

    llvm::ExitOnError check_{"orc: "};
    std::unique_ptr<llvm::orc::LLJIT> jit_;
};

#endif
