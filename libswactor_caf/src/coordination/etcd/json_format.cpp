#include "coordination/etcd/json_format.hpp"

#include "swactor/ids.hpp"
#include "util/error.hpp"
#include "util/overloaded.hpp"
#include "util/strings.hpp"

#include <nlohmann/json.hpp>
#include <openssl/evp.h>

#include <format>

namespace swactor::coordination::etcd {

namespace {

using nlohmann::json;

/// The gRPC codes of errors that persist until an operator acts.
enum grpc_code : uint8_t {
  invalid_argument = 3,
  permission_denied = 7,
  resource_exhausted = 8,
  unimplemented = 12,
  data_loss = 15,
  unauthenticated = 16,
};

/// Runs one of OpenSSL's base64 conversions, which must write at most
/// `capacity` bytes.
std::string convert_base64(auto conversion, std::string_view input,
                           size_t capacity) {
  std::string output(capacity, '\0');
  auto size = conversion(reinterpret_cast<unsigned char*>(output.data()),
                         reinterpret_cast<const unsigned char*>(input.data()),
                         static_cast<int>(input.size()));
  output.resize(static_cast<size_t>(std::max(size, 0)));
  return output;
}

std::string to_base64(std::string_view bytes) {
  return convert_base64(EVP_EncodeBlock, bytes, bytes.size() / 3 * 4 + 5);
}

std::string get_bytes(const json& object, const char* name) {
  auto text = object.value(name, "");
  auto bytes = convert_base64(EVP_DecodeBlock, text, text.size());
  // OpenSSL leaves a zero for each padding character.
  auto padding = text.size() - (text.find_last_not_of('=') + 1);
  if (bytes.size() * 4 != text.size() * 3 || padding > 2)
    throw util::error_exception{errc::bad_message,
                                "field '{}' is not valid base64", name};
  bytes.resize(bytes.size() - padding);
  return bytes;
}

/// The gateway encodes 64-bit integers as strings, and omits zeros.
int64_t get_integer(const json& object, const char* name) {
  if (auto value = util::parse_number<int64_t>(object.value(name, "0")))
    return *value;
  throw util::error_exception{errc::bad_message, "field '{}' is not an integer",
                              name};
}

json encode_json(const range& key_range) {
  return {{"key", to_base64(key_range.key)},
          {"range_end", to_base64(key_range.range_end)},
          {"limit", std::to_string(key_range.limit)}};
}

json encode_json(const compare& comparison) {
  if (!comparison.value)
    return {{"key", to_base64(comparison.key)},
            {"target", "VERSION"},
            {"version", "0"}};
  return {{"key", to_base64(comparison.key)},
          {"target", "VALUE"},
          {"value", to_base64(*comparison.value)}};
}

json encode_json(const operation& request_op) {
  return std::visit(
    util::overloaded{
      [](const range& key_range) -> json {
        return {{"request_range", encode_json(key_range)}};
      },
      [](const put& pair) -> json {
        return {
          {"request_put",
           {{"key", to_base64(pair.key)},
            {"value", to_base64(pair.value)},
            {"lease", std::to_string(std::to_underlying(pair.etcd_lease))}}}};
      },
      [](const delete_range& key_range) -> json {
        return {{"request_delete_range",
                 {{"key", to_base64(key_range.key)},
                  {"range_end", to_base64(key_range.range_end)}}}};
      },
    },
    request_op);
}

template <class Element>
json encode_json(const std::vector<Element>& elements) {
  auto result = json::array();
  for (const auto& element : elements)
    result.push_back(encode_json(element));
  return result;
}

void parse_kvs(const json& range_response, response& result) {
  result.more = range_response.value("more", false);
  if (auto elements = range_response.find("kvs");
      elements != range_response.end())
    for (const auto& element : *elements)
      result.kvs.push_back({get_bytes(element, "key"),
                            get_bytes(element, "value"),
                            etcd_lease_id{get_integer(element, "lease")}});
}

json_response parse_success(const json& reply) {
  response result;
  result.revision = get_integer(reply.at("header"), "revision");
  result.raft_term =
    static_cast<uint64_t>(get_integer(reply.at("header"), "raft_term"));
  result.succeeded = reply.value("succeeded", false);
  result.etcd_lease = etcd_lease_id{get_integer(reply, "ID")};
  result.ttl = std::chrono::seconds{get_integer(reply, "TTL")};
  parse_kvs(reply, result);
  if (auto elements = reply.find("responses"); elements != reply.end())
    for (const auto& element : *elements)
      if (element.contains("response_range"))
        parse_kvs(element.at("response_range"), result);
  auto token = reply.value("token", "");
  // The token is sent in an HTTP header.
  if (printable(token) != token)
    throw util::error_exception{errc::bad_message,
                                "field 'token' contains control characters"};
  return {std::move(result), std::move(token)};
}

json_response parse_error(const json& details) {
  auto text = details.at("message").get<std::string>();
  auto has_text = [&text](std::string_view part) {
    return text.contains(part);
  };
  auto code = details.value("code", details.value("grpc_code", 0));
  bool needs_login = code == unauthenticated || code == permission_denied
                     || has_text("user name is empty")
                     || has_text("revision of auth store is old")
                     || has_text("revision in header is old");
  // FailedPrecondition is about the state of one member, such as a learner.
  bool is_persistent =
    code == invalid_argument || code == permission_denied
    || code == unimplemented || code == data_loss || code == unauthenticated
    || (code == resource_exhausted && !has_text("too many requests"));
  util::error error{is_persistent ? errc::refused : errc::unavailable,
                    util::truncate_utf8(text)};
  if (has_text("database space exceeded"))
    error.code = errc::storage;
  return {{error}, {}, needs_login, has_text("authentication is not enabled")};
}

} // namespace

json_request format_request(const request& message) {
  auto make_request = [](const char* path, const json& body) {
    return json_request{path, body.dump()};
  };
  return std::visit(
    util::overloaded{
      [&](const range& key_range) {
        return make_request("/v3/kv/range", encode_json(key_range));
      },
      [&](const txn& body) {
        return make_request("/v3/kv/txn",
                            {{"compare", encode_json(body.compares)},
                             {"success", encode_json(body.success)},
                             {"failure", encode_json(body.failure)}});
      },
      [&](lease_grant grant) {
        return make_request("/v3/lease/grant",
                            {{"TTL", std::to_string(grant.ttl.count())}});
      },
      [&](lease_keep_alive keep_alive) {
        return make_request(
          "/v3/lease/keepalive",
          {{"ID", std::to_string(std::to_underlying(keep_alive.id))}});
      },
      [&](lease_revoke revoke) {
        return make_request(
          "/v3/lease/revoke",
          {{"ID", std::to_string(std::to_underlying(revoke.id))}});
      },
    },
    message);
}

json_request format_login(const std::string& user,
                          const std::string& password) try {
  return {"/v3/auth/authenticate",
          json{{"name", user}, {"password", password}}.dump()};
} catch (const json::exception&) {
  // The exception's own text shows a byte of the password.
  throw util::error_exception{errc::invalid_config,
                              "etcd.user and its password must be UTF-8"};
}

json_response parse_response(unsigned status, std::string_view body) try {
  // A stream, as for a keep-alive, has a wrapped message on each line.
  if (auto end = body.find("}\n{"); end != std::string_view::npos)
    body = body.substr(0, end + 1);
  auto reply = json::parse(body);
  if (reply.contains("result"))
    return parse_success(reply.at("result"));
  if (reply.contains("error") && reply.at("error").is_object())
    return parse_error(reply.at("error"));
  return status == 200 ? parse_success(reply) : parse_error(reply);
} catch (const std::exception&) {
  if (status == 200)
    return {{util::error{errc::refused,
                         "the response does not conform to etcd's v3 API"}}};
  return {{util::error{status >= 500 ? errc::unavailable : errc::refused,
                       "HTTP status {}: {}", status,
                       util::truncate_utf8(util::trim(body), 200)}}};
}

} // namespace swactor::coordination::etcd
