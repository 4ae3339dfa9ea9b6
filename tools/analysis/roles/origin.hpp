// Tells from a call stack what PyTorch was doing when it took a block.
#pragma once

#include <string_view>

#include "schema/query/stack_reader.hpp"

namespace memtally {

struct Origin {
  enum class Kind : std::uint8_t {
    unknown,
    workspace,      ///< Scratch memory for cuBLAS, cuDNN or the like.
    bucket,         ///< One of the buffers in which DistributedDataParallel reduces gradients.
    model_set_up,   ///< A model is being constructed, loaded, copied or moved.
    forward,        ///< A module is being called.
    recomputation,  ///< The backward pass runs a checkpointed part of the forward pass again.
    backward,
    optimizer,
    // These three lie outside all of the above.
    transfer,     ///< A tensor is copied from the host.
    factory,      ///< A tensor is made from nothing, as by torch.zeros.
    computation,  ///< Any other operator.
  };

  Kind kind = Kind::unknown;
  bool in_backward = false;
  bool fills_a_tensor = false;  ///< The operator is a factory or a clone, wherever it was called from.
  bool concatenates = false;
  bool attends = false;  ///< The operator is attention or a softmax.
  bool names_key_value_cache = false;
  bool is_reduction_buffer =
      false;                ///< It is the workspace in which a sum or the like gathers its partial results.
  bool reads_file = false;  ///< It comes from torch.load or the like, which may read data as well as weights.
  bool can_be_fused = false;  ///< It is the step of an optimizer that has a fused form.
  bool is_cudnn_workspace = false;
  bool is_sharding = false;  ///< It comes from FSDP, whose gradients do not have the sizes of weights.
  /// This is equal for all blocks of the calls of a model from one place in the program.
  std::uint64_t caller = 0;
};

Origin origin_of(const Stack& stack);

/// Returns whether the name of a function, a file or a tensor says that it is about a key-value cache.
bool names_key_value_cache(std::string_view name);

/// Returns the part of a stack from which a model was called, or the whole stack if it has no such call.
Stack caller_of_model(const Stack& stack);

}  // namespace memtally
