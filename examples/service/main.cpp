// A decompression service. docs/service.md is its manual.
//
//   service port=8080 &
//   curl --fail -T a.rar -H 'X-Password: guess' http://127.0.0.1:8080/extract | tar x
//
// Each connection has a thread, which only moves bytes. All decoding shares one context.
#include <boost/asio/signal_set.hpp>
#include <future>
#include <iostream>
#include <list>
#include <map>
#include <mutex>

#include "connection.hpp"
#include "unpacker.hpp"

namespace {

// Each can be given as NAME=VALUE.
std::map<std::string, std::string> settings{{"address", "127.0.0.1"},
                                            {"port", "8080"},
                                            {"jobs", "256"},
                                            {"memory", "2147483648"},
                                            {"dictionary", "134217728"},
                                            {"upload", "1073741824"},
                                            {"bytes", "4294967296"},
                                            {"members", "100000"},
                                            {"depth", "3"},
                                            {"milliseconds", "60000"}};

uint64_t setting(const char* name) {
  return std::stoull(settings.at(name));
}

unsigned http_status(gunrar_status status) {
  switch (status) {
    case GUNRAR_PASSWORD_NEEDED:
    case GUNRAR_WRONG_PASSWORD:
      return 403;
    case GUNRAR_TIMED_OUT:
      return 408;
    case GUNRAR_LIMIT_EXCEEDED:
      return 413;
    case GUNRAR_NOT_RAR:
      return 415;
    case GUNRAR_QUEUE_FULL:
      return 429;
    case GUNRAR_OUT_OF_MEMORY:
    case GUNRAR_DEVICE_FAILURE:
    case GUNRAR_INTERNAL_ERROR:
      return 500;
    case GUNRAR_SYSTEM_LIMIT:
      return 503;
    default:
      return 422;
  }
}

class Service {
 public:
  explicit Service(const gunrar::ContextOptions& options) : context_(options) {}

  void serve(asio::ip::tcp::socket socket) {
    const auto deadline = Clock::now() + std::chrono::milliseconds(setting("milliseconds"));
    Connection client(std::move(socket), deadline, setting("upload"));
    if (client.read_error) {
      client.answer(client.read_error == http::error::body_limit ? 413 : 400, "bad request\n");
    } else if (client.request().target() == "/metrics") {
      client.answer(200, metrics());
    } else if (client.request().target() != "/extract") {
      client.answer(404, "upload to /extract\n");
    } else if (client.request().version() < 11) {
      client.answer(505, "only HTTP/1.1 can tell a whole answer from one that is cut short\n");
    } else {
      const gunrar_status outcome = extract(client);
      const std::lock_guard lock(mutex_);
      ++outcomes_[gunrar_status_name(outcome)];
    }
    client.wire.finish();
  }

 private:
  gunrar_status extract(Connection& client) const {
    // archive_write_fail() keeps libarchive from writing the end marker of a tar that is not whole.
    const std::unique_ptr<archive, void (*)(archive*)> tar(archive_write_new(), [](archive* open) {
      archive_write_fail(open);
      archive_write_free(open);
    });
    archive_write_set_format_gnutar(tar.get());
    archive_write_set_bytes_per_block(tar.get(), 65536);
    archive_write_set_bytes_in_last_block(tar.get(), 512);
    const auto send = [](archive*, void* user, const void* data, size_t size) -> la_ssize_t {
      return static_cast<Connection*>(user)->send_chunk(data, size) ? size : -1;
    };
    archive_write_open(tar.get(), &client, nullptr, send, nullptr);

    const Budget budget{setting("depth"), setting("members"), setting("bytes"),
                        setting("dictionary"), client.wire.deadline};
    Unpacker unpacker{context_, tar.get(), budget, {}, [&] { client.wire.is_reading = false; }};
    unpacker.skips_symlinks = client.request()["X-Symlinks"] == "skip";
    std::list<std::string> passwords;
    for (auto [each, end] = client.request().equal_range("X-Password"); each != end; ++each) {
      unpacker.passwords.push_back(passwords.emplace_back(each->value()).c_str());
    }
    try {
      client.invite_body();
      unpacker.unpack([&](void* into, size_t size) {
        const int64_t count = client.read_body(into, size);
        if (client.read_error == http::error::body_limit) {
          refuse(GUNRAR_LIMIT_EXCEEDED, "the upload is too large");
        }
        if (count < 0 && client.wire.is_reading) {
          refuse(Clock::now() < budget.deadline ? GUNRAR_CANCELLED : GUNRAR_TIMED_OUT,
                 "the upload has stopped");
        }
        return count;
      });
      const bool is_sent = archive_write_close(tar.get()) == ARCHIVE_OK && client.end_chunks();
      return is_sent ? GUNRAR_OK : GUNRAR_CANCELLED;
    } catch (const gunrar::Error& error) {
      client.answer(http_status(error.status()), error.what() + std::string("\n"));
      return error.status();
    }
  }

  std::string metrics() {
    const gunrar::ContextStats stats = context_.stats();
    std::string text;
    const auto add = [&](const std::string& name, uint64_t value) {
      text += "gunrar_" + name + ' ' + std::to_string(value) + '\n';
    };
    add("jobs_queued", stats.jobs_queued);
    add("jobs_running", stats.jobs_running);
    add("memory_bytes", stats.memory_bytes);
    add("max_memory_bytes", stats.max_memory);
    add("output_bytes_total{backend=\"gpu\"}", stats.gpu_bytes);
    add("output_bytes_total{backend=\"cpu\"}", stats.cpu_bytes);
    add("output_bytes_total{backend=\"stored\"}", stats.stored_bytes);
    add("fallbacks_total", stats.fallbacks);
    const std::lock_guard lock(mutex_);
    for (const auto& [outcome, count] : outcomes_) {
      add("requests_total{outcome=\"" + outcome + "\"}", count);
    }
    return text;
  }

  const gunrar::Context context_;
  std::mutex mutex_;
  std::map<std::string, uint64_t> outcomes_;
};

void run() {
  gunrar::ContextOptions options;
  options.max_jobs = setting("jobs");
  options.max_memory = setting("memory");
  Service service(options);

  asio::io_context loop;
  asio::ip::tcp::acceptor acceptor(loop, {asio::ip::make_address(settings.at("address")),
                                          static_cast<uint16_t>(setting("port"))});
  asio::signal_set signals(loop, SIGINT, SIGTERM);
  signals.async_wait([&](ErrorCode /*error*/, int /*signal*/) { acceptor.close(); });
  // Destroying these waits for the requests that are under way.
  std::list<std::future<void>> connections;
  std::function<void(ErrorCode, asio::ip::tcp::socket)> accept = [&](ErrorCode error, auto socket) {
    connections.remove_if([](const std::future<void>& connection) {
      return connection.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    // Past `max_jobs` a request gets 429. Past this bound its connection is closed unanswered.
    if (!error && connections.size() < 4 * options.max_jobs + 64) {
      connections.push_back(
          std::async(std::launch::async, &Service::serve, &service, std::move(socket)));
    }
    if (acceptor.is_open()) {
      acceptor.async_accept(accept);
    }
  };
  acceptor.async_accept(accept);
  std::cout << "listening on " << acceptor.local_endpoint() << '\n' << std::flush;
  loop.run();
}

}  // namespace

int main(int argc, char** argv) {
  try {
    for (const std::string argument : std::span(argv + 1, argc - 1)) {
      const size_t equals = argument.find('=');
      const std::string name = argument.substr(0, equals);
      if (!settings.contains(name) || equals == std::string::npos) {
        throw std::invalid_argument("unknown setting " + argument);
      }
      settings[name] = argument.substr(equals + 1);
      static_cast<void>(name == "address" ? 0 : setting(name.c_str()));  // throws unless a number
    }
    run();
  } catch (const std::exception& error) {
    std::cerr << "service: " << error.what() << '\n';
    return 1;
  }
}
