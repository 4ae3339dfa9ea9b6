#include "tests/programs/scenario.hpp"

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <map>
#include <thread>

namespace {

constexpr const char* ptx = R"(.version 7.0
.target sm_50
.address_size 64
.visible .global .align 4 .b8 lookup_table[4096];
.visible .global .attribute(.managed) .align 4 .b8 shared_counter[64];
.visible .entry touch() {
  .reg .b32 value;
  ld.global.u32 value, [lookup_table];
  st.global.u32 [shared_counter], value;
  ret;
}
.visible .entry write(.param .u64 count, .param .u64 block) {
  .reg .b64 address, end;
  .reg .pred goes_on;
  ld.param.u64 address, [block];
  ld.param.u64 end, [count];
  add.u64 end, end, address;
next_page:
  st.global.u64 [address], end;
  add.u64 address, address, 4096;
  setp.lt.u64 goes_on, address, end;
  @goes_on bra next_page;
  ret;
}
.visible .entry ignore(.param .u64 count, .param .u64 block) { ret; }
.visible .entry idle() { ret; }
.visible .entry crash() { trap; }
)";

std::map<std::string, Scenario>& scenarios() {
  static std::map<std::string, Scenario> all;
  return all;
}

}  // namespace

bool add_scenario(const char* name, Scenario scenario) { return scenarios().emplace(name, scenario).second; }

void insist(bool condition, const char* what, int got) {
  if (condition) return;
  std::fprintf(stderr, "failed: %s (%d)\n", what, got);
  _exit(99);
}

void expect_result(CUresult result, CUresult expected, const char* call) {
  insist(result == expected, call, result);
}

void* symbol_named(const std::string& name) {
  void* symbol = dlsym(RTLD_DEFAULT, name.c_str());
  insist(symbol != nullptr, name.c_str());
  return symbol;
}

void mark_line(const char* label, int line) { std::printf("%s %d\n", label, line); }

CUcontext start_cuda(CUdevice device) {
  CUcontext context = nullptr;
  OK(cuInit(0));
  OK(cuDevicePrimaryCtxRetain(&context, device));
  OK(cuCtxSetCurrent(context));
  return context;
}

CUstream new_stream() {
  CUstream stream = nullptr;
  OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  return stream;
}

CUmodule load_module() {
  CUmodule module = nullptr;
  OK(cuModuleLoadData(&module, ptx));
  return module;
}

CUfunction load_kernel(const char* name) {
  CUfunction kernel = nullptr;
  OK(cuModuleGetFunction(&kernel, load_module(), name));
  return kernel;
}

CUfunction load_library_kernel(const char* name) {
  CUlibrary library = nullptr;
  CUkernel kernel = nullptr;
  OK(cuLibraryLoadData(&library, ptx, nullptr, nullptr, 0, nullptr, nullptr, 0));
  OK(cuLibraryGetKernel(&kernel, library, name));
  return reinterpret_cast<CUfunction>(kernel);
}

CUmemGenericAllocationHandle new_handle(std::size_t bytes, CUmemLocationType location) {
  const CUmemAllocationProp properties = handle_properties(location);
  CUmemGenericAllocationHandle handle = 0;
  OK(cuMemCreate(&handle, bytes, &properties, 0));
  return handle;
}

CUdeviceptr allocate(std::size_t bytes) {
  CUdeviceptr pointer = 0;
  OK(cuMemAlloc(&pointer, bytes));
  return pointer;
}

CUmemPoolProps pool_properties(CUmemLocationType location) {
  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = location;
  return properties;
}

CUmemAllocationProp handle_properties(CUmemLocationType location) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = location;
  return properties;
}

// NOLINTNEXTLINE(misc-no-recursion)
[[gnu::noinline]] void from_stack(unsigned number, const std::function<void()>& work) {
  // What follows each call keeps it a call, and apart from the other.
  thread_local volatile unsigned turn = 0;
  if (number == 0) {
    work();
  } else if (number % 2 == 1) {
    from_stack(number / 2, work);
    turn = 1;
  } else {
    from_stack(number / 2, work);
    turn = turn + 2;
  }
  turn = turn + 1;
}

void wait_for_file(const std::string& name) {
  for (int tries = 0; !std::filesystem::exists(name); ++tries) {
    insist(tries < 60000, "the awaited file appears");
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void become(Arguments arguments) {
  arguments.insert(arguments.begin(), "scenarios");
  std::vector<char*> words;
  for (std::string& word : arguments) words.push_back(word.data());
  words.push_back(nullptr);
  execv("/proc/self/exe", words.data());
  _exit(98);
}

void reap(int pid) {
  int status = -1;
  waitpid(pid, &status, 0);
  insist(status == 0, "the child ends well", status);
}

int main(int count, char** words) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  insist(count > 1 && scenarios().contains(words[1]), "the first argument names a scenario");
  scenarios().at(words[1])({words + 2, words + count});
  return 0;
}
