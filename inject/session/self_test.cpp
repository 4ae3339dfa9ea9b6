// What the command needs to know of CUDA, above all for `memtally doctor`. It runs in a child of the command,
// never in a user's program.
#include "schema/base/self_test.hpp"

#include <cuda.h>

#include <array>

#include "inject/capture/cupti/cupti.hpp"
#include "inject/capture/cupti/search.hpp"
#include "inject/footprint/nvml.hpp"
#include "schema/base/error.hpp"
#include "schema/base/settings.hpp"

namespace memtally {
namespace {

class SelfTest {
 public:
  explicit SelfTest(ReportFinding report) : report_(report) {}

  bool run() {
    const bool has_driver = check_driver();
    const bool has_gpu = has_driver && check_gpus();
    if (!has_driver) locate_cupti_without_driver();
    const bool can_capture = has_driver && (chosen_capture() == CaptureWay::direct || check_cupti());
    check_nvml();
    return has_gpu && can_capture && take_and_free_a_block();
  }

 private:
  void say(const char* subject, Health health, const std::string& text, const std::string& fix = "") const {
    report_(subject, health, text.c_str(), fix.c_str());
  }

  template <class... Arguments>
  CUresult call(const char* name, Arguments... arguments) const {
    CUresult (*function)(Arguments...) = nullptr;
    return bind_function(function, driver_, name) ? function(arguments...) : CUDA_ERROR_NOT_FOUND;
  }

  [[nodiscard]] std::string name_of(CUresult error) const {
    const char* name = nullptr;
    call("cuGetErrorName", error, &name);
    return name != nullptr ? name : "error " + std::to_string(error);
  }

  bool check_driver() {
    driver_ = dlopen("libcuda.so.1", RTLD_NOW);
    if (driver_ == nullptr || call("cuDriverGetVersion", &version_) != CUDA_SUCCESS) {
      say("driver", Health::problem,
          driver_ == nullptr ? "libcuda.so.1 cannot be loaded" : "libcuda.so.1 does not answer",
          "Install the NVIDIA driver. A container needs --gpus all, or Apptainer's --nv.");
      return false;
    }
    const bool recent = version_ >= 12000;
    say("driver", recent ? Health::fine : Health::problem, "for CUDA " + cuda_version_text(version_),
        recent ? "" : "Update the driver: memtally needs CUDA 12 or later.");
    return recent;
  }

  [[nodiscard]] bool check_gpus() const {
    int count = 0;
    CUresult result = call("cuInit", 0U);
    if (result == CUDA_SUCCESS) result = call("cuDeviceGetCount", &count);
    if (count == 0) {
      const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
      say("GPUs", Health::problem, "none can be used (" + name_of(result) + ")",
          visible != nullptr
              ? std::string("CUDA_VISIBLE_DEVICES is '") + visible + "': unset it, or name a GPU that exists."
              : "See whether nvidia-smi lists one. On a cluster, ask the scheduler for a GPU.");
    }
    for (int device = 0; device < count; ++device) {
      std::array<char, 256> name{};
      call("cuDeviceGetName", name.data(), static_cast<int>(name.size() - 1), device);
      say("GPUs", Health::fine, std::to_string(device) + ": " + name.data());
    }
    return count != 0;
  }

  [[nodiscard]] bool check_cupti() const {
    try {
      const Cupti cupti(version_);
      say("CUPTI", Health::fine, cupti.path + " (version " + std::to_string(cupti.version) + ")");
      return true;
    } catch (const Error& error) {
      // These errors read "What is wrong. How to mend it", except the one about MEMTALLY_CUPTI.
      const std::string message = error.what();
      const std::size_t stop = message.find(". ");
      say("CUPTI", Health::problem, message.substr(0, stop),
          stop != std::string::npos ? message.substr(stop + 2) + "." : "Correct or unset MEMTALLY_CUPTI.");
      return false;
    }
  }

  void locate_cupti_without_driver() const {
    for (const Path& folder : cupti_folders(loaded_modules())) {
      for (const int major : {13, 12}) {
        const Path path = folder / cupti_file_name(major);
        if (!folder.empty() && name_is_taken(path))
          return say("CUPTI", Health::note, path.string() + ", untried without a driver");
      }
    }
    say("CUPTI", Health::problem, "none was found",
        "Install the CUDA Toolkit, pip's nvidia-cuda-cupti or conda's cuda-cupti.");
  }

  void check_nvml() const {
    const std::string problem = Nvml().start();
    if (problem.empty()) return say("NVML", Health::fine, "libnvidia-ml.so.1 answers");
    say("NVML", Health::note, problem,
        "Without it the footprint is an estimate. It comes with the driver; a container needs the 'utility' "
        "capability.");
  }

  [[nodiscard]] bool take_and_free_a_block() const {
    CUcontext context = nullptr;
    CUdeviceptr block = 0;
    CUresult result = call("cuDevicePrimaryCtxRetain", &context, 0);
    if (result == CUDA_SUCCESS) result = call("cuCtxSetCurrent", context);
    if (result == CUDA_SUCCESS) result = call("cuMemAlloc_v2", &block, self_test_bytes);
    if (result == CUDA_SUCCESS) result = call("cuMemFree_v2", block);
    if (result != CUDA_SUCCESS) {
      say("GPUs", Health::problem, "a test allocation on GPU 0 failed (" + name_of(result) + ")",
          "See in nvidia-smi whether it is full, or held by another process in exclusive mode.");
    }
    return result == CUDA_SUCCESS;
  }

  ReportFinding report_;
  void* driver_ = nullptr;
  int version_ = 0;
};

}  // namespace
}  // namespace memtally

extern "C" __attribute__((visibility("default"))) bool memtally_self_test(memtally::ReportFinding report) {
  try {
    return memtally::SelfTest(report).run();
  } catch (const std::exception& error) {
    report("memtally", memtally::Health::problem, error.what(), "");
    return false;
  }
}

extern "C" __attribute__((visibility("default"))) bool memtally_lacks_cupti() {
  // Without a driver here, the job may yet run on another machine, of which nothing is known.
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  decltype(&cuDriverGetVersion) get_version = nullptr;
  int version = 0;
  if (driver == nullptr || !memtally::bind_function(get_version, driver, "cuDriverGetVersion") ||
      get_version(&version) != CUDA_SUCCESS)
    return false;
  try {
    const memtally::Cupti cupti(version);
    return false;
  } catch (const std::exception&) {
    return true;
  }
}
