// The formats of `memtally export`. Each is one file in this folder and one row in formats.cpp.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "tools/analysis/summary.hpp"
#include "tools/open/sink.hpp"

namespace memtally {

/// Which of a site's figures a profile shows.
enum class Measure : std::uint8_t { peak, total, live };

/// What a format holds. This decides which options it takes, and how much of the job is summarised for it.
enum class ExportContent : std::uint8_t {
  timelines,  ///< All layers over time.
  sites,      ///< Every site of one layer. It takes --layer and --measure.
  blocks,     ///< Each block, of one layer or of all. It takes --layer.
  summaries,  ///< The figures of all layers and sites, and the smallest card. --layer chooses the sites.
};

struct ExportChoice {
  std::optional<Layer> layer{};  ///< A format of sites always gets one, since layers are never summed.
  Measure measure = Measure::peak;
};

using ExportWriter = void(const JobSummary& job, const ExportChoice& choice, Sink& sink);

struct ExportFormat {
  const char* name;         ///< The value of --format.
  const char* description;  ///< Its line in --help and in the man page.
  ExportContent content;
  ExportWriter* write;
};

std::span<const ExportFormat> export_formats();

}  // namespace memtally
