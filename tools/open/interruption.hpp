#pragma once

namespace memtally {

/// From now on, a signal such as SIGINT or SIGTERM first removes every draft and temporary copy, and then
/// ends the command as it would have. A signal that is being ignored, as under nohup, stays ignored.
void clean_up_on_signals();

}  // namespace memtally
