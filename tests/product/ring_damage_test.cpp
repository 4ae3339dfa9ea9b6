// A killed run's ring may be damaged before it is recovered. Its report must then be right, or say that it is
// not.
#include <cstring>
#include <random>

#include "schema/events/ring_file.hpp"
#include "tests/support/workspace.hpp"

namespace {

constexpr std::size_t ring_page = 4096;

/// The files of a killed run, from which any number of reports can be made.
class KilledRun {
 public:
  KilledRun(Workspace& here, const std::string& name)
      : ring(here.read(name + "-ring")),
        here_(here),
        database_(here.read(name)),
        log_(here.read(name + "-wal")) {}

  Json report_with(const std::string& ring_bytes) {
    here_.write("try.db", database_);
    here_.write("try.db-wal", log_);
    here_.write("try.db-ring", ring_bytes);
    std::filesystem::remove(here_.path("try.db-shm"));
    return here_.report({"try.db"});
  }

  /// The offset of the slot for a position.
  [[nodiscard]] std::size_t offset_of(std::uint64_t position) const {
    return ring_page + position * sizeof(memtally::Slot) % (ring.size() - ring_page);
  }

  [[nodiscard]] std::uint64_t counter(std::size_t offset) const {
    std::uint64_t value = 0;
    std::memcpy(&value, &ring.at(offsetof(memtally::RingHeader, counters) + offset), sizeof value);
    return value;
  }
  [[nodiscard]] std::uint64_t claimed() const { return counter(offsetof(memtally::RingCounters, claimed)); }
  [[nodiscard]] std::uint64_t released() const { return counter(offsetof(memtally::RingCounters, released)); }

  const std::string ring;

 private:
  Workspace& here_;
  std::string database_;
  std::string log_;
};

/// True if the damage was noticed.
bool check_right_or_incomplete(const Json& report, const Json& undamaged) {
  if (report["complete"] == true) {
    CHECK(Json::diff(undamaged, report) == Json::array());
    return false;
  }
  CHECK_THAT(report["warnings"].dump(), contains("is damaged") || contains("not a memtally ring"));
  return true;
}

}  // namespace

TEST_CASE("any damage to a killed run's ring gives the right report or an incomplete one") {
  // The small ring has gone round many times, and the large one is in its first lap.
  const std::string size = GENERATE("128K", "1M");
  Workspace here;
  here.record(scenario({"ending", "kill"}), Way::injection, {{"MEMTALLY_RING_SIZE", size}});
  KilledRun run(here, "app.db");
  const Json undamaged = run.report_with(run.ring);
  REQUIRE(undamaged["complete"] == true);

  int noticed = 0;
  for (unsigned seed = 0; seed < 50; ++seed) {
    INFO("a ring of " << size << ", seed " << seed);
    std::mt19937_64 random(seed);
    const std::uint64_t first = std::min(run.released(), run.claimed() - 1);
    const std::size_t in_slot =
        run.offset_of(first + random() % (run.claimed() - first)) + random() % sizeof(memtally::Slot);
    const std::size_t in_header =
        random() % 2 == 0 ? random() % offsetof(memtally::RingHeader, fault)
                          : offsetof(memtally::RingHeader, counters) + random() % 4 * 64 + random() % 8;
    const std::size_t offset = seed % 2 == 0 ? in_slot : in_header;
    std::string ring = run.ring;
    if (const std::size_t zeroes = std::array<std::size_t, 5>{0, 0, 8, 512, ring_page}.at(seed % 5);
        zeroes != 0) {
      ring.replace(offset / zeroes * zeroes, zeroes, zeroes, '\0');
    } else {
      ring[offset] = static_cast<char>(ring[offset] ^ 1 << random() % 8);
    }
    if (check_right_or_incomplete(run.report_with(ring), undamaged)) ++noticed;
  }
  CHECK(noticed >= 10);
}

TEST_CASE("a zeroed page is noticed in a ring of version 1") {
  const std::string format = GENERATE("1", "2");
  Workspace here;
  KilledRun run(here, SOURCE_FOLDER "/tests/formats/" + format + "/killed.db");
  const Json undamaged = run.report_with(run.ring);
  REQUIRE(undamaged["complete"] == true);
  int noticed = 0;
  for (std::size_t offset = ring_page; offset < run.ring.size(); offset += ring_page) {
    INFO("format " << format << ", offset " << offset);
    std::string ring = run.ring;
    ring.replace(offset, ring_page, ring_page, '\0');
    if (check_right_or_incomplete(run.report_with(ring), undamaged)) ++noticed;
  }
  CHECK(noticed > 0);
}
