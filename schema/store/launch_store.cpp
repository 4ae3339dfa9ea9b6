#include "schema/store/launch_store.hpp"

#include "sql/writer.hpp"

namespace memtally {

void store_launches(Database& database, std::span<const LaunchRow> rows, const RowContext& context) {
  for (const auto& [launch, order] : rows) {
    const event::Shape& shape = launch.shape;
    database.insert_batched(sql::insert_launch, {{"gpuKey", context.gpu_key(launch.device)},
                                                 {"time", launch.time},
                                                 {"name", launch.name},
                                                 {"graphId", launch.graph},
                                                 {"gridX", shape.grid_x},
                                                 {"gridY", shape.grid_y},
                                                 {"gridZ", shape.grid_z},
                                                 {"blockX", shape.block_x},
                                                 {"blockY", shape.block_y},
                                                 {"blockZ", shape.block_z},
                                                 {"dynamicSharedMemory", launch.shared_bytes},
                                                 {"contextId", launch.context},
                                                 {"streamId", launch.stream},
                                                 {"threadId", launch.thread},
                                                 {"correlationId", launch.correlation},
                                                 {"eventOrder", order}});
  }
}

void store_kernel_time(Database& database, const event::KernelTime& kernel, const RowContext& context) {
  const event::Shape& shape = kernel.shape;
  database.insert_batched(sql::insert_kernel_time, {{"start", kernel.start},
                                                    {"end", kernel.end},
                                                    {"deviceId", kernel.device},
                                                    {"contextId", kernel.context},
                                                    {"streamId", kernel.stream},
                                                    {"gridX", shape.grid_x},
                                                    {"gridY", shape.grid_y},
                                                    {"gridZ", shape.grid_z},
                                                    {"blockX", shape.block_x},
                                                    {"blockY", shape.block_y},
                                                    {"blockZ", shape.block_z},
                                                    {"correlationId", kernel.correlation},
                                                    {"name", kernel.name},
                                                    {"gpuKey", context.gpu_key(kernel.device)}});
}

}  // namespace memtally
