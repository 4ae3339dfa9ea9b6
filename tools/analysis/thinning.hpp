// Cuts a long series down to what a chart can show, and never loses a peak.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "schema/base/terms.hpp"

namespace memtally {

/// The level holds until the next point.
struct Point {
  Time time = 0;
  std::uint64_t bytes = 0;
};

/// Cuts a series into at most `count` columns. Each ends after its share of the steps or of the time, so
/// neither a busy phase nor a slow one is lost in the other.
class Columns {
 public:
  Columns(std::size_t count, std::uint64_t steps, Time duration)
      : most_steps_(steps <= count ? 1 : steps / (count / 2 + 1) + 1),
        width_(duration / (count / 2 + 1) + 1) {}

  /// Whether a step at this time begins a new column.
  bool begins_at(Time time) {
    const bool begins = steps_ == 0 || steps_ >= most_steps_ || time - start_ >= width_;
    steps_ = begins ? 1 : steps_ + 1;
    if (begins) start_ = time;
    return begins;
  }
  [[nodiscard]] Time width() const { return width_; }

 private:
  std::uint64_t most_steps_;
  Time width_;
  std::uint64_t steps_ = 0;
  Time start_ = 0;
};

/// Keeps the lowest, the highest and the last point of each column.
class Thinner {
 public:
  Thinner(std::size_t most, std::uint64_t steps, Time duration) : columns_(most / 3, steps, duration) {}

  void add(Point point) {
    point.time = std::max(point.time, last_.time);
    if (columns_.begins_at(point.time)) {
      close();
      low_ = high_ = point;
      is_open_ = true;
    }
    if (point.bytes < low_.bytes) low_ = point;
    if (point.bytes > high_.bytes) high_ = point;
    last_ = point;
  }

  std::vector<Point> finish() {
    close();
    return std::move(points_);
  }

 private:
  void close() {
    if (!std::exchange(is_open_, false)) return;
    const bool falls = high_.time <= low_.time;
    for (const Point& point : {falls ? high_ : low_, falls ? low_ : high_, last_}) {
      if (points_.empty() || points_.back().bytes != point.bytes) points_.push_back(point);
    }
  }

  Columns columns_;
  bool is_open_ = false;
  Point low_, high_, last_;
  std::vector<Point> points_;
};

}  // namespace memtally
