// The tools read_file and write_file.
#include "base/text.h"
#include "client/files.h"
#include "client/mcp/tools.h"
#include "client/mcp/truncated_output.h"
#include "crypto/base64.h"

namespace airlock::client::mcp {

Task<ToolResult> read_file_tool(ToolCall call) {
  const std::int64_t offset = call.arguments.integer("offset").value_or(0);
  if (offset < 0) call.arguments.refuse("offset", "cannot be negative");
  const bool in_base64 = call.arguments.text("encoding") == "base64";
  const size_t limit =
      in_base64 ? call.session.limits().max_output / 4 * 3 : call.session.limits().max_output;
  const std::string path = call.arguments.required_text("path");
  const RemoteFiles files(call.session.api(), co_await call.session.sandbox(call.sandbox()));
  const std::string bytes = co_await async::with_timeout(
      2min, "reading the file",
      files.read_range(call.absolute(path), static_cast<std::uint64_t>(offset), limit));
  const bool cut = bytes.size() > limit;
  std::string_view part = std::string_view(bytes).substr(0, limit);
  if (cut && !in_base64) part = without_partial_character(part);
  std::string text = in_base64 ? base64_encode(part) : valid_utf8(part);
  if (!in_base64 && text != part)
    text += "\n[some bytes are not UTF-8; the encoding base64 gives them as they are]";
  if (cut)
    text += fmt::format("\n[cut: the file goes on at offset {}]", static_cast<size_t>(offset) + part.size());
  co_return ToolResult{std::move(text)};
}

Task<ToolResult> write_file_tool(ToolCall call) {
  auto content = call.arguments.text("content");
  if (content && call.arguments.text("encoding") == "base64") content = base64_decode(*content);
  if (!content) call.arguments.refuse("content", "is not valid base64");
  const std::string path = call.arguments.required_text("path");
  const RemoteFiles files(call.session.api(), co_await call.session.sandbox(call.sandbox()));
  const FileInfo written = co_await files.write(call.absolute(path), *content);
  co_return ToolResult{fmt::format("Wrote {} bytes to {}.", content->size(), written.path)};
}

}  // namespace airlock::client::mcp
