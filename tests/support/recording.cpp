#include "tests/support/recording.hpp"

#include <rapidcheck.h>

#include "schema/store/format.hpp"

using namespace memtally;

namespace {

Path create(const Path& path, std::uint64_t max_size) {
  ProcessIdentity process;
  process.start = process.recording_start = TestRecording::origin;
  create_database(path, process, max_size);
  return path;
}

}  // namespace

std::vector<Step> random_steps() {
  const auto any_byte = rc::gen::resize(100, rc::gen::arbitrary<std::uint8_t>());
  return *rc::gen::scale(3, rc::gen::container<std::vector<Step>>(rc::gen::container<Step>(any_byte)));
}

TestRecording::TestRecording(std::uint64_t max_size, std::size_t ring_slots)
    : database_(create(folder_.path() / "test.db", max_size), Database::Access::write), memory_(ring_slots) {
  database_.run_script("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY");
  database_.run_script("INSERT INTO ProcessGpu (processKey, deviceId, gpuKey) VALUES (1, 0, 1), (1, 1, 2)");
  restart();
}

void TestRecording::push(const Event& event) {
  if (!memory_.ring.push(event, Priority::definition)) throw Error("the test's ring is full");
}

void TestRecording::push_with_kills(const std::vector<Event>& events) {
  for (const Event& event : events) {
    push(event);
    const int fate = *rc::gen::resize(100, rc::gen::inRange(0, 12));
    if (fate >= 9) commit();
    if (fate >= 10) restart();
  }
}

std::vector<Account> TestRecording::finish() {
  writer_->finish({});
  return load_accounts(database_, 1);
}

std::string TestRecording::dump() {
  std::string text;
  for (const char* query :
       {"SELECT json_group_array(json_array(_id_, address, bytes, start, end, freeOrder)) AS content FROM "
        "CUPTI_ACTIVITY_KIND_MEMORY",
        "SELECT json_group_array(json_array(account, start, lowBytes, highBytes, lastBytes)) AS content FROM "
        "Timeline",
        "SELECT json_group_array(json_array(stack, start, lowBytes, highBytes, lastBytes)) AS content FROM "
        "SiteTimeline",
        "SELECT json_group_array(json_array(gpuKey, moment, kind, name, contextId, bytes, estimated)) AS "
        "content FROM "
        "FootprintPart",
        "SELECT json_group_array(json_array(_id_, address, bytes, start, end, freeOrder)) AS content FROM "
        "FrameworkBlock",
        "SELECT json_group_array(json_array(_id_, name, start, end, endOrder)) AS content FROM NamedRange",
        "SELECT json_group_array(json_array(stack, work, lowBytes, highBytes, lastBytes)) AS content FROM "
        "SiteProgress"}) {
    std::string rows;
    database_.query(query).next({{"content", rows}});
    text += rows;
  }
  return text;
}
