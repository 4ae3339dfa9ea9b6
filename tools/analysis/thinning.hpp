// Reduces long series to what a chart can show. No peak is ever lost.
#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "schema/ledger/account.hpp"

namespace memtally {

/// Merges a timeline into exactly `count` buckets of equal width from `begin` to `end`.
std::vector<Bucket> resample(std::span<const Bucket> timeline, Time begin, Time end, std::size_t count);

/// A point of a step chart. Its level holds until the next point.
struct Point {
  Time time = 0;
  std::uint64_t bytes = 0;
};

/// What each site held at the fullest instant between `from` and the next snapshot.
struct SiteSnapshot {
  Time from = 0;
  Point fullest{};
  bool is_exact =
      true;  ///< This is false past the size limit, where only each site's coarse timeline is left.
  std::vector<std::uint64_t> sites{};  ///< The bytes of each site, in the order of Usage::sites.
};

/// Replaces each pair of snapshots with the fuller of the two.
void halve(std::vector<SiteSnapshot>& snapshots);

/// Divides a series into at most `count` columns. A column ends after its share of the steps or its share of
/// the time, whichever comes first, so that both busy and slow phases keep their detail. Each of the two
/// rules gets half the columns.
class Columns {
 public:
  Columns(std::size_t count, std::uint64_t steps, Time duration)
      : max_steps_(steps <= count ? 1 : steps / (count / 2 + 1) + 1),
        width_(duration / (count / 2 + 1) + 1) {}

  /// Counts a step, and returns whether it begins a new column.
  bool begins_at(Time time) {
    const bool begins = steps_ == 0 || steps_ >= max_steps_ || time - start_ >= width_;
    steps_ = begins ? 1 : steps_ + 1;
    if (begins) start_ = time;
    return begins;
  }
  [[nodiscard]] Time width() const { return width_; }

 private:
  std::uint64_t max_steps_;
  Time width_;
  std::uint64_t steps_ = 0;
  Time start_ = 0;
};

/// Keeps the lowest, the highest and the last point of each column.
class Thinner {
 public:
  static constexpr std::size_t points_per_column = 3;

  Thinner(std::size_t max_points, std::uint64_t steps, Time duration)
      : columns_(max_points / points_per_column, steps, duration) {}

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
