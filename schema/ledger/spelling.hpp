// How the tables, the JSON and the command line spell the enums.
#pragma once

#include <optional>
#include <string_view>

#include "schema/ledger/account.hpp"

namespace memtally {

std::string_view name_of(Layer layer);
std::string_view name_of(PartKind kind);
std::string_view name_of(SampleSource source);
std::string_view name_of(Purpose purpose);

std::optional<Layer> layer_named(std::string_view name);

// A name that a later release has added is read as the least specific value of its enum.
PartKind part_kind_named(std::string_view name);
SampleSource source_named(std::string_view name);
Purpose purpose_named(std::string_view name);

}  // namespace memtally
