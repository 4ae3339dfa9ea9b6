// Predicts a job at any batch size or length from two recordings of it, block by block.
#pragma once

#include "tools/analysis/fit/fit.hpp"

namespace memtally {

/// One process on one GPU, at one size.
struct SizedRun {
  /// torch.compile generates other code for each size, so all stacks through such code have this key.
  static constexpr std::uint64_t generated_code = 0;

  std::uint64_t size = 0;
  Replayable run;
  /// This identifies the call stack of each request, in a way that holds across runs.
  std::vector<std::uint64_t> stack_keys{};
  std::vector<Role> roles{};
  std::vector<bool> is_reduction_buffer{};
  Amount weights{};  ///< These are the blocks of weights that were live at the last request.
};

SizedRun read_sized_run(StackReader& stacks, const ProcessSummary& process, const DeviceSummary& device,
                        std::uint64_t size, const ProgressCallback& on_progress);

/// Gives the requests of the larger run the sizes that they would have in another.
class Scaling {
 public:
  /// Throws an Error that says why, if the two are different jobs, or do not differ as their sizes say.
  Scaling(const SizedRun& smaller, const SizedRun& larger);

  [[nodiscard]] Workload at(std::uint64_t size) const;

  /// A request has `constant + linear * size + quadratic * size * size` bytes.
  struct Law {
    double constant = 0;
    double linear = 0;
    double quadratic = 0;
    double ceiling =
        0x1p40;  ///< No card comes near this, and sums of millions of such requests still fit in 64 bits.
  };

 private:
  const Workload& workload_;
  std::vector<Law> laws_;
  std::vector<std::uint32_t> law_of_request_;
};

/// The highest size that can be asked about, or be given as an answer.
inline constexpr std::uint64_t largest_predicted_size = 1'000'000'000;

/// Returns the fit of the larger run, with the prediction for a size and with the largest size that fits a
/// card.
Fit predicted_fit(const SizedRun& smaller, const SizedRun& larger, std::optional<std::uint64_t> size,
                  std::optional<std::uint64_t> card);

}  // namespace memtally
