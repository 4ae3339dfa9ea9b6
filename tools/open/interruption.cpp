#include "tools/open/interruption.hpp"

#include <unistd.h>

#include "schema/base/signal_block.hpp"
#include "schema/base/temporary_path.hpp"

namespace memtally {
namespace {

pid_t owner_of_temporaries = 0;

void clean_up_and_die(int signal) {
  // A forked child inherits this handler, but the files are still its parent's.
  if (::getpid() == owner_of_temporaries) TemporaryPath::remove_all();
  // The signal is blocked while its handler runs, and takes effect on the return.
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

void clean_up_on_signals() {
  owner_of_temporaries = ::getpid();
  struct sigaction action {};
  action.sa_handler = clean_up_and_die;
  ::sigfillset(&action.sa_mask);
  for (const int signal : ending_signals) {
    struct sigaction before {};
    if (::sigaction(signal, nullptr, &before) == 0 && before.sa_handler == SIG_DFL)
      ::sigaction(signal, &action, nullptr);
  }
}

}  // namespace memtally
