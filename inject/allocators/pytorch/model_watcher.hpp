// Tells which nn.Module a block was taken for, and which blocks are a model's parameters.
//
// Every call of a module passes through Module._wrapped_call_impl, whose first argument is the module. The
// allocator's hook reads that argument from the thread's frames. It cannot read the module itself, since it
// runs under the allocator's lock and must not take the GIL. So when it meets a module that it does not know,
// it has Python call back before its next instruction. The callback then goes through the model once, runs no
// Python code, and changes nothing.
//
// Python makes such callbacks only on its main thread, so a model that runs only on other threads gets no
// names.
#pragma once

#include "inject/cuda/recorder.hpp"

namespace memtally {

/// Returns the path of the innermost known module that the calling thread is running, or 0. The path starts
/// with the model's class, as in "GPT2LMHeadModel.transformer.h.3.mlp". A second model of a class is
/// "GPT2LMHeadModel#2".
TextId running_module(Recorder& recorder);

}  // namespace memtally
