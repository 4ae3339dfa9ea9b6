#include "tools/output/export/formats.hpp"

#include <array>

namespace memtally {

ExportWriter export_perfetto, export_pprof, export_folded, export_csv, export_snapshot, export_tables,
    export_blocks;

std::span<const ExportFormat> export_formats() {
  static constexpr auto rows = std::to_array<ExportFormat>({
      {"perfetto", "a trace with a counter for each layer, ranges and refusals, for Perfetto's viewer",
       ExportContent::timelines, export_perfetto},
      {"pprof", "sites at the peak, in total and at the end, for go tool pprof", ExportContent::sites,
       export_pprof},
      {"folded", "one line for each stack, for flame graph tools", ExportContent::sites, export_folded},
      {"csv", "one row for each block", ExportContent::blocks, export_csv},
      {"snapshot", "one process's segments and blocks, for PyTorch's own viewer", ExportContent::blocks,
       export_snapshot},
      {"tables", "processes, sites, timelines and refusals, as typed rows of JSON", ExportContent::summaries,
       export_tables},
      {"blocks", "each block, in the same form", ExportContent::blocks, export_blocks},
  });
  return rows;
}

}  // namespace memtally
