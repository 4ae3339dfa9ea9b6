// Keeps passwords and tokens on a program's command line out of its recording.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace memtally {

/// Replaces with *** the value of each option or variable whose name marks it as a secret, and the password
/// of each URL. It also looks inside arguments, such as the script of `sh -c`.
std::vector<std::string> mask_secrets(std::vector<std::string> arguments);

/// Does the same to a command line that shell_quoted() made, as the recordings of earlier releases hold it.
std::string mask_secrets_in_command(const std::string& command);

}  // namespace memtally
