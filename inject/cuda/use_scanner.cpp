#include "inject/cuda/use_scanner.hpp"

#include <algorithm>

#include "inject/host/addresses.hpp"

namespace memtally {

struct UseScanner::Batch {
  void add(const void* data, std::size_t bytes) {
    // A packed struct may have a pointer right after an int.
    for (std::size_t offset = 0; data != nullptr && offset + sizeof(std::uint64_t) <= bytes;
         offset += sizeof(std::uint32_t)) {
      const auto word = field_of<std::uint64_t>(address_of(data), offset);
      const std::uint64_t region = word >> region_bits;
      if (word == 0 || region >= region_count ||
          !scanner.region_has_blocks_[region].load(std::memory_order_relaxed))
        continue;
      use.addresses[count++] = word;
      has_found_any = true;
      if (count == use.addresses.size()) send();
    }
  }
  void send() {
    if (count != 0) scanner.emitter_.push(use);
    use = {.how = use.how, .continues = 1};
    count = 0;
  }

  UseScanner& scanner;
  event::Use use;
  std::size_t count = 0;
  bool has_found_any = false;
};

void UseScanner::note_range(std::uint64_t address, std::uint64_t bytes) {
  for (std::uint64_t region = address >> region_bits;
       region <= (address + bytes) >> region_bits && region < region_count; ++region)
    region_has_blocks_[region].store(true, std::memory_order_relaxed);
  if ((address + bytes) >> region_bits >= region_count) note_hidden_uses();
}

void UseScanner::forget_kernels() {
  const std::scoped_lock lock(mutex_);
  sizes_.clear();
}

void UseScanner::note_hidden_uses() {
  if (!has_hidden_uses_.exchange(true)) emitter_.push(event::HasFeature{Feature::hidden_uses});
}

void UseScanner::scan(const void* data, std::size_t bytes, std::uint8_t how) {
  Batch batch{*this, {.how = how}};
  batch.add(data, bytes);
  batch.send();
}

std::shared_ptr<const UseScanner::Sizes> UseScanner::parameter_sizes(CUfunction kernel) {
  if (const std::scoped_lock lock(mutex_); sizes_.contains(kernel)) return sizes_.at(kernel);
  // The runtime passes a CUkernel where a CUfunction is declared, and the two need different queries.
  int threads = 0;
  const bool is_function = driver_.function_attribute(&threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
                                                      kernel) != CUDA_ERROR_INVALID_HANDLE;
  const auto query = is_function ? driver_.function_parameter : driver_.kernel_parameter;
  auto sizes = std::make_shared<Sizes>();
  CUresult result = CUDA_SUCCESS;
  for (std::size_t offset = 0, size = 0;
       (result = query(kernel, sizes->size(), &offset, &size)) == CUDA_SUCCESS;)
    sizes->push_back(size);
  // This error only says that there are no more parameters.
  if (result != CUDA_ERROR_INVALID_VALUE) sizes = nullptr;
  const std::scoped_lock lock(mutex_);
  return sizes_[kernel] = sizes;
}

void UseScanner::scan_launch(CUfunction kernel, void** parameters, void** extra, std::uint8_t how) {
  Batch batch{*this, {.how = how}};
  if (parameters != nullptr) {
    const auto sizes = parameter_sizes(kernel);
    if (sizes == nullptr) return note_hidden_uses();
    for (std::size_t i = 0; i < sizes->size(); ++i) batch.add(parameters[i], (*sizes)[i]);
  } else if (extra != nullptr) {
    const void* buffer = nullptr;
    std::size_t bytes = 0;
    for (; address_of(extra[0]) != CU_LAUNCH_PARAM_END_AS_INT; extra += 2) {
      if (address_of(extra[0]) == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT) buffer = extra[1];
      if (address_of(extra[0]) == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT)
        bytes = *static_cast<const std::size_t*>(extra[1]);
    }
    batch.add(buffer, bytes);
  }
  batch.send();
}

void UseScanner::scan_upload(CUdeviceptr source, std::size_t bytes) {
  // Most large copies are plain data, so one is read on only if its start has an address.
  constexpr std::size_t first_look = std::size_t{64} << 10U;
  // Reading managed memory would move it.
  if (driver_.attribute_of<unsigned>(source, CU_POINTER_ATTRIBUTE_MEMORY_TYPE) == CU_MEMORYTYPE_DEVICE ||
      driver_.attribute_of<unsigned>(source, CU_POINTER_ATTRIBUTE_IS_MANAGED) != 0)
    return;
  Batch batch{*this, {.how = reached::indirectly}};
  batch.add(at_address<void>(source), std::min(bytes, first_look));
  constexpr std::size_t longest_table = std::size_t{16} << 20U;
  if (batch.has_found_any && bytes > first_look)
    batch.add(at_address<void>(source + first_look), std::min(bytes, longest_table) - first_look);
  batch.send();
}

}  // namespace memtally
