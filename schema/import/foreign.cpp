#include "schema/import/foreign.hpp"

#include <map>
#include <set>
#include <span>

#include "schema/base/text.hpp"
#include "schema/import/event_feed.hpp"
#include "schema/import/pickle.hpp"
#include "schema/import/snapshot.hpp"
#include "schema/store/format.hpp"
#include "sql/foreign.hpp"

namespace memtally {
namespace {

struct Script {
  const char* table;  ///< It is run if the file has this table.
  const char* sql;
};

struct Tool {
  const char* name;
  const char* names_table;
  const char* memory_table;
  std::span<const Script> scripts;
  const char* why_no_memory;
  const char* limits;
};

constexpr std::array nvprof_scripts{
    Script{"CUPTI_ACTIVITY_KIND_MEMORY", sql::read_nvprof_memory},
    Script{"CUPTI_ACTIVITY_KIND_DEVICE", sql::read_nvprof_devices},
    Script{"CUPTI_ACTIVITY_KIND_KERNEL", sql::read_nvprof_kernels},
    Script{"CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL", sql::read_nvprof_concurrent_kernels}};
constexpr std::array nsys_scripts{Script{"TARGET_INFO_SESSION_START_TIME", sql::read_nsys_origin},
                                  Script{"CUDA_GPU_MEMORY_USAGE_EVENTS", sql::read_nsys_memory},
                                  Script{"TARGET_INFO_GPU", sql::read_nsys_gpus},
                                  Script{"TARGET_INFO_CUDA_DEVICE", sql::read_nsys_ordinals},
                                  Script{"CUPTI_ACTIVITY_KIND_KERNEL", sql::read_nsys_kernels},
                                  Script{"CUPTI_ACTIVITY_KIND_RUNTIME", sql::read_nsys_refusals},
                                  Script{"NVTX_EVENTS", sql::read_nsys_ranges},
                                  Script{"PROCESSES", sql::read_nsys_programs}};

constexpr Tool nvprof{
    "nvprof",
    "StringTable",
    "CUPTI_ACTIVITY_KIND_MEMORY",
    nvprof_scripts,
    "Either nvprof ran without --track-memory-allocations on, or the program died before nvprof wrote "
    "its records",
    "a file of nvprof cannot show stacks, tensors, the footprint, refused requests or how the program "
    "ended"};
constexpr Tool nsys{
    "Nsight Systems",
    "StringIds",
    "CUDA_GPU_MEMORY_USAGE_EVENTS",
    nsys_scripts,
    "Either nsys ran without --cuda-memory-usage=true, or the program died early (a crash or a kill), "
    "before its records were flushed",
    "a file of Nsight Systems cannot show stacks, tensors, the footprint, the size of a refused request or "
    "how the "
    "program ended. "
    "It has graph memory in chunks, kernels at the time when they ran, and no frees for a device reset"};

bool has_table(Database& database, const char* name) {
  return database.query(sql::select_has_table, {{"name", name}}).next();
}

const Tool* tool_of(Database& database) {
  const auto has = [&](const char* table) { return has_table(database, table); };
  if (has(nvprof.memory_table)) return &nvprof;
  if (has(nsys.memory_table) || has(nsys.names_table)) return &nsys;
  // The name of nvprof's table of names is too common to tell by itself.
  return has(nvprof.names_table) && has("CUPTI_ACTIVITY_KIND_RUNTIME") ? &nvprof : nullptr;
}

/// A row of the temporary table `step`, into which foreign.sql brings the tables of either tool.
struct Step {
  Time time = 0;
  std::string what;
  std::int64_t device = 0;
  MemoryKind kind{};
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  std::optional<std::uint64_t> identity;
  std::string name;
  std::uint64_t pc = 0;
  std::uint32_t context = 0;
  std::uint32_t stream = 0;
};

/// Turns one process's steps into events.
class Converter {
 public:
  Converter(Database& source, std::int64_t pid, EventFeed& feed) : source_(source), pid_(pid), feed_(feed) {}

  void apply(const Step& step) {
    if (step.what == "allocation") allocate(step);
    if (step.what == "free") free(step);
    if (step.what == "refusal") refuse(step);
    if (step.what == "begin")
      send(event::RangeBegun{step.time, step.identity.value_or(0), text(step.name), step.stream});
    if (step.what == "end") send(event::RangeEnded{step.time, step.identity.value_or(0)});
    if (step.what == "launch")
      send(event::Launch{.time = step.time,
                         .name = text(step.name),
                         .stream = step.stream,
                         .context = step.context,
                         .device = device(step.device)});
  }

 private:
  void send(const auto& event) { feed_.send(event); }
  TextId text(const std::string& value) { return feed_.text(value); }

  /// The table of calls has neither the size of a request nor its GPU, which is taken to be the last one that
  /// was used.
  void refuse(const Step& step) {
    const auto has = [&](const char* part) { return step.name.find(part) != std::string::npos; };
    event::Failure failure{.time = step.time,
                           .thread = step.stream,
                           .api = text(step.name.substr(0, step.name.rfind("_v"))),
                           .error = text("CUDA_ERROR_OUT_OF_MEMORY"),
                           .device = device(last_device_)};
    if (has("Host")) failure.kind = MemoryKind::pinned;
    if (has("Managed")) failure.kind = MemoryKind::managed;
    if (has("Launch")) failure.purpose = has("Graph") ? Purpose::graph : Purpose::launch;
    send(failure);
  }

  static Space space_of(const Step& step) {
    if (step.identity || step.kind == MemoryKind::array) return Space::array;
    return layer_of(step.kind) == Layer::statics ? Space::variable : Space::pointer;
  }

  void allocate(const Step& step) {
    if (step.bytes > INT64_MAX) throw Error("it is damaged (a block has a negative size)");
    std::uint64_t key = step.address;
    // Some files pair each free with its block by an identity, and may have several live blocks at one
    // address. The ledger would end the earlier one, so the later one gets a made-up key.
    if (step.identity) {
      if (key == 0 || !keys_in_use_.insert(key).second) key = --last_made_up_key_;
      keys_.emplace(*step.identity, key);
    }
    const bool is_static = layer_of(step.kind) == Layer::statics;
    const bool is_on_gpu = is_static || layer_of(step.kind) == Layer::allocated;
    send(event::Allocation{.time = step.time,
                           .key = key,
                           .bytes = step.bytes,
                           .stack = stack(step.pc),
                           .detail = is_static ? text(step.name) : 0,
                           .context = step.context,
                           .device = is_on_gpu ? device(step.device) : no_device,
                           .kind = step.kind,
                           .space = space_of(step)});
  }

  void free(const Step& step) {
    std::uint64_t key = step.address;
    if (step.identity) {
      const auto found = keys_.extract(*step.identity);
      if (found.empty()) return;
      keys_in_use_.erase(key = found.mapped());
    }
    send(event::FreeBegun{.time = step.time, .key = key, .space = space_of(step), .immediate = 1});
  }

  DeviceId device(std::int64_t ordinal) {
    if (ordinal < 0 || ordinal >= static_cast<std::int64_t>(RingCounters::max_devices)) return no_device;
    last_device_ = ordinal;
    if (devices_.insert(ordinal).second) {
      std::string uuid;
      std::string name;
      std::uint64_t capacity = 0;
      source_.query(sql::select_foreign_gpu, {{"pid", pid_}, {"device", ordinal}})
          .next({{"uuid", uuid}, {"name", name}, {"capacity", capacity}});
      constexpr std::size_t uuid_digits = 32;
      uuid = uuid.size() == uuid_digits ? gpu_uuid(uuid) : "unknown-" + std::to_string(ordinal);
      send(event::Device{.capacity = capacity,
                         .uuid = text(uuid),
                         .name = text(name),
                         .id = static_cast<DeviceId>(ordinal)});
    }
    return static_cast<DeviceId>(ordinal);
  }

  StackId stack(std::uint64_t pc) {
    if (pc == 0) return 0;
    const auto [entry, is_new] = stacks_.try_emplace(pc, stacks_.size() + 1);
    if (is_new) send(event::StackNode{.pc = pc, .offset = pc, .id = entry->second});
    return entry->second;
  }

  Database& source_;
  std::int64_t pid_;
  EventFeed& feed_;
  std::map<std::uint64_t, StackId> stacks_;
  std::set<std::int64_t> devices_;
  std::multimap<std::uint64_t, std::uint64_t> keys_;
  std::set<std::uint64_t> keys_in_use_;
  std::int64_t last_device_ = 0;
  std::uint64_t last_made_up_key_ = 0;
};

/// Fills a new recording with one process's steps. `reach` is told how many are done.
void convert_steps(Database& source, std::int64_t pid, EventFeed& feed,
                   const std::function<void(std::uint64_t)>& reach) {
  Converter converter(source, pid, feed);
  Step step;
  std::uint64_t done = 0;
  for (Rows rows = source.query(sql::select_foreign_steps, {{"pid", pid}});
       rows.next({{"time", step.time},
                  {"what", step.what},
                  {"device", step.device},
                  {"kind", step.kind},
                  {"address", step.address},
                  {"bytes", step.bytes},
                  {"identity", step.identity},
                  {"name", step.name},
                  {"pc", step.pc},
                  {"context", step.context},
                  {"stream", step.stream}});) {
    converter.apply(step);
    reach(++done);
  }
}

}  // namespace

std::optional<std::string> foreign_tool(const Path& file) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(file, ignored) || has_recording_marks(file)) return std::nullopt;
  if (file.extension() == ".nsys-rep" || file.extension() == ".qdrep")
    throw Error("it is a report of Nsight Systems. Give the result of: nsys export --type sqlite " +
                file.filename().string());
  if (is_pickle(file)) return made_by_pytorch;
  if (!is_sqlite(file)) return std::nullopt;
  Database database(file, Database::Access::read_without_side_files);
  const Tool* tool = tool_of(database);
  return tool != nullptr ? std::optional(tool->name) : std::nullopt;
}

std::vector<Path> convert_foreign(const Path& file, const Path& folder,
                                  const std::function<void(double)>& advance) {
  if (is_pickle(file)) return {convert_snapshot(file, folder / "0.db", advance)};
  Database source(file, Database::Access::read_without_side_files);
  const Tool* tool = tool_of(source);
  if (tool == nullptr) throw Error("it changed while it was read");
  const std::string origin = std::string("it comes from ") + tool->name;
  if (tool == &nsys && has_table(source, "META_DATA_CAPTURE") &&
      source.query(sql::select_nsys_without_memory).next())
    throw Error(origin +
                ", which ran without --cuda-memory-usage=true, so its memory use is unknown. Record again "
                "with that option");
  if (!has_table(source, tool->memory_table))
    throw Error(origin + ", but has no memory table, so its memory use is unknown. " + tool->why_no_memory);
  if (!has_table(source, tool->names_table))
    throw Error(origin + ", but lacks the table " + tool->names_table);
  source.run_script(sql::create_steps);
  for (const Script& script : tool->scripts) {
    if (has_table(source, script.table)) source.run_script(script.sql);
  }

  std::vector<Path> recordings;
  ProcessIdentity process;
  Time end = 0;
  std::uint64_t steps = 0;
  for (Rows rows = source.query(sql::select_foreign_processes); rows.next({{"pid", process.pid},
                                                                           {"start", process.start},
                                                                           {"end", end},
                                                                           {"steps", steps},
                                                                           {"program", process.command}});) {
    // A time of 0 marks a block as still live, so no process may start at 0.
    process.recording_start = process.start = std::max<Time>(process.start, 1);
    process.program = Path(process.command.empty() ? file : Path(process.command)).filename();
    process.made_by = tool->name;
    process.recording_id = process.made_by + " " + std::to_string(process.pid) + " " +
                           std::to_string(process.start) + " " + std::to_string(end);
    create_database(recordings.emplace_back(folder / (std::to_string(recordings.size()) + ".db")), process,
                    INT64_MAX);

    Database target(recordings.back(), Database::Access::write);
    EventFeed feed(target);
    convert_steps(source, process.pid, feed, [&](std::uint64_t done) {
      advance(static_cast<double>(done) / static_cast<double>(steps));
    });
    feed.finish(end, tool->limits);
  }
  if (recordings.empty() || !source.query(sql::select_any_foreign_block).next())
    throw Error(origin + ", but its memory table holds no allocation, so its memory use is unknown. " +
                tool->why_no_memory);
  return recordings;
}

}  // namespace memtally
