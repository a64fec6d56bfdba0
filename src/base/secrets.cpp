#include "base/secrets.h"

#include <algorithm>
#include <cctype>
#include <utility>
#include <vector>

#include "base/text.h"

namespace rafter {
namespace {

constexpr size_t kNowhere = std::string::npos;
constexpr const char* kSpaces = " \t\r\n";

// A name with one of these anywhere in it is a secret's, unless it ends in one of kAboutASecret.
constexpr std::string_view kSecretWords[] = {"password",      "passwd",    "passphrase", "secret",
                                             "apikey",        "secrets",   "credential", "credentials",
                                             "authorization", "sshpass",   "dbpass",     "authkey",
                                             "accesskey",     "secretkey", "privatekey"};
constexpr std::string_view kAboutASecret[] = {"file", "path", "dir", "name",   "stdin", "env",
                                              "fd",   "type", "id",  "prompt", "length"};
// These count only at the end of a name, so that --tokenizer and --key-dim are no secrets.
constexpr std::string_view kSecretEndings[] = {"token", "key",    "pass",   "pwd", "pw",       "auth",
                                               "pat",   "bearer", "cookie", "sig", "signature"};
// Before such an ending, these make it the everyday word: --pad-token, --sort-key, --forward-pass.
constexpr std::string_view kEverydayWords[] = {
    "pad",      "eos",    "bos",    "unk",        "sep",    "cls",    "mask",    "stop",    "start",
    "end",      "eot",    "eod",    "max",        "min",    "num",    "per",     "new",     "next",
    "first",    "last",   "image",  "text",       "label",  "prompt", "special", "input",   "output",
    "target",   "sort",   "group",  "json",       "metric", "cache",  "data",    "dataset", "column",
    "split",    "config", "second", "single",     "two",    "multi",  "warmup",  "forward", "partition",
    "backward", "loss",   "task",   "placeholder"};
constexpr std::string_view kIssuersPrefixes[] = {
    "hf_",    "sk-",  "ghp_", "gho_", "ghs_", "ghu_", "glpat-",    "xoxb-",      "xoxp-",
    "nvapi-", "AKIA", "ASIA", "AIza", "eyJ",  "gsk_", "wandb_v1_", "github_pat_"};

bool is_alphanumeric(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }
bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_in_name(char c) { return is_alphanumeric(c) || c == '_' || c == '-' || c == '.'; }
bool is_among(std::string_view word, const auto& list) { return std::ranges::count(list, word) > 0; }

// --hf-token, HF_TOKEN_2 and hfToken all give "hf" and "token".
Words words_of(std::string_view name) {
  std::string spaced;
  for (size_t at = 0; at < name.size(); ++at) {
    if (at > 0 && is_upper(name[at]) && is_lower(name[at - 1])) spaced += ' ';
    spaced += is_upper(name[at]) || is_lower(name[at]) ? name[at] : ' ';
  }
  Words words = split(lower_case(spaced), ' ');
  std::erase(words, "");
  return words;
}

bool names_a_secret(std::string_view name) {
  const Words words = words_of(name);
  if (words.empty() || words[0] == "no" || is_among(words.back(), kAboutASecret)) return false;
  for (const std::string& word : words) {
    if (std::ranges::any_of(kSecretWords, [&](std::string_view end) { return word.ends_with(end); }))
      return true;
  }
  if (words.size() > 1 && is_among(words.end()[-2], kEverydayWords)) return false;
  const std::string& last = words.back();
  return is_among(last, kSecretEndings) ||
         (last.ends_with("token") && !is_among(last.substr(0, last.size() - 5), kEverydayWords));
}

// PWD is the shell's current folder, and also the password in an ODBC connection string.
bool is_current_folder(std::string_view name, std::string_view value) {
  return name == "PWD" && value.starts_with('/');
}

// A switch, a small count, or a script's reference to a variable.
bool is_harmless(std::string_view value) {
  constexpr std::string_view kSwitches[] = {"", "true", "false", "none", "null"};
  const auto is_in_variable = [](char c) { return is_upper(c) || c == '_' || c == '{' || c == '}'; };
  return is_among(lower_case(value), kSwitches) ||
         (value.size() <= 2 && std::ranges::all_of(value, is_digit)) ||
         (value.size() > 1 && value[0] == '$' && std::ranges::all_of(value.substr(1), is_in_variable));
}

size_t longest_alphanumeric_run(std::string_view text) {
  size_t longest = 0, run = 0;
  for (const char c : text) longest = std::max(longest, run = is_alphanumeric(c) ? run + 1 : 0);
  return longest;
}

// People's own names for things break into short words, and paths have slashes.
bool looks_generated(std::string_view text) {
  return longest_alphanumeric_run(text) >= 20 && std::ranges::any_of(text, is_digit) &&
         text.find_first_of("/ ") == kNowhere && !std::ranges::all_of(text, is_digit);
}

// Copies a text, with the stretches that it is given replaced. They come in order.
class Editor {
 public:
  explicit Editor(std::string_view text) : text_(text) {}

  void replace(size_t begin, size_t end, std::string_view with = kMasked) {
    edited_.append(text_.substr(copied_, begin - copied_)).append(with);
    copied_ = end;
  }
  std::string result() const { return edited_ + std::string(text_.substr(copied_)); }

 private:
  std::string_view text_;
  std::string edited_;
  size_t copied_ = 0;
};

// scheme://user:password@host, where the password may hold an unescaped @ or /, and scheme://token@host.
std::string mask_urls(std::string_view word) {
  Editor editor(word);
  for (size_t at = word.find("://"); at != kNowhere;) {
    const size_t start = at + 3;
    at = word.find("://", start);
    std::string_view rest = word.substr(start, at - start);
    rest = rest.substr(0, rest.find_first_of(kSpaces));
    const size_t host = rest.rfind('@');
    if (host == kNowhere) continue;
    const size_t colon = rest.find_first_of(":/");
    if (colon > host) {
      if (looks_generated(rest.substr(0, host))) editor.replace(start, start + host);
    } else if (rest[colon] == ':') {
      const size_t after_port = rest.find_first_not_of("0123456789", colon + 1);
      // Only a web address has an @ in its path.
      const bool is_web =
          word.substr(0, start).ends_with("http://") || word.substr(0, start).ends_with("https://");
      if (!is_web || rest[after_port] != '/' || after_port == colon + 1)
        editor.replace(start + colon + 1, start + host);
    }
  }
  return editor.result();
}

std::string mask_issued_tokens(std::string_view word) {
  Editor editor(word);
  for (size_t begin = 0, end = 0; begin < word.size(); begin = end + 1) {
    end = std::find_if_not(word.begin() + begin, word.end(), is_in_name) - word.begin();
    const std::string_view token = word.substr(begin, end - begin);
    const auto is_issued = [&](std::string_view prefix) { return token.starts_with(prefix); };
    if (std::ranges::any_of(kIssuersPrefixes, is_issued) && longest_alphanumeric_run(token) >= 16)
      editor.replace(begin, end);
  }
  return editor.result();
}

// Settings inside a word: ?token=x&y=z, --set=db.password=x, {"api_key": "x"} and "Authorization: Bearer x".
std::string mask_settings(std::string_view word) {
  Editor editor(word);
  for (size_t sign = word.find_first_of("=:"); sign != kNowhere; sign = word.find_first_of("=:", sign + 1)) {
    const bool is_quoted = sign > 0 && (word[sign - 1] == '"' || word[sign - 1] == '\'');
    const size_t name_end = sign - is_quoted;
    size_t name = name_end;
    while (name > 0 && is_in_name(word[name - 1])) --name;
    if (!names_a_secret(word.substr(name, name_end - name))) continue;
    const bool is_header = word[sign] == ':' && !is_quoted;
    size_t begin = word[sign] == ':' ? word.find_first_not_of(' ', sign + 1) : sign + 1;
    if (begin >= word.size() || (is_header && begin == sign + 1 && name > 0)) continue;
    std::string ends = is_header && name == 0 ? "" : std::string("&;,}\"'") + kSpaces;
    if (word[begin] == '"' || word[begin] == '\'') ends = word.substr(begin++, 1);
    size_t end = std::min(word.find_first_of(ends, begin), word.size());
    // A password may hold a separator, so it ends there only if another setting follows.
    while (!is_quoted && end < word.size() && std::string_view("&;,").find(word[end]) != kNowhere) {
      const size_t next = std::min(word.find_first_of(ends, end + 1), word.size());
      const std::string_view following = word.substr(end + 1, next - end - 1);
      if (following.empty() || following.find_first_of("=:") != kNowhere) break;
      end = next;
    }
    const std::string_view value = word.substr(begin, end - begin);
    if (!is_harmless(value) && !is_current_folder(word.substr(name, name_end - name), value))
      editor.replace(begin, end);
    sign = end - 1;
  }
  return editor.result();
}

bool is_flag(std::string_view word) { return word.starts_with("--") || (word.size() == 2 && word[0] == '-'); }

bool is_secret_variable(std::string_view name, std::string_view value) {
  const bool is_variable = std::ranges::none_of(name, is_lower) && !name.starts_with('-');
  return is_variable && looks_generated(value) && !has_any(name, {"commit", "sha", "hash", "_id", "devices"});
}

// To most programs, -p means something else.
constexpr std::string_view kTakersOfPasswords[] = {"sshpass",   "login",   "mysql",
                                                   "mysqldump", "mariadb", "mongosh"};

// `wants_password` is carried from word to word.
std::string mask_word(std::string_view before, const std::string& word, bool& wants_password) {
  const bool is_joined = word.size() > 2 && word.starts_with("-p");
  if (wants_password && (is_joined || (before == "-p" && !is_flag(word)))) {
    wants_password = false;
    if (!is_harmless(word)) return (is_joined && before != "-p" ? "-p" : "") + std::string(kMasked);
  }
  wants_password |= is_among(std::string_view(word).substr(word.rfind('/') + 1), kTakersOfPasswords);
  const bool follows_flag = before.starts_with('-') && std::ranges::all_of(before, is_in_name);
  if (((follows_flag && names_a_secret(before)) || before == "Bearer") && !is_flag(word) &&
      !is_harmless(word))
    return std::string(kMasked);
  // The argument of `wandb login` and its like.
  if ((before == "login" || before == "-p") && looks_generated(word)) return std::string(kMasked);
  // curl's user:password. A container's user:group is made of numbers.
  if (const size_t colon = word.find(':'); (before == "-u" || before == "--user") && colon != kNowhere &&
                                           !is_digit(word[0]) && word.find("://") == kNowhere)
    return word.substr(0, colon + 1) + std::string(kMasked);

  const bool has_spaces = word.find_first_of(kSpaces) != kNowhere;
  const bool is_script = has_spaces && follows_flag && (before.ends_with('c') || before == "--wrap");
  if (const size_t sign = word.find('='); sign != kNowhere && !is_script) {
    const std::string_view name = std::string_view(word).substr(0, sign);
    const std::string_view value = std::string_view(word).substr(sign + 1);
    if (std::ranges::all_of(name, is_in_name) && !is_harmless(value) && !is_current_folder(name, value) &&
        (names_a_secret(name) || is_secret_variable(name, value)))
      return word.substr(0, sign + 1) + std::string(kMasked);
  }
  return mask_issued_tokens(mask_settings(mask_urls(has_spaces ? mask_secrets_in_line(word) : word)));
}

// The word that a shell would read from `at` on, which is moved to its end.
std::string read_word(std::string_view line, size_t& at) {
  std::string word;
  for (char quote = 0; at < line.size(); ++at) {
    const char c = line[at];
    const bool ends_command = c == ';' && (at + 1 == line.size() || line[at + 1] == ' ') && !word.empty();
    if (!quote && (ends_command || std::string_view(kSpaces).find(c) != kNowhere)) break;
    if (c == '\\' && quote != '\'' && at + 1 < line.size()) {
      // At the end of a line, a backslash only continues the line.
      if (line[++at] != '\n') word += line[at];
    } else if (quote ? c == quote : c == '"' || c == '\'') {
      quote = quote ? '\0' : c;
    } else {
      word += c;
    }
  }
  return word;
}

}  // namespace

Words mask_secrets(Words command) {
  std::string before;
  bool wants_password = false;
  for (std::string& word : command) before = std::exchange(word, mask_word(before, word, wants_password));
  return command;
}

std::string mask_secrets_in_line(std::string_view line) {
  Editor editor(line);
  std::string before;
  bool wants_password = false;
  for (size_t at = line.find_first_not_of(kSpaces); at != kNowhere;
       at = line.find_first_not_of(kSpaces, at)) {
    const size_t begin = at;
    std::string word = read_word(line, at);
    if (word.empty()) continue;
    if (const std::string masked = mask_word(before, word, wants_password); masked != word)
      editor.replace(begin, at, shell_join({masked}));
    before = std::move(word);
  }
  return editor.result();
}

std::string command_to_rerun(const Words& command) {
  const std::string line = shell_join(mask_secrets(command));
  return line.find(kMasked) == kNowhere
             ? line
             : line + "  # put your secret back in place of " + std::string(kMasked);
}

}  // namespace rafter
