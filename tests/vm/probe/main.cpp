// probe [IGNORED...] --probe PID PATH...: prints what it finds. A jailer puts arguments of its own first.
// probe --wait: prints a line, and stays.
#include <poll.h>

#include <algorithm>
#include <cstdio>

#include "tests/vm/probe/findings.h"

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv, argv + argc);
  if (std::ranges::count(words, "--wait") > 0) {
    std::fputs("waiting\n", stderr);
    return ::poll(nullptr, 0, -1);
  }
  const auto mark = std::ranges::find(words, "--probe");
  if (words.end() - mark < 2) return 2;
  std::printf("found: %s.", airlock::probe::findings(std::stoi(mark[1]), {mark + 2, words.end()}).c_str());
  return 0;
}
