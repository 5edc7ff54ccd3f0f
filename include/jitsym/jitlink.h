/* Plugs jitsym into JITLink, the default linker of LLVM's ORC. C++ only; link with
 * libjitsym-object.
 *
 *     layer.addPlugin(std::make_unique<jitsym::JITLinkPlugin>());      ORC's ObjectLinkingLayer
 *
 * Use it in place of LLVM's own debugger support. The layer owns it, and may call it on any thread.
 * The code must run in this process. A link graph that did not come from an object is passed over.
 */
#ifndef JITSYM_JITLINK_H
#define JITSYM_JITLINK_H

#include <jitsym/object.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/ExecutionEngine/JITLink/JITLink.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/Object/ELF.h>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

namespace jitsym
{

class JITLinkPlugin : public llvm::orc::ObjectLinkingLayer::Plugin
{
    using Job = llvm::orc::MaterializationResponsibility;
    using Key = llvm::orc::ResourceKey;

  public:
    /* `flags` is 0 or JITSYM_OBJECT_LINES_ONLY. */
    explicit JITLinkPlugin(unsigned flags = 0) : flags_(flags)
    {
    }

    /* An object that jitsym refuses is linked all the same. The latest failure is kept here. */
    jitsym_status status() const
    {
        return status_;
    }

    void notifyMaterializing(Job &job, llvm::jitlink::LinkGraph &graph,
                             llvm::jitlink::JITLinkContext &, llvm::MemoryBufferRef input) override
    {
        if (!input.getBufferSize())
            return;
        auto object = std::make_shared<Object>(input.getBuffer(), graph);
        std::lock_guard<std::mutex> guard(mutex_);
        linking_[&job] = std::move(object);
    }

    void modifyPassConfig(Job &job, llvm::jitlink::LinkGraph &,
                          llvm::jitlink::PassConfiguration &passes) override
    {
        std::lock_guard<std::mutex> guard(mutex_);
        auto found = linking_.find(&job);

        if (found != linking_.end())
            passes.PostFixupPasses.push_back(
                [object = found->second](llvm::jitlink::LinkGraph &graph) {
                    object->place(graph);
                    return llvm::Error::success();
                });
    }

    /* The code is in place now, and nobody has its address yet. */
    llvm::Error notifyEmitted(Job &job) override
    {
        std::shared_ptr<Object> object = take(job);
        jitsym_object_options options = {};
        jitsym_group_id id = 0;

        if (!object)
            return llvm::Error::success();
        options.struct_size = sizeof options;
        options.flags = flags_;
        jitsym_status status =
            jitsym_add_object_with(object->image.data(), object->image.size(), &options, &id);
        if (status != JITSYM_OK)
            status_ = status;
        if (!id)
            return llvm::Error::success();
        llvm::Error error = job.withResourceKeyDo([&](Key key) {
            std::lock_guard<std::mutex> guard(mutex_);
            ids_[key].push_back(id);
        });
        if (error)
            jitsym_remove_object(id);
        return error;
    }

    llvm::Error notifyFailed(Job &job) override
    {
        take(job);
        return llvm::Error::success();
    }

#if LLVM_VERSION_MAJOR >= 16
    llvm::Error notifyRemovingResources(llvm::orc::JITDylib &, Key key) override
#else
    llvm::Error notifyRemovingResources(Key key) override
#endif
    {
        for (jitsym_group_id id : take(key))
            jitsym_remove_object(id);
        return llvm::Error::success();
    }

#if LLVM_VERSION_MAJOR >= 16
    void notifyTransferringResources(llvm::orc::JITDylib &, Key to, Key from) override
#else
    void notifyTransferringResources(Key to, Key from) override
#endif
    {
        for (jitsym_group_id id : take(from)) {
            std::lock_guard<std::mutex> guard(mutex_);
            ids_[to].push_back(id);
        }
    }

  private:
    /* A copy of an object that is being linked. A new graph has one block for each section. Names
     * do not tell which, as sections can share one, so it goes by where a block's bytes are. */
    class Object
    {
        using Section = llvm::object::ELF64LE::Shdr;

      public:
        std::vector<char> image;

        Object(llvm::StringRef input, llvm::jitlink::LinkGraph &graph)
            : image(input.begin(), input.end())
        {
            auto file = llvm::expectedToOptional(
                llvm::object::ELF64LEFile::create({image.data(), image.size()}));
            if (!file || !file->getHeader().checkMagic() ||
                file->getHeader().getFileClass() != llvm::ELF::ELFCLASS64)
                return; /* the importer says what is wrong */
            auto sections = llvm::expectedToOptional(file->sections());
            std::map<const char *, Section *> by_bytes;
            std::multimap<std::pair<llvm::StringRef, uint64_t>, Section *> zero_filled;

            for (size_t i = 0; sections && i < sections->size(); i++) {
                auto *section = const_cast<Section *>(&(*sections)[i]);
                auto name = llvm::expectedToOptional(file->getSectionName(*section));
                if (!(section->sh_flags & llvm::ELF::SHF_ALLOC) || !section->sh_size || !name)
                    continue;
                if (section->sh_type == llvm::ELF::SHT_NOBITS)
                    zero_filled.insert({{*name, section->sh_size}, section});
                else
                    by_bytes[input.data() + section->sh_offset] = section;
                /* Not loaded, unless its block turns up in the end. */
                section->sh_flags &= ~uint64_t{llvm::ELF::SHF_ALLOC};
            }
            for (llvm::jitlink::Block *block : graph.blocks()) {
                std::pair<llvm::StringRef, uint64_t> key(block->getSection().getName(),
                                                         block->getSize());
                if (!block->isZeroFill())
                    sections_[block] = by_bytes[block->getContent().data()];
                else if (zero_filled.count(key) == 1)
                    sections_[block] = zero_filled.find(key)->second;
            }
        }

        /* By now, the linker has dropped the blocks that nothing needs, and cut .eh_frame up. */
        void place(llvm::jitlink::LinkGraph &graph)
        {
            for (llvm::jitlink::Block *block : graph.blocks()) {
                Section *section = sections_[block];
                if (section && section->sh_size == block->getSize()) {
                    section->sh_flags |= llvm::ELF::SHF_ALLOC;
                    section->sh_addr = block->getAddress().getValue();
                }
            }
        }

      private:
        std::map<const llvm::jitlink::Block *, Section *> sections_;
    };

    std::shared_ptr<Object> take(Job &job)
    {
        std::lock_guard<std::mutex> guard(mutex_);
        std::shared_ptr<Object> object = std::move(linking_[&job]);

        linking_.erase(&job);
        return object;
    }

    std::vector<jitsym_group_id> take(Key key)
    {
        std::lock_guard<std::mutex> guard(mutex_);
        std::vector<jitsym_group_id> ids = std::move(ids_[key]);

        ids_.erase(key);
        return ids;
    }

    const unsigned flags_;
    std::atomic<jitsym_status> status_{JITSYM_OK};
    std::mutex mutex_; /* never held during a call into jitsym or the session */
    std::map<Job *, std::shared_ptr<Object>> linking_;
    std::map<Key, std::vector<jitsym_group_id>> ids_;
};

} // namespace jitsym

#endif
