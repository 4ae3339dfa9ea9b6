// Lists the modules and tensors of a PyTorch model. This needs the GIL.
#pragma once

#include <string>
#include <vector>

#include "inject/stacks/python/object.hpp"
#include "schema/base/terms.hpp"

namespace memtally {

struct ModelContents {
  struct Module {
    PythonObject object;
    std::string path;  ///< This is empty for the model itself, and else starts with a dot.
  };
  struct Tensor {
    std::size_t module = 0;  ///< An index into `modules`.
    std::string name;
    TensorKind kind{};
    std::uint64_t address = 0;
    std::uint64_t bytes = 0;
  };

  std::string class_name;
  std::vector<Module> modules;  ///< A module that is reached by several paths has the first of them.
  std::vector<Tensor> tensors;  ///< These are only the ones on a GPU.
};

/// `arguments` and `keywords` are the tuple and the dict with which the model is being called.
ModelContents contents_of_model(const PythonObject& model, const PythonObject& arguments,
                                const PythonObject& keywords);

}  // namespace memtally
