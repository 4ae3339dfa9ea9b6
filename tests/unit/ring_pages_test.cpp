// The writer takes the ring's page faults, so that the program's threads do not.
#include <sys/mman.h>
#include <sys/resource.h>

#include "schema/base/scratch_folder.hpp"
#include "schema/base/settings.hpp"
#include "schema/events/ring_file.hpp"
#include "tests/support/catch.hpp"

using namespace memtally;

namespace {

long faults_of_this_thread() {
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_minflt + usage.ru_majflt;
}

}  // namespace

TEST_CASE("a producer takes no page faults once the writer has seen its first event") {
  constexpr int populate_for_writing = 23;
  if (::madvise(nullptr, 0, populate_for_writing) != 0) {
    WARN("SKIPPED: this kernel cannot prepare pages");
    return;
  }
  const ScratchFolder folder;
  const auto file = RingFile::create(folder.path() / "ring", default_ring_size, {}, false);
  file->ring().push(event::Launch{});
  constexpr int events_in_a_page = 4096 / sizeof(Slot);
  for (const int burst : {3'200, 12'800, 51'200}) {
    file->prepare_pages();
    const long before = faults_of_this_thread();
    for (int i = 0; i < burst; ++i) file->ring().push(event::Launch{});
    // A sanitizer's shadow memory takes one page for every eight.
    CHECK(faults_of_this_thread() - before < burst / events_in_a_page / 4);
  }
  CHECK(file->ring().claimed() == 67'201);
}
