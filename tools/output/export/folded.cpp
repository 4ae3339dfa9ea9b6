// Folded stacks, as flame graph tools read them: "outer;inner bytes" on each line.
#include <algorithm>
#include <map>

#include "tools/output/export/profile.hpp"
#include "tools/output/text/words.hpp"

namespace memtally {

void export_folded(const JobSummary& job, const ExportChoice& choice, Sink& sink) {
  std::map<std::string, std::uint64_t> lines;
  for_each_site(job, *choice.layer,
                [&](const ProcessSummary& process, const DeviceSummary* device, const SiteFigures& site) {
                  std::vector<std::string> names;
                  if (job.processes.size() > 1) names.push_back(process_title(process));
                  if (process.devices.size() > 1 && device != nullptr)
                    names.push_back("GPU " + std::to_string(device->record.id));
                  const std::vector<ProfileFrame> stack = profiled(site.site.stack);
                  for (auto frame = stack.rbegin(); frame != stack.rend(); ++frame)
                    names.push_back(frame->name);
                  std::string line;
                  for (std::string& name : names) {
                    std::ranges::replace(name, ';', ':');
                    line += (line.empty() ? "" : ";") + name;
                  }
                  lines[line] += measured(site, choice.measure).bytes;
                });
  for (const auto& [line, bytes] : lines) {
    if (bytes != 0) sink.write(line + " " + std::to_string(bytes) + "\n");
  }
}

}  // namespace memtally
