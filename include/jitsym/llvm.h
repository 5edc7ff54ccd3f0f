/* Plugs jitsym into LLVM's JITs. C++ only; link with libjitsym-object.
 *
 *     static jitsym::LLVMListener listener;
 *     layer->registerJITEventListener(listener);      ORC's RTDyldObjectLinkingLayer
 *
 * Use it in place of LLVM's own GDB listener. It must outlive the layer, and any number of threads
 * and layers may share it. */
#ifndef JITSYM_LLVM_H
#define JITSYM_LLVM_H

#include <jitsym/object.h>
#include <llvm/ExecutionEngine/JITEventListener.h>
#include <llvm/Object/ObjectFile.h>

#include <atomic>
#include <mutex>
#include <unordered_map>

namespace jitsym
{

class LLVMListener : public llvm::JITEventListener
{
  public:
    /* `flags` is 0 or JITSYM_OBJECT_LINES_ONLY. */
    explicit LLVMListener(unsigned flags = 0) : flags_(flags)
    {
    }

    /* LLVM gives a listener no way to fail, so the latest failure is kept here. */
    jitsym_status status() const
    {
        return status_;
    }

    void notifyObjectLoaded(ObjectKey key, const llvm::object::ObjectFile &object,
                            const llvm::RuntimeDyld::LoadedObjectInfo &loaded) override
    {
        /* A copy with the load addresses in its section headers. */
        auto placed = loaded.getObjectForDebug(object);
        llvm::StringRef image = placed.getBinary() ? placed.getBinary()->getData() : "";
        jitsym_object_options options = {};
        jitsym_group_id id = 0;

        options.struct_size = sizeof options;
        options.flags = flags_;
        jitsym_status status = jitsym_add_object_with(image.data(), image.size(), &options, &id);
        if (status != JITSYM_OK)
            status_ = status;
        std::lock_guard<std::mutex> guard(mutex_);
        if (id)
            ids_.emplace(key, id);
    }

    void notifyFreeingObject(ObjectKey key) override
    {
        std::lock_guard<std::mutex> guard(mutex_);
        auto found = ids_.equal_range(key);

        for (auto entry = found.first; entry != found.second; ++entry)
            jitsym_remove_object(entry->second);
        ids_.erase(key);
    }

  private:
    const unsigned flags_;
    std::atomic<jitsym_status> status_{JITSYM_OK};
    std::mutex mutex_;
    std::unordered_multimap<ObjectKey, jitsym_group_id> ids_;
};

} // namespace jitsym

#endif
