// Writes the rows of launches, and of kernels' times.
#pragma once

#include "schema/store/ledger_store.hpp"

namespace memtally {

struct LaunchRow {
  event::Launch launch;
  Order order = 0;
};

void store_launches(Database& database, std::span<const LaunchRow> rows, const RowContext& context);
void store_kernel_time(Database& database, const event::KernelTime& kernel, const RowContext& context);

}  // namespace memtally
