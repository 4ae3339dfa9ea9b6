#include "tools/output/json/json_report.hpp"

#include "schema/ledger/spelling.hpp"
#include "tools/output/json/json_details.hpp"
#include "tools/output/json/json_fit.hpp"
#include "tools/output/json/json_writer.hpp"
#include "tools/output/text/advice.hpp"
#include "tools/output/text/units.hpp"

namespace memtally {
namespace {

/// What all parts of a process's object need.
struct Scope {
  const ProcessSummary& process;
  std::size_t top;
};

void write_growing(JsonWriter& out, const std::vector<Growth>& growing, const Scope& scope) {
  out.key("growing").list(at_most(growing, scope.top), [&](const Growth& growth) {
    out.object([&] { write_growth_members(out, finding_for(scope.process, growth)); });
  });
}

void write_usage_members(JsonWriter& out, const Usage& usage, const Scope& scope) {
  out.members({{"peak_bytes", usage.peak_bytes},
               {"peak_time_ns", usage.peak_time},
               {"total_bytes", usage.total.bytes},
               {"count", usage.total.count},
               {"live_at_end_bytes", usage.live_at_end.bytes}});
  write_sites(out.key("peak_sites"), at_most(usage.peak_sites, scope.top));
  write_growing(out, usage.growing, scope);
  out.key("churn").list(at_most(usage.churn, scope.top), [&](const ChurnSite& churn) {
    out.object([&] {
      out.key("call_time_ns").value(churn.call_time != 0 ? Json(churn.call_time) : Json());
      write_site_members(out, churn.site.amount, churn.site.stack);
    });
  });
}

void write_usage(JsonWriter& out, const Usage& usage, const Scope& scope) {
  out.object([&] { write_usage_members(out, usage, scope); });
}

void write_objects(JsonWriter& out, const Usage& usage, bool is_known, const Scope& scope) {
  if (!is_known) return out.value(nullptr);
  out.object([&] {
    out.members({{"count", usage.total.count}, {"live_at_end_count", usage.live_at_end.count}});
    write_growing(out, usage.growing, scope);
  });
}

Json steps_json(const ProcessSummary& process) {
  if (process.step_count() == 0) return nullptr;
  return {{"count", process.step_count()},
          {"median_duration_ns", process.steps.median_duration()},
          {"estimated", process.steps.is_estimate()}};
}

void write_shared(JsonWriter& out, const SharedMemory& memory) {
  out.object([&] {
    out.members({{"pid", memory.pid}, {"freed_bytes", memory.freed_bytes}});
    write_site_members(out, memory.amount, memory.stack);
  });
}

Json launch_json(const LaunchNearPeak& launch) { return {{"name", launch.name}, {"time_ns", launch.time}}; }

Json window_json(const std::optional<Span>& window) {
  if (!window) return nullptr;
  return {{"from_ns", window->from}, {"to_ns", window->to}, {"range", or_null(window->range)}};
}

Json part_json(const PartSummary& part) {
  Json json{{"kind", name_of(part.kind)},
            {"name", part.name},
            {"bytes", part.bytes},
            {"estimated", part.estimated}};
  if (part.kind == PartKind::code) json["loading"] = part.eager ? "eager" : "lazy";
  if (part.kind == PartKind::local_memory) json["per_thread_bytes"] = part.per_thread;
  if (!part.stack.empty()) json["stack"] = list_of(part.stack, frame_json);
  return json;
}

void write_footprint(JsonWriter& out, const DeviceSummary& device, const Scope& scope) {
  const std::optional<FootprintSummary>& footprint = device.footprint;
  if (!footprint) return out.value(nullptr);
  out.object([&] {
    out.members({{"peak_bytes", footprint->peak_bytes},
                 {"peak_time_ns", footprint->peak_time},
                 {"live_at_end_bytes", footprint->at_end_bytes},
                 {"estimated", footprint->estimated},
                 {"parts", list_of(footprint->parts, part_json)}});
    write_growing(out, device.overhead.growing, scope);
  });
}

void write_holders(JsonWriter& out, const Failure& failure, const Scope& scope) {
  const bool has_sites = failure.at_refusal && failure.at_refusal->sites;
  if (!failure.own_parts && (!has_sites || failure.at_refusal->sites->empty())) return out.value(nullptr);
  const auto part_without_stack = [](const PartSummary& part) {
    return part_json({part.kind, part.name, part.bytes, part.estimated, {}, part.per_thread, part.eager});
  };
  const auto holder_json = [](const Holder& other) -> Json {
    return {{"pid", other.pid},
            {"bytes", other.bytes},
            {"recorded", other.program.has_value()},
            {"estimated", other.estimated}};
  };
  out.object([&] {
    out.members(
        {{"parts", failure.own_parts ? list_of(*failure.own_parts, part_without_stack) : Json::array()},
         {"processes", list_of(failure.others, holder_json)},
         {"other_bytes", or_null(failure.unaccounted_bytes)},
         {"layer", has_sites ? Json(name_of(failure.at_refusal->layer)) : Json()}});
    if (has_sites) {
      write_sites(out.key("sites"), at_most(*failure.at_refusal->sites, scope.top));
    } else {
      out.key("sites").value(nullptr);
    }
  });
}

void write_cache(JsonWriter& out, const Failure& failure) {
  if (!failure.cache) return out.value(nullptr);
  out.object([&] {
    out.members({{"in_use_bytes", failure.cache->in_use_bytes},
                 {"idle_bytes", failure.cache->idle_bytes},
                 {"largest_idle_bytes", failure.cache->largest_idle_bytes}});
    out.key("pinned_by").list(failure.fragmenting_sites, [&](const FragmentingSite& fragmenting) {
      out.object([&] {
        write_site_members(out, fragmenting.site.amount, fragmenting.site.stack);
        out.key("idle_bytes").value(fragmenting.idle_bytes);
      });
    });
  });
}

void write_failure(JsonWriter& out, const Failure& failure, const Scope& scope) {
  out.object([&] {
    out.members({{"bytes", or_null(failure.record.bytes)},
                 {"count", failure.record.count},
                 {"api", failure.record.api},
                 {"purpose", name_of(failure.record.purpose)},
                 {"name", or_null(failure.record.name)},
                 {"fatal", failure.fatal},
                 {"recovered", failure.recovered},
                 {"cause", name_of(failure.cause)},
                 {"error", failure.record.error},
                 {"time_ns", failure.record.time},
                 {"device_free_bytes", or_null(failure.record.device_free_bytes)}});
    write_holders(out.key("held_by"), failure, scope);
    if (failure.at_refusal) {
      write_growing(out, failure.at_refusal->growing, scope);
    } else {
      out.key("growing").value(nullptr);
    }
    write_cache(out.key("cache"), failure);
    out.key("advice").value(list_of(failure.advice, sentences_for));
    out.key("stack").stack(failure.stack);
  });
}

void write_failures(JsonWriter& out, const std::vector<Failure>& failures, const Scope& scope) {
  out.list(failures, [&](const Failure& failure) { write_failure(out, failure, scope); });
}

Json roles_json(BytesByRole bytes, bool lists_empty) {
  bytes[Role::activations] += bytes[Role::key_value_cache];
  bytes[Role::workspace] += bytes[Role::padding];
  Json roles = Json::array();
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const auto role = static_cast<Role>(i);
    if (role == Role::key_value_cache || role == Role::padding || (bytes[i] == 0 && !lists_empty)) continue;
    roles.push_back({{"role", role_names[i]}, {"bytes", bytes[i]}});
    if (role == Role::activations) roles.back()["key_value_cache_bytes"] = bytes[Role::key_value_cache];
    if (role == Role::workspace) roles.back()["padding_bytes"] = bytes[Role::padding];
  }
  return roles;
}

Json module_json(const ModuleShare& module) {
  return {{"name", module.name}, {"bytes", module.bytes}, {"roles", roles_json(module.roles, false)}};
}

void write_in_use(JsonWriter& out, const DeviceSummary& device, const Scope& scope) {
  if (!device.in_use) return out.value(nullptr);
  out.object([&] {
    write_usage_members(out, *device.in_use, scope);
    out.key("pools").value(device.pools);
    out.key("roles").value(device.roles ? roles_json(device.roles->bytes, true) : Json());
    out.key("modules").value(device.roles && !device.roles->modules.empty()
                                 ? first_of(device.roles->modules, scope.top, module_json)
                                 : Json());
    out.key("idle").value({{"peak_bytes", device.idle.peak_bytes},
                           {"peak_time_ns", device.idle.peak_time},
                           {"live_at_end_bytes", device.idle.live_at_end.bytes}});
  });
}

Json range_json(const RangeSummary& range, const DeviceSummary& device) {
  const auto figures = [](const RangeUsage& usage) -> Json {
    return {{"peak_bytes", usage.peak_bytes}, {"net_bytes", usage.net_bytes}};
  };
  return {{"name", range.name},
          {"count", range.count},
          {"allocated", figures(range.allocated)},
          {"in_use", device.in_use ? figures(range.in_use) : Json()}};
}

void write_device_members(JsonWriter& out, const DeviceSummary& device, const Scope& scope) {
  const ProcessRecord& process = scope.process.record;
  const DeviceRecord& gpu = device.record;
  out.members(
      {{"uuid", gpu.uuid},
       {"name", gpu.name},
       {"index", gpu.id},
       {"capacity_bytes", gpu.capacity != 0 ? Json(gpu.capacity) : Json()},
       {"launches", {{"kernels", or_null(gpu.kernel_launches)}, {"graphs", or_null(gpu.graph_launches)}}},
       {"steps", steps_json(scope.process)},
       {"launches_at_peak", list_of(device.launches_at_peak, launch_json)}});
  write_usage(out.key("allocated"), device.allocated, scope);
  write_in_use(out.key("in_use"), device, scope);
  out.key("ranges").list(device.ranges,
                         [&](const RangeSummary& range) { out.value(range_json(range, device)); });
  write_footprint(out.key("footprint"), device, scope);
  out.key("advice").value(list_of(device.advice, sentences_for));
  if (device.fit) {
    out.key("fit").object([&] { write_fit_members(out, {&scope.process, &device, &*device.fit}); });
    write_savings(out.key("changes"), *device.fit);
  } else {
    out.members({{"fit", nullptr}, {"changes", nullptr}});
  }
  write_unused(out.key("unused"), device.unused, scope.top);
  if (process.is_direct || process.is_attached) {
    out.key("static").value(nullptr);
  } else {
    write_usage(out.key("static"), device.statics, scope);
  }
  write_usage(out.key("imported"), device.imported, scope);
  out.key("mapped_by").list(device.shared, [&](const SharedMemory& memory) { write_shared(out, memory); });
  const bool counts_graphs = process.first_format >= 2 && process.identity.made_by.empty();
  write_objects(out.key("graphs"), device.graphs, counts_graphs, scope);
  write_objects(out.key("modules"), device.modules, counts_graphs, scope);
  write_objects(out.key("streams"), device.streams, scope.process.counts_streams(), scope);
  write_objects(out.key("events"), device.events, scope.process.counts_streams(), scope);
  write_failures(out.key("failures"), device.failures, scope);
}

void write_process_members(JsonWriter& out, const ProcessSummary& process, std::size_t top) {
  const ProcessRecord& record = process.record;
  const ProcessIdentity& who = record.identity;
  const Scope scope{process, top};
  out.members(
      {{"pid", who.pid},
       {"host", who.host},
       {"rank", or_null(who.rank)},
       {"command", who.command},
       {"started", iso_8601(who.start)},
       {"duration_ns", process.duration()},
       {"detail_until_ns", record.detail_until ? Json(process.since_start(*record.detail_until)) : Json()},
       {"ended", name_of(record.ended)},
       {"exit_status", or_null(record.exit_status)},
       {"signal", or_null(record.signal)},
       {"complete", process.complete()},
       {"made_by", or_null(who.made_by)},
       {"capture", !who.made_by.empty() ? Json() : Json(record.is_direct ? "direct" : "cupti")},
       {"attached", record.is_attached},
       {"launcher", process.is_launcher()},
       {"blind_spots", process.blind_spots},
       {"window", window_json(process.window)}});
  out.key("pinned").object([&] {
    write_usage_members(out, process.pinned, scope);
    write_pinned_cache(out.key("cache"), process.pinned_cache, top);
  });
  out.key("managed").object([&] {
    write_usage_members(out, process.managed, scope);
    write_migrations(out.key("migrations"), process.migrations, top);
  });
  write_invalid_frees(out.key("invalid_frees"), process.invalid_frees, top);
  out.key("devices").list(process.devices, [&](const DeviceSummary& device) {
    out.object([&] { write_device_members(out, device, scope); });
  });
  write_failures(out.key("failures"), process.failures, scope);
  write_failures(out.key("probes"), process.probes, scope);
}

Json gpu_json(const GpuSummary& gpu) {
  return {{"uuid", gpu.uuid},
          {"name", gpu.name},
          {"allocated_peak_bytes", gpu.peak_bytes},
          {"estimated", gpu.estimated}};
}

}  // namespace

void write_report_json(const JobSummary& job, std::size_t top, const TextSink& sink) {
  JsonWriter out(sink);
  out.object([&] {
    out.members({{"format", json_format},
                 {"complete", job.complete()},
                 {"lost_events", job.lost_events()},
                 {"warnings", warnings_json(job)},
                 {"gpus", list_of(job.gpus, gpu_json)}});
    out.key("processes").list(job.processes, [&](const ProcessSummary& process) {
      out.object([&] { write_process_members(out, process, top); });
    });
  });
  out.finish();
}

}  // namespace memtally
