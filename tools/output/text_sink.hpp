#pragma once

#include <functional>
#include <string_view>

namespace memtally {

/// Takes each piece of an output in turn.
using TextSink = std::function<void(std::string_view)>;

}  // namespace memtally
