#include "inject/allocators/pytorch/model_watcher.hpp"

#include <unistd.h>

#include <algorithm>
#include <map>

#include "inject/allocators/pytorch/model_contents.hpp"

namespace memtally {
namespace {

/// There is one of these. It is never destroyed, since it holds references to Python's objects.
struct ModelWatcher {
  struct Watch {
    PythonObject weak_reference;
    std::uintptr_t module = 0;
  };

  const std::uint32_t main_thread = static_cast<std::uint32_t>(getpid());
  /// The code object of Module._wrapped_call_impl, or 0 while it is not known.
  std::atomic<std::uintptr_t> call_code{0};
  /// Whether a callback is on its way. This stays true for a PyTorch that cannot be watched.
  std::atomic<bool> is_waiting{false};
  /// The path of each known module, by the module's address. A module's entry ends with its life.
  LookupTable paths;

  // These are guarded by the GIL.
  PythonObject module_class;
  PythonObject kept_code;
  PythonObject death_callback;
  std::map<std::uintptr_t, Watch> watches;  ///< By the address of the weak reference.
  std::map<std::string, unsigned> models_by_class;
};

ModelWatcher& model_watcher() {
  static auto* const watcher = new ModelWatcher;
  return *watcher;
}

void* on_module_death(void* /*self*/, void* weak_reference) {
  ModelWatcher& watcher = model_watcher();
  if (const auto watch = watcher.watches.extract(address_of(weak_reference)))
    watcher.paths.erase({watch.mapped().module});
  return PythonObject::none();
}

bool find_module_call(ModelWatcher& watcher) {
  static PythonMethod<void*> method{"memtally_module_died", on_module_death, takes_one_argument};
  watcher.death_callback = PythonObject::function(method);
  watcher.module_class = PythonObject::imported("torch.nn.modules.module").own_attribute("Module");
  PythonObject code = watcher.module_class.attribute("_wrapped_call_impl").attribute("__code__");
  // The three arguments must be plain local variables, as in `def _wrapped_call_impl(self, *args, **kwargs)`.
  const std::vector<PythonObject> names = code.attribute("co_varnames").elements();
  if (names.size() < 3 || names[0].text() != "self" || names[1].text() != "args" ||
      names[2].text() != "kwargs" || !code.attribute("co_cellvars").elements().empty())
    return false;
  watcher.call_code = code.address();
  watcher.kept_code = std::move(code);
  return true;
}

/// A module without weights, such as a loss, may be made anew in every step. So only models with weights are
/// numbered.
std::string name_for_model(ModelWatcher& watcher, const ModelContents& contents) {
  const bool has_weights = std::ranges::any_of(contents.tensors, [](const ModelContents::Tensor& tensor) {
    return tensor.kind == TensorKind::trainable_parameter || tensor.kind == TensorKind::frozen_parameter;
  });
  const unsigned number = has_weights ? ++watcher.models_by_class[contents.class_name] : 1;
  return contents.class_name + (number > 1 ? "#" + std::to_string(number) : "");
}

/// Returns the contents of the model that the thread is running, or nothing if it runs none that is unknown.
/// A method such as Lightning's training_step calls submodules without a call of the model itself. So the
/// model is the outermost module that has a method running, and contains the outermost module that was
/// called.
std::optional<ModelContents> running_model(const ModelWatcher& watcher, const PythonFrames& frames) {
  std::array<PythonObject, 3> outermost_call;
  std::vector<PythonObject> owners;
  frames.for_each_call(0, [&](const PythonFrames::Call& call) {
    if (call.code == watcher.call_code) {
      for (std::size_t i = 0; i < outermost_call.size(); ++i)
        outermost_call[i] = PythonObject::at(call.argument(i));
      owners.clear();
    } else if (PythonObject::at(call.code).attribute("co_argcount").number() != 0) {
      PythonObject self = PythonObject::at(call.argument(0));
      if (self.is_instance_of(watcher.module_class)) owners.push_back(std::move(self));
    }
    return true;
  });
  const auto& [called, arguments, keywords] = outermost_call;
  if (!called || watcher.paths.find({called.address()})) return std::nullopt;
  for (auto owner = owners.rbegin(); owner != owners.rend(); ++owner) {
    // A known owner would be gone through again for each module that it makes on the spot, such as a loss.
    if (watcher.paths.find({owner->address()})) continue;
    ModelContents contents = contents_of_model(*owner, arguments, keywords);
    const auto address_of_module = [](const ModelContents::Module& module) {
      return module.object.address();
    };
    if (std::ranges::count(contents.modules, called.address(), address_of_module) != 0) return contents;
  }
  return contents_of_model(called, arguments, keywords);
}

/// Returns false if the model could not be watched, so that trying again would be of no use.
bool describe_model(ModelWatcher& watcher, const ModelContents& contents) {
  if (contents.modules.empty()) return false;
  for (const ModelContents::Module& module : contents.modules) {
    if (watcher.paths.find({module.object.address()})) continue;
    PythonObject reference = module.object.weak_reference(watcher.death_callback);
    if (!reference) return false;
    ModelWatcher::Watch& watch = watcher.watches[reference.address()];
    watch = {std::move(reference), module.object.address()};
  }
  const std::string name = name_for_model(watcher, contents);
  record([&](Recorder& recorder) {
    std::vector<TextId> paths;
    for (const ModelContents::Module& module : contents.modules) {
      paths.push_back(recorder.emitter.intern(name + module.path));
      watcher.paths.set({module.object.address()}, paths.back());
    }
    for (const ModelContents::Tensor& tensor : contents.tensors) {
      recorder.emitter.push(event::ModelTensor{.address = tensor.address,
                                               .bytes = tensor.bytes,
                                               .module = paths[tensor.module],
                                               .name = recorder.emitter.intern(tensor.name),
                                               .kind = tensor.kind});
    }
  });
  return true;
}

/// Python calls this on its main thread, with the GIL. It is not guarded work, because Python's garbage
/// collector may free tensors meanwhile, and those frees must be recorded.
int look_at_models(void* /*unused*/) noexcept {
  Recorder* recorder = Recorder::current;
  if (recorder == nullptr || is_forked_child()) return 0;
  const ProgramThreadGuard guard;
  try {
    ModelWatcher& watcher = model_watcher();
    if (watcher.call_code == 0 && !find_module_call(watcher)) return 0;
    const std::optional<ModelContents> model = running_model(watcher, *recorder->stacks.python());
    if (!model || describe_model(watcher, *model)) watcher.is_waiting = false;
  } catch (const std::exception& error) {
    recorder->emitter.stop(error.what());
  }
  return 0;
}

}  // namespace

TextId running_module(Recorder& recorder) {
  const PythonFrames* frames = recorder.stacks.python();
  if (frames == nullptr) return 0;
  ModelWatcher& watcher = model_watcher();
  struct {
    std::optional<std::uint64_t> path;
    bool is_in_module = false;
  } found;
  const std::uintptr_t code = watcher.call_code.load(std::memory_order_acquire);
  if (code != 0) {
    frames->for_each_call(code, [&](const PythonFrames::Call& call) {
      found = {watcher.paths.find({call.argument(0)}), true};
      return !found.path;
    });
  }
  if (found.path) return static_cast<TextId>(*found.path);
  if ((code == 0 || found.is_in_module) && thread_id() == watcher.main_thread && PythonFrames::is_running() &&
      !watcher.is_waiting.exchange(true)) {
    if (!PythonObject::call_soon(look_at_models)) watcher.is_waiting = false;
  }
  return 0;
}

}  // namespace memtally
