// One HTTP request and its response, whose bodies both stream, and at the same time.
#pragma once

#include <poll.h>

#include <atomic>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>
#include <chrono>

namespace asio = boost::asio;
namespace http = boost::beast::http;
using Clock = std::chrono::steady_clock;
using ErrorCode = boost::system::error_code;

// A socket for Beast's blocking calls, whose waits end at a deadline. One thread may read while
// another writes.
class Wire {
 public:
  Wire(asio::ip::tcp::socket socket, Clock::time_point end)
      : deadline(end), socket_(std::move(socket)) {
    socket_.non_blocking(true);
    socket_.set_option(asio::ip::tcp::no_delay(true));
  }

  size_t read_some(const auto& buffers, ErrorCode& error) {
    return retry(POLLIN, error, [&] { return socket_.read_some(buffers, error); });
  }
  size_t write_some(const auto& buffers, ErrorCode& error) {
    return retry(POLLOUT, error, [&] { return socket_.write_some(buffers, error); });
  }
  // Beast's stream concepts require these overloads, which are never called.
  size_t read_some(const auto& buffers);
  size_t write_some(const auto& buffers);

  // Closing with unread input would reset the connection, and the client could lose the response.
  void finish() {
    ErrorCode error;
    error = socket_.shutdown(asio::socket_base::shutdown_send, error);
    deadline = std::min(deadline, Clock::now() + std::chrono::seconds(2));
    is_reading = true;
    for (std::array<char, 16384> rest{}; !error;) {
      read_some(asio::buffer(rest), error);
    }
  }

  Clock::time_point deadline;
  std::atomic<bool> is_reading = true;  // clearing it ends a wait for input

 private:
  size_t retry(short event, ErrorCode& error, const auto& transfer) {
    while (Clock::now() < deadline && (event == POLLOUT || is_reading)) {
      if (const size_t count = transfer(); error != asio::error::would_block) {
        return count;
      }
      pollfd ready{socket_.native_handle(), event, 0};
      poll(&ready, 1, 50);
    }
    error = asio::error::timed_out;
    return 0;
  }

  asio::ip::tcp::socket socket_;
};

class Connection {
 public:
  Connection(asio::ip::tcp::socket socket, Clock::time_point deadline, uint64_t max_body_bytes)
      : wire(std::move(socket), deadline) {
    parser_.body_limit(max_body_bytes);
    // Beast reads no more at a time than the buffer has room for.
    buffer_.reserve(65536);
    http::read_header(wire, buffer_, parser_, read_error);
  }

  [[nodiscard]] const auto& request() const { return parser_.get(); }

  // As gunrar_source.read.
  int64_t read_body(void* into, size_t size) {
    auto& body = parser_.get().body();
    body.data = into;
    body.size = size;
    while (!read_error && !parser_.is_done() && body.size == size) {
      http::read_some(wire, buffer_, parser_, read_error);
      read_error = read_error == http::error::need_buffer ? ErrorCode() : read_error;
    }
    return read_error ? -1 : static_cast<int64_t>(size - body.size);
  }

  bool invite_body() {
    constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";
    return request()[http::field::expect].empty() || send(asio::buffer(kContinue));
  }

  // The status goes out with the first chunk, so a failure before that can still have its own.
  bool send_chunk(const void* data, size_t size) {
    constexpr std::string_view kHead =
        "HTTP/1.1 200 OK\r\nContent-Type: application/x-tar\r\n"
        "Transfer-Encoding: chunked\r\nConnection: close\r\n\r\n";
    return (std::exchange(has_begun_, true) || send(asio::buffer(kHead))) &&
           send(http::make_chunk(asio::const_buffer(data, size)));
  }
  bool end_chunks() { return send(http::make_chunk_last()); }

  // After send_chunk() this sends nothing. The client then sees that the last chunk is missing.
  void answer(unsigned status, const std::string& text) {
    http::response<http::string_body> response(static_cast<http::status>(status), 11, text);
    response.set(http::field::content_type, "text/plain");
    response.keep_alive(false);
    response.prepare_payload();
    // The deadline may be the very thing that there is to report.
    wire.deadline = Clock::now() + std::chrono::seconds(2);
    if (ErrorCode ignored; !has_begun_) {
      http::write(wire, response, ignored);
    }
  }

  Wire wire;
  ErrorCode read_error;

 private:
  bool send(const auto& buffers) {
    ErrorCode error;
    asio::write(wire, buffers, error);
    return !error;
  }

  boost::beast::flat_buffer buffer_;
  http::request_parser<http::buffer_body> parser_;
  bool has_begun_ = false;
};
