#include "schema/base/secrets.hpp"

#include <algorithm>
#include <array>

#include "schema/base/process.hpp"
#include "schema/base/text.hpp"

namespace memtally {
namespace {

constexpr std::string_view secret_mask = "***";
constexpr std::size_t nowhere = std::string_view::npos;
constexpr std::string_view name_letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";

/// A name that ends in one of these is always a secret's.
constexpr std::array secret_endings{"password", "passwords",  "passwd",        "passphrase",  "secret",
                                    "apikey",   "credential", "authorization", "credentials", "apikeys"};
/// "Token" is mostly a language model's word when it follows one of these, as in --eos-token.
constexpr std::array model_token_kinds{
    "bos",  "eos",   "eot",   "eod",   "pad",     "unk",         "sep",         "cls",   "mask",
    "stop", "start", "end",   "max",   "min",     "num",         "per",         "first", "last",
    "next", "image", "video", "audio", "special", "placeholder", "initializer", "class", "new"};
/// "Key" is a dictionary's or a table's word when it follows one of these, as in --sort-key.
constexpr std::array data_key_kinds{"sort",    "text",      "label",  "input", "output", "cache",
                                    "primary", "group",     "index",  "data",  "column", "metric",
                                    "prompt",  "partition", "target", "image", "state",  "model",
                                    "config",  "content",   "json",   "dict",  "id",     "query"};
/// As part of a longer word, "key" means a secret only after one of these, since monkey and hotkey end so
/// too.
constexpr std::array secret_key_kinds{"api",  "access",  "secret",  "private",
                                      "auth", "license", "account", "app"};
/// These end a secret's name only as a word of their own.
constexpr std::array short_secret_words{"pass", "pwd", "pat", "auth", "sig", "signature"};
/// A name with one of these words is that of a count or a switch, as in --max-input-token or --no-auth.
constexpr std::array setting_words{"max", "min", "num", "no"};

bool is_capital(char letter) { return letter >= 'A' && letter <= 'Z'; }
bool is_small_letter(char letter) { return letter >= 'a' && letter <= 'z'; }
bool is_quote(char letter) { return letter == '"' || letter == '\''; }

/// The words of hf_token, --hf-token, hfToken and HF_TOKEN_2 are "hf" and "token".
std::vector<std::string> words_of_name(std::string_view name) {
  std::vector<std::string> words;
  char previous = '-';
  for (const char& letter : name) {
    if (is_capital(letter) || is_small_letter(letter)) {
      const bool continues = is_capital(previous) || (is_small_letter(previous) && is_small_letter(letter));
      if (!continues) words.emplace_back();
      words.back() += lower_case({&letter, 1});
    }
    previous = letter;
  }
  return words;
}

bool names_secret(std::string_view name) {
  const std::vector<std::string> words = words_of_name(name);
  // PWD is the shell's working directory.
  if (words.empty() || words.front() == "no" || name == "PWD") return false;
  const std::string& last = words.back();
  const auto is_among = [](const std::string& word, const auto& list) {
    return std::ranges::find(list, word) != list.end();
  };
  // What stands before an ending is the rest of its word, as in "authtoken", or else the word before.
  const auto kind_of = [&](std::string_view ending) {
    if (last != ending) return last.substr(0, last.size() - ending.size());
    return words.size() > 1 ? words[words.size() - 2] : std::string();
  };
  if (std::ranges::any_of(secret_endings, [&](const char* ending) { return last.ends_with(ending); }))
    return true;
  if (std::ranges::any_of(words, [&](const std::string& word) { return is_among(word, setting_words); }))
    return false;
  if (last.ends_with("token")) return !is_among(kind_of("token"), model_token_kinds);
  if (last == "key") return !is_among(kind_of("key"), data_key_kinds);
  if (last == "keys") return is_among(kind_of("keys"), secret_key_kinds);
  if (last.ends_with("key")) return is_among(kind_of("key"), secret_key_kinds);
  return is_among(last, short_secret_words);
}

/// No secret is spelled like this, as the value of --use-auth-token is.
bool is_switch_value(std::string_view value) {
  const std::string word = lower_case(value);
  return word == "true" || word == "false" || word == "none";
}

/// After an option, a word such as --lr or -v is the next option, and so no value.
bool starts_with_option(std::string_view text) {
  const std::string_view word = text.substr(0, text.find(' '));
  return word.starts_with("--") || (word.starts_with('-') && word.size() <= 2);
}

std::size_t skip_blanks(std::string_view text, std::size_t at) {
  at = std::min(text.find_first_not_of(" \t", at), text.size());
  // A script may continue its line after a backslash.
  while (text.substr(at).starts_with("\\\n"))
    at = std::min(text.find_first_not_of(" \t", at + 2), text.size());
  return at;
}

/// Returns the length of the quote at `at`, or 0 if there is none. In a nested script it is 2, since the
/// quote has a backslash.
std::size_t quote_length(std::string_view text, std::size_t at) {
  if (at < text.size() && is_quote(text[at])) return 1;
  return at + 1 < text.size() && text[at] == '\\' && is_quote(text[at + 1]) ? 2 : 0;
}

/// Returns where the value starts for the name that ends at `at`, or `nowhere` if none follows. A value comes
/// after = or :, and for an option also after blanks.
std::size_t find_value(std::string_view text, std::size_t at, bool is_option) {
  std::size_t after_name = at + quote_length(text, at);
  // The name may be a subscript, as in environ["HF_TOKEN"].
  if (after_name != at && text.substr(after_name).starts_with(']')) ++after_name;
  const std::size_t sign = skip_blanks(text, after_name);
  const std::string_view rest = text.substr(sign);
  if (rest.starts_with('=')) return sign == at ? sign + 1 : skip_blanks(text, sign + 1);
  // A bare colon is not enough, since host:port and image:tag have one.
  if (rest.starts_with(": ") || (rest.starts_with(':') && after_name != at)) {
    const std::size_t value = skip_blanks(text, sign + 1);
    for (const std::string_view scheme : {"bearer ", "basic ", "token "}) {
      if (lower_case(text.substr(value, scheme.size())) == scheme) return value + scheme.size();
    }
    return value;
  }
  return is_option && sign != after_name && !starts_with_option(rest) ? sign : nowhere;
}

/// Returns where the value at `at` ends. That is at the closing `quote` or, without one, where a shell would
/// end the word.
std::size_t find_value_end(std::string_view text, std::size_t at, std::string_view quote) {
  constexpr std::string_view word_ends = " \t\r\n;&|<>)\"'";
  for (; at < text.size(); ++at) {
    if (!quote.empty() && text.substr(at).starts_with(quote)) break;
    if (quote.empty() && (word_ends.find(text[at]) != nowhere || quote_length(text, at) != 0)) break;
    if (text[at] == '\\' && quote != "'") ++at;
  }
  return std::min(at, text.size());
}

/// Masks the named secrets in text whose language is unknown: a shell script, Python, JSON or a URL's query.
void mask_named_values(std::string& text) {
  for (std::size_t at = 0; (at = text.find_first_of(name_letters, at)) < text.size();) {
    const std::size_t name = at;
    at = std::min(text.find_first_not_of(name_letters, name), text.size());
    if (!names_secret(std::string_view(text).substr(name, at - name))) continue;
    const bool is_option = text[name] == '-';
    std::size_t value = find_value(text, at, is_option);
    if (value == nowhere) continue;

    const bool is_list = text[value] == '[';
    if (is_list) ++value;
    std::string quote = is_list ? "]" : text.substr(value, quote_length(text, value));
    if (!is_list) value += quote.size();
    // The quote may also stand before the option, as in '--password=two words'.
    if (quote.empty() && is_option && text[at] == '=' && name > 0 && is_quote(text[name - 1]))
      quote = text.substr(name - 1, 1);
    std::size_t end = find_value_end(text, value, quote);
    // In a list such as model=gpt2,token=X,dtype=half, the value ends at the next comma.
    if (quote.empty() && name > 0 && text[name - 1] == ',') end = std::min(end, text.find(',', value));
    if (end == value || is_switch_value(std::string_view(text).substr(value, end - value))) continue;
    text.replace(value, end - value, secret_mask);
    at = value + secret_mask.size();
  }
}

void mask_url_passwords(std::string& text) {
  constexpr std::string_view after_scheme = "://";
  for (std::size_t at = 0; (at = text.find(after_scheme, at)) != nowhere;) {
    const std::string_view before = std::string_view(text).substr(0, at);
    const bool is_web = before.ends_with("http") || before.ends_with("https");
    at += after_scheme.size();
    const std::string_view url = std::string_view(text).substr(at, text.find_first_of(" \t\r\n", at) - at);
    std::string_view authority = url.substr(0, url.find('/'));
    // What follows a colon is a password with a slash in it, unless it is a port.
    if (const std::size_t colon = authority.rfind(':'); colon != nowhere && authority.find('@') == nowhere &&
                                                        !parse_count(authority.substr(colon + 1)) &&
                                                        !authority.ends_with(']'))
      authority = url.substr(0, url.find('/', url.find('@')));
    const std::size_t user_end = authority.rfind('@');
    if (user_end == nowhere) continue;
    const std::size_t colon = authority.substr(0, user_end).find(':');
    if (colon != nowhere) {
      text.replace(at + colon + 1, user_end - colon - 1, secret_mask);
    } else if (is_web) {
      // Git hosts take a token in place of the user's name.
      text.replace(at, user_end, secret_mask);
    }
  }
}

/// Undoes shell_quoted().
std::vector<std::string> shell_unquoted(std::string_view command) {
  std::vector<std::string> arguments(1);
  bool is_quoted = false;
  for (std::size_t at = 0; at < command.size(); ++at) {
    if (command[at] == '\'') {
      is_quoted = !is_quoted;
    } else if (!is_quoted && command[at] == ' ') {
      arguments.emplace_back();
    } else {
      if (!is_quoted && command[at] == '\\' && at + 1 < command.size()) ++at;
      arguments.back() += command[at];
    }
  }
  return arguments;
}

}  // namespace

std::vector<std::string> mask_secrets(std::vector<std::string> arguments) {
  std::string_view previous;
  for (std::string& argument : arguments) {
    const bool follows_option =
        previous.starts_with('-') && previous.find_first_not_of(name_letters) == nowhere;
    // After -c or -lc, TOKEN=x is only the first word of a script, whose rest is no secret.
    const bool is_script = follows_option && !previous.starts_with("--") && previous.ends_with('c');
    const std::size_t name_end = argument.find_first_not_of(name_letters);
    // Some programs take settings in pairs, as in --opts WANDB.API_KEY X.
    const bool follows_variable = previous.find_first_not_of(name_letters) == nowhere &&
                                  std::ranges::none_of(previous, is_small_letter) &&
                                  words_of_name(previous).size() > 1;
    if ((follows_option || follows_variable) && names_secret(previous) && !starts_with_option(argument)) {
      if (!is_switch_value(argument)) argument = secret_mask;
    } else if (!is_script && name_end != nowhere && name_end + 1 < argument.size() &&
               argument[name_end] == '=' && names_secret(std::string_view(argument).substr(0, name_end))) {
      if (!is_switch_value(argument.substr(name_end + 1)))
        argument.replace(name_end + 1, nowhere, secret_mask);
    } else {
      mask_url_passwords(argument);
      mask_named_values(argument);
    }
    previous = argument;
  }
  return arguments;
}

std::string mask_secrets_in_command(const std::string& command) {
  const std::vector<std::string> arguments = shell_unquoted(command);
  const std::vector<std::string> masked = mask_secrets(arguments);
  return masked == arguments ? command : shell_quoted(masked);
}

}  // namespace memtally
