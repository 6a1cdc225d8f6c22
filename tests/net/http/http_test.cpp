#include <zlib.h>

#include "async/descriptor.h"
#include "base/process.h"
#include "net/http/http1_connection.h"
#include "net/http/multipart.h"
#include "net/http/range.h"
#include "net/http/request_target.h"
#include "tests/support/support.h"

namespace airlock::http {
namespace {

using Strings = std::vector<std::string>;

// The method, the target and the body of each request.
Strings read_requests(Pieces pieces, size_t limit = 100) {
  ScriptedStream stream(std::move(pieces));
  Http1Connection wire(stream);
  Strings requests;
  while (await(wire.await_message())) {
    const Request request = await(wire.read_request());
    requests.push_back(request.method + " " + request.target + " " + await(wire.read_whole_body(limit)));
  }
  return requests;
}

const std::string kChunkedHead = "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";

TEST(Http1Connection, PipelinedRequestsAreReadHoweverTheyAreSplit) {
  const std::string bytes = "PUT /a HTTP/1.1\r\nContent-Length: 3\r\n\r\nabc" + kChunkedHead +
                            "2;x=y\r\nde\r\n1\r\nf\r\n0\r\nT: v\r\n\r\nGET /c?d HTTP/1.1\r\n\r\n";
  for (const Pieces& pieces : every_split(bytes)) {
    ASSERT_EQ(read_requests(pieces), (Strings{"PUT /a abc", "POST / def", "GET /c?d "})) << pieces[0];
  }
}

TEST(Http1Connection, AHeadThatTheParserCannotFinishTimesOutEvenIfItHasAnEmptyLine) {
  for (const char* head : {"GET / HTTP/1.1\r\n", "GET / \r\n\r\n"}) {
    Pipe pipe = Pipe::make();
    write_all(pipe.write_end.get(), head, "send a head");
    async::Descriptor stream(std::move(pipe.read_end));
    Http1Connection wire(stream);
    ASSERT_TRUE(await(wire.await_message()));
    EXPECT_TRUE(fails([&] { await(wire.read_request(1ms)); }, ErrorCode::timed_out, "head")) << head;
  }
}

TEST(Http1Connection, AnEmptyChunkedBodyIsReadHoweverItIsSplit) {
  for (const Pieces& pieces : every_split(kChunkedHead + "0\r\n\r\n"))
    ASSERT_EQ(read_requests(pieces), Strings{"POST / "}) << pieces[0];
}

TEST(Http1Connection, ATruncatedMessageIsNeverAcceptedAsComplete) {
  for (const std::string& whole :
       {kChunkedHead + "1\r\na\r\n0\r\n\r\n", std::string("PUT / HTTP/1.1\r\nContent-Length: 2\r\n\r\nab")}) {
    for (size_t size = 1; size < whole.size(); ++size) {
      EXPECT_TRUE(fails([&] { read_requests({whole.substr(0, size)}); }, ErrorCode::disconnected, "closed"))
          << size;
    }
  }
}

TEST(Http1Connection, HeadsChunkHeadersAndBodiesAreBounded) {
  const std::string endless(300'000, 'x');
  EXPECT_TRUE(fails([&] { read_requests({"GET /" + endless}); }, ErrorCode::too_large, ""));
  EXPECT_TRUE(fails([&] { read_requests({kChunkedHead + "1;" + endless}); }, ErrorCode::too_large, "chunk"));
  Pieces many_fields(20'000, "Name: value\r\n");
  many_fields.emplace_front("GET / HTTP/1.1\r\n");
  EXPECT_TRUE(fails([&] { read_requests(many_fields); }, ErrorCode::too_large, ""));
  const std::string three = kChunkedHead + "3\r\nabc\r\n0\r\n\r\n";
  EXPECT_EQ(read_requests({three}, 3).size(), 1U);
  EXPECT_TRUE(fails([&] { read_requests({three}, 2); }, ErrorCode::too_large, "limit of 2"));
}

TEST(Http1Connection, ABodyOfUnknownLengthGoesOutInChunks) {
  ScriptedStream stream({});
  Http1Connection wire(stream);
  wire.queue(Response{200}, std::nullopt);
  await(wire.write_body("ab"));
  await(wire.write_body(""));
  await(wire.finish_body("c"));
  EXPECT_EQ(stream.written,
            "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\n\r\n");
}

TEST(Http1Connection, NeitherAHeaderNorABodyCanBreakTheFraming) {
  ScriptedStream stream({});
  Http1Connection wire(stream);
  EXPECT_TRUE(
      fails([&] { wire.queue(Response{200, {{"A", "b\r\nC: d"}}}, 0); }, ErrorCode::invalid_argument, "'A'"));
  wire.queue(Response{200}, 2);
  EXPECT_TRUE(fails([&] { await(wire.write_body("abc")); }, ErrorCode::internal, "longer"));
  EXPECT_TRUE(fails([&] { await(wire.finish_body("a")); }, ErrorCode::internal, "shorter"));
}

Task<std::string_view> piece_at(const Pieces& pieces, size_t index) {
  co_return index < pieces.size() ? pieces[index] : std::string_view();
}

BodySource body_of(const Pieces& pieces) {
  return [&pieces, next = size_t{0}]() mutable { return piece_at(pieces, next++); };
}

std::string drain(const BodySource& body) {
  std::string all;
  for (std::string_view piece; !(piece = await(body())).empty();) all += piece;
  return all;
}

Strings read_parts(const Pieces& pieces) {
  MultipartReader reader("multipart/form-data; boundary=\"edge\"", body_of(pieces));
  Strings parts;
  while (const auto part = await(reader.next_part())) {
    parts.push_back(part->name + "|" + part->filename.value_or("none") + "|" +
                    drain([&] { return reader.read(); }));
  }
  return parts;
}

TEST(Multipart, PartsAreReadHoweverTheyAreSplit) {
  const std::string bytes =
      "--edge\r\nContent-Disposition: form-data; name=\"file\"; filename=\"/a;b%22\\\\c\"\r\n\r\n"
      "x\r\n--edg\r\n\r\n--edge\r\ncontent-disposition: form-data; name=empty\r\n\r\n\r\n--edge--\r\n";
  for (const Pieces& pieces : every_split(bytes)) {
    ASSERT_EQ(read_parts(pieces), (Strings{"file|/a;b\"\\c|x\r\n--edg\r\n", "empty|none|"})) << pieces[0];
  }
}

TEST(Multipart, AnUnfinishedOrEndlessPartIsRefused) {
  EXPECT_TRUE(
      fails([] { read_parts({"--edge\r\n\r\ndata"}); }, ErrorCode::invalid_argument, "last boundary"));
  EXPECT_TRUE(
      fails([] { read_parts({"--edge\r\n", std::string(20'000, 'x')}); }, ErrorCode::too_large, "header"));
}

std::string gzip(std::string plain) {
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_COMPRESSION, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, plain.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(plain.data());
  stream.avail_in = static_cast<uInt>(plain.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

TEST(Gzip, MembersAreJoinedHoweverTheyAreSplit) {
  const std::string large(131072, 'z');
  for (const Pieces& pieces : every_split(gzip(large) + gzip("") + gzip("end"))) {
    ASSERT_TRUE(drain(gunzipped(body_of(pieces))) == large + "end") << pieces[0].size();
  }
}

TEST(Gzip, ADecompressionBombIsReturnedInSmallChunks) {
  const Pieces bomb = {gzip(std::string(4'000'000, '\0'))};
  const BodySource body = gunzipped(body_of(bomb));
  EXPECT_EQ(await(body()).size(), 65536U);
}

TEST(Range, OneRangeIsServedAndAnyOtherRequestIgnored) {
  const auto served = [](const char* header) {
    Response response;
    if (const auto range = ByteRange::parse(header)) range->apply(10, response);
    return fmt::format("{} {}", response.status, response.headers.find("content-range").value_or("whole"));
  };
  EXPECT_EQ(served("bytes=0-0"), "206 bytes 0-0/10");
  EXPECT_EQ(served("bytes=-99"), "206 bytes 0-9/10");
  EXPECT_EQ(served("bytes=0-9223372036854775807"), "206 bytes 0-9/10");
  EXPECT_EQ(served("bytes=10-"), "416 bytes */10");
  for (const char* header : {"", "bytes=5", "bytes=5-2", "bytes=--2", "bytes=0-1,3-4", "lines=1-2"}) {
    EXPECT_EQ(served(header), "200 whole") << header;
  }
}

TEST(Headers, HopByHopHeadersAreDropped) {
  const Headers headers{{"Connection", "close, X-A"}, {"x-a", "1"}, {"X-B", "2"}, {"TE", "x"}, {"X-B", "3"}};
  const Headers kept = end_to_end(headers);
  EXPECT_EQ(std::vector(kept.begin(), kept.end()), (std::vector<Headers::Field>{{"X-B", "2"}, {"X-B", "3"}}));
}

TEST(RequestTarget, ThePathIsSplitBeforeItIsDecoded) {
  const RequestTarget target = RequestTarget::parse("/t/a%2Fb+c?p=x+y%2B&p=2&flag");
  EXPECT_EQ(target.match("/t/{id}"), Strings{"a/b+c"});
  EXPECT_FALSE(target.match("/t/a/{id}"));
  EXPECT_EQ(target.parameters("p"), (Strings{"x y+", "2"}));
  EXPECT_EQ(target.parameter("flag"), "");
  EXPECT_FALSE(target.parameter("absent"));
  EXPECT_TRUE(fails([] { RequestTarget::parse("/?a=%4"); }, ErrorCode::invalid_argument, "percent"));
}

}  // namespace
}  // namespace airlock::http
