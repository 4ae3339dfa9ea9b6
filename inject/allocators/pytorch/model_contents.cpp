#include "inject/allocators/pytorch/model_contents.hpp"

#include <set>

namespace memtally {
namespace {

/// Reads the addresses of tensors. Meanwhile it turns __torch_function__ off, so that no mode of the
/// program's sees those calls.
class TensorReader {
 public:
  TensorReader() = default;
  TensorReader(const TensorReader&) = delete;
  TensorReader& operator=(const TensorReader&) = delete;
  ~TensorReader() {
    if (guard_is_entered_) guard_.exit_context();
  }

  void add(ModelContents& contents, std::size_t module, const std::string& name, const PythonObject& tensor,
           TensorKind kind) const {
    // A subclass, such as a fake or a distributed tensor, may warn when it is asked for its address.
    const std::uintptr_t type = tensor.type().address();
    if (!guard_is_entered_ || (type != tensor_type_.address() && type != parameter_type_.address())) return;
    if (tensor.attribute("is_cuda").number() == 0) return;
    const std::uint64_t bytes = tensor.attribute("nbytes").number();
    const std::uint64_t address = bytes != 0 ? tensor.call_method("data_ptr").number() : 0;
    if (kind == TensorKind::trainable_parameter && tensor.attribute("requires_grad").number() == 0)
      kind = TensorKind::frozen_parameter;
    if (address != 0) contents.tensors.push_back({module, name, kind, address, bytes});
  }

 private:
  PythonObject tensor_type_ = PythonObject::imported("torch").own_attribute("Tensor");
  PythonObject parameter_type_ = PythonObject::imported("torch.nn.parameter").own_attribute("Parameter");
  PythonObject guard_ = PythonObject::imported("torch._C").call_method("DisableTorchFunction");
  bool guard_is_entered_ = static_cast<bool>(guard_.call_method("__enter__"));
};

}  // namespace

ModelContents contents_of_model(const PythonObject& model, const PythonObject& arguments,
                                const PythonObject& keywords) {
  ModelContents contents;
  const TensorReader reader;
  std::set<std::uintptr_t> seen;
  std::vector<ModelContents::Module> pending;
  pending.push_back({PythonObject::at(model.address()), ""});
  while (!pending.empty()) {
    ModelContents::Module module = std::move(pending.back());
    pending.pop_back();
    // A slot for a module may hold None, which has no such attribute.
    const PythonObject children = module.object.own_attribute("_modules");
    if (!children || !seen.insert(module.object.address()).second) continue;

    const std::size_t index = contents.modules.size();
    for (const auto& [name, tensor] : module.object.own_attribute("_parameters").items())
      reader.add(contents, index, name, tensor, TensorKind::trainable_parameter);
    for (const auto& [name, tensor] : module.object.own_attribute("_buffers").items())
      reader.add(contents, index, name, tensor, TensorKind::buffer);
    auto items = children.items();
    for (auto child = items.rbegin(); child != items.rend(); ++child) {
      // The wrapper that torch.compile puts around a module is no part of the user's paths.
      const bool is_wrapped = child->first == "_orig_mod";
      pending.push_back(
          {std::move(child->second), is_wrapped ? module.path : module.path + "." + child->first});
    }
    if (module.path.empty()) contents.class_name = module.object.type().attribute("__name__").text();
    contents.modules.push_back(std::move(module));
  }
  if (contents.modules.empty()) return contents;
  for (const PythonObject& tensor : arguments.elements())
    reader.add(contents, 0, "", tensor, TensorKind::argument);
  for (const auto& [name, tensor] : keywords.items())
    reader.add(contents, 0, name, tensor, TensorKind::argument);
  return contents;
}

}  // namespace memtally
